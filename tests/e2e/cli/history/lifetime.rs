//! `rte stats --lifetime`

use runtime_events::Cursor;
use runtime_events_analysis::{Lifetime, analyze};
use serde_json::{Value, json};

use super::{HISTORY_SIZE, MILLISECOND_NS, in_every_form, list, ms, simulated};
use crate::cli::input::format_1;
use crate::support::{OcamlFixture, Sandbox, named, number};

#[track_caller]
fn lifetime(sandbox: &Sandbox, sources: &[&str]) -> Value {
    sandbox.rte(&[&["stats", "--lifetime", "--json"], sources].concat()).json()
}

/// Each key of a row, with its count.
fn keys(row: &Value) -> Value {
    list(&row["keys"]).iter().map(|key| json!([key["key"], key["count"]])).collect()
}

#[test]
fn the_totals_are_those_of_rings_that_lost_nothing() {
    const STEPS: &str = "ramp=1000 quick=3000 job=20 traced=5 connections=3 close transfer wrap";
    let whole = Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "8M");
    let file = whole.record(&format!("history {STEPS}"));
    let (expected, unwrapped) =
        (whole.rte(&["stats", "--json", &file]).json(), lifetime(&whole, &[&file]));
    assert_eq!(
        (&expected["lost"], &named(&expected["spans"], "request")["failed"]),
        (&json!(0), &json!(400))
    );
    for row in list(&expected["spans"]).iter().filter(|row| row["count"] != 0) {
        let found = named(&unwrapped["spans"], row["name"].as_str().unwrap());
        assert_eq!(
            [&found["total_ns"], &found["max_ns"]],
            [&row["total_ns"], &row["max_ns"]],
            "{row}"
        );
    }

    let sandbox = simulated();
    in_every_form(&sandbox, STEPS, |source| {
        let report = lifetime(&sandbox, &[source]);
        assert_eq!(list(&report["spans"]).len(), list(&expected["spans"]).len());
        for row in list(&expected["spans"]) {
            let found = named(&report["spans"], row["name"].as_str().unwrap());
            for key in ["count", "failed", "cancelled", "unfinished"] {
                assert_eq!(found[key], row[key], "{key} of {row}");
            }
            // The recorder reads the simulated clock more often with small rings.
            for key in ["total_ns", "max_ns", "p50_ns", "p99_ns", "p999_ns"] {
                let (found_ns, true_ns) = (number(&found[key]), row[key].as_u64().unwrap_or(0));
                let error_ns = if key.starts_with('p') { true_ns / 10 } else { true_ns / 1000 };
                let slack_ns = if key == "p50_ns" { 0 } else { MILLISECOND_NS / 20 };
                assert!(found_ns.abs_diff(true_ns) <= error_ns + slack_ns, "{key}: {found} {row}");
            }
        }
    });
}

#[test]
fn each_route_has_a_row_of_its_own() {
    let sandbox = simulated();
    let file = sandbox.record("history ramp=100 quick=50 slow=700 named=8 transfer wrap");
    let report = lifetime(&sandbox, &[&file]);
    let request = named(&report["spans"], "request");
    assert_eq!(keys(request), json!([["/ramp", 100], ["/slow", 1], ["/quick", 50]]));
    assert_eq!(
        (ms(&request["keys"][0]["max_ns"]), &request["keys"][2]["failed"]),
        (100, &json!(5))
    );
    assert_eq!(keys(named(&report["spans"], "rpc")), json!([["List", 6], ["Pay", 2]]));
    let library = analyze(Cursor::open(&file).unwrap(), Lifetime::new()).unwrap();
    assert_eq!(serde_json::to_value(library).unwrap(), report);

    let run = sandbox.rte(&["stats", "--lifetime", &file]);
    let lines = Vec::from_iter(
        run.text().lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert!(
        lines[0].contains("): every span since 20") && lines[0].contains(" UTC, covering 5."),
        "{lines:#?}"
    );
    assert_eq!(lines[2], "span count total p50 p99 p99.9 max errors open");
    assert!(
        lines[3].starts_with("request 151 5.75 s ") && lines[3].ends_with(" 700 ms 15"),
        "{lines:#?}"
    );
    assert_eq!(lines[5], "/slow 1 700 ms 700 ms 700 ms 700 ms 700 ms");
    assert!(lines.contains(&"transfer 0 1".into()) && run.stderr.is_empty(), "{run:#?}");
}

#[test]
fn a_filter_selects_rows_although_it_matches_no_record() {
    let sandbox = simulated();
    let file = sandbox.record("history quick=5 wrap");
    let run = sandbox.rte(&["stats", "--lifetime", "--json", "--filter", "db.*", &file]);
    let report = run.json();
    assert_eq!(
        (list(&report["spans"]).len(), &report["spans"][0]["name"]),
        (1, &json!("db.query"))
    );
    assert_eq!(run.stderr, "");
}

#[test]
fn a_chosen_key_has_a_limit_and_one_row_for_the_rest() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_HISTORY_KEY", "tenant");
    let file = sandbox.record("history tenants=500 slow=900 wrap");
    let report = lifetime(&sandbox, &[&file]);
    let keys = keys(named(&report["spans"], "request"));
    assert_eq!([&keys[0], &keys[1]], [&json!(["7", 2]), &json!(["(other)", 500 - 64])]);
    assert_eq!(list(&keys).iter().map(|key| number(&key[1])).sum::<u64>(), 501);
    let run = sandbox.rte(&["stats", "--lifetime", &file]);
    assert!(
        run.text().contains("\n  (other)  ") && run.text().contains("and 45 more keys"),
        "{run:#?}"
    );
}

