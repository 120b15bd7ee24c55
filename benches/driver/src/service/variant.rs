//! The programs under `benches/shop`, and the ways to run them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::build::{self, artifact, benches, cargo_build, with_cfg, work_folder};
use crate::process::output;

/// The released commit, as in `.ci/promises`.
const RELEASE: &str = "b1842e2";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Ours,
    /// The source of `Ours`, with the released library.
    Released,
    Tracing,
    Dial9,
    Fastrace,
}

/// Whether runtime-events is built with `--cfg stopped_clock`. Other recorders are not affected.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Running,
    Stopped,
}

impl Program {
    pub fn build(self, clock: Clock) -> Result<PathBuf> {
        eprintln!("building the shop: {self:?}");
        let shop = benches().join("shop");
        let mut cargo = cargo_build(&match self {
            Self::Ours => shop.join("ours"),
            Self::Released => package_for_release()?,
            Self::Tracing => shop.join("tracing"),
            Self::Dial9 => shop.join("dial9"),
            Self::Fastrace => shop.join("fastrace"),
        });
        artifact(match (self, clock) {
            (Self::Ours | Self::Released, Clock::Stopped) => with_cfg(&mut cargo, "stopped_clock")?,
            // dial9's documentation asks for this flag.
            (Self::Dial9, _) => with_cfg(&mut cargo, "tokio_unstable")?,
            _ => cargo.arg("--target-dir").arg(benches().join("target")),
        })
    }
}

/// One way to run a program.
#[derive(Clone)]
pub struct Variant {
    pub name: &'static str,
    pub program: Program,
    pub arguments: Vec<String>,
    pub is_recording: bool,
    /// While recording, a request must leave this many records: those of both its spans.
    pub records: u64,
}

impl Variant {
    /// A program that is not recording, then the same one recording, each with its arguments.
    pub fn pair(program: Program, plain: &[&str], recording: &[&str], records: u64) -> [Self; 2] {
        [
            Self::plain("not recording", program, plain),
            Self { is_recording: true, records, ..Self::plain("recording", program, recording) },
        ]
    }

    /// The pair of a build of runtime-events. `layer` is `trace-layer` or `tower`.
    pub fn ours(program: Program, layer: &str) -> [Self; 2] {
        Self::pair(program, &[layer], &[layer], 18)
    }

    pub fn plain(name: &'static str, program: Program, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        Self { name, program, arguments, is_recording: false, records: 0 }
    }
}

/// Writes a package that builds `shop/ours` with the released library, and returns its folder.
fn package_for_release() -> Result<PathBuf> {
    let (release, package) = (work_folder()?.join(RELEASE), work_folder()?.join("shop-released"));
    extract_release(&release)?;
    let shop = benches().join("shop");
    let manifest = format!(
        r#"
        package = {{ name = "shop-released", edition = "2024" }}
        bin = [{{ name = "shop-released", path = {main:?} }}]
        features = {{ tower = [] }}
        workspace = {{}}

        [dependencies]
        harness.path = {harness:?}
        runtime-events = {{ path = {library:?}, features = ["alloc", "sync", "tokio", "tracing"] }}
        shop.path = {service:?}
        tower-http = {{ version = "0.6", features = ["trace"] }}
        tracing-subscriber = {{ version = "0.3", default-features = false, features = ["registry"] }}
        "#,
        main = shop.join("ours/src/main.rs"),
        harness = benches().join("harness"),
        library = release.join("runtime-events"),
        service = shop.join("service"),
    );
    fs::create_dir_all(&package)?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    // So that both libraries are measured with the same versions of everything else.
    fs::copy(benches().join("Cargo.lock"), package.join("Cargo.lock"))?;
    Ok(package)
}

/// The files get the commit's time, so extracting them again does not cause a rebuild.
fn extract_release(folder: &Path) -> Result<()> {
    let (archive, mut git) = (folder.with_extension("tar"), Command::new("git"));
    git.current_dir(build::repository()).args(["archive", RELEASE, "-o"]).arg(&archive);
    output(&mut git).context("the released commit is missing: run `git fetch --unshallow`")?;
    fs::create_dir_all(folder)?;
    output(Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(folder))?;
    Ok(fs::remove_file(archive)?)
}
