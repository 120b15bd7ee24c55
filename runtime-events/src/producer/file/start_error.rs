//! Why recording could not start. Making and showing one does not allocate, since a start from the
//! environment happens inside a probe.

use std::fmt::{self, Write};
use std::io;

use crate::text::FixedText;
use crate::{Error, ErrorKind, sys};

pub(crate) enum StartError<'a> {
    BadVariable { name: &'static str, value: &'a [u8], expected: &'static str },
    BadConfig { setting: &'static str, value: u64, expected: &'static str },
    Folder { operation: &'static str, folder: &'a [u8], error: io::Error },
    FolderNotOurs { folder: &'a [u8] },
    FileSizeLimit { needed: usize, limit: u64 },
    AddressSpaceLimit { needed: usize, limit: u64 },
    AddressSpace { needed: usize, error: io::Error },
}

const SHRINK: &str = "lower RUNTIME_EVENTS_MAX_THREADS or RUNTIME_EVENTS_RING_SIZE";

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
            Self::Folder { operation, folder, error } => {
                write!(f, "cannot {operation} {}: ", Quoted(folder))?;
                sys::write_error(f, error)?;
                f.write_str(match error.kind() {
                    io::ErrorKind::StorageFull => "; free some space (`rte clean`), or set RUNTIME_EVENTS_DIR to another folder",
                    _ => "; set RUNTIME_EVENTS_DIR to a folder that this user may write",
                })
            }
            Self::FolderNotOurs { folder } => write!(
                f,
                "{} is not a folder that this user alone owns and may enter; remove it, or set RUNTIME_EVENTS_DIR",
                Quoted(folder)
            ),
            Self::FileSizeLimit { needed, limit } => write!(
                f,
                "the sparse ring file is {needed} bytes long, but the file size limit is {limit}; raise `ulimit -f`, or {SHRINK}"
            ),
            Self::AddressSpaceLimit { needed, limit } => write!(
                f,
                "the ring file takes {needed} bytes of address space, over half of the limit of {limit}; raise `ulimit -v`, or {SHRINK}"
            ),
            Self::AddressSpace { needed, error } => {
                write!(f, "cannot map {needed} bytes of address space: ")?;
                sys::write_error(f, error)?;
                write!(f, "; raise `ulimit -v`, or {SHRINK}")
            }
        }
    }
}

impl StartError<'_> {
    /// Tells the user, for a start that has no caller to return to.
    #[inline(never)]
    pub(crate) fn print(&self) {
        let message = FixedText::<700>::shortened(self);
        sys::print_error(
            FixedText::<720>::shortened(format_args!("runtime-events: {}\n", message.as_str()))
                .as_str(),
        );
    }
}

impl From<StartError<'_>> for Error {
    fn from(failure: StartError<'_>) -> Self {
        let kind = match failure {
            StartError::BadVariable { .. } | StartError::BadConfig { .. } => {
                ErrorKind::InvalidInput
            }
            _ => ErrorKind::Io,
        };
        Self::new(kind, failure.to_string())
    }
}

/// Bytes from outside, shown on one line and cut short enough to leave room for the advice.
struct Quoted<'a>(&'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_BYTES: usize = 200;
        f.write_char('`')?;
        for chunk in self.0[..self.0.len().min(MAX_BYTES)].utf8_chunks() {
            chunk
                .valid()
                .chars()
                .try_for_each(|c| f.write_char(if c.is_control() { '?' } else { c }))?;
            chunk.invalid().iter().try_for_each(|_| f.write_char('?'))?;
        }
        f.write_str(if self.0.len() > MAX_BYTES { "...`" } else { "`" })
    }
}
