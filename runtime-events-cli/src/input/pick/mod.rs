//! `--where`: picks whole span trees by their fields, between the reader and the span engine.
//!
//! A match may come at the very end of a request, so the [`Scout`] must be ahead of the [`Sieve`].
//! An input that does not grow is read twice, which is exact. The items of one that does wait in a
//! [`Delay`] of bounded time and size. The reader itself leaves the other spans out of the stacks
//! and the histories, once it has been told which are picked.

mod condition;
mod delay;
mod evidence;
mod picker;
mod recent;
mod scout;
mod sieve;
mod tree;

pub use self::condition::Condition;
pub use self::evidence::Evidence;
pub use self::picker::{MAX_CONDITIONS, Picker};
pub use self::sieve::{Outlet, Purpose};
