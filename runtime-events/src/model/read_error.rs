//! The wording of errors and warnings about files.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::{Error, ErrorKind};

/// How many warnings are kept. A file of noise would give one for every block.
const MAX_WARNINGS: usize = 16;

/// A path for a one-line message. File names are data, and may hold control characters.
pub(crate) fn quoted(path: &Path) -> String {
    format!("`{}`", path.to_string_lossy().replace(char::is_control, "\u{fffd}"))
}

pub(crate) fn reading(kind: ErrorKind, path: &Path, cause: impl Display) -> Error {
    Error::new(kind, format!("cannot read {}: {cause}", quoted(path)))
}

pub(crate) fn io(operation: &str, path: &Path, error: &io::Error) -> Error {
    let (kind, cause) = match error.kind() {
        io::ErrorKind::NotFound if path.extension().is_some_and(|it| it == "rte") => {
            (ErrorKind::NotFound, "it does not exist; check the path".to_owned())
        }
        io::ErrorKind::NotFound => (
            ErrorKind::NotFound,
            "it does not exist; check the path (a program removes its ring file at a clean exit \
             unless RUNTIME_EVENTS_PRESERVE=1)"
                .to_owned(),
        ),
        io::ErrorKind::PermissionDenied => {
            (ErrorKind::Io, "permission denied; run as its owner or as root".to_owned())
        }
        io::ErrorKind::NotADirectory => {
            (ErrorKind::Io, "a part of its path is no folder; check the path".to_owned())
        }
        _ => (ErrorKind::Io, error.to_string()),
    };
    Error::new(kind, format!("cannot {operation} {}: {cause}", quoted(path)))
}

/// Damage that reading went past.
#[derive(Debug, Default)]
pub(crate) struct Warnings(pub(crate) Vec<Error>);

impl Warnings {
    #[cold]
    pub(crate) fn note(&mut self, path: &Path, what: impl Display) {
        if self.0.len() < MAX_WARNINGS {
            self.0.push(warning(path, what));
        }
    }

    /// A warning that damage must not crowd out. There is at most one for a file.
    #[cfg(feature = "recordings")]
    pub(crate) fn note_first(&mut self, path: &Path, what: impl Display) {
        self.0.insert(0, warning(path, what));
    }

    pub(crate) fn damage(&mut self, path: &Path, offset: u64, cause: impl Display) {
        self.note(
            path,
            format_args!("is damaged at offset {offset}: {cause}; that part is skipped"),
        );
    }
}

fn warning(path: &Path, what: impl Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("{} {what}", quoted(path)))
}
