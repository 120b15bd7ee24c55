//! Builds the programs that tests run. Cargo gives a test only the binaries of its own package.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

// Naming an example makes Cargo choose features as it does for tests, and so reuse what it built.
static BINARIES: LazyLock<HashMap<String, PathBuf>> =
    LazyLock::new(|| build(&["--bin=rte", "--bin=scenario", "--example=producer"]));
// Built once, so that no build can replace an example that another test is about to run.
static EXAMPLES: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| build(&["--examples"]));

/// The path of `rte`.
pub fn rte_program() -> &'static Path {
    &BINARIES["rte"]
}

/// The path of the program that runs the scenario named by its first argument.
pub fn scenario_program() -> &'static str {
    BINARIES["scenario"].to_str().expect("the target folder's path is UTF-8")
}

/// The path of a program in `examples/`.
pub fn example(name: &str) -> String {
    EXAMPLES[name].display().to_string()
}

/// Builds beside the running test, in its profile. Returns each executable by name.
fn build(targets: &[&str]) -> HashMap<String, PathBuf> {
    let test = env::current_exe().unwrap();
    let profile_folder = test.ancestors().nth(2).expect("tests are in target/PROFILE/deps");
    let profile = profile_folder.file_name().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--workspace", "--message-format=json-render-diagnostics", "--profile"])
        .arg(if profile == "debug" { "dev".as_ref() } else { profile })
        .arg("--target-dir")
        .arg(profile_folder.parent().unwrap())
        .args(targets);
    // Some build scripts run again when these change, and Cargo has set them for this test.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .filter_map(|message| {
            let message = message.ok()?;
            Some((
                message["target"]["name"].as_str()?.into(),
                message["executable"].as_str()?.into(),
            ))
        })
        .collect()
}
