//! The conditions of `--when`: parsing, checking and matching.

mod condition;
mod grammar;
mod lint;
mod matcher;

pub use condition::{Condition, Test};
pub use lint::lint;
pub use matcher::{Match, Triggers};
