//! Numbers that a format cannot hold, and fields whose names collide.

use std::fs;

use serde_json::{Value, json};

use super::parquet::duckdb;
use super::trace::Viewer;
use super::{dump, export};
use crate::support::{Sandbox, named, parse_json};

/// The arguments of the span `extremes`, where integers must fit in an `i64`.
fn extremes() -> Value {
    json!({
        "fits": i64::MAX, "lowest": i64::MIN, "over": (1_u64 << 63).to_string(),
        "wide": i128::MIN.to_string(), "nan": "NaN", "up": "Infinity", "down": "-Infinity",
    })
}

#[test]
fn our_json_follows_serde_and_has_distinct_keys() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("awkward-fields");
    let records = Value::from(dump(&sandbox, &[&file]));
    let fields = &named(&records, "extremes")["value"];
    assert_eq!(fields["over"], 1_u64 << 63);
    assert_eq!(json!([fields["nan"], fields["down"]]), json!([null, null]));
    assert_eq!(named(&records, "alike")["value"], json!({"keys": {"None": 1, "None#2": 2}}));
    assert!(records.to_string().contains(r#""twice":1,"twice#2":2"#), "{records:#}");

    let stack = sandbox.rte(&["stack", "--json", &file]).json().to_string();
    assert!(stack.contains(r#""nan":null"#) && stack.contains("twice#2"), "{stack}");
}

#[test]
fn a_json_trace_has_distinct_keys_and_large_numbers_as_text() {
    let sandbox = Sandbox::new();
    let path = export(&sandbox, "trace.json", &[&sandbox.record("awkward-fields")]);
    let events = &parse_json(&fs::read_to_string(path).unwrap())["traceEvents"];
    assert_eq!(named(events, "extremes")["args"], extremes());
    assert_eq!(named(events, "request.size")["args"]["value"], u64::MAX.to_string());
    let expected = json!({
        "rte_outcome": "mine", "rte_outcome#2": "unfinished", "at": {"x": 1}, "at.x#2": 2,
        "at_x": 3, "at.y": 4, "thread": {"x": 5}, "thread.id": 6, "nan": "NaN",
    });
    assert_eq!(named(events, "clashes (unfinished)")["args"], expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn perfetto_finds_every_value() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("awkward-fields");
    for format in ["pftrace", "json"] {
        let trace = Viewer::Perfetto(format).load(&sandbox, &[&file]);
        assert_eq!(trace.only("span", "extremes").args, extremes(), "{format}");
        assert!((trace.counters[0].1 / u64::MAX as f64 - 1.0).abs() < 1e-9, "{format}");
        let clashes = trace.only("span", "clashes (unfinished)").args.as_object().unwrap();
        let mut values = Vec::from_iter(clashes.values().map(Value::to_string));
        values.sort();
        assert_eq!(values.concat(), r#""NaN""mine""unfinished"123456"#, "{format}: {clashes:?}");
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn duckdb_finds_every_value() {
    let sandbox = Sandbox::new();
    export(&sandbox, "all.parquet", &[&sandbox.record("awkward-fields")]);
    let sql = "select (fields->>'wide')::hugeint::text, (fields->>'over')::ubigint,
                 isnan((fields->>'nan')::double), (fields->>'down')::double = '-inf'::double
               from 'all.parquet' where name = 'extremes'";
    assert_eq!(duckdb(&sandbox, sql), json!([[i128::MIN.to_string(), 1_u64 << 63, true, true]]));
    let sql = "select fields->>'twice', fields->>'twice#2' from 'all.parquet'
               where fields like '%twice%'";
    assert_eq!(duckdb(&sandbox, sql), json!([["1", "2"]]));
}
