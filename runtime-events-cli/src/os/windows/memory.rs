//! The memory use of `rte` and of other processes.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
};

/// The peak working set of a process, or of `rte` itself for `None`, in bytes.
pub fn peak_memory(pid: Option<u32>) -> Option<u64> {
    let rights = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ;
    let pid = pid.unwrap_or_else(std::process::id);
    // SAFETY: `OpenProcess` touches no memory, and returns null or a handle that nothing else owns.
    let process = unsafe { HandleOrNull::from_raw_handle(OpenProcess(rights, 0, pid)) };
    let process = OwnedHandle::try_from(process).ok()?;
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let bytes = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and `counters` is valid for writes of `bytes`.
    let status = unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, bytes) };
    Some(counters.PeakWorkingSetSize as u64).filter(|&peak| status != 0 && peak > 0)
}

/// The heap of Windows already returns large buffers to the system when they are freed.
pub fn keep_buffers_out_of_the_heap() {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_includes_memory_that_has_been_freed() {
        drop(std::hint::black_box(vec![1_u8; 64 << 20]));
        assert!(peak_memory(None).unwrap() >= 64 << 20);
    }
}
