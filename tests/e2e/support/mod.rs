//! Helpers that start processes and inspect their output.

mod ocaml_fixture;
pub mod peers;
mod programs;
mod run;
mod running;
pub mod samples;
mod sandbox;
mod serving;
mod terminal;

pub use ocaml_fixture::{OcamlFixture, TypeAndId};
pub use programs::{example, repository, rte_program, scenario_program};
pub use run::{Run, named, number, parse_json};
pub use running::{Running, wait_until};
pub use sandbox::Sandbox;
pub use serving::{Serving, http_get};
pub use terminal::{Terminal, open_terminal};
