//! The public items that use both the producer and the consumer, which do not import each other.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod current_cursor;
pub mod testing;
#[doc(hidden)]
pub mod tools;
