//! `.rte` recordings: items in compressed chunks, any run of which makes a recording.
//!
//! ```text
//! writing: encoder -> pack, state -> definitions -> wire
//! reading: scan, unpack, state -> definitions -> wire
//! ```

pub(crate) mod definitions;
pub(crate) mod encoder;
mod pack;
pub(crate) mod scan;
pub(crate) mod state;
pub(crate) mod unpack;
pub(crate) mod wire;
