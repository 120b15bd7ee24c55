//! Tests `Cursor`, `tools::Reader` and recordings against real producers in child processes.

#![cfg(all(any(unix, windows), not(feature = "off")))]
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused_imports, reason = "the tests for Linux use them")
)]

mod callbacks;
mod capture;
mod cursor;
mod damage;
mod history;
#[path = "../common/history_sample.rs"]
mod history_sample;
mod loss;
mod ocaml;
mod ordered;
mod processes;
#[path = "../common/random.rs"]
mod random;
#[cfg(feature = "recordings")]
mod recordings;
#[path = "../common/runner.rs"]
mod runner;
#[cfg(feature = "recordings")]
mod size;
mod support;
mod tools;
