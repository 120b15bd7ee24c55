//! Interoperability with OCaml, in both directions. Tests that need OCaml 5.3 installed are ignored
//! by default; the others read a committed ring file that OCaml wrote.

pub mod compiler;
mod eio;
pub mod eio_file;
mod endings;
mod fixture;
mod gc_stats;
mod live_eio;
mod live_ocaml;
mod plain_commands;
mod read_by_ocaml;
mod saving;
