//! The trees that a process's spans form, and where each one ends.

mod climb;
mod kept;
mod lineage;
mod node;
mod shape;

pub use self::climb::{Match, Patience};
pub use self::kept::add_history;
pub use self::lineage::{Lineage, Marks, ended_by, process_id, push};
pub use self::node::{Mask, Node};
pub use self::shape::{Shape, TRACE_FIELD};