#[test]
fn a_key_that_splits_no_span_is_named() {
    for (key, is_named) in [("tenent", true), ("Tenant", false)] {
        let sandbox = simulated().with_env("RUNTIME_EVENTS_HISTORY_KEY", key);
        let run = sandbox.rte(&["stats", "--lifetime", &sandbox.record("history tenants=3")]);
        assert_eq!(
            run.stderr.contains(&format!("`{key}` has split no span")),
            is_named,
            "{run:#?}"
        );
    }
}

#[test]
fn processes_are_summed_and_one_without_a_history_is_named() {
    let sandbox = simulated();
    sandbox.record("history quick=100 slow=50 wrap");
    sandbox.record("history quick=30 slow=80 wrap");
    let sandbox = sandbox.with_env(HISTORY_SIZE, "0");
    sandbox.record("history quick=7");
    let run = sandbox.rte(&["stats", "--lifetime", "--json", sandbox.rings()]);
    let report = run.json();
    let request = named(&report["spans"], "request");
    assert_eq!(keys(request), json!([["/slow", 2], ["/quick", 130]]));
    assert_eq!((ms(&request["max_ns"]), number(&request["failed"])), (80, 13));
    assert_eq!([list(&report["processes"]).len(), list(&report["without_history"]).len()], [2, 1]);
    let warning = format!(
        "warning: found no lifetime totals of scenario (pid {})",
        report["without_history"][0]["pid"]
    );
    assert!(run.stderr.starts_with(&warning), "{run:#?}");
}

#[test]
fn a_snapshot_has_the_open_spans_even_if_no_record_was_lost() {
    let sandbox = simulated();
    in_every_form(&sandbox, "connections=3", |source| {
        assert_eq!(named(&lifetime(&sandbox, &[source])["spans"], "read")["unfinished"], 3);
    });
}

#[test]
fn an_input_without_totals_is_an_error_that_says_why() {
    let sandbox = simulated().with_env(HISTORY_SIZE, "0");
    let [released_rings, released_recording] = format_1::fixtures(&sandbox);
    for (source, reason) in [
        (sandbox.record("history quick=7"), "the history is off (RUNTIME_EVENTS_HISTORY_SIZE)"),
        (OcamlFixture::load().save(&sandbox), "OCaml keeps no history"),
        (released_rings, "built with an earlier release"),
        (released_recording, "the process had no history"),
    ] {
        let run = sandbox.rte(&["stats", "--lifetime", &source]);
        run.assert_error(1, &["found no lifetime totals", reason, "without `--lifetime`"]);
    }
}

#[test]
fn a_time_window_is_refused() {
    for flag in ["--since", "--from", "--to"] {
        let run = Sandbox::new().rte(&["stats", "--lifetime", flag, "1m", "1"]);
        run.assert_error(2, &["cannot limit `--lifetime` to a time window", flag]);
    }
}
