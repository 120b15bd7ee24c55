//! `stats --by` and `--top`.

use serde_json::{Value, json};

use super::{assert_has, counts, list, ms, simulated, small_rings};
use crate::support::{Sandbox, named, number};

/// Also checks that the values of each span add up to its row in plain `stats`.
#[track_caller]
fn by(sandbox: &Sandbox, field: &str, input: &[&str]) -> Value {
    let stats = |flags: &[&str]| sandbox.rte(&[&["stats", "--json"], flags, input].concat()).json();
    let (plain, by) = (stats(&[]), stats(&["--by", field])["by"].take());
    for span in list(&by["spans"]) {
        let whole = named(&plain["spans"], span["name"].as_str().unwrap());
        for key in ["count", "total_ns", "self_ns", "busy_ns", "failed", "unfinished"] {
            let sum: u64 = list(&span["values"]).iter().filter_map(|row| row[key].as_u64()).sum();
            assert_eq!(sum, whole[key].as_u64().unwrap_or(0), "{key} of {span:#}");
        }
    }
    by
}

#[test]
fn a_requests_field_divides_the_spans_and_events_inside_it_even_if_recorded_late() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    let tenants = by(&sandbox, "tenant", &[&file]);
    assert_eq!(counts(named(&tenants["spans"], "request")), "big 10, acme 30");
    let queries = named(&tenants["spans"], "db.query");
    assert_eq!(counts(queries), "big 10, acme 30, (none) 1");
    assert_eq!(["p50_ns", "max_ns"].map(|key| ms(&queries["values"][1][key])), [2, 40]);
    assert_eq!(counts(named(&tenants["events"], "cache.miss")), "acme 30, big 10, (none) 1");
    assert_eq!(counts(named(&tenants["events"], "mail.sent")), "acme 1");

    let statuses = by(&sandbox, "status", &[&file]);
    assert_eq!(counts(named(&statuses["spans"], "db.query")), "200 39, 500 1, (none) 1");
    let early = by(&sandbox, "status", &[&file, "--to", "50ms"]);
    assert_eq!(counts(named(&early["spans"], "db.query")), "200 2");

    let picked = by(&sandbox, "request.status", &[&file, "--where", "tenant=big"]);
    assert_eq!(counts(named(&picked["spans"], "db.query")), "200 10");

    let run = sandbox.rte(&["stats", "--by", " 'tenant' ", &file]);
    assert_has(run.text(), &["\ndb.query ", "\n  big ", "\n  acme ", "\n  (no tenant) "]);
}

#[test]
fn awaited_and_spawned_work_has_its_requests_value_even_after_the_request_has_ended() {
    let sandbox = simulated();
    let by = by(&sandbox, "tenant", &[&sandbox.record("tenant-tasks")]);
    assert_eq!(counts(named(&by["spans"], "step")), "2 4, 1 2");
    assert_eq!(counts(named(&by["spans"], "audit")), "2 2, 1 1");
}

#[test]
fn a_value_that_was_lost_is_not_called_absent() {
    let sandbox = small_rings();
    let by = by(&sandbox, "tenant", &[&sandbox.record("tenants-wrapped 2")]);
    assert_eq!(counts(named(&by["spans"], "db.query")), "big 2, acme 2, (unknown) 1");
}

#[test]
fn a_field_may_be_nested_or_dotted_and_of_any_type() {
    let sandbox = simulated();
    let file = sandbox.record("typed-fields");
    for (field, expected) in [
        ("peer.port", "80 2, 443 1"),
        ("is_tls", "false 2, true 1"),
        ("timeout", "80ms 2, 443ms 1"),
        ("http.route", "/item/{id} 3"),
    ] {
        assert_eq!(counts(named(&by(&sandbox, field, &[&file])["spans"], "route")), expected);
    }
    let run = sandbox.rte(&["stats", "--by", "note", &file]);
    assert_has(run.text(), &["\n  \"\" ", "\n  \"(other)\" ", r"  a\u{1b}[2J "]);
}

#[test]
fn past_the_cap_the_rest_share_a_row_that_hides_no_late_slow_or_frequent_value() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "8M");
    let file = sandbox.record("many-values 10000");
    let by = by(&sandbox, "user", &[&file]);
    let jobs = named(&by["spans"], "job");
    assert!(counts(jobs).starts_with("18446744073709551615 49, 18446744073709551614 1, "));
    assert!(counts(jobs).ends_with(", (other) 9982"), "{}", counts(jobs));
    assert_eq!((number(&by["max_values"]), list(&jobs["values"]).len()), (20, 21));
    let run = sandbox.rte(&["stats", "--by", "user", "--top", "3", &file]);
    assert_has(run.text(), &["(other) has the values of `user` past the 3 that", " 9,999 "]);
}

#[test]
fn a_redacted_field_shows_no_value() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    for command in ["stats", "explain"] {
        let run = sandbox.rte(&[command, "--by", "tenant", "--redact", "tenant", &file]);
        let output = [&*run.stdout, &run.stderr].concat();
        assert!(output.contains("tenant") && !output.contains("acme"), "{output}");
    }
}

#[test]
fn a_mistake_gets_its_reason() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    for command in ["stats", "explain"] {
        let by = |field| sandbox.rte(&[command, &file, "--by", field]);
        by("tenat").assert_error(1, &["cannot divide by `tenat`", "did you mean `tenant`?"]);
        let filtered = sandbox.rte(&[command, &file, "--by", "tenant", "--filter", "db.*"]);
        filtered.assert_error(1, &["`--filter` must keep the span that has it"]);
        by("tenant,route").assert_error(2, &["one field"]);
        by("tenant=acme").assert_error(2, &["`--where`"]);
    }
    let lifetime = |flags: &[&str]| sandbox.rte(&[&["stats", "--lifetime", &file], flags].concat());
    lifetime(&["--by", "tenant"]).assert_error(2, &["RUNTIME_EVENTS_HISTORY_KEY=tenant"]);
    lifetime(&["--tree"]).assert_error(2, &["which span called which"]);
}

#[test]
fn top_keeps_the_first_rows_and_counts_the_others() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    let top = |flags: &[&str]| sandbox.rte(&[&["stats", "--top", "1", &file], flags].concat());
    for flags in [&[][..], &["--lifetime"]] {
        assert_has(top(flags).text(), &["\n1 more span left out; `--top 2` shows all.\n"]);
        let json = top(&[flags, &["--json"]].concat()).json();
        assert_eq!((list(&json["spans"]).len(), &json["left_out"]["spans"]), (1, &json!(1)));
    }
    let json = top(&["--json", "--by", "tenant"]).json();
    assert_eq!(json["left_out"], json!({ "spans": 1, "events": 1 }));
    assert_eq!(counts(&json["by"]["spans"][0]), "big 10, (other) 30, (none) 1");
    assert_eq!(list(&json["by"]["spans"]).len(), 1);
    assert!(sandbox.rte(&["stats", "--json", "--top", "2", &file]).json()["left_out"].is_null());
}
