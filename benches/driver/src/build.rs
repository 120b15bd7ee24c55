//! Builds the measured programs one at a time, so that Cargo does not unify their features.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::output;

/// The folder of the benchmarks' workspace.
pub fn benches() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the driver is a member")
}

/// The folder of the product's workspace.
pub fn repository() -> &'static Path {
    benches().parent().expect("benches/ is in the repository")
}

/// A folder under `target/` for the files that Cargo does not manage.
pub fn work_folder() -> Result<PathBuf> {
    let folder = benches().join("target/work");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// `cargo build --release` of the package in `folder`.
pub fn cargo_build(folder: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(folder).args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ]);
    cargo
}

/// Runs a [`cargo_build`], and returns the last file that it made.
pub fn artifact(cargo: &mut Command) -> Result<PathBuf> {
    let file = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().or(message["filenames"][0].as_str()).map(PathBuf::from)
    };
    output(cargo)?.lines().rev().find_map(file).context("cargo built nothing")
}

/// Builds the package in this folder under `benches/`.
pub fn program(folder: &str) -> Result<PathBuf> {
    eprintln!("building {folder}");
    artifact(&mut cargo_build(&benches().join(folder)))
}

/// Makes `cargo` build with `--cfg name`, in a target folder of its own. No other benchmark can then
/// run that build by mistake.
pub fn with_cfg<'a>(cargo: &'a mut Command, name: &str) -> Result<&'a mut Command> {
    cargo.arg("--target-dir").arg(work_folder()?.join(name.replace('_', "-")));
    Ok(cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("--cfg={name}")))
}

pub fn rte() -> Result<PathBuf> {
    eprintln!("building rte");
    artifact(cargo_build(&repository().join("runtime-events-cli")).args(["--bin", "rte"]))
}

/// Builds a program of `examples/`, with these features of that package.
pub fn example(name: &str, features: &str) -> Result<PathBuf> {
    eprintln!("building the example {name}");
    let mut cargo = cargo_build(&repository().join("examples"));
    artifact(cargo.args(["--example", name, "--features", features]))
}

/// Builds the stand-in for Tracy's viewer, from the protocol headers that the client was built with.
pub fn tracy_reader() -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo.args(["metadata", "--format-version=1", "--filter-platform=host-tuple"]);
    let metadata: Value = serde_json::from_str(&output(cargo.current_dir(benches()))?)?;
    let manifest = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == "tracy-client-sys")
        .and_then(|package| package["manifest_path"].as_str())
        .context("cargo does not list tracy-client-sys")?;
    let reader = work_folder()?.join("tracy-reader");
    let mut compiler = Command::new("c++");
    compiler.args(["-O2", "-isystem"]).arg(Path::new(manifest).with_file_name("tracy"));
    output(compiler.arg(benches().join("peers/tracy/reader.cpp")).arg("-o").arg(&reader))?;
    Ok(reader)
}

/// Builds `bench.ml` with the OCaml compiler that `.ci/peer-tests` installs.
pub fn ocaml() -> Result<PathBuf> {
    let peers = match env::var_os("RUNTIME_EVENTS_PEERS") {
        Some(folder) => std::path::absolute(folder)?,
        None => Path::new(&env::var_os("HOME").context("HOME is not set")?)
            .join(".cache/runtime-events-peers"),
    };
    let prefix = peers.join("ocaml");
    ensure!(
        prefix.is_dir(),
        "OCaml is not installed: run `micromamba create -p {} -c conda-forge ocaml=5.3.0`, \
         or set RUNTIME_EVENTS_PEERS to the folder that holds `ocaml`",
        prefix.display()
    );
    let harness = program("peers/ocaml")?;
    // ocamlopt writes its intermediate files beside the source.
    let folder = work_folder()?;
    std::fs::copy(benches().join("peers/ocaml/bench.ml"), folder.join("bench.ml"))?;
    let mut compiler = Command::new("micromamba");
    compiler.current_dir(&folder).args(["run", "-p"]).arg(prefix);
    compiler.args(["ocamlopt", "-I", "+runtime_events", "runtime_events.cmxa", "bench.ml"]);
    output(compiler.arg(harness).args(["-o", "bench-ocaml"]))?;
    Ok(folder.join("bench-ocaml"))
}
