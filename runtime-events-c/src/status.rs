//! Status codes, the last error message, and the wrapper that keeps panics from unwinding into C.

use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use runtime_events::tools::uncancelled;
use runtime_events::{Error, ErrorKind};

use self::rtev_status::*;

/// The result of a call. 0 to -8 match OCaml's C interface. Later releases may add codes.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum rtev_status {
    /// The call succeeded.
    RTEV_SUCCESS = 0,
    /// The cursor is null.
    RTEV_CURSOR_NOT_OPEN = -1,
    /// The file is corrupt, was truncated, or is neither a ring file nor a recording.
    RTEV_CORRUPT_STREAM = -2,
    /// Out of memory. Currently never returned: a failed allocation aborts the process.
    #[allow(dead_code, reason = "the released C header has it")]
    RTEV_ALLOC_FAIL = -3,
    /// The path is empty or unsuitable, such as a folder where a file is needed.
    RTEV_PATH_FAILURE = -4,
    /// There is no such file or process, or it cannot be opened or created.
    RTEV_OPEN_FAILURE = -5,
    /// This process is not recording.
    RTEV_NO_CURRENT_RING = -6,
    /// The file cannot be mapped.
    RTEV_MAP_FAILURE = -7,
    /// The cursor is being polled, by another thread or by a call further up this thread's stack.
    RTEV_CURSOR_POLL_BUSY = -8,
    /// A pointer is null, or another argument or a setting is invalid.
    RTEV_INVALID_ARGUMENT = -9,
    /// The ring file has no room for another event.
    RTEV_LIMIT_REACHED = -10,
    /// The platform cannot record, or the file's version is unknown.
    RTEV_UNSUPPORTED = -11,
    /// A bug in this library.
    RTEV_INTERNAL_ERROR = -12,
}

pub(crate) type CResult<T = ()> = Result<T, rtev_status>;

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // A fixed buffer, so that a write which fails in a signal handler does not allocate.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Returns the cause of this thread's last failure and how to fix it, or "" if there was none. The
/// library owns the string, which is valid until the thread's next failure or its exit.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast())
}

/// Stores `message` for `rtev_last_error`, and returns `status`.
#[cold]
pub(crate) fn fail(status: rtev_status, message: impl Display) -> rtev_status {
    let mut text = [0; MESSAGE_BYTES];
    // A long message is truncated, leaving the final NUL in place.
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
            _ if error.is_mapping_failure() => RTEV_MAP_FAILURE,
            _ => RTEV_OPEN_FAILURE,
        };
        fail(status, error)
    }
}

/// Runs the body of a C function, turning a panic into a status.
#[inline]
pub(crate) fn guarded(body: impl FnOnce() -> CResult) -> rtev_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(outcome) => outcome.err().unwrap_or(RTEV_SUCCESS),
        Err(_) => fail(RTEV_INTERNAL_ERROR, "runtime-events panicked; please report this as a bug"),
    }
}

/// [`guarded`] with thread cancellation disabled, for a body that does I/O or runs callbacks.
pub(crate) fn guarded_io(body: impl FnOnce() -> CResult) -> rtev_status {
    uncancelled(|| guarded(body))
}

/// [`guarded`] for a C function that returns no status. Returns `None` after a panic.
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
    fn a_long_message_is_truncated_and_nul_terminated() {
        invalid("x".repeat(2 * MESSAGE_BYTES));
        assert_eq!(last_error(), "x".repeat(MESSAGE_BYTES - 1));
    }
}
