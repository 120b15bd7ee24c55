//! Runs a test executable as a child process, under an emulator if one is configured.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

/// A command for `executable`, prefixed with `RUNTIME_EVENTS_TEST_RUNNER` if that is set.
/// The child inherits none of the developer's `RUNTIME_EVENTS_*` variables.
pub fn command(executable: &Path) -> Command {
    let runner = env::var("RUNTIME_EVENTS_TEST_RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([executable.as_os_str()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().contains("RUNTIME_EVENTS_") {
            command.env_remove(name);
        }
    }
    command
}
