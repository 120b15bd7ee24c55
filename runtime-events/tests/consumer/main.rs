//! Cursors, the tools' reader and recordings, against real producers in other processes.

#![cfg(all(unix, not(feature = "off")))]

mod callbacks;
mod capture;
mod cursor;
mod damage;
mod loss;
mod ocaml;
#[cfg(feature = "recordings")]
mod recordings;
#[path = "../common/runner.rs"]
mod runner;
mod support;
mod tools;
