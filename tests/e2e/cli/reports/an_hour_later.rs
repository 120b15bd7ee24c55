//! `rte explain` gives the same first verdict after the rings have been overwritten.

use runtime_events_tests::AN_HOUR_LATER;
use serde_json::{Value, json};

use super::explain::{MS, names};
use crate::support::{Sandbox, number};

const STYLES: [&str; 4] = ["sync", "async", "tracing-sync", "tracing-async"];

fn sandbox() -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

fn later() -> Sandbox {
    sandbox().with_env(AN_HOUR_LATER, "1")
}

fn report(sandbox: &Sandbox, scenario: &str) -> Value {
    sandbox.rte(&["explain", "--json", &sandbox.record(scenario)]).json()
}

/// All of a finding's verdict but its ids and its typical times, which are estimates.
fn verdict(finding: &Value) -> Value {
    let (cause, by) = (&finding["cause"], &finding["cause"]["by"]);
    let steps = finding["path"].as_array().unwrap().iter();
    // The fields of a wait for a lock hold an address and a thread id.
    let fields = |step: &Value| step.get("lock").unwrap_or(&step["fields"]).clone();
    let path = steps.map(|step| json!([step["name"], fields(step), step["calls"]]));
    // The simulated clock also advances when other threads read it.
    let tenths_of_seconds = |ns: &Value| (number(ns) + 50 * MS) / (100 * MS);
    json!({
        "path": path.collect::<Value>(),
        "cause": [cause["kind"], cause["span"], cause["lock"], tenths_of_seconds(&cause["ns"])],
        // A holder's state is known only if its span had ended when the waiter got the lock.
        "by": [by["thread"], by["path"], if cause["kind"] == "lock" { &Value::Null } else { &by["state"] }],
        "took": tenths_of_seconds(&finding["duration_ns"]),
        "count": finding["count"],
    })
}

/// The first finding at the time, after checking that the one an hour later is the same.
#[track_caller]
fn same_later(scenario: &str) -> Value {
    let then = Sandbox::new().with_simulated_clock();
    let [then, later] = [then, later()].map(|at| report(&at, scenario)["findings"][0].take());
    assert_eq!((then["kept"] == true, &later["kept"]), (false, &json!(true)), "{scenario}");
    assert!(number(&later["age_ns"]) > 3_600_000 * MS, "{scenario}");
    assert_eq!(verdict(&later), verdict(&then), "{scenario}");
    let [typical_then, typical_later] = [&then, &later].map(|at| number(&at["typical_ns"]));
    assert!(typical_then.abs_diff(typical_later) <= typical_then / 10, "{scenario}: {later:#}");
    then
}

#[test]
fn running_is_told_from_blocked_with_128_bytes_of_fields() {
    for (style, cause) in STYLES.iter().flat_map(|style| [(style, "running"), (style, "blocked")]) {
        let slow = same_later(&format!("incident {style} {cause}"));
        assert_eq!(json!([slow["cause"]["kind"], slow["fields"]["id"]]), json!([cause, 30]));
        assert_eq!(names(&slow["path"]), ["request", "query"]);
        let texts = slow["fields"].as_object().unwrap().values().filter_map(Value::as_str);
        assert!(texts.map(str::len).sum::<usize>() >= 128, "{slow:#}");
    }
}

#[test]
fn the_holder_of_a_lock_is_kept() {
    for style in STYLES {
        let cause = &same_later(&format!("incident {style} lock"))["cause"];
        assert_eq!(json!([cause["kind"], cause["by"]["thread"]]), json!(["lock", "reloader"]));
        assert_eq!(cause["by"]["path"][0]["fields"], json!({ "source": "db-2" }));
    }
}

