//! `rte explain` on the examples, which have delays planted in them.
//!
//! The examples use the real clock, so all but one test read the recordings in `fixtures/explain`.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::explain::{MS, caused, names};
use crate::support::{Run, Sandbox, example, named, number};

fn explain(recording: &str, flags: &[&str]) -> Run {
    let path = format!("{}/fixtures/explain/{recording}.rte", env!("CARGO_MANIFEST_DIR"));
    Sandbox::new().rte(&[&["explain", &path], flags].concat())
}

fn report(recording: &str, flags: &[&str]) -> Value {
    explain(recording, &[&["--json", "--top", "20"], flags].concat()).json()
}

/// The findings for instances that took over 10 ms, worst first.
fn long_findings(report: &Value) -> Vec<&Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| number(&finding["duration_ns"]) > 10 * MS).collect()
}

#[test]
fn slow_has_each_planted_cause_once_under_its_request() {
    for recording in ["slow-quiet", "slow-noisy"] {
        let report = report(recording, &[]);

        let sleep = caused(&report, "blocked", "db.connect");
        assert_eq!(names(&sleep["path"]), ["request", "load_user", "db.query", "db.connect"]);
        assert_eq!(json!([sleep["fields"], sleep["count"]]), json!([{ "id": 50 }, 200]));
        assert_eq!(sleep["path"][2]["fields"], json!({ "table": "users" }));
        assert!(number(&sleep["cause"]["ns"]) >= 300 * MS, "{sleep:#}");
        assert!(number(&sleep["typical_ns"]) < MS, "{sleep:#}");
        assert_eq!(named(&sleep["events"], "db.reconnect")["first"], json!({ "host": "db-2" }));

        let computation = caused(&report, "running", "render");
        assert_eq!(computation["name"], "request");
        assert_eq!(computation["fields"]["id"], 100);

        let wait = caused(&report, "thread", "search");
        assert_eq!(json!([wait["name"], wait["fields"]["id"]]), json!(["request", 150]));
        assert_eq!(wait["cause"]["by"]["thread"], "indexer");
        assert_eq!(names(&wait["cause"]["by"]["path"]), ["rebuild_index"]);
        assert_eq!(wait["meanwhile"][0]["thread"], "indexer");
        for finding in [sleep, computation, wait] {
            assert_eq!(finding["similar"], json!([]), "{finding:#}");
        }

        let run = explain(recording, &["--span", "db.*", "--top", "1"]);
        let verdict = run.text().lines().next().unwrap();
        assert!(verdict.starts_with("`db.query` took "), "{verdict}");
        assert!(verdict.contains(": `db.connect` was blocked for "), "{verdict}");
    }
}

#[test]
fn http_is_delayed_by_the_blocking_handler_and_by_the_lock() {
    for recording in ["http-quiet", "http-noisy"] {
        let report = report(recording, &[]);

        let delayed = &report["findings"][0];
        assert!(delayed["fields"]["uri"].as_str().unwrap().starts_with("/item/"), "{delayed:#}");
        let cause = &delayed["cause"];
        assert_eq!(json!([cause["kind"], cause["by"]["state"]]), json!(["hog", "blocked"]));
        assert_eq!(names(&cause["by"]["path"]), ["request", "report"]);
        assert_eq!(cause["by"]["path"][0]["fields"]["uri"], "/report");
        assert!(number(&cause["ns"]) >= 400 * MS, "{cause:#}");

        let waited = caused(&report, "lock", "sync.wait");
        assert_eq!(waited["fields"]["uri"], "/checkout");
        assert_eq!(waited["cause"]["lock"], "examples/http.rs:30");
        assert_eq!(waited["cause"]["by"]["thread"], "reloader");
        assert_eq!(names(&waited["cause"]["by"]["path"]), ["reload_prices"]);
    }
}

#[test]
fn a_log_line_inside_a_finding_keeps_its_level_and_message() {
    let events = &report("http-quiet", &[])["findings"][0]["events"];
    assert_eq!(
        named(events, "tower_http::trace::on_request")["first"],
        json!({ "level": "Debug", "message": "started processing request" })
    );
}

