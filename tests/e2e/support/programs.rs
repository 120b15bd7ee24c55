//! Paths of the programs that tests run, and of files in the repository.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The path of `rte`. This is a link to `test_rte`, because usage texts show the program's name.
pub fn rte_program() -> &'static Path {
    static LINK: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_BIN_EXE_test_rte")).with_file_name("test-links");
        fs::create_dir_all(&folder).unwrap();
        let link = folder.join("rte");
        if let Err(error) = symlink("../test_rte", &link) {
            assert_eq!(error.kind(), ErrorKind::AlreadyExists, "{error}");
        }
        link
    });
    &LINK
}

/// The path of the program that runs the scenario named by its first argument.
pub fn scenario_program() -> &'static str {
    env!("CARGO_BIN_EXE_scenario")
}

/// The path of a program in `examples/`.
pub fn example(name: &str) -> &'static str {
    match name {
        "fiber-monitor" => env!("CARGO_BIN_EXE_fiber-monitor"),
        "fiber-scheduler" => env!("CARGO_BIN_EXE_fiber-scheduler"),
        "files" => env!("CARGO_BIN_EXE_files"),
        "http" => env!("CARGO_BIN_EXE_http"),
        "monitor" => env!("CARGO_BIN_EXE_monitor"),
        "producer" => env!("CARGO_BIN_EXE_producer"),
        "services" => env!("CARGO_BIN_EXE_services"),
        "slow" => env!("CARGO_BIN_EXE_slow"),
        "tasks" => env!("CARGO_BIN_EXE_tasks"),
        _ => panic!("no example is named `{name}`"),
    }
}

/// Resolves a path relative to the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}
