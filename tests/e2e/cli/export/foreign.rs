//! Serde values and the types of other crates, in the dump and in every export.

use serde_json::{Value, json};

use super::parquet::duckdb;
use super::trace::Viewer;
use super::{dump, export};
use crate::support::{Sandbox, named, scenario_program};

const ID: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";

fn placed() -> Value {
    json!({
        "id": ID, "method": "POST", "status": 201, "body": b"hi",
        "created": "2024-02-29T13:45:00.250Z", "due": "2024-03-01",
        "paid": "1970-01-01T19:00:00-05:00", "seen": "1969-12-31T23:59:59.500Z",
        "shelves": [7, 300], "stock": {"tea": 2, "jam": 1}, "uri": "/orders?fast",
        "extra": {"gift": true, "note": "\x1b[2J"}, "order": {"customer": ID, "cents": 350},
    })
}

#[test]
fn the_dump_shows_them_from_a_ring_file_and_from_a_recording() {
    let sandbox = Sandbox::new();
    // The program fails unless it also decodes the event to what it recorded.
    let file = sandbox.record_program(scenario_program(), &["other-crates"]);
    sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
    for input in [&file, "saved.rte"] {
        let records = Value::from(dump(&sandbox, &[input]));
        assert_eq!(named(&records, "order.placed")["value"], placed());
        let answered = named(&records, "order.answered");
        assert_eq!(json!([answered["kind"], answered["value"]]), json!(["custom", 201]));
    }
    let run = sandbox.rte(&["dump", &file]);
    for part in [r#"status: 201, body: b"hi", created: "2024-02-29T13:45:00.250Z""#, "cents: 350 }"]
    {
        assert!(run.text().contains(part), "no `{part}` in {}", run.stdout);
    }
    assert!(!run.stdout.contains('\x1b'));
}

#[test]
fn a_json_trace_has_their_fields_and_plots_no_status() {
    let sandbox = Sandbox::new();
    let trace = Viewer::Plain.load(&sandbox, &[&sandbox.record("other-crates")]);
    assert_eq!(trace.only("event", "order.placed").args, placed());
    assert_eq!(
        trace.only("span", "order.place").args,
        json!({"id": ID, "order": placed()["order"]})
    );
    assert_eq!(trace.counters, []);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn perfetto_finds_their_fields() {
    let sandbox = Sandbox::new();
    let trace = Viewer::Perfetto("pftrace").load(&sandbox, &[&sandbox.record("other-crates")]);
    let expected = json!({"id": ID, "order.customer": ID, "order.cents": 350});
    assert_eq!(trace.only("span", "order.place").args, expected);
}

#[test]
#[ignore = "needs DuckDB"]
fn duckdb_finds_their_fields_and_parses_their_times() {
    let sandbox = Sandbox::new();
    export(&sandbox, "all.parquet", &[&sandbox.record("other-crates")]);
    let sql = "select (fields->>'$.order.customer')::uuid::text, (fields->>'$.order.cents')::int,
                 epoch_ms((fields->>'paid')::timestamptz)
               from 'all.parquet' where name = 'order.placed'";
    assert_eq!(duckdb(&sandbox, sql), json!([[ID, 350, 86_400_000]]));
}
