//! What `rte explain` compares an instance with, and what it says only on evidence.

use std::fs;

use serde_json::{Value, json};

use super::explain::MS;
use crate::support::{Run, Sandbox, number, scenario_program};

fn explain(scenario: &str, flags: &[&str]) -> Run {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(scenario);
    sandbox.rte(&[&["explain", &file], flags].concat())
}

fn report(scenario: &str) -> Value {
    explain(scenario, &["--json"]).json()
}

#[track_caller]
fn only(list: &Value) -> &Value {
    let [only] = &list.as_array().unwrap()[..] else { panic!("{list:#}") };
    only
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn an_instance_is_compared_with_its_own_kind_however_the_kinds_are_told_apart() {
    for style in ["uri", "late", "field", "calls"] {
        let report = report(&format!("shop {style}"));
        let slow = only(&report["findings"]);
        let request =
            slow["path"].as_array().unwrap().iter().find(|step| step["name"] == "request");
        let request = request.unwrap();
        assert_eq!(request["fields"]["id"], 201, "{style}");
        assert_eq!(slow["similar"], json!([]), "{style}");
        assert_eq!(number(&slow["typical_ns"]) / MS, 10, "{style}: {slow:#}");
        // Kinds that no route vouches for are named, in case they are a fault after all.
        let remarks = report["remarks"].as_array().unwrap();
        let is_named = remarks.iter().any(|remark| text(&remark["text"]).contains("report"));
        assert_eq!(is_named, ["field", "calls"].contains(&style), "{style}: {remarks:#?}");
    }
}

#[test]
fn the_verdict_names_the_route() {
    let report = explain("shop uri", &["--json", "--span", "request"]).json();
    let slow = &report["findings"][0];
    assert_eq!(json!([slow["route"], slow["count"]]), json!(["GET /order/{id}", 80]));
    assert!(text(&slow["verdict"]).starts_with("`request` for `GET /order/{id}` took 200 ms"));
}

#[test]
fn names_in_paths_are_pooled_and_a_lone_route_is_not_judged() {
    let report = report("profiles");
    let slow = only(&report["findings"]);
    assert_eq!(json!([slow["fields"]["id"], slow["route"]]), json!([150, "/users/*/page"]));
    assert_eq!(slow["count"], 199);
    let lone = only(&report["remarks"]);
    assert_eq!(lone["reason"], "too_few");
    assert!(text(&lone["text"]).starts_with("`request` for `/export` took 900 ms"), "{lone}");
}

#[test]
fn many_routes_are_not_taken_for_ids() {
    assert_eq!(report("many-routes")["findings"], json!([]));
}

#[test]
fn programs_are_compared_only_with_themselves() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let batch = sandbox.path("batch");
    std::os::unix::fs::symlink(scenario_program(), &batch).unwrap();
    sandbox.record("steady-jobs 50 1");
    let other = sandbox.record_program(batch.to_str().unwrap(), &["steady-jobs", "1", "300"]);
    let findings =
        || sandbox.rte(&["explain", "--json", sandbox.rings()]).json()["findings"].take();
    assert_eq!(findings(), json!([]));

    fs::remove_file(other).unwrap();
    sandbox.record("steady-jobs 1 300");
    assert_eq!(only(&findings())["count"], 51);
}

#[test]
fn a_worker_is_said_to_be_held_or_idle_only_on_evidence() {
    for (how, kind, state, says, next_step) in [
        ("computing", "unspanned", Some("running"), "busy outside any span", "tokio::spawn"),
        ("blocked", "unspanned", Some("blocked"), "busy outside any span", "tokio::spawn"),
        ("computing-without-parks", "unspanned", Some("running"), "outside any span", "spawn"),
        ("blocked-without-parks", "waiting", None, "unknown reason", "tokio::instrument"),
        ("idle", "waiting", None, "ms, waiting for what it awaits", "tower::server()"),
        ("computing-then-idle", "waiting", None, "ms, waiting for what it awaits", "tokio::spawn"),
    ] {
        let report = report(&format!("worker-is-held {how}"));
        let slow = only(&report["findings"]);
        let cause = &slow["cause"];
        assert_eq!(json!([cause["kind"], cause["by"]["state"]]), json!([kind, state]), "{how}");
        assert!(text(&slow["verdict"]).contains(says), "{how}: {slow:#}");
        assert_eq!(text(&slow["verdict"]).contains("`reply`"), kind == "waiting", "{how}");
        assert!(text(&slow["next_step"]).contains(next_step), "{how}: {slow:#}");
    }
}

#[test]
fn the_cause_is_what_differs_from_a_typical_instance() {
    let cause = |scenario| {
        let report = explain(scenario, &["--json", "--span", "job"]).json();
        json!([report["findings"][0]["cause"]["kind"], report["findings"][0]["cause"]["span"]])
    };
    assert_eq!(cause("slower-calls"), json!(["blocked", "query"]));
    assert_eq!(cause("sleeper-computes"), json!(["running", "job"]));
}

#[test]
fn a_new_incident_is_shown_with_its_age_beside_worse_old_ones() {
    let report = report("two-incidents");
    let findings = report["findings"].as_array().unwrap();
    let (worst, newest) = (&findings[0], &findings[findings.len() - 1]);
    assert_eq!(json!([worst["fields"]["id"], newest["fields"]["id"]]), json!([129, 777]));
    let seconds = |finding: &Value| number(&finding["age_ns"]) / (1000 * MS);
    assert_eq!((seconds(worst), seconds(newest)), (68, 3));
    assert_eq!(newest["age_at"], "process_end");
    assert!(
        explain("two-incidents", &[]).text().contains(" s before the process ended) on thread")
    );
}

#[test]
fn ages_of_a_running_process_count_from_now_or_from_the_end_of_its_recording() {
    let sandbox = Sandbox::new();
    let hung = sandbox.start("job-deadlocks");
    sandbox.rte(&["snapshot", "-o", "saved.rte", &hung.pid()]).text();
    let [saved, live] = ["saved.rte", &hung.pid()].map(|input| {
        sandbox.rte(&["explain", "--json", "--span", "hoard", input]).json()["findings"][0].take()
    });
    assert_eq!(json!([saved["age_at"], live["age_at"]]), json!(["recording_end", "now"]));
    assert!(number(&saved["age_ns"]) < number(&live["age_ns"]));
}

#[test]
fn a_result_without_spans_names_the_global_filter() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("global-filter");
    for command in [
        "explain",
        "explain --json",
        "explain --span request",
        "stats",
        "export --filter=-tokio.* -o a.svg",
    ] {
        let run = sandbox.rte(&[&Vec::from_iter(command.split(' '))[..], &[&file]].concat());
        let said = format!("{}{}", run.stdout, run.stderr);
        assert!(
            said.contains("a filter ahead of the layer") && said.contains("with_filter"),
            "{run:#?}"
        );
    }
    let with_spans = sandbox.record("steady-jobs 1 0");
    for command in ["explain", "stats"] {
        let run = sandbox.rte(&[command, &with_spans]);
        assert!(!run.text().contains("filter") && run.stderr.is_empty(), "{run:#?}");
    }
}
