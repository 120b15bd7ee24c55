//! Parquet, read by DuckDB.

use serde_json::{Value, json};

use super::{HOUR_NS, dump, export, from_another_host, recording_with_a_gap};
use crate::support::{Run, Sandbox, peers};

/// The rows of a query, as an array of arrays.
pub fn duckdb(sandbox: &Sandbox, sql: &str) -> Value {
    const PROGRAM: &str = "import duckdb, json, sys
config = {'autoinstall_known_extensions': False}
print(json.dumps(duckdb.connect(config=config).sql(sys.argv[1]).fetchall()))";
    let mut python = peers::installed("duckdb", "python");
    Run::of(python.current_dir(sandbox.path("")).args(["-c", PROGRAM, sql])).json()
}

/// The values of `keys` in each row of `rte stats` that has a count, sorted by name.
fn columns(rows: &Value, keys: &[&str]) -> Value {
    let mut rows: Vec<_> =
        rows.as_array().unwrap().iter().filter(|row| row["count"] != 0).collect();
    rows.sort_by_key(|row| row["name"].as_str());
    rows.iter().map(|row| keys.iter().map(|&key| row[key].clone()).collect::<Value>()).collect()
}

#[test]
#[ignore = "needs DuckDB"]
fn counts_and_maxima_match_stats() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let gap = recording_with_a_gap(&sandbox);
    let sandbox = sandbox.with_env("RUNTIME_EVENTS_RING_SIZE", "32M");
    // The requests fill more than one row group.
    let files = ["requests 100000", "futures", "phases", "kinds", "hostile-text"]
        .map(|scenario| sandbox.record(scenario));
    let mut snapshot = vec!["snapshot", "-o", "all.rte"];
    snapshot.extend(files.iter().map(String::as_str));
    sandbox.rte(&snapshot).text();
    export(&sandbox, "all.parquet", &["all.rte", gap]);
    let stats = sandbox.rte(&["stats", "--json", "all.rte", gap]).json();

    let by_name = |aggregates: &str, condition: &str| {
        let sql =
            format!("select name, count(*), {aggregates} from 'all.parquet' where {condition}");
        duckdb(&sandbox, &format!("{sql} group by name order by name"))
    };
    assert_eq!(
        by_name("max(duration_ns), sum(self_ns)", "kind = 'span' and duration_ns is not null"),
        columns(&stats["spans"], &["name", "count", "max_ns", "self_ns"])
    );
    assert_eq!(
        by_name("min(value), max(value), sum(value)", "kind = 'int'"),
        columns(&stats["counters"], &["name", "count", "min", "max", "sum"])
    );
    assert_eq!(
        by_name("", "kind in ('unit', 'custom')"),
        columns(&stats["events"], &["name", "count"])
    );
    assert_eq!(by_name("sum(value)", "kind = 'lost'"), json!([["fell_behind", 1, stats["lost"]]]));
    assert_eq!(
        by_name("min(outcome)", "open_ns is not null"),
        json!([["before", 1, "lost"], ["task", 1, "unfinished"]])
    );
    assert_eq!(
        by_name("sum((fields->>'id')::int)", "(fields->>'path') = '/users'"),
        json!([["request", 100_000, (0..100_000).sum::<u64>()]])
    );
}

#[test]
#[ignore = "needs DuckDB"]
fn two_hosts_query_as_one_table() {
    let sandbox = Sandbox::new();
    let near = sandbox.record("kinds");
    export(&sandbox, "near.parquet", &[&near]);
    export(&sandbox, "far.parquet", &[&from_another_host(&sandbox, &near)]);
    let rows = duckdb(
        &sandbox,
        "select child.host = 'far', child.program, child.thread, parent.name,
           child.fields->>'table', epoch_us(child.time), child.pid
         from '*.parquet' child join '*.parquet' parent on child.parent_id = parent.span_id
         where child.name = 'db.query' order by child.time",
    );
    let (utc_us, pid) = (rows[0][5].as_u64().unwrap(), &dump(&sandbox, &[&near])[0]["pid"]);
    let row = |far, utc_us| json!([far, "scenario", "scenario", "request", "users", utc_us, pid]);
    assert_eq!(rows, json!([row(false, utc_us), row(true, utc_us + HOUR_NS / 1000)]));

    let shown =
        duckdb(&sandbox, &format!("select strftime(make_timestamp({utc_us}), '%H:%M:%S.%f')"));
    let dump = sandbox.rte(&["dump", &near, "--filter", "db.query"]);
    assert!(dump.text().starts_with(shown[0][0].as_str().unwrap()), "{shown} in {dump:?}");
}

#[test]
#[ignore = "needs DuckDB"]
fn an_int_too_large_for_its_column_is_kept_and_an_empty_file_is_valid() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("field-types");
    export(&sandbox, "some.parquet", &[&file]);
    export(&sandbox, "none.parquet", &[&file, "--from", "1h"]);
    let sql = "select value, fields->>'value' from '*.parquet' where kind = 'int'";
    assert_eq!(duckdb(&sandbox, sql), json!([[null, u64::MAX.to_string()]]));
    assert_eq!(duckdb(&sandbox, "select count(*) from 'none.parquet'"), json!([[0]]));
}
