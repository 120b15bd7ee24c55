//! The types that reading yields, from ring files and recordings alike.

// Most of these types are reachable only through the hidden module `tools`.
#![allow(missing_docs)]

mod address;
mod event;
#[cfg(feature = "tools")]
mod history;
mod item;
mod loss;
mod meaning;
mod native;
mod process;
pub(crate) mod read_error;
#[warn(missing_docs)]
mod record;
mod segment;
#[warn(missing_docs)]
mod tag;
mod utc_steps;

pub use address::*;
pub use event::*;
#[cfg(feature = "tools")]
pub use history::*;
pub use item::*;
pub use loss::*;
pub use meaning::*;
pub use native::*;
pub use process::*;
pub use record::*;
pub(crate) use segment::*;
pub use tag::*;
pub use utc_steps::*;
