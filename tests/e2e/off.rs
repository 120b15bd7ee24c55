//! The feature `off` leaves no probe in a program, even in an unoptimised build.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Sandbox, repository};

/// Every event name, field name, unit and doc comment in this program starts with `needle`.
const PROGRAM: &str = r#"
use runtime_events::{event, scope, span, spanned};
use std::task::{Context, Waker};

#[event("needle.unit")]
struct Unit;
#[event("needle.custom")]
struct Custom<'a> { needle_field: &'a str }
/// needle doc
///
/// needle paragraph
#[event("needle.load", unit = "needle unit", disabled)]
struct Load(f64);
#[event("needle.span", span)]
struct Phase(u8);

#[span("needle.function", fields(needle_argument = evaluated()), err)]
fn function() -> Result<(), ()> { Ok(()) }

#[span("needle.async", fields(needle_count = 1))]
async fn asynchronous() { spanned!("needle.future", Phase(2).wrap(async {})).await }

#[span]
fn by_path() {}

fn evaluated() -> u8 { println!("evaluated"); 1 }

fn main() {
    let _scope = scope!("needle.scope");
    let _phase = Phase(1).enter();
    Unit.emit();
    Load(0.5).emit();
    Custom { needle_field: "" }.emit();
    function().unwrap();
    by_path();
    assert!(std::pin::pin!(asynchronous()).poll(&mut Context::from_waker(Waker::noop())).is_ready());
}
"#;

const MARKERS: [&str; 7] = [
    "needle.",
    "needle_",
    "needle doc",
    "needle unit",
    "__SpanName",
    "probed::by_path",
    "RUNTIME_EVENTS_START",
];

/// Builds and runs the program. Returns the `MARKERS` found in its binary, its output, and the
/// number of ring files that it created.
fn build_and_run(features: &str) -> (Vec<&'static str>, String, usize) {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("off");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'probed'\nedition = '2024'\n\
         [profile.dev]\ndebug = false\nstrip = true\n\
         [dependencies]\nruntime-events = {{ path = '{}', features = [{features}] }}\n",
        repository("runtime-events").display()
    );
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/main.rs"), PROGRAM).unwrap();
    fs::copy(repository("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let built = cargo
        .args(["build", "--offline", "--target-dir", "target"])
        .current_dir(&project)
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let program = project.join("target/debug/probed");
    let binary = String::from_utf8_lossy(&fs::read(&program).unwrap()).into_owned();
    let sandbox = Sandbox::new()
        .with_env("RUNTIME_EVENTS_START", "1")
        .with_env("RUNTIME_EVENTS_PRESERVE", "1");
    let run = sandbox.command(program).output().unwrap();
    assert!(run.status.success());
    assert!(!binary.contains("needle paragraph"), "only a doc comment's summary is kept");
    let markers = MARKERS.into_iter().filter(|marker| binary.contains(marker)).collect();
    (markers, String::from_utf8(run.stdout).unwrap(), sandbox.files_left())
}

#[test]
fn no_probe_site_or_name_remains() {
    assert_eq!(build_and_run(""), (MARKERS.to_vec(), "evaluated\n".into(), 1));
    assert_eq!(build_and_run("'off'"), (vec![], String::new(), 0));
}
