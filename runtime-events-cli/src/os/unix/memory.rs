//! The memory use of `rte` and of other processes.

/// The peak resident memory of a running process, or of `rte` itself for `None`, in bytes.
pub fn peak_memory(pid: Option<u32>) -> Option<u64> {
    // `getrusage` is the second choice, since it may give the peak of the program that ran `rte`.
    peak_of_running(pid).or_else(|| pid.is_none().then(|| peak_by_getrusage(libc::RUSAGE_SELF)))
}

/// The largest peak resident memory among the children that have been waited for, in bytes.
pub fn peak_memory_of_children() -> u64 {
    peak_by_getrusage(libc::RUSAGE_CHILDREN)
}

#[cfg(not(target_os = "macos"))]
fn peak_of_running(pid: Option<u32>) -> Option<u64> {
    let process = pid.map_or("self".into(), |pid| pid.to_string());
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// macOS shows only the peak of another process's footprint, which leaves out mapped files.
#[cfg(target_os = "macos")]
fn peak_of_running(pid: Option<u32>) -> Option<u64> {
    let pid = pid?.try_into().ok()?;
    // SAFETY: zeros are a valid `rusage_info_v4`. Despite its type, the last argument is the address
    // of the structure that the call fills in.
    unsafe {
        let mut usage: libc::rusage_info_v4 = std::mem::zeroed();
        let status = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V4, (&raw mut usage).cast());
        (status == 0).then_some(usage.ri_lifetime_max_phys_footprint)
    }
}

fn peak_by_getrusage(whose: std::ffi::c_int) -> u64 {
    let unit_bytes = if cfg!(target_os = "macos") { 1 } else { 1024 };
    // SAFETY: zeros are a valid `rusage`, which the call fills in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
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
