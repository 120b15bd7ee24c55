//! Exports, and the files and pipes that output goes to.

use std::fs;
use std::process::Stdio;

use crate::support::{Sandbox, parse_json, repository, rte_program};

fn fixture() -> String {
    repository("tests/fixtures/explain/http-quiet.rte").to_str().unwrap().into()
}

#[test]
fn every_format_is_exported() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("return");
    let formats: [(_, &[u8], &[u8]); 7] = [
        ("html", b"<!", b"</html>"),
        ("pftrace", b"\n", b"db.query"),
        ("json", b"{", "größe".as_bytes()),
        ("svg", b"<?xml", b"db.query"),
        ("folded", b"", b"request;fetch "),
        ("pprof", b"\x1f\x8b", b"\x08"),
        ("parquet", b"PAR1", b"duration_ns"),
    ];
    for (extension, start, part) in formats {
        let name = format!("run.{extension}");
        sandbox.rte(&["export", &file, "-o", &name]).text();
        let bytes = fs::read(sandbox.path(&name)).unwrap();
        assert!(bytes.starts_with(start), "{name}");
        assert!(bytes.windows(part.len()).any(|window| window == part), "{name}");
    }
}

#[test]
fn an_earlier_file_is_replaced_while_it_is_open_and_no_other_file_is_left() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("größe 1.json");
    fs::write(&path, "earlier ".repeat(100_000)).unwrap();
    let _reader = fs::File::open(&path).unwrap();
    sandbox.rte(&["stats", "--json", &fixture(), "-o", "größe 1.json"]).text();
    let printed = sandbox.rte(&["stats", "--json", &fixture()]).json();
    assert_eq!(parse_json(&fs::read_to_string(&path).unwrap()), printed);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

#[test]
fn a_failure_keeps_the_earlier_file() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("stats.txt"), "earlier").unwrap();
    sandbox
        .rte(&["stats", "-o", "stats.txt", "--", "no-such-shop"])
        .assert_error(1, &["cannot run"]);
    assert_eq!(fs::read_to_string(sandbox.path("stats.txt")).unwrap(), "earlier");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::new();
    fs::copy(fixture(), sandbox.path("run.rte")).unwrap();
    let run = sandbox.rte(&["snapshot", "run.rte", "-o", "./run.rte"]);
    run.assert_error(2, &["it is also being read"]);
}

#[test]
fn the_null_device_takes_output() {
    let sandbox = Sandbox::new();
    let null = if cfg!(windows) { "NUL" } else { "/dev/null" };
    assert_eq!(sandbox.rte(&["dump", &fixture(), "-o", null]).text(), "");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(rte_program());
    command.args(["dump", "--json", &fixture()]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut rte = command.spawn().unwrap();
    rte.stdout = None;
    let output = rte.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
}
