//! Builds the errors and warnings about input files.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::{Error, ErrorKind};

/// The most warnings kept. A file of random bytes would cause one for every block.
const MAX_WARNINGS: usize = 16;

/// Quotes a path for a one-line message. File names are untrusted, and may hold control characters.
#[cfg_attr(on_demand, inline)]
pub(crate) fn quoted(path: &Path) -> String {
    format!("`{}`", path.to_string_lossy().replace(char::is_control, "\u{fffd}"))
}

pub(crate) fn reading(kind: ErrorKind, path: &Path, cause: impl Display) -> Error {
    Error::new(kind, format!("cannot read {}: {cause}", quoted(path)))
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn io(operation: &str, path: &Path, error: &io::Error) -> Error {
    let kind =
        if error.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
    let cause = match error.kind() {
        io::ErrorKind::NotFound if path.extension() == Some("rte".as_ref()) => {
            "it does not exist; check the path"
        }
        io::ErrorKind::NotFound => {
            "it does not exist; check the path (a program removes its ring file at a clean exit \
             unless RUNTIME_EVENTS_PRESERVE=1)"
        }
        io::ErrorKind::PermissionDenied => "permission denied; run as its owner or as root",
        io::ErrorKind::NotADirectory => "a part of its path is not a folder; check the path",
        _ => &error.to_string(),
    };
    Error::new(kind, format!("cannot {operation} {}: {cause}", quoted(path)))
}

/// Reports of damage that the reader skipped.
#[derive(Debug, Default)]
pub(crate) struct Warnings(pub(crate) Vec<Error>);

impl Warnings {
    #[cold]
    pub(crate) fn note(&mut self, path: &Path, what: impl Display) {
        if self.0.len() < MAX_WARNINGS {
            self.0.push(warning(path, what));
        }
    }

    /// Adds a warning at the front, regardless of the limit. Call at most once for each file.
    #[cfg(feature = "recordings")]
    pub(crate) fn note_first(&mut self, path: &Path, what: impl Display) {
        self.0.insert(0, warning(path, what));
    }

    pub(crate) fn damage(&mut self, path: &Path, offset: u64, cause: impl Display) {
        let what = format!("is damaged at offset {offset}: {cause}; that part is skipped");
        self.note(path, what);
    }
}

fn warning(path: &Path, what: impl Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("{} {what}", quoted(path)))
}
