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

/// The longest file that a launched program can create, and that both it and `rte` can map with
/// room to spare. The program inherits the limits of `rte`.
pub fn largest_shared_file() -> u64 {
    /// How many such files should fit in the machine's address space.
    const FILES_AT_ONCE: u64 = 128;
    let [file_bytes, address_bytes] = [libc::RLIMIT_FSIZE, libc::RLIMIT_AS].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is valid for writes.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    });
    // The stack is near the top of the address space, which is as small as 512 GiB on some systems.
    let address_space = (&raw const file_bytes).addr() as u64;
    file_bytes.min(address_bytes / 8).min(address_space / FILES_AT_ONCE)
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
