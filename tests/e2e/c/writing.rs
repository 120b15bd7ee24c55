//! C programs write events, which `rte` and `Cursor` read.

use runtime_events::{Cursor, event};
use serde_json::{Value, json};

use super::compiler::{Linking, compile, run};
use crate::support::{Run, Running, Sandbox, named};

#[test]
fn the_example_records_with_either_library() {
    for linking in [Linking::Static, Linking::Shared] {
        let sandbox = Sandbox::new();
        let program = compile(&sandbox, "runtime-events-c/examples/record.c", linking);
        let stats = sandbox.rte(&["stats", "--json", "--", &program]).json();
        let request = named(&stats["spans"], "http.request");
        assert_eq!((&request["count"], &request["failed"]), (&json!(2), &json!(1)), "{linking:?}");
        assert_eq!(named(&stats["counters"], "http.bytes-sent")["sum"], 1536);

        Run::of(&mut sandbox.command(&program)).text();
        assert_eq!(sandbox.files_left(), 0, "a clean exit removes the file");
    }
}

#[test]
fn every_kind_keeps_its_values() {
    let sandbox = Sandbox::new();
    let program = compile(&sandbox, "tests/e2e/c/programs/write.c", Linking::Shared);
    let mut lines = sandbox.rte(&["dump", "--json", "--", &program]).json_lines();
    lines.retain(|line| line["kind"] != "lifecycle");
    let column = |key| lines.iter().map(|line| line[key].clone()).collect::<Vec<Value>>();
    let kinds = ["begin", "unit", "int", "custom", "custom", "custom", "custom", "custom", "end"];
    assert_eq!(column("kind"), kinds);
    let row = json!({"signed": i64::MIN, "unsigned": u64::MAX, "ratio": 0.5, "text": "a\u{fffd}b"});
    let values = column("value");
    assert_eq!(values[2..7], [json!(i64::MIN), json!([1, 0, 2]), json!([]), Value::Null, row]);
    assert!((3900..3968).contains(&values[7]["text"].as_str().unwrap().len()));
    let truncated: Vec<_> = (0..9).filter(|&index| lines[index]["truncated"] == true).collect();
    assert_eq!(truncated, [5, 7]);
}

#[test]
fn rust_decodes_fields_as_its_own_type() {
    #[event("http.request", span)]
    #[derive(Debug, PartialEq)]
    struct Request<'a> {
        path: &'a str,
        attempt: u64,
    }

    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_PRESERVE", "1");
    let program = compile(&sandbox, "runtime-events-c/examples/record.c", Linking::Shared);
    let mut process = Running::start(&mut sandbox.command(program));
    process.finish().text();
    let mut cursor = Cursor::open(sandbox.ring_file(&process)).unwrap();
    let first = cursor.read().unwrap().unwrap().decode::<Request>().unwrap();
    let request = Request { path: "/index.html", attempt: 1 };
    assert_eq!(first, Some(runtime_events::Span::Begin(request)));
}

#[test]
fn bad_arguments_return_error_statuses() {
    run(&Sandbox::new(), "misuse", &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_is_never_cancelled_inside_the_library() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_START", "1");
    run(&sandbox, "cancelled", &[]);
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn a_forked_child_can_register_whatever_other_threads_were_doing() {
    run(&Sandbox::new(), "forking", &[]);
}
