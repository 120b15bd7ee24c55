//! Both directions against OCaml. What needs the real OCaml 5.3 is ignored; the rest reads a ring
//! file that it wrote.

pub mod compiler;
mod endings;
mod fixture;
mod gc_stats;
mod live_ocaml;
mod plain_commands;
mod read_by_ocaml;
mod saving;
