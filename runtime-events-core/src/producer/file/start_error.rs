//! The reasons why recording can fail to start. Creating and displaying one does not allocate,
//! since a start that the environment requests happens inside a probe.

use std::fmt::{self, Write};
use std::io;

use crate::text::FixedText;
use crate::{Error, ErrorKind, sys};

pub(crate) enum StartError<'a> {
    BadVariable { name: &'static str, value: &'a [u8], expected: &'static str },
    BadConfig { setting: &'static str, value: u64, expected: &'static str },
    BadConfigText { setting: &'static str, value: &'a [u8], expected: &'static str },
    Folder { operation: &'static str, folder: &'a [u8], error: io::Error },
    FolderNotPrivate { folder: &'a [u8] },
    FileSizeLimit { needed: usize, limit: u64 },
    AddressSpaceLimit { needed: usize, limit: u64 },
    AddressSpace { needed: usize, error: io::Error },
}

const SHRINK_ADVICE: &str = "lower RUNTIME_EVENTS_MAX_THREADS or RUNTIME_EVENTS_RING_SIZE";

impl fmt::Display for StartError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot start recording: ")?;
        match self {
            Self::BadVariable { name, value, expected } => {
                write!(f, "{name} is {}; set it to {expected}", Quoted(value))
            }
            Self::BadConfig { setting, value, expected } => {
                write!(f, "Config::{setting} is {value}; set it to {expected}")
            }
            Self::BadConfigText { setting, value, expected } => {
                write!(f, "Config::{setting} is {}; set it to {expected}", Quoted(value))
            }
            Self::Folder { operation, folder, error } => {
                write!(f, "cannot {operation} {}: ", Quoted(folder))?;
                sys::write_error(f, error)?;
                f.write_str(match error.kind() {
                    io::ErrorKind::StorageFull => "; free some space (`rte clean`), or set RUNTIME_EVENTS_DIR to another folder",
                    io::ErrorKind::Unsupported => "; set RUNTIME_EVENTS_DIR to a folder on a local file system that has sparse files",
                    _ => "; set RUNTIME_EVENTS_DIR to a folder that this user can write to",
                })
            }
            Self::FolderNotPrivate { folder } => write!(
                f,
                "{} is not a private folder of this user; remove it, or set RUNTIME_EVENTS_DIR",
                Quoted(folder)
            ),
            Self::FileSizeLimit { needed, limit } => write!(
                f,
                "the sparse ring file is {needed} bytes long, but the file size limit is {limit}; raise `ulimit -f`, or {SHRINK_ADVICE}"
            ),
            Self::AddressSpaceLimit { needed, limit } => write!(
                f,
                "the ring file takes {needed} bytes of address space, over half of the limit of {limit}; raise `ulimit -v`, or {SHRINK_ADVICE}"
            ),
            Self::AddressSpace { needed, error } => {
                write!(f, "cannot map {needed} bytes of address space: ")?;
                sys::write_error(f, error)?;
                write!(f, "; raise `ulimit -v`, or {SHRINK_ADVICE}")
            }
        }
    }
}

impl StartError<'_> {
    /// Prints the error, for an automatic start, which has no caller to return it to.
    #[inline(never)]
    pub(crate) fn print(&self) {
        let message = FixedText::<700>::shortened(self);
        let line =
            FixedText::<720>::shortened(format_args!("runtime-events: {}\n", message.as_str()));
        sys::print_error(line.as_str());
    }
}

impl From<StartError<'_>> for Error {
    fn from(failure: StartError<'_>) -> Self {
        let kind = match failure {
            StartError::BadVariable { .. }
            | StartError::BadConfig { .. }
            | StartError::BadConfigText { .. } => ErrorKind::InvalidInput,
            _ => ErrorKind::Io,
        };
        Self::new(kind, failure.to_string())
    }
}

/// Displays untrusted bytes on one line, truncated to leave room for the rest of the message.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_BYTES: usize = 200;
        f.write_char('`')?;
        for chunk in self.0[..self.0.len().min(MAX_BYTES)].utf8_chunks() {
            for character in chunk.valid().chars() {
                f.write_char(if character.is_control() { '?' } else { character })?;
            }
            chunk.invalid().iter().try_for_each(|_| f.write_char('?'))?;
        }
        f.write_str(if self.0.len() > MAX_BYTES { "...`" } else { "`" })
    }
}
