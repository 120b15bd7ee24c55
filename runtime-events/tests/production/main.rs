//! Tests the guarantees of `docs/production.md` with real processes.
//!
//! Each test runs a closure as the `main` of a new process (`support::program`), and then reads the
//! files that the process left. The test process itself never records.
//!
//! To run under an emulator, set `RUNTIME_EVENTS_TEST_RUNNER` to its command. The few tests that
//! qemu-user cannot run are ignored except on x86-64.

#![cfg(all(any(target_os = "linux", windows), target_pointer_width = "64", not(feature = "off")))]
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "the tests for Linux use them"))]

mod file {
    #[cfg(target_os = "linux")]
    mod damage;
    mod dead_files;
    #[cfg(target_os = "linux")]
    mod folders;
    mod limits;
}
mod history {
    #[cfg(target_os = "linux")]
    mod forks;
    mod keys;
    mod open_spans;
    #[cfg(target_os = "linux")]
    mod room;
    mod settings;
    mod side_effects;
    #[cfg(target_os = "linux")]
    mod signals;
    mod support;
    mod totals;
}
mod process {
    mod exits;
    #[cfg(target_os = "linux")]
    mod forks;
    #[cfg(target_os = "linux")]
    #[cfg(all(feature = "stacks", any(target_arch = "x86_64", target_arch = "aarch64")))]
    mod native_frames;
    #[cfg(target_os = "linux")]
    mod plugins;
    mod settings;
    mod side_effects;
    #[cfg(feature = "tokio")]
    #[cfg(target_os = "linux")]
    mod wakers;
}
mod support;
mod writer {
    #[cfg(target_os = "linux")]
    mod clock;
    mod reentry;
    pub mod soak;
    mod spans;
    mod threads;
}
#[cfg(windows)]
mod windows {
    mod endings;
    mod folders;
}
