//! Feeds a fleet's own engines. Sockets belong to other threads, which reading never waits for.

mod delivery;
#[cfg(feature = "prometheus")]
pub mod metrics;
#[cfg(feature = "otlp")]
pub mod otlp;

use runtime_events::tools::ProcessInfo;

/// Has large buffers mapped apart, and given back when freed. Otherwise glibc soon puts them in its
/// heap, where requests and snapshots of ever different sizes leave holes that stay resident.
pub fn keep_buffers_out_of_the_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call only changes a setting of the allocator, under its lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 10);
    }
}

/// The name that a process's series and spans go by. A dead OCaml program's file tells none.
fn program_name(info: &ProcessInfo) -> &str {
    info.program.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown")
}
