//! The library's error: what failed, why, and what to do next.

use std::borrow::Cow;
use std::fmt;

use crate::payload::DecodeError;

/// A failure to start recording, to register an event, or to read a ring file or recording.
///
/// It displays as one line: the cause, then the next step.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Cow<'static, str>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, name or other argument is not acceptable.
    InvalidInput,
    /// There is no such file, or the process does not record.
    NotFound,
    /// This process has not started recording.
    NotStarted,
    /// The system refused an operation on a file or a mapping.
    Io,
    /// A file is damaged, or is neither a ring file nor a recording.
    Corrupt,
    /// The platform, the build or the file's version cannot do this.
    Unsupported,
    /// A limit of the file format was reached.
    LimitReached,
    /// A payload does not decode. The error was made from a [`DecodeError`].
    Decode,
}

impl Error {
    /// `message` reads `cannot <operation> <object>: <cause>; <next step>`.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The broad cause, for code that reacts to it.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Lets one function use `?` both on reading and on decoding.
impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::new(ErrorKind::Decode, error.to_string())
    }
}
