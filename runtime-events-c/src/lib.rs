//! The C library. `include/runtime_events.h` is generated from this crate. See `docs/library/c.md`.
//!
//! Items have their C names, and their doc comments become the header's. Every function that can
//! panic runs inside `status::guarded`.

#![allow(non_camel_case_types)]
#![allow(clippy::missing_safety_doc, reason = "the header documents the pointer rules")]

mod arguments;
mod callbacks;
mod control;
mod cursor;
mod delivery;
mod register;
mod status;
mod write;
