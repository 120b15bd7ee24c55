//! Files in version 1 of the formats, which every release must read with the same results.

mod additions;

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use runtime_events::tools::Reader;
use runtime_events::{Cursor, Record, Span, event};
use serde_json::{Value, json};

use crate::support::{Sandbox, repository};

fn path_of(name: &str) -> String {
    repository("tests/fixtures/format-1").join(name).to_str().unwrap().into()
}

#[event("db.query", span)]
struct Query<'a> {
    table: &'a str,
}

/// Unpacks the ring file, and returns its path and the recording's.
pub fn fixtures(sandbox: &Sandbox) -> [String; 2] {
    let extents = fs::read(path_of("ring.extents")).unwrap();
    let (length, mut rest) = extents.split_first_chunk().unwrap();
    let path = format!("{}/fixture.events", sandbox.rings());
    let mut file = File::create(&path).unwrap();
    file.set_len(u64::from_le_bytes(*length)).unwrap();
    while let Some((offset, after)) = rest.split_first_chunk() {
        let (length, after) = after.split_first_chunk().unwrap();
        let (bytes, after) = after.split_at(u32::from_le_bytes(*length) as usize);
        rest = after;
        file.seek(SeekFrom::Start(u32::from_le_bytes(*offset).into())).unwrap();
        file.write_all(bytes).unwrap();
    }
    [path, path_of("recording.rte")]
}

fn expected(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(path_of(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Asserts equality, ignoring keys that a later release has added. Payloads must match exactly.
fn assert_contains(found: &Value, expected: &Value) {
    match (found, expected) {
        (Value::Object(_), Value::Object(keys)) => {
            keys.iter().for_each(|(key, value)| match &**key {
                "value" => assert_eq!(found[key], *value),
                _ => assert_contains(&found[key], value),
            })
        }
        (Value::Array(found), Value::Array(expected)) => {
            assert_eq!(found.len(), expected.len());
            found
                .iter()
                .zip(expected)
                .for_each(|(found, expected)| assert_contains(found, expected));
        }
        _ => assert_eq!(found, expected),
    }
}

#[test]
fn rte_reads_every_record() {
    let sandbox = Sandbox::new();
    for file in fixtures(&sandbox) {
        for (command, name) in [("dump", "dump.jsonl"), ("list", "list.json")] {
            let run = sandbox.rte(&[command, "--json", &file]);
            assert!(!run.stderr.contains("warning"), "{}", run.stderr);
            assert_contains(&run.json_lines().into(), &expected(name).into());
        }
    }
}

/// Everything that the public API reports about a record, under the keys of `dump.jsonl`.
fn describe(record: &Record<'_>) -> Value {
    let flag = |is_set: bool| is_set.then_some(true);
    let value = record.value().ok().filter(|_| record.has_payload() || record.name() == "alloc");
    let value =
        record.int().map(|int| int.to_string()).or(value.map(|value| value.json().to_string()));
    json!({
        "time_ns": record.time_ns(), "pid": record.pid(), "tid": record.tid(),
        "thread": record.thread_name(), "kind": record.kind().name(), "name": record.name(),
        "value": value.map(|text| serde_json::from_str::<Value>(&text).unwrap()),
        "duration_ns": record.duration_ns(), "instance": record.instance(),
        "truncated": flag(record.truncated()), "failed": flag(record.failed()),
        "cancelled": flag(record.cancelled()), "panicked": flag(record.panicked()),
    })
}

#[test]
fn a_cursor_reads_every_record() {
    let mut expected = expected("dump.jsonl");
    expected.retain(|line| line["kind"] != "lost");
    let sandbox = Sandbox::new();
    for file in fixtures(&sandbox) {
        let mut cursor = Cursor::open(&file).unwrap();
        cursor.include_lifecycle(true);
        let (mut found, mut tables) = (Vec::new(), Vec::new());
        while let Some(record) = cursor.read().unwrap() {
            found.push(describe(&record));
            if let Some(Span::Begin(query)) = record.decode::<Query>().unwrap() {
                tables.push(query.table.to_owned());
            }
        }
        assert!(cursor.is_finished() && cursor.warnings().is_empty());
        assert_eq!((cursor.lost(), found.len()), (20, expected.len()));
        found.sort_by_key(|record| record["time_ns"].as_u64());
        for (found, expected) in found.iter().zip(&expected) {
            let mut keys = found.as_object().unwrap().iter();
            assert!(keys.all(|(key, value)| expected[key] == *value), "{found}\n{expected}");
        }
        tables.sort();
        assert_eq!(tables, ["locks", "users"]);
    }
}

#[test]
fn the_open_spans_show_where_the_process_died() {
    let sandbox = Sandbox::new();
    for file in fixtures(&sandbox) {
        let mut reader = Reader::new();
        reader.add(file.as_ref()).unwrap();
        let stacks = reader.stacks(0).unwrap();
        let names = stacks.iter().map(|stack| {
            let frames = stack.frames.iter().map(|frame| frame.event.name());
            format!("{}: {}", stack.thread.name, frames.collect::<Vec<_>>().join(" "))
        });
        assert_eq!(names.collect::<Vec<_>>(), ["fixture: main shutdown", "busy: serve db.query"]);
        let process = &reader.processes()[0];
        assert!(!process.status().alive && process.info().host == "example");
    }
}
