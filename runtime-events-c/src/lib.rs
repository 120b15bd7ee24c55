//! The C library. `include/runtime_events.h` is made from this crate, and `docs/c.md` is its guide.
//!
//! Items have the names that C sees, and their comments are the header's. Every function that can
//! panic runs inside `status::guarded`.

#![allow(non_camel_case_types)]
#![allow(clippy::missing_safety_doc, reason = "each comment tells C what its pointers must be")]

mod arguments;
mod callbacks;
mod control;
mod cursor;
mod delivery;
mod register;
mod status;
mod write;
