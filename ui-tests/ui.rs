//! One case for each diagnostic.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Pins the macros' own messages in full. `TRYBUILD=overwrite` updates the `.stderr` files.
#[test]
fn macro_diagnostics() {
    trybuild::TestCases::new().compile_fail("cases/*/*.rs");
}

/// Checks the compiler's messages, whose wording changes between releases. A case marks each line
/// that expects one with `//~` and part of its text. Any other error or warning fails the case.
#[test]
fn compiler_diagnostics() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = entries(here.join("compiler")).flat_map(entries).collect();
    let report = check(here, &cases);
    assert!(!cases.is_empty());
    for case in &cases {
        let source = fs::read_to_string(case).unwrap();
        let expected: Vec<_> = (1..)
            .zip(source.lines())
            .filter_map(|(number, line)| Some((number, line.split_once("//~ ")?.1)))
            .collect();
        let prefix = format!("{}:", case.display());
        let found: Vec<_> = report.lines().filter_map(|line| line.strip_prefix(&prefix)).collect();
        let is_found = |(number, text): &(u32, &str)| {
            found
                .iter()
                .any(|message| message.starts_with(&format!("{number}:")) && message.contains(text))
        };
        assert!(
            !expected.is_empty() && found.len() == expected.len() && expected.iter().all(is_found),
            "{prefix} expected {expected:?}, but cargo printed:\n{report}"
        );
    }
}

/// Runs `cargo check` on each case as a separate binary, and returns one line per message.
fn check(here: &Path, cases: &[impl AsRef<Path>]) -> String {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiler-messages");
    let mut manifest = format!(
        "[workspace]\n[package]\nname = 'cases'\nedition = '2024'\n\
         [dependencies]\nruntime-events.path = '{}'\n",
        here.join("../runtime-events").display()
    );
    for case in cases.iter().map(AsRef::as_ref) {
        let name = case.file_stem().unwrap().to_string_lossy();
        manifest += &format!("[[bin]]\nname = '{name}'\npath = '{}'\n", case.display());
    }
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(here.join("../Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--bins", "--keep-going", "--target-dir", "target"])
        .args(["--message-format=short", "--color=never"])
        .current_dir(project)
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}
