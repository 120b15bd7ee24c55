//! What instrumented code calls: check the switch, encode the payload, write the record.

mod binding;
#[allow(missing_docs, reason = "the undocumented items are exported only through `__private`")]
pub(crate) mod future;
#[allow(missing_docs, reason = "the undocumented items are exported only through `__private`")]
pub(crate) mod late_fields;
#[allow(missing_docs, reason = "the undocumented items are exported only through `__private`")]
pub(crate) mod macro_support;
pub(super) mod register;
pub mod runtime;
