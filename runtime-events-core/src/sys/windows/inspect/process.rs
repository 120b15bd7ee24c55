//! Whether another process is running, and what it is called.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    QueryFullProcessImageNameW, WaitForSingleObject,
};

use crate::sys::windows::own;
use crate::sys::windows::record::program_in;
use crate::sys::windows::wide::WideText;

#[cfg_attr(on_demand, inline)]
pub(super) fn open_process(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // Every pid is a multiple of 4. Windows would ignore the low bits, and open a neighbour.
    if pid % 4 != 0 {
        return Err(io::ErrorKind::NotFound.into());
    }
    // SAFETY: the call accesses no memory, and the new handle has no other owner.
    unsafe { own(OpenProcess(access, 0, pid)) }
}

#[cfg_attr(on_demand, inline)]
pub(super) fn has_ended(process: &OwnedHandle) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), 0) != WAIT_TIMEOUT }
}

/// A process that has ended can still be opened while anyone has a handle for it.
#[cfg_attr(on_demand, inline)]
pub(crate) fn is_running(pid: u32) -> bool {
    match open_process(pid, PROCESS_SYNCHRONIZE) {
        Ok(process) => !has_ended(&process),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn program(pid: u32) -> Option<String> {
    let process = open_process(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let path = WideText::filled_by(|buffer, mut size| {
        // SAFETY: the buffer has the size given.
        let found = unsafe {
            QueryFullProcessImageNameW(process.as_raw_handle(), 0, buffer, &raw mut size)
        };
        if found == 0 { 0 } else { size }
    });
    String::from_utf8(program_in(path.ok()?.to_string().as_bytes()).into()).ok()
}
