//! The public reading API.

mod active_stream;
pub(super) mod callbacks;
pub(super) mod round_robin;
