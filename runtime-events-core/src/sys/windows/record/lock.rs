//! The lock that shows that a file's process is running.
//!
//! A lock on Windows makes other processes' reads of its bytes fail. So this one covers a single
//! byte, far beyond the end of any file.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::{io, mem};

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use crate::sys::windows::{check, is_error};

/// The two halves of the byte's offset, 2⁶². It is part of the ring file's format.
const LOW: u32 = 0;
const HIGH: u32 = 1 << 30;

fn take(file: &File, flags: u32) -> io::Result<()> {
    // SAFETY: zeros are a valid `OVERLAPPED`. The handle is synchronous, so the call is done with it
    // on return.
    unsafe {
        let mut at: OVERLAPPED = mem::zeroed();
        (at.Anonymous.Anonymous.Offset, at.Anonymous.Anonymous.OffsetHigh) = (LOW, HIGH);
        check(LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &raw mut at))
    }
}

/// Takes the lock without waiting.
pub(super) fn lock(file: &File) -> io::Result<()> {
    take(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY)
}

pub(in crate::sys::windows) fn wait_for_lock(file: &File) -> io::Result<()> {
    take(file, LOCKFILE_EXCLUSIVE_LOCK)
}

pub(super) fn unlock(file: &File) {
    // SAFETY: the call accesses no memory.
    unsafe { UnlockFile(file.as_raw_handle(), LOW, HIGH, 1, 0) };
}

/// Whether a running process is recording to this file.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match take(file, LOCKFILE_FAIL_IMMEDIATELY) {
        Ok(()) => {
            unlock(file);
            Ok(false)
        }
        Err(error) if is_error(&error, ERROR_LOCK_VIOLATION) => Ok(true),
        Err(error) => Err(error),
    }
}
