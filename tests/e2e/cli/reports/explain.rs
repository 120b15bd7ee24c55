//! `rte explain` on scenarios. Most use the simulated clock, so only the planted delays are slow.

use serde_json::{Value, json};

use crate::support::{OcamlFixture, Sandbox, wait_until};

pub const MS: u64 = 1_000_000;

pub fn names(labels: &Value) -> Vec<&str> {
    labels.as_array().unwrap().iter().map(|label| label["name"].as_str().unwrap()).collect()
}

fn simulated(ring_size: &str) -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", ring_size)
}

/// The worst finding of `--span job` on a scenario.
fn worst_job(scenario: &str) -> Value {
    let sandbox = simulated("32M");
    let file = sandbox.record(scenario);
    sandbox.rte(&["explain", "--json", "--span", "job", &file]).json()["findings"][0].take()
}

/// The only finding whose cause is of this kind and in this span.
#[track_caller]
pub fn caused<'a>(report: &'a Value, kind: &str, span: &str) -> &'a Value {
    let findings = report["findings"].as_array().unwrap().iter();
    let found: Vec<_> = findings
        .filter(|finding| finding["cause"]["kind"] == kind && finding["cause"]["span"] == span)
        .collect();
    assert_eq!(found.len(), 1, "{kind} in {span}: {report:#}");
    found[0]
}

#[test]
fn the_path_follows_the_excess_time_not_the_longest_child() {
    assert_eq!(names(&worst_job("job-grows-in-its-lesser-part")["path"]), ["job", "nap"]);
}

#[test]
fn too_many_calls_are_counted_against_the_typical_number() {
    let job = worst_job("job-makes-many-calls");
    let fetch = &job["path"][1];
    assert_eq!(
        json!([job["cause"]["kind"], fetch["calls"], fetch["typical_calls"]]),
        json!(["calls", 500, 3])
    );
    assert_eq!(job["events"], json!([{ "name": "retry", "count": 500, "first": 0 }]));
}

#[test]
fn the_cause_is_found_despite_deep_recursion_and_many_names() {
    for scenario in ["job-recurses", "job-among-many-names"] {
        let job = worst_job(scenario);
        let found = json!([job["fields"]["id"], job["cause"]["span"], job["cause"]["kind"]]);
        assert_eq!(found, json!([6, "nap", "blocked"]), "{scenario}");
    }
}

#[test]
fn activity_on_other_threads_is_kept_however_many_records_follow() {
    let job = worst_job("job-long-ago");
    assert_eq!(names(&job["meanwhile"][0]["path"]), ["nap"], "{job:#}");
}

#[test]
fn a_lock_is_blamed_on_the_thread_that_held_it_longest() {
    let job = worst_job("job-queues-for-a-lock");
    let (cause, other) = (&job["cause"], if job["thread"] == "left" { "right" } else { "left" });
    assert_eq!(json!([cause["kind"], cause["by"]["thread"]]), json!(["lock", other]), "{job:#}");
    assert!(cause["lock"].as_str().unwrap().starts_with("tests/programs/scenario/explain.rs:"));
    assert_eq!(names(&cause["by"]["path"]), ["nap"]);
}

#[test]
fn an_unfinished_span_of_a_live_process_is_explained_when_named() {
    let sandbox = Sandbox::new();
    let hung = sandbox.start("job-deadlocks");
    let mut job = Value::Null;
    wait_until("the job to have waited for the lock", || {
        let run = sandbox.rte(&["explain", "--json", "--span", "job", &hung.pid()]);
        job = if run.status == Some(0) { run.json()["findings"][0].take() } else { Value::Null };
        job["cause"]["kind"] == "lock"
    });
    assert_eq!(job["outcome"], "unfinished");
    assert_eq!(names(&job["path"]), ["job", "inner", "sync.wait"]);
    assert_eq!(
        job["cause"]["by"]["path"],
        json!([{ "name": "hoard", "fields": { "reason": "none" } }])
    );
    assert!(sandbox.rte(&["explain", &hung.pid()]).text().starts_with("No span has finished"));
}

#[test]
fn a_long_poll_is_a_hog_only_if_the_span_ran_straight_after_it() {
    for scenario in ["job-is-suspended 500 0", "job-among-unfinished"] {
        let job = worst_job(scenario);
        let (cause, split) = (&job["cause"], &job["async"]);
        assert_eq!(json!([cause["kind"], cause["span"]]), json!(["hog", "reply"]), "{job:#}");
        assert_eq!(names(&cause["by"]["path"]), ["other"]);
        assert_eq!(json!([split["polls"], split["runnable_ns"]]), json!([2, null]));
        assert!(split["waiting_ns"].as_u64() >= Some(500 * MS));
    }
    let job = worst_job("job-is-suspended 400 300");
    assert_eq!(job["cause"]["kind"], "waiting", "{job:#}");
}

#[test]
fn without_a_history_overwritten_time_is_reported_as_lost() {
    let sandbox = simulated("64K").with_env("RUNTIME_EVENTS_HISTORY_SIZE", "0");
    let file = sandbox.record("job-wraps-its-ring");
    let job = &sandbox.rte(&["explain", "--json", "--span", "job", &file]).json()["findings"][0];
    assert_eq!(json!([job["cause"]["kind"], job["partial"]]), json!(["lost", true]), "{job:#}");
    assert!(job["duration_ns"].as_u64() >= Some(500 * MS));
    assert!(sandbox.rte(&["explain", "--span", "job", &file]).text().contains("\n  loss "));
}

#[test]
fn a_recording_and_its_ring_file_give_the_same_report() {
    let sandbox = simulated("64K");
    let file = sandbox.record("job-queues-for-a-lock");
    sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
    let explain = |input| sandbox.rte(&["explain", "--json", "--span", "*", input]).json();
    assert_eq!(explain(&file), explain("saved.rte"));
    assert_eq!(caused(&explain(&file), "lock", "sync.wait")["name"], "job");
}

#[test]
fn ocaml_phases_are_a_cause_and_show_in_other_domains() {
    let sandbox = Sandbox::new();
    let file = OcamlFixture::load().save(&sandbox);
    let report = sandbox.rte(&["explain", "--json", &file]).json();
    let barrier = caused(&report, "gc", "minor_leave_barrier");
    let other = &barrier["meanwhile"][0];
    assert_eq!(json!([other["gc"], barrier["cpu"]]), json!([true, null]));
    assert_eq!(names(&other["path"]).last(), Some(&"major_slice"));
}

#[test]
fn a_name_that_matches_nothing_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    sandbox.rte(&["explain", "--span", "db.qeury", &file]).assert_error(1, &["`db.query`?"]);
    sandbox.rte(&["explain", "--span", "zzz", &file]).assert_error(1, &["rte stats"]);
    assert!(sandbox.rte(&["explain", &file]).text().starts_with("Nothing stands out"));
}

#[test]
fn control_characters_in_names_are_escaped() {
    let run = Sandbox::new().launch(&["explain", "--span", "*"], "hostile-text");
    assert!(run.text().contains(r"span\u{1b}[31m"), "{run:#?}");
    assert!(run.text().chars().all(|c| c == '\n' || !c.is_control()), "{run:#?}");
}
