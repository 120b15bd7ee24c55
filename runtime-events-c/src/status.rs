//! Statuses, the message that goes with them, and the guard that keeps panics out of C.

use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use runtime_events::tools::uncancelled;
use runtime_events::{Error, ErrorKind};

use self::rtev_status::*;

/// How a call went. 0 to -8 are the codes of OCaml's C interface. Later releases may add more.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum rtev_status {
    /// It succeeded.
    RTEV_SUCCESS = 0,
    /// The cursor is null.
    RTEV_CURSOR_NOT_OPEN = -1,
    /// The file is damaged, was truncated, or is neither a ring file nor a recording.
    RTEV_CORRUPT_STREAM = -2,
    /// There is no memory. Not returned at present: a failed allocation aborts the process.
    #[allow(dead_code)]
    RTEV_ALLOC_FAIL = -3,
    /// The path is empty, or names the wrong kind of thing.
    RTEV_PATH_FAILURE = -4,
    /// There is no such file or process, or it cannot be opened or created.
    RTEV_OPEN_FAILURE = -5,
    /// This process is not recording.
    RTEV_NO_CURRENT_RING = -6,
    /// The file cannot be mapped.
    RTEV_MAP_FAILURE = -7,
    /// The cursor is being polled, by another thread or further up this one's stack.
    RTEV_CURSOR_POLL_BUSY = -8,
    /// A pointer is null, or another argument or a setting is not acceptable.
    RTEV_INVALID_ARGUMENT = -9,
    /// The ring file has no room for another event.
    RTEV_LIMIT_REACHED = -10,
    /// The platform cannot record, or the file's version is unknown.
    RTEV_UNSUPPORTED = -11,
    /// A bug in this library.
    RTEV_INTERNAL_ERROR = -12,
}

pub(crate) type Outcome<T = ()> = Result<T, rtev_status>;

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // Fixed, so that a write which fails in a signal handler allocates nothing.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// The cause of this thread's last failure and what to do about it, or "" if there has been none.
/// The library owns the text, which lasts until the thread fails again or ends.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast())
}

/// Keeps `message` for `rtev_last_error`.
#[cold]
pub(crate) fn fail(status: rtev_status, message: impl Display) -> rtev_status {
    let mut text = [0; MESSAGE_BYTES];
    // A long message is cut short, before the last NUL.
    _ = write!(&mut text[..MESSAGE_BYTES - 1], "{message}");
    MESSAGE.set(text);
    status
}

pub(crate) fn invalid(message: impl Display) -> rtev_status {
    fail(RTEV_INVALID_ARGUMENT, message)
}

impl From<Error> for rtev_status {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => RTEV_INVALID_ARGUMENT,
            ErrorKind::NotStarted => RTEV_NO_CURRENT_RING,
            ErrorKind::Corrupt => RTEV_CORRUPT_STREAM,
            ErrorKind::Unsupported => RTEV_UNSUPPORTED,
            ErrorKind::LimitReached => RTEV_LIMIT_REACHED,
            // A message opens with the operation, and no kind tells a mapping from other I/O.
            _ if error.to_string().starts_with("cannot map") => RTEV_MAP_FAILURE,
            _ => RTEV_OPEN_FAILURE,
        };
        fail(status, error)
    }
}

/// Runs the body of a C function.
#[inline]
pub(crate) fn guarded(body: impl FnOnce() -> Outcome) -> rtev_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(outcome) => outcome.err().unwrap_or(RTEV_SUCCESS),
        Err(_) => fail(RTEV_INTERNAL_ERROR, "runtime-events panicked; please report this as a bug"),
    }
}

/// Runs the body of a C function that opens, reads or closes files, or calls back.
pub(crate) fn guarded_io(body: impl FnOnce() -> Outcome) -> rtev_status {
    uncancelled(|| guarded(body))
}

/// Runs the body of a C function that has no status to return.
pub(crate) fn without_status<T>(body: impl FnOnce() -> T) -> Option<T> {
    let mut result = None;
    guarded(|| {
        result = Some(body());
        Ok(())
    });
    result
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn last_error() -> String {
        // SAFETY: the text ends in NUL, and is copied before this thread can fail again.
        unsafe { CStr::from_ptr(rtev_last_error()) }.to_string_lossy().into_owned()
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guarded(|| panic!("on purpose")), RTEV_INTERNAL_ERROR);
        assert!(last_error().contains("panicked"));
    }

    #[test]
    fn a_long_message_is_cut_and_still_ends() {
        invalid("x".repeat(2 * MESSAGE_BYTES));
        assert_eq!(last_error(), "x".repeat(MESSAGE_BYTES - 1));
    }
}
