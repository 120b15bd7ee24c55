//! 64-bit Windows 10 and later, with the MSVC toolchain. The GNU toolchain's thread-locals allocate
//! and are destroyed early, so a probe could not use them.

pub(super) mod default_folder;
mod files;
pub(crate) mod inspect;
pub(super) mod record;
mod security;
mod wide;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// Converts a call's return value of `FALSE` into the thread's last error.
fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes over the handle that a call has returned, or gives that call's error.
///
/// # Safety
///
/// `handle` must have no other owner.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is open, and the caller guarantees the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn is_error(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}
