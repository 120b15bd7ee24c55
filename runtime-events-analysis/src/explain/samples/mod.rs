//! What the stack samples say of the time that a verdict is about.

mod grouping;
mod sentence;
mod summary;

pub use grouping::{Lead, split_by_function};
pub use sentence::{clause, next_step};
pub use summary::{Sampled, Subject};
