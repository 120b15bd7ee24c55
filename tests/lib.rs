//! Support for the end-to-end tests, which run the real `rte` against real processes.
//!
//! The processes are scenarios: small functions in `src/bin/scenario`, run by name.

mod ocaml_fixture;
pub mod peers;
mod programs;
mod run;
mod running;
mod sandbox;
mod serving;
mod terminal;

pub use ocaml_fixture::{OcamlFixture, TypeAndId};
pub use programs::{example, rte_program, scenario_program};
pub use run::{Run, named};
pub use running::{Running, checkpoint, wait_until};
pub use sandbox::{SIMULATED_CLOCK, Sandbox};
pub use serving::{Serving, http_get};
pub use terminal::{Terminal, open_terminal};

/// Has rustdoc compile and run the examples in these pages.
#[cfg(doctest)]
mod docs {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/consuming.md")]
    struct Consuming;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/ocaml.md")]
    struct Ocaml;
    #[doc = include_str!("../docs/payloads.md")]
    struct Payloads;
    #[doc = include_str!("../docs/sources.md")]
    struct Sources;
}
