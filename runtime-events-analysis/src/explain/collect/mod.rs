//! What `explain` keeps while it reads, all in bounded memory.

pub mod async_spans;
pub mod breakdown;
pub mod kept;
pub mod latest;
pub mod lifetimes;
pub mod open_spans;
pub mod payload;
pub mod recent;
pub mod slowest;
pub mod threads;
pub mod typical;
