//! What a declaration says about an event, besides its name and type.

use crate::format::catalog::{MAX_DOC_BYTES, MAX_UNIT_BYTES, Notes, option};
use crate::text::prefix;

/// An event's options and doc comment. The text is the program's, so escape it before showing it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Meaning {
    /// Whether the value identifies something, so that sums and plots of it mean nothing.
    pub is_id: bool,
    /// Whether the event was declared `disabled`. Its switch may have been turned on since.
    pub is_declared_disabled: bool,
    pub unit: Option<String>,
    /// The first paragraph of the doc comment, on one line.
    pub doc: Option<String>,
}

impl Meaning {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(Notes { flags, unit, doc }: Notes<'_>) -> Self {
        let text =
            |text: &str, max_bytes| (!text.is_empty()).then(|| prefix(text, max_bytes).into());
        Self {
            is_id: flags & option::ID != 0,
            is_declared_disabled: flags & option::DISABLED != 0,
            unit: text(unit, MAX_UNIT_BYTES),
            doc: text(doc, MAX_DOC_BYTES),
        }
    }

    #[cfg(feature = "recordings")]
    pub(crate) fn notes(&self) -> Notes<'_> {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        Notes {
            flags: bit(self.is_id, option::ID) | bit(self.is_declared_disabled, option::DISABLED),
            unit: self.unit.as_deref().unwrap_or_default(),
            doc: self.doc.as_deref().unwrap_or_default(),
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn text_bytes(&self) -> usize {
        self.unit.iter().chain(&self.doc).map(String::len).sum()
    }
}
