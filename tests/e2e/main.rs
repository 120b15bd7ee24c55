//! End-to-end tests, which run `rte` against real processes.
//!
//! Most of the processes are scenarios: small functions in `programs/scenario`, run by name.

mod c;
mod cli;
mod contract;
mod meaning;
mod ocaml;
mod off;
mod serve;
mod support;
#[cfg(target_os = "linux")]
mod without_proc;
