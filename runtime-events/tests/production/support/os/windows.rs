//! The calls on Windows.

pub use std::thread::sleep;

use windows_sys::Win32::Foundation::SetLastError;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, TerminateProcess,
};

pub const HOME_VARIABLE: &str = "USERPROFILE";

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

pub fn set_last_error(code: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { SetLastError(code as u32) };
}
