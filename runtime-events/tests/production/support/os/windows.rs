//! The calls on Windows.

use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::SetLastError;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, Sleep, TerminateProcess,
};

pub const HOME_VARIABLE: &str = "USERPROFILE";
/// What a file with few threads may take beyond its limit, since each part is rounded up to 64 KiB.
pub const ROUNDING_BYTES: u64 = 12 * (64 << 10);

/// Keeps a crash from opening a dialog.
pub fn prepare_child() {
    // SAFETY: the call takes no pointers.
    unsafe { SetErrorMode(SEM_NOGPFAULTERRORBOX) };
}

/// Ends this process at once, as `taskkill /f` would.
pub fn kill_self() {
    // SAFETY: the calls take no pointers.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
}

pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { GetCurrentThreadId() }
}

/// Replaces `thread::sleep`, which changes the last error.
pub fn sleep(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        // SAFETY: the call takes no pointers.
        unsafe { Sleep(1) };
    }
}

pub fn set_last_error(code: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { SetLastError(code as u32) };
}
