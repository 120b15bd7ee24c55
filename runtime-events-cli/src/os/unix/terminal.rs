//! Job control, and redirection of the standard streams.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

/// Suspends this job as Ctrl-Z would, and returns when the shell continues it.
pub const SUSPEND: Option<fn()> = Some(suspend);

/// Whether standard output is this process's terminal, with the process in its foreground.
pub fn is_in_foreground() -> bool {
    // SAFETY: neither call touches memory. The first fails for any but the controlling terminal.
    let is_foreground = unsafe { libc::tcgetpgrp(libc::STDOUT_FILENO) == libc::getpgrp() };
    is_foreground && File::open("/dev/tty").is_ok()
}

/// A terminal handles escape codes without being asked to.
pub fn enable_escape_codes() -> bool {
    true
}

fn suspend() {
    // SAFETY: `kill` touches no memory. Pid 0 means this process group.
    unsafe { libc::kill(0, libc::SIGTSTP) };
    // The signal may be delivered to another thread, so give it time to stop this one.
    std::thread::sleep(std::time::Duration::from_millis(100));
}

/// A handle to the present standard output, which a later [`Redirection`] does not affect.
pub fn duplicate_stdout() -> io::Result<Box<dyn Write + Send>> {
    Ok(Box::new(File::from(io::stdout().as_fd().try_clone_to_owned()?)))
}

/// Keeps the standard streams off the terminal until dropped. Holds each stream's original target.
pub struct Redirection(Vec<(RawFd, OwnedFd)>);

impl Redirection {
    /// Makes input empty, and sends output and errors to `pipe`. Changes only terminal streams.
    pub fn to(pipe: PipeWriter) -> io::Result<Self> {
        let (mut redirection, null) = (Self(Vec::new()), File::open("/dev/null")?);
        for (stream, target) in [
            (io::stdin().as_fd(), null.as_fd()),
            (io::stdout().as_fd(), pipe.as_fd()),
            (io::stderr().as_fd(), pipe.as_fd()),
        ] {
            if stream.is_terminal() {
                redirection.0.push((stream.as_raw_fd(), stream.try_clone_to_owned()?));
                redirect(stream.as_raw_fd(), target)?;
            }
        }
        Ok(redirection)
    }
}

impl Drop for Redirection {
    fn drop(&mut self) {
        self.0.iter().for_each(|(stream, original)| _ = redirect(*stream, original.as_fd()));
    }
}

fn redirect(stream: RawFd, target: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: `dup2` touches no memory. `stream` is a standard stream, and stays open throughout.
    match unsafe { libc::dup2(target.as_raw_fd(), stream) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
