//! Information about this thread.

use std::ffi::CStr;
use std::{mem, ptr, slice};

use windows_sys::Wdk::System::Threading::{NtQueryInformationThread, THREADINFOCLASS};
use windows_sys::Win32::Foundation::{FARPROC, HANDLE, LocalFree};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetCurrentThreadId};

use crate::format::ring::ThreadName;
use crate::sys::windows::wide::Narrow;

pub(crate) fn thread_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { GetCurrentThreadId() }
}

pub(crate) fn thread_name() -> ThreadName {
    type Describe = unsafe extern "system" fn(HANDLE, *mut *mut u16) -> i32;
    // Importing the function would keep the program from starting on Windows Server 2016.
    let found = exported(c"kernelbase", c"GetThreadDescription");
    let mut buffer = [0; ThreadName::MAX_BYTES];
    // SAFETY: the function has this signature. It returns a text that ends with a NUL, for its
    // caller to free.
    unsafe {
        let describe = mem::transmute::<FARPROC, Option<Describe>>(found);
        let mut text = ptr::null_mut();
        if describe.is_none_or(|describe| describe(GetCurrentThread(), &raw mut text) < 0) {
            return ThreadName::EMPTY;
        }
        let len = (0..).take_while(|&index| *text.add(index) != 0).count();
        let name = ThreadName::new(Narrow(slice::from_raw_parts(text, len)).encode(&mut buffer));
        LocalFree(text.cast());
        name
    }
}

/// The number of `bytes` bytes that `class` names, or 0 if it is unknown.
pub(super) fn of_this_thread(class: THREADINFOCLASS, bytes: u32) -> u64 {
    let mut number = 0_u64;
    let buffer = (&raw mut number).cast();
    // SAFETY: the buffer has at least the size given.
    unsafe { NtQueryInformationThread(GetCurrentThread(), class, buffer, bytes.min(8), &mut 0) };
    number
}

/// A function of a DLL that every process has loaded.
pub(super) fn exported(library: &CStr, function: &CStr) -> FARPROC {
    // SAFETY: both names are C strings.
    unsafe { GetProcAddress(GetModuleHandleA(library.as_ptr().cast()), function.as_ptr().cast()) }
}
