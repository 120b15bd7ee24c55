//! What instrumented code calls: check the switch, encode the payload, write the record.

mod binding;
pub(crate) mod future;
pub(crate) mod macro_support;
pub(super) mod register;
pub mod runtime;
