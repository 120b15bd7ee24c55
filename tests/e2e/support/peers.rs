//! Finds the peers: third-party programs that `.ci/peer-tests` installs. A test fails if its peer
//! is missing.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// The folder that holds every peer which is not a system package.
pub fn folder() -> PathBuf {
    match env::var_os("RUNTIME_EVENTS_PEERS").filter(|folder| !folder.is_empty()) {
        Some(folder) => folder.into(),
        None => PathBuf::from(env::var_os("HOME").expect("HOME or RUNTIME_EVENTS_PEERS is set"))
            .join(".cache/runtime-events-peers"),
    }
}

/// A program of a peer that has its own folder, as in `installed("duckdb", "python")`.
#[track_caller]
pub fn installed(peer: &str, program: &str) -> Command {
    let path = folder().join(peer).join("bin").join(program);
    if !path.is_file() {
        missing(&path.display().to_string());
    }
    Command::new(path)
}

/// A program on the `PATH`, as in `system("promtool")`.
#[track_caller]
pub fn system(program: &str) -> Command {
    let folders = env::var_os("PATH").unwrap_or_default();
    match env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
    {
        Some(path) => Command::new(path),
        None => missing(program),
    }
}

#[track_caller]
fn missing(program: &str) -> ! {
    panic!("this test needs `{program}`, which is not installed: run `.ci/peer-tests`")
}
