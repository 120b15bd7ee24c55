//! Sites: the declaration of each probe, and the list of all of them.

pub(super) mod declaration;
pub(super) mod registry;
mod span_name;
