//! Rewrites payloads without the values of some fields.
//!
//! [`Rules`] say which fields. A [`Layout`] applies them to one schema, and gives the schema of the
//! rewritten payloads. There a redacted value has the type `rte::Redacted`, so it cannot be taken
//! for a number or a text.

mod layout;
mod rewrite;
mod rules;
mod schema;
#[cfg(test)]
mod tests;

pub(crate) use layout::Layout;
pub use rules::Findings;
pub(crate) use rules::{FieldPath, Globs, Rules, UNNAMED};
