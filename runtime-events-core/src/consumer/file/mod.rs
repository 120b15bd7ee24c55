//! Checked access to a mapped ring file, ours or OCaml's.

pub(super) mod catalog;
mod geometry;
mod header_check;
#[cfg(feature = "tools")]
mod history;
mod numbering;
pub(super) mod ocaml;
mod process_info;
pub(super) mod ring;
pub(super) mod ring_file;
