//! The library's error: what failed, why, and what to do next.

use std::borrow::Cow;
use std::fmt;

use crate::payload::DecodeError;

/// A failure to start recording, to register an event, or to read a ring file or recording.
///
/// The message is one line that gives the cause, then the next step.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Cow<'static, str>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, name or other argument is invalid.
    InvalidInput,
    /// The file does not exist, or the process is not recording.
    NotFound,
    /// This process has not started recording.
    NotStarted,
    /// An operation on a file or a memory mapping failed.
    Io,
    /// A file is damaged, or is neither a ring file nor a recording.
    Corrupt,
    /// The platform, the build or the file's version does not support the operation.
    Unsupported,
    /// A limit of the file format was reached.
    LimitReached,
    /// A payload could not be decoded. Converted from a [`DecodeError`].
    Decode,
}

impl Error {
    /// `message` has the form `cannot <operation> <object>: <cause>; <next step>`.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Returns the broad cause, for callers that handle causes differently.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// No [`ErrorKind`] identifies a failed mapping, but messages start with the operation.
    #[doc(hidden)]
    #[cfg_attr(on_demand, inline)]
    pub fn is_mapping_failure(&self) -> bool {
        self.message.starts_with("cannot map")
    }
}

impl fmt::Display for Error {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Lets one function use `?` on both read errors and decode errors.
impl From<DecodeError> for Error {
    #[cfg_attr(on_demand, inline)]
    fn from(error: DecodeError) -> Self {
        Self::new(ErrorKind::Decode, error.to_string())
    }
}
