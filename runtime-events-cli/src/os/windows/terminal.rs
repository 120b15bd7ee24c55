//! The console, and redirection of the standard streams.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle, RawHandle};
use std::ptr;

use windows_sys::Win32::System::Console::{
    GetConsoleMode, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
    SetStdHandle, WriteConsoleW,
};

/// Windows has no job control.
pub const SUSPEND: Option<fn()> = None;

/// Whether standard output is a console. Some terminals give a program pipes instead.
pub fn is_in_foreground() -> bool {
    // SAFETY: the mode is valid for writes. The call fails for any handle but a console's.
    unsafe { GetConsoleMode(io::stdout().as_raw_handle(), &mut 0) != 0 }
}

/// Switches on the console's handling of escape codes, and returns whether it has any.
pub fn enable_escape_codes() -> bool {
    ratatui::crossterm::ansi_support::supports_ansi()
}

/// A handle to the present standard output, which a later [`Redirection`] does not affect.
pub fn duplicate_stdout() -> io::Result<Box<dyn Write + Send>> {
    let handle = io::stdout().as_handle().try_clone_to_owned()?;
    Ok(Box::new(Console { handle, unwritten: Vec::new() }))
}

/// Writes UTF-16 when flushed. A console would take bytes to be in its code page, not in UTF-8.
struct Console {
    handle: OwnedHandle,
    unwritten: Vec<u8>,
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unwritten.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let units = Vec::from_iter(String::from_utf8_lossy(&self.unwritten).encode_utf16());
        self.unwritten.clear();
        let (console, mut rest) = (self.handle.as_raw_handle(), &units[..]);
        while !rest.is_empty() {
            let (length, mut written) = (u32::try_from(rest.len()).unwrap_or(u32::MAX), 0);
            // SAFETY: the handle is open, `rest` has `length` units, and `written` is valid for writes.
            match unsafe {
                WriteConsoleW(console, rest.as_ptr(), length, &mut written, ptr::null())
            } {
                0 => return Err(io::Error::last_os_error()),
                _ if written == 0 => return Err(io::ErrorKind::WriteZero.into()),
                _ => rest = &rest[written as usize..],
            }
        }
        Ok(())
    }
}

/// Keeps the standard streams off the console until dropped. `std` looks a stream's handle up each
/// time that it writes, or starts a program.
pub struct Redirection {
    originals: Vec<(STD_HANDLE, RawHandle)>,
    _targets: (File, PipeWriter),
}

impl Redirection {
    /// Makes input empty, and sends output and errors to `pipe`. Changes only console streams.
    pub fn to(pipe: PipeWriter) -> io::Result<Self> {
        let null = File::open("NUL")?;
        let (empty, captured) = (null.as_raw_handle(), pipe.as_raw_handle());
        let mut redirection = Self { originals: Vec::new(), _targets: (null, pipe) };
        for (stream, original, target) in [
            (STD_INPUT_HANDLE, io::stdin().as_handle(), empty),
            (STD_OUTPUT_HANDLE, io::stdout().as_handle(), captured),
            (STD_ERROR_HANDLE, io::stderr().as_handle(), captured),
        ] {
            if original.is_terminal() {
                redirection.originals.push((stream, original.as_raw_handle()));
                // SAFETY: `target` stays open until `drop` has put the original back.
                if unsafe { SetStdHandle(stream, target) } == 0 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(redirection)
    }
}

impl Drop for Redirection {
    fn drop(&mut self) {
        // No other thread may be in the middle of a write to the pipe, which is about to be closed.
        let _locks = (io::stdout().lock(), io::stderr().lock());
        for &(stream, original) in &self.originals {
            // SAFETY: `SetStdHandle` did not close the original, and nothing else has.
            unsafe { SetStdHandle(stream, original) };
        }
    }
}
