//! Saving and exporting an OCaml ring file.

use std::fs;

use serde_json::Value;

use super::fixture::{BEGIN, EXPLICIT_GC_MINOR, as_in_5_2, dump};
use crate::support::{OcamlFixture, Sandbox};

#[test]
fn a_recording_reads_as_the_ring_file_did() {
    let (lapped, _) = OcamlFixture::load().overwritten_through((BEGIN, EXPLICIT_GC_MINOR));
    for fixture in [OcamlFixture::load(), as_in_5_2(), lapped] {
        let sandbox = Sandbox::new();
        let file = fixture.save(&sandbox);
        sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
        for command in ["dump", "gc-stats"] {
            let read = |input| sandbox.rte(&[command, "--json", input]).json_lines();
            assert_eq!(read("saved.rte"), read(&file), "{command}");
        }
    }
}

#[test]
fn exports_nest_the_phases_under_the_users_spans() {
    let sandbox = Sandbox::new();
    let file = OcamlFixture::load().save(&sandbox);
    let export = |name| {
        sandbox.rte(&["export", "-o", name, &file]).text();
        fs::read(sandbox.path(name)).unwrap()
    };
    let folded = String::from_utf8(export("run.folded")).unwrap();
    assert!(folded.contains("ml.work;explicit_gc_minor;stw_leader;minor "), "{folded}");

    let trace: Value = serde_json::from_slice(&export("run.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let minors = |items: &[Value]| items.iter().filter(|item| item["name"] == "minor").count();
    let slices: Vec<_> = events.iter().filter(|event| event["ph"] != "E").cloned().collect();
    assert_eq!(2 * minors(&slices), minors(&dump(&sandbox, &OcamlFixture::load(), &[]).0));
}
