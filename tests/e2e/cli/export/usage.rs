//! Choosing a format and a time window, and the errors of `rte export`.

use std::fs;

use super::export;
use super::trace::Viewer;
use crate::support::{OcamlFixture, Sandbox};

#[test]
fn the_extension_or_the_flag_names_the_format() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    for (output, flags, prefix) in [
        ("a.pftrace", &[][..], &b"\x0a"[..]),
        ("a.perfetto-trace", &[], b"\x0a"),
        ("a.JSON", &[], b"{"),
        ("a.svg", &[], b"<?xml"),
        ("a.folded", &[], b"scenario;request "),
        ("a.pprof", &[], b"\x1f\x8b"),
        ("a.pb.gz", &[], b"\x1f\x8b"),
        ("a.parquet", &[], b"PAR1"),
        ("b.svg", &["--format", "Chrome"], b"{"),
    ] {
        let path = export(&sandbox, output, &[&[&*file], flags].concat());
        assert!(fs::read(path).unwrap().starts_with(prefix), "{output}");
    }
    sandbox.rte(&["export", &file, "-o", "a.txt"]).assert_error(2, &["`a.txt`", "--format"]);
    sandbox.rte(&["export", &file, "-o", &file, "--format=json"]).assert_error(2, &["being read"]);
}

#[test]
fn a_time_of_day_from_dump_bounds_a_window() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    (0..3).for_each(|_| live.step());
    let dump = sandbox.rte(&["dump", &live.pid(), "--filter", "step"]);
    let steps: Vec<_> = dump.text().lines().map(|line| &line[.."14:03:07.000000".len()]).collect();
    let to = format!("{}999 UTC", steps[2]);
    let trace = Viewer::Plain.load(&sandbox, &[&live.pid(), "--from", steps[1], "--to", &to]);
    let steps = trace.counters.iter().filter(|(name, _)| name == "step");
    assert_eq!(steps.map(|(_, step)| *step).collect::<Vec<_>>(), [1.0, 2.0]);
}

#[test]
fn an_invalid_window_is_an_error_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    let (file, ocaml) = (sandbox.record("kinds"), OcamlFixture::load().save(&sandbox));
    let try_with = |args: &[&str]| sandbox.rte(&[&["export", "-o", "a.svg"], args].concat());
    try_with(&[&file, "--from", "2s", "--to", "1s"]).assert_error(2, &["is later than"]);
    try_with(&[&file, "--from", "-1s", "--follow"]).assert_error(2, &["`rte record`"]);
    try_with(&[&file, "--from", "1h"]).assert_error(1, &["no spans between", "input covers"]);
    try_with(&[&ocaml, "--from", "14:03"]).assert_error(1, &["has no UTC timestamps"]);
    let unreadable = try_with(&[&file, "--from", "10"]);
    assert!(unreadable.status == Some(2) && unreadable.stderr.contains("1.5s"), "{unreadable:?}");
    assert!(!sandbox.path("a.svg").exists());
}

#[test]
fn an_empty_timeline_is_valid_and_gets_a_warning() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    let run = sandbox.rte(&["export", &file, "-o-", "--format=json", "--to", "2001-01-01 00:00"]);
    assert_eq!(run.json()["traceEvents"], serde_json::json!([]));
    assert!(run.stderr.contains("the export is empty"), "{run:?}");
}

#[test]
fn a_full_disk_is_a_failure_in_every_format() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("requests 2000");
    for format in ["pftrace", "json", "svg", "folded", "pprof", "parquet"] {
        let run = sandbox.rte(&["export", &file, "-o", "/dev/full", "--format", format]);
        run.assert_error(1, &["no space left"]);
    }
}
