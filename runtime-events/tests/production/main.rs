//! What a recorded program can count on, shown with real processes.
//!
//! Each test runs a closure as the whole of a new process (`support::program`), and then reads what
//! that left. The process that runs the tests never records.
//!
//! Under an emulator, name it in `RUNTIME_EVENTS_TEST_RUNNER`. The few tests that qemu-user cannot
//! run are ignored except on x86-64.

#![cfg(all(target_os = "linux", recording, not(feature = "off")))]

mod file {
    mod damage;
    mod dead_files;
    mod folders;
    mod limits;
}
mod process {
    mod exits;
    mod forks;
    mod plugins;
    mod settings;
    mod side_effects;
}
mod support;
mod writer {
    mod clock;
    mod reentry;
    pub mod soak;
    mod spans;
    mod threads;
}