#[test]
fn what_the_worker_did_is_kept() {
    for style in ["async", "tracing-async"] {
        let cause = &same_later(&format!("incident {style} hog"))["cause"];
        assert_eq!(json!([cause["kind"], cause["by"]["state"]]), json!(["hog", "running"]));
        assert_eq!(cause["by"]["path"], json!([{ "name": "resize", "fields": { "width": 640 } }]));
        assert_eq!(same_later(&format!("incident {style} idle"))["cause"]["kind"], "waiting");
    }
    for how in ["computing", "blocked", "computing-without-parks"] {
        assert_eq!(same_later(&format!("worker-is-held {how}"))["cause"]["kind"], "unspanned");
    }
    for how in ["blocked-without-parks", "computing-then-idle"] {
        assert_eq!(same_later(&format!("worker-is-held {how}"))["cause"]["kind"], "waiting");
    }
}

#[test]
fn the_path_crosses_threads() {
    for style in ["async", "tracing-async"] {
        assert_eq!(same_later(&format!("incident {style} moves"))["cause"]["kind"], "blocked");
    }
    for style in ["sync", "async"] {
        let by = &same_later(&format!("incident {style} child"))["cause"]["by"];
        assert_eq!((&by["thread"], names(&by["path"])), (&json!("signer"), vec!["fetch"]));
    }
    // A `tracing` child that ends inside its parent is on the path, wherever it ran.
    for style in ["tracing-sync", "tracing-async"] {
        let report = report(&later(), &format!("incident {style} child"));
        assert_eq!(names(&report["findings"][0]["path"]), ["request", "query", "sign", "fetch"]);
    }
}

#[test]
fn many_calls_are_counted_if_they_are_slow_and_named_if_they_are_short() {
    for style in STYLES {
        let fetch = &same_later(&format!("incident {style} calls"))["path"][2];
        assert_eq!(json!([fetch["name"], fetch["calls"]]), json!(["fetch", 400]));
    }
    let slow = &report(&later(), "incident sync short-calls")["findings"][0];
    assert_eq!(json!([slow["cause"]["kind"], slow["cause"]["span"]]), json!(["calls", "fetch"]));
    assert!(slow["verdict"].as_str().unwrap().contains("many short calls"), "{slow:#}");
    let slow = &report(&later(), "incident sync calls")["findings"][0];
    assert_eq!(slow["path"][2]["typical_calls"], 0);
}

#[test]
fn the_cause_is_kept_from_below_the_deepest_frame() {
    let slow = &report(&later(), "job-recurses")["findings"][0];
    let found = json!([slow["fields"]["id"], slow["cause"]["span"], slow["cause"]["kind"]]);
    assert_eq!(found, json!([6, "nap", "blocked"]), "{slow:#}");
}

#[test]
fn a_kind_that_is_always_slow_is_no_incident() {
    let with_key = later().with_env("RUNTIME_EVENTS_HISTORY_KEY", "page");
    for (style, at) in
        [("uri", later()), ("late", later()), ("calls", later()), ("field", with_key)]
    {
        let report = report(&at, &format!("shop {style}"));
        let findings = report["findings"].as_array().unwrap();
        let took = findings.iter().map(|finding| number(&finding["duration_ns"]) / MS);
        assert_eq!(Vec::from_iter(took), [200], "{style}: {report:#}");
    }
    // Without the key, the history cannot tell this kind from a storm, and says so.
    let slow = &report(&later(), "shop field")["findings"][0];
    assert!(slow["compared_with"].as_str().unwrap().contains("40 took about as long"), "{slow:#}");
    let sandbox = later();
    let healthy = sandbox.rte(&["explain", &sandbox.record("many-routes")]);
    assert!(healthy.text().starts_with("Nothing stands out among the incidents"), "{healthy:#?}");
}

#[test]
fn a_short_failure_is_kept_with_its_fields_and_its_error() {
    for style in ["sync", "tracing-sync"] {
        let report = report(&later(), &format!("incident {style} fails"));
        let [failure] = &report["remarks"].as_array().unwrap()[..] else { panic!("{report:#}") };
        let text = failure["text"].as_str().unwrap();
        assert_eq!(failure["reason"], "failed");
        let start = r#"`save { order: 7, error: "disk full" }` failed in `request { id: 30, "#;
        assert!(text.starts_with(start), "{text}");
    }
}

