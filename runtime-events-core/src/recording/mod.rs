//! `.rte` recordings: items in compressed chunks, any run of which is a valid recording.
//!
//! ```text
//! writing: encoder -> pack, samples, state, history -> definitions -> wire
//!          encoder -> cut -> open_spans
//! reading: scan, unpack, samples, state, history -> definitions -> wire
//! ```

pub(crate) mod allowance;
pub(crate) mod cut;
pub(crate) mod definitions;
#[allow(missing_docs)] // Reachable only through the hidden module `tools`.
pub(crate) mod encoder;
pub(crate) mod history;
mod open_spans;
mod pack;
pub(crate) mod samples;
pub(crate) mod scan;
pub(crate) mod state;
pub(crate) mod unpack;
pub(crate) mod wire;