#[test]
fn tasks_has_a_runnable_order_behind_the_task_that_holds_the_worker() {
    for recording in ["tasks-quiet", "tasks-noisy"] {
        let report = report(recording, &["--span", "order"]);
        let late = caused(&report, "hog", "order");
        assert_eq!(late["fields"], json!({ "number": 20 }));
        let path = &late["cause"]["by"]["path"];
        assert_eq!(names(path), ["tokio.task", "balance-books"]);
        assert_eq!(path[0]["fields"], json!({ "file": "examples/tasks.rs", "line": 21 }));
        assert!(number(&late["async"]["runnable_ns"]) >= 300 * MS, "{late:#}");
        assert!(number(&late["async"]["waiting_ns"]) > MS, "{late:#}");
    }
}

#[test]
fn only_the_planted_delays_are_blamed_on_the_code() {
    for (recording, span, expected) in [
        ("slow-quiet", "request", &["thread", "blocked", "running"][..]),
        ("slow-noisy", "request", &["running", "thread", "blocked", "preempted"]),
        // The request for the report is itself `blocked`, and is the `hog` for other requests.
        // The checkout that waits for the lock also holds up the worker: the second `hog`.
        ("http-quiet", "request", &["blocked", "hog", "lock", "hog"]),
        ("http-noisy", "request", &["blocked", "hog", "lock", "hog", "preempted"]),
        ("tasks-quiet", "order", &["hog"]),
        // The timer fired late, so the order had not been woken yet.
        ("tasks-noisy", "order", &["hog", "waiting"]),
    ] {
        let report = report(recording, &["--span", span]);
        let kinds = long_findings(&report).into_iter().map(|finding| &finding["cause"]["kind"]);
        assert_eq!(json!(kinds.collect::<Vec<_>>()), json!(expected), "{recording}");
    }
}

#[test]
fn a_preempted_span_is_told_apart_from_a_slow_one_of_the_same_name() {
    let report = report("slow-noisy", &[]);
    let preempted = caused(&report, "preempted", "render");
    assert_eq!(preempted["path"][1]["fields"], json!({ "rows": 2000 }));
    let cpu = &preempted["cpu"];
    assert!(number(&cpu["running_ns"]) < MS && number(&cpu["preempted_ns"]) > 30 * MS, "{cpu}");

    // The large page was preempted for most of its time too, but its work is the cause.
    let cpu = &caused(&report, "running", "render")["cpu"];
    assert!(
        (100 * MS..number(&cpu["preempted_ns"])).contains(&number(&cpu["running_ns"])),
        "{cpu}"
    );
}

#[test]
fn the_planted_delays_are_located_in_a_starved_process() {
    let report = report("slow-starved", &[]);
    let worst = long_findings(&report).into_iter().take(3);
    let places = worst.map(|finding| json!([finding["fields"]["id"], finding["cause"]["span"]]));
    assert_eq!(
        places.collect::<Value>(),
        json!([[100, "render"], [150, "search"], [50, "db.connect"]])
    );
    // It only computes, so `blocked` would be wrong.
    assert_eq!(caused(&report, "off_cpu", "render")["cpu"]["blocked_ns"], 0);
}

/// A busy machine can only lengthen the sleep in `rebuild_index`, which has one instance.
#[test]
fn a_live_run_is_explained() {
    let args = ["explain", "--json", "--span", "rebuild_index", "--", example("slow")];
    let report = Sandbox::new().rte(&args).json();
    let [sleep] = long_findings(&report)[..] else { panic!("{report:#}") };
    assert_eq!(
        json!([sleep["thread"], sleep["cause"]["span"]]),
        json!(["indexer", "rebuild_index"])
    );
    // Allow 1% for the calibration of the recorder's clock.
    assert!(number(&sleep["cause"]["ns"]) > 396 * MS, "{sleep:#}");
    let cpu = &sleep["cpu"];
    assert!(number(&cpu["blocked_ns"]) + number(&cpu["off_cpu_ns"]) > 200 * MS, "{cpu}");
    let began = UNIX_EPOCH + Duration::from_nanos(number(&sleep["begin_utc_ns"]));
    assert!(began.elapsed().unwrap() < Duration::from_secs(3600));
}