#[test]
fn a_rare_error_is_kept_beside_a_common_one() {
    let report = report(&later(), "rare-error");
    let remarks = report["remarks"].as_array().unwrap().iter();
    let texts = Vec::from_iter(remarks.map(|remark| remark["text"].as_str().unwrap()));
    assert!(texts[0].contains("ledger is corrupt for order 50"), "{texts:#?}");
    assert!(texts[1].contains("card declined") && texts[1].contains("100 failures"), "{texts:#?}");
}

#[test]
fn a_child_that_took_its_usual_time_is_not_blamed() {
    let sandbox = later();
    let file = sandbox.record("slow-first-job");
    let slow = &sandbox.rte(&["explain", "--json", "--span", "job", &file]).json()["findings"][0];
    assert_eq!(json!([slow["cause"]["kind"], slow["cause"]["span"]]), json!(["lost", "job"]));
    // The child that was slow is an incident of its own.
    assert_eq!(report(&later(), "slow-first-job")["findings"][0]["cause"]["span"], "render");
}

#[test]
fn a_long_storm_is_blamed_on_its_own_cause() {
    let slow = &report(&later(), "long-storm")["findings"][0];
    assert_eq!(number(&slow["duration_ns"]) / MS, 185, "{slow:#}");
    assert_eq!(names(&slow["path"]), ["job", "fetch"]);
}

#[test]
fn a_route_past_the_limit_on_keys_is_compared_with_the_others_and_says_so() {
    let report = report(&later(), "profiles");
    let findings = report["findings"].as_array().unwrap().iter();
    let mut all =
        findings.flat_map(|found| found["similar"].as_array().unwrap().iter().chain([found]));
    assert!(all.any(|instance| instance["fields"]["id"] == 150), "{report:#}");
    let verdict = report["findings"][0]["verdict"].as_str().unwrap();
    assert!(verdict.ends_with("so it is compared with other routes."), "{verdict}");
}

#[test]
fn a_span_that_only_a_detached_child_may_keep_open_is_not_said_to_hang() {
    let sandbox = later();
    let stack = sandbox.rte(&["stack", &sandbox.record("detached-child")]);
    assert!(stack.text().contains("kept open by `audit`"), "{stack:#?}");
}

#[test]
fn two_snapshots_of_one_process_get_a_warning() {
    let sandbox = later();
    let file = sandbox.record("rare-error");
    for name in ["a.rte", "b.rte"] {
        sandbox.rte(&["snapshot", "-o", name, &file]).text();
    }
    let run = sandbox.rte(&["stats", "--lifetime", "a.rte", "b.rte"]);
    assert!(run.stderr.contains("count twice"), "{run:#?}");
}

#[test]
fn the_verdict_is_the_same_live_after_a_kill_and_in_saved_files() {
    let sandbox = later();
    let mut service = sandbox.start("incident tracing-async lock");
    let (pid, file) = (service.pid(), sandbox.ring_file(&service));
    let explain =
        |input| verdict(&sandbox.rte(&["explain", "--json", input]).json()["findings"][0]);
    let live = explain(&pid);
    assert_eq!(live["by"][0], "reloader");
    sandbox.rte(&["snapshot", "-o", "live.rte", &pid]).text();
    service.kill();
    sandbox.rte(&["record", "-o", "dead.rte", &file]).text();
    sandbox.rte(&["snapshot", "-o", "copy.rte", "live.rte"]).text();
    for input in [&file, "live.rte", "dead.rte", "copy.rte"] {
        assert_eq!(explain(input), live, "{input}");
    }
}

#[test]
fn a_window_selects_kept_incidents() {
    let sandbox = later();
    let file = sandbox.record("two-incidents");
    let first_id = |window: &[&str]| {
        let report = sandbox.rte(&[&["explain", "--json", &file], window].concat()).json();
        report["findings"][0]["fields"]["id"].clone()
    };
    let windows = [["--since", "2h"], ["--since", "60m30s"], ["--since", "10m"]];
    assert_eq!(json!(windows.map(|window| first_id(&window))), json!([129, 777, null]));
}
