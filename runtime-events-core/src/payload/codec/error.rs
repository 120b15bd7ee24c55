//! Why a payload could not be decoded, and where in it.

use std::fmt::{self, Write};

/// The most field names that an error shows. A recursive type's path can have hundreds.
const MAX_PATH: usize = 16;

/// A record's payload could not be decoded: it is corrupt, or its schema does not match the type.
///
/// The error displays as one line that names the event and the field. The cursor remains usable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    event: Option<String>,
    /// Innermost first.
    path: Vec<String>,
    cause: String,
}

impl DecodeError {
    /// Creates an error in a hand-written decoder. The library adds the event and field names.
    #[cold]
    #[must_use]
    pub fn custom(cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { event: None, path: Vec::new(), cause: cause.to_string() }))
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Records that the error occurred inside the field or variant `name`.
    #[cold]
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        if self.0.path.len() == MAX_PATH {
            self.0.path.remove(0);
        }
        self.0.path.push(name.to_owned());
        self
    }

    /// Like [`Self::in_field`], for several names, outermost first.
    #[cold]
    pub(crate) fn in_fields(self, path: &[impl AsRef<str>]) -> Self {
        path.iter().rev().fold(self, |error, name| error.in_field(name.as_ref()))
    }

    #[cold]
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn in_event(mut self, name: &str) -> Self {
        self.0.event = Some(name.to_owned());
        self
    }
}

impl fmt::Display for DecodeError {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.event {
            Some(event) => write!(f, "cannot decode event `{}`: ", Escaped(event))?,
            None => f.write_str("cannot decode a payload: ")?,
        }
        if !self.0.path.is_empty() {
            let names: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
            write!(f, "field `{}`: ", Escaped(&names.join(".")))?;
        }
        Escaped(&self.0.cause).fmt(f)
    }
}

impl std::error::Error for DecodeError {}

/// Displays untrusted text without quotes, escaping unprintable characters.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            ' '..='~' => f.write_char(character),
            _ => write!(f, "{}", character.escape_debug()),
        })
    }
}
