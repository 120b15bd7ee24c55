//! Information about this process.

use std::{fmt, io, ptr, slice};

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE, WriteConsoleW};
use windows_sys::Win32::System::Diagnostics::Debug::{
    FORMAT_MESSAGE_FROM_SYSTEM, FORMAT_MESSAGE_IGNORE_INSERTS, FormatMessageW,
};
use windows_sys::Win32::System::Environment::GetEnvironmentVariableW;
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::sys::windows::wide::{MAX_UNITS, Narrow, WideText};
use crate::sys::{Pages, leak_bytes};
use crate::text::FixedText;

/// The variable that names the folder that `~` stands for.
pub(crate) const HOME_VARIABLE: &str = "USERPROFILE";

/// Restores the last error when dropped, so that a probe does not change the program's.
pub(crate) struct SavedOsError(u32);

impl SavedOsError {
    pub(crate) fn new() -> Self {
        // SAFETY: the call has no arguments and cannot fail.
        Self(unsafe { GetLastError() })
    }
}

impl Drop for SavedOsError {
    fn drop(&mut self) {
        // SAFETY: the call only sets a number of this thread.
        unsafe { SetLastError(self.0) };
    }
}

/// Runs `action`. Windows has no cancellation of threads to hold back.
pub fn uncancelled<R>(action: impl FnOnce() -> R) -> R {
    action()
}

/// Writes the description of `error`. Its own `Display` would allocate.
pub(crate) fn write_error(out: &mut fmt::Formatter<'_>, error: &io::Error) -> fmt::Result {
    let Some(code) = error.raw_os_error() else { return write!(out, "{}", error.kind()) };
    let flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS;
    // SAFETY: the buffer has the size given, and these flags need no source and no arguments.
    let message = WideText::filled_by(|buffer, size| unsafe {
        FormatMessageW(flags, ptr::null(), code as u32, 0, buffer, size, ptr::null())
    });
    match message.map(FixedText::<256>::shortened) {
        Ok(sentence) => out.write_str(sentence.as_str().trim_end().trim_end_matches('.')),
        Err(_) => write!(out, "error {code}"),
    }
}

/// Writes to standard error without locking it.
pub(crate) fn print_error(line: &str) {
    // SAFETY: each buffer is valid for the length given. A missing handle only makes the calls fail.
    unsafe {
        let stream = GetStdHandle(STD_ERROR_HANDLE);
        // A console would take bytes in its own code page. This call fails for anything else.
        let show = |text: WideText| {
            let len = text.units().len() as u32;
            WriteConsoleW(stream, text.as_ptr(), len, &mut 0, ptr::null()) != 0
        };
        if !WideText::new(line).is_ok_and(show) {
            WriteFile(stream, line.as_ptr(), line.len() as u32, &mut 0, ptr::null_mut());
        }
    }
}

/// An environment variable's value as UTF-8: pages that start with it, and its length.
fn variable(name: &str) -> Option<(Pages, usize)> {
    let name = WideText::new(name).ok()?;
    // SAFETY: the name ends with a NUL. The pages have room for `size` units, preceded by three bytes
    // for each and one for alignment.
    unsafe {
        let size = GetEnvironmentVariableW(name.as_ptr(), ptr::null_mut(), 0) as usize;
        let mut pages = Pages::map_anon(6 * (size > 0).then_some(size)?).ok()?;
        let (bytes, units) = (pages.as_mut_ptr(), pages.as_mut_ptr().add(4 * size).cast());
        // If another thread has made the value longer, it is unknown.
        let len = GetEnvironmentVariableW(name.as_ptr(), units, size as u32) as usize;
        let units = slice::from_raw_parts(units, (len < size).then_some(len)?);
        let len = Narrow(units).encode(slice::from_raw_parts_mut(bytes, 3 * size)).len();
        Some((pages, len))
    }
}

/// Passes the values of these environment variables to `read`.
pub(crate) fn with_variables<const N: usize, R>(
    names: [&str; N],
    read: impl FnOnce([Option<&[u8]>; N]) -> R,
) -> R {
    let values = names.map(variable);
    read(values.each_ref().map(|value| {
        // SAFETY: the pages start with this many bytes, and outlive the call.
        value.as_ref().map(|(pages, len)| unsafe { slice::from_raw_parts(pages.as_ptr(), *len) })
    }))
}

pub(crate) fn parent_pid() -> u32 {
    // The fields of `PROCESS_BASIC_INFORMATION`, of which the parent's pid is the last.
    let mut fields = [0_usize; 6];
    let (buffer, size) = (fields.as_mut_ptr().cast(), size_of_val(&fields) as u32);
    // SAFETY: the buffer has the size given.
    unsafe {
        NtQueryInformationProcess(
            GetCurrentProcess(),
            ProcessBasicInformation,
            buffer,
            size,
            &mut 0,
        )
    };
    fields[5] as u32
}

pub(crate) fn pid_namespace() -> u64 {
    0
}

/// The name of a program's file, without the folder and without `.exe`.
pub(in crate::sys::windows) fn program_in(path: &[u8]) -> &[u8] {
    let name = path.rsplit(|&byte| byte == b'\\').next().unwrap_or(path);
    match name.split_last_chunk::<4>() {
        Some((stem, extension)) if extension.eq_ignore_ascii_case(b".exe") => stem,
        _ => name,
    }
}

pub(crate) fn program_name() -> &'static [u8] {
    // SAFETY: the buffer has the size given.
    let path = WideText::filled_by(|text, size| unsafe {
        GetModuleFileNameW(ptr::null_mut(), text, size)
    });
    let mut buffer = [0; 3 * MAX_UNITS];
    path.and_then(|path| leak_bytes(program_in(Narrow(path.units()).encode(&mut buffer))))
        .unwrap_or_default()
}

pub(crate) fn host_name(buffer: &mut [u8; 256]) -> &[u8] {
    let (mut units, mut size) = ([0; 256], 256);
    // SAFETY: the buffer has the size given.
    unsafe { GetComputerNameExW(ComputerNameDnsHostname, units.as_mut_ptr(), &raw mut size) };
    Narrow(&units).encode(buffer)
}

/// The limits on file size and on address space, of which Windows has neither.
pub(crate) fn size_limits() -> [u64; 2] {
    [u64::MAX; 2]
}
