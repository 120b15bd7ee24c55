//! Names this test's own frames, and tells the kinds of wait from them.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod naming;
mod optimised;
mod real_wakes;

use std::sync::OnceLock;

use runtime_events::Config;
use runtime_events::tools::{ProcessInfo, Reader, files_in};

/// This process, as its own ring file describes it.
fn own_process() -> ProcessInfo {
    static INFO: OnceLock<ProcessInfo> = OnceLock::new();
    let read = || {
        let folder = tempfile::tempdir().unwrap();
        Config::new().dir(folder.path()).start().unwrap();
        let mut reader = Reader::new();
        reader.add(&files_in(folder.path()).unwrap()[0]).unwrap();
        (**reader.processes()[0].info()).clone()
    };
    INFO.get_or_init(read).clone()
}
