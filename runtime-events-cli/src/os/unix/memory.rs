//! The memory use of `rte` and of other processes.

/// The peak resident memory of a running process, or of `rte` itself for `None`, in bytes.
pub fn peak_memory(pid: Option<u32>) -> Option<u64> {
    let process = pid.map_or("self".into(), |pid| pid.to_string());
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The largest peak resident memory among the children that have been waited for, in bytes.
pub fn peak_memory_of_children() -> u64 {
    let unit_bytes = if cfg!(target_os = "macos") { 1 } else { 1024 };
    // SAFETY: zeros are a valid `rusage`, which the call fills in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        (usage.ru_maxrss as u64).saturating_mul(unit_bytes)
    }
}

/// Makes the allocator return large buffers to the system when they are freed. Otherwise glibc soon
/// puts them in its heap, where buffers of varying sizes leave holes that stay resident.
pub fn keep_buffers_out_of_the_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call only changes a setting of the allocator, under its lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 10);
    }
}
