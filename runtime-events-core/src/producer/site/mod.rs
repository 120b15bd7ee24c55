//! Sites: the declaration of each probe, and the list of all of them.
#![allow(missing_docs, reason = "these items are exported only through hidden modules")]

pub(super) mod declaration;
pub(super) mod registry;
mod span_name;
pub(super) mod summary;
