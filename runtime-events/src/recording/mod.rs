//! `.rte` recordings: items in compressed chunks, any run of which makes a recording.
//!
//! ```text
//! writing: encoder -> pack, state -> definitions -> wire
//! reading: replay -> scan, unpack, state -> definitions, cast -> wire
//! ```

mod cast;
mod definitions;
mod encoder;
mod pack;
mod replay;
mod scan;
mod state;
mod unpack;
mod wire;

pub use encoder::{Chunk, Encoder, save};
pub(crate) use replay::Replays;
