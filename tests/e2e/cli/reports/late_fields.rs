//! `#[runtime_events::main]`, and fields that are added to open spans.

use std::process::Command;

use runtime_events::Cursor;
use runtime_events_analysis::spans;
use serde_json::{Value, json};

use crate::support::{Sandbox, named};

const PROGRAM: &str = env!("CARGO_BIN_EXE_spanned_main");

/// The name and the fields of each span that has any, sorted.
fn fields(file: &str) -> Vec<String> {
    let instances = spans(Cursor::open(file).unwrap()).map(Result::unwrap);
    let own = instances.filter(|span| !span.name.starts_with("tokio."));
    let mut all =
        Vec::from_iter(own.filter_map(|span| Some(format!("{} {}", span.name, span.fields?))));
    all.sort();
    all
}

fn record(sandbox: &Sandbox, flags: &[&str], input: &[&str]) -> String {
    let file = sandbox.path("run.rte").display().to_string();
    sandbox.rte(&[&["record", "-o", &file], flags, input].concat()).text();
    file
}

#[test]
fn each_span_has_the_latest_value_of_its_own_fields() {
    let sandbox = Sandbox::new();
    let rings = sandbox.record_program(PROGRAM, &[]);
    let expected = [
        "deep { is_last: true }",
        "deep.poll { is_last: true }",
        "job { step: 2 }",
        r#"request { id: 7, user: "ada", error: "disk full" }"#,
        "spanned_main::scanners::lines { rows: 100, is_whole: true }",
        "words { return: 3 }",
    ];
    assert_eq!(fields(&rings), expected);
    assert_eq!(fields(&record(&sandbox, &[], &[&rings])), expected);

    let stats = sandbox.rte(&["stats", "--json", &rings]).json();
    assert_eq!(stats["events"].as_array().unwrap().len(), 1, "only `alarm` is an event: {stats:#}");
    let explained = sandbox.rte(&["explain", "--span=job", &rings]);
    assert!(explained.text().contains("job { step: 2 }"), "{explained:#?}");
}

#[test]
fn a_filter_keeps_the_fields_of_the_spans_that_it_keeps() {
    let sandbox = Sandbox::new();
    let lines = ["spanned_main::scanners::lines { rows: 100, is_whole: true }"];
    let rings = sandbox.record_program(PROGRAM, &[]);
    assert_eq!(fields(&record(&sandbox, &["--filter=*lines"], &[&rings])), lines);
    assert_eq!(fields(&record(&sandbox, &["--filter=-*,*lines"], &["--", PROGRAM])), lines);
    assert_eq!(
        fields(&record(&sandbox, &["--filter=*lines,-span.fields"], &["--", PROGRAM])),
        [""; 0]
    );
}

#[test]
fn a_saved_file_has_the_fields_that_were_added_before_it() {
    let sandbox = Sandbox::new();
    let rings = sandbox.record_program(PROGRAM, &[]);
    sandbox.rte(&["watch", &rings, "--when=alarm", "--before=1ms", "-o", "out"]).text();
    let stack = sandbox.rte(&["stack", "--json", "out"]).json();
    let threads = stack["processes"][0]["threads"].as_array().unwrap();
    let open = threads.iter().flat_map(|thread| thread["spans"].as_array().unwrap().clone());
    assert_eq!(named(&Value::from_iter(open), "job")["fields"], json!({ "step": 2 }));
}

#[test]
fn main_starts_recording_and_instruments_the_runtime() {
    let sandbox = Sandbox::new();
    let run = |folder: &str| {
        let mut command = Command::new(PROGRAM);
        command.env_clear().env("RUNTIME_EVENTS_DIR", folder).env("RUNTIME_EVENTS_PRESERVE", "1");
        let output = command.output().unwrap();
        assert!(output.status.success() && output.stdout == b"2 workers\n", "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(run(sandbox.rings()), "");
    let stats = sandbox.rte(&["stats", "--json", sandbox.rings()]).json();
    assert_eq!(named(&stats["spans"], "request")["failed"], 1);
    assert_eq!(named(&stats["counters"], "tokio.workers")["last"], 2);

    let warning = run("/dev/null/rings");
    assert!(warning.starts_with("runtime-events: cannot start recording"), "{warning}");
}
