//! Tests the guarantees of `docs/production.md` with real processes.
//!
//! Each test runs a closure as the `main` of a new process (`support::program`), and then reads the
//! files that the process left. The test process itself never records.
//!
//! To run under an emulator, set `RUNTIME_EVENTS_TEST_RUNNER` to its command. The few tests that
//! qemu-user cannot run are ignored except on x86-64.

#![cfg(all(target_os = "linux", target_pointer_width = "64", not(feature = "off")))]

mod file {
    mod damage;
    mod dead_files;
    mod folders;
    mod limits;
}
mod history {
    mod forks;
    mod keys;
    mod open_spans;
    mod room;
    mod settings;
    mod side_effects;
    mod signals;
    mod support;
    mod totals;
}
mod process {
    mod exits;
    mod forks;
    #[cfg(all(feature = "stacks", any(target_arch = "x86_64", target_arch = "aarch64")))]
    mod native_frames;
    mod plugins;
    mod settings;
    mod side_effects;
    #[cfg(feature = "tokio")]
    mod wakers;
}
mod support;
mod writer {
    mod clock;
    mod reentry;
    pub mod soak;
    mod spans;
    mod threads;
}
