//! What a recorded program can count on, shown with real processes.
//!
//! Each test runs a closure as the whole of a new process (`support::program`), and then reads what
//! that left. The process that runs the tests never records.
//!
//! Under an emulator, name it in `RUNTIME_EVENTS_TEST_RUNNER`. The few tests that qemu-user cannot
//! run are ignored except on x86-64.

#![cfg(all(target_os = "linux", recording, not(feature = "off")))]

mod clock;
mod damage;
mod dead_files;
mod endings;
mod folders;
mod forks;
mod limits;
mod plugins;
mod reentry;
mod settings;
mod soak;
mod spans;
mod support;
mod threads;
mod unchanged;
