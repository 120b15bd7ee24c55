//! What each command makes of the picked trees.

use std::fs;

use serde_json::{Value, json};

use super::{MS, ONE_JOB, run, simulated, summary};
use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};
use crate::support::{Sandbox, Serving, named, number, parse_json, wait_until};

#[track_caller]
pub fn only_finding(report: &Value) -> &Value {
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    finding
}

#[test]
fn explain_compares_a_request_with_all_others_whether_or_not_it_was_slow() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for (conditions, ms, is_slow) in [("id=12", 200, true), ("id=7", 2, false)] {
        let report = run(&sandbox, &["explain", "--json", &file], conditions).json();
        let finding = only_finding(&report);
        assert_eq!(
            json!([finding["name"], finding["count"], finding["slow"]]),
            json!(["job", 10, is_slow])
        );
        assert_eq!(
            [&finding["duration_ns"], &finding["typical_ns"]].map(|ns| number(ns) / MS),
            [ms, 2]
        );
    }
}

#[test]
fn explain_names_a_culprit_outside_the_tree() {
    let sandbox = simulated();
    let report =
        run(&sandbox, &["explain", "--json", &sandbox.record("waits mutex")], "id=60").json();
    let finding = only_finding(&report);
    assert_eq!(named(&finding["path"], "request")["fields"]["id"], 60);
    assert!(finding["verdict"].as_str().unwrap().contains("refresh"), "{finding:#}");
}

#[test]
fn a_recording_has_only_the_picked_trees_and_no_loss() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for command in ["snapshot", "record"] {
        run(&sandbox, &[command, &file, "-o", "one.rte"], "id=12").text();
        let read = sandbox.rte(&["stats", "--json", "one.rte"]);
        assert_eq!((&*summary(&read.json()), &*read.stderr), (ONE_JOB, ""));
        assert_eq!(json!([read.json()["lost"], read.json()["partial"]]), json!([0, null]));
        // The main loop computed just before the job, which then slept.
        let report = sandbox.rte(&["explain", "--json", "--span", "job", "one.rte"]).json();
        let cpu = &only_finding(&report)["cpu"];
        assert_eq!(
            [&cpu["running_ns"], &cpu["blocked_ns"]].map(|ns| (number(ns) + MS / 2) / MS),
            [0, 100]
        );
    }
}

#[test]
fn every_export_has_only_the_picked_trees() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for format in ["json", "pftrace", "svg", "folded", "pprof"] {
        run(&sandbox, &["export", &file, "-o", &format!("one.{format}")], "id=7").text();
    }
    let read = |name| String::from_utf8_lossy(&fs::read(sandbox.path(name)).unwrap()).into_owned();
    for name in ["one.json", "one.pftrace"] {
        assert!(read(name).contains("timed out") && !read(name).contains("alice"), "{name}");
    }
    let folded = read("one.folded");
    assert!(folded.contains("job;query") && !folded.contains("main;"), "{folded}");
}

#[test]
fn the_report_has_the_picked_tree_with_its_verdict_and_one_typical_tree() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    run(&sandbox, &["export", &file, "-o", "report.html"], "id=12").text();
    let page = fs::read_to_string(sandbox.path("report.html")).unwrap();
    let data = page.split("<script").find(|script| script.contains("application/json")).unwrap();
    let report = parse_json(data.split_once('>').unwrap().1.split("</script>").next().unwrap());
    let spans = ["job", "query"].map(|name| &named(&report["spans"], name)["count"]);
    assert_eq!(json!([spans, report["spans"].as_array().unwrap().len()]), json!([[1, 2], 3]));
    let verdict = only_finding(&report)["verdict"].as_str().unwrap();
    assert!(verdict.contains("took 200 ms instead of 2."), "{verdict}");
    let trees = report["trees"].as_array().unwrap();
    assert_eq!(
        (trees.len(), trees.iter().filter(|tree| tree["typical"].is_u64()).count() > 0),
        (2, true)
    );
}

#[test]
fn stack_samples_count_only_inside_picked_spans() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    let slices = Slice::all_in(&file);
    let jobs = slices.iter().filter(|slice| slice.name == "job").enumerate();
    let samples = jobs
        .flat_map(|(id, job)| job.running(&[if id == 12 { "app::slow" } else { "app::usual" }]));
    save_with_samples(&file, (FULL_SAMPLING, samples.collect()), &sandbox.path("all.rte"));
    assert!(
        sandbox
            .rte(&["export", "all.rte", "-o", "-", "--format", "folded"])
            .text()
            .contains("app::usual")
    );
    let folded = run(&sandbox, &["export", "all.rte", "-o", "-", "--format", "folded"], "id=12");
    assert!(
        folded.text().contains("app::slow") && !folded.text().contains("app::usual"),
        "{folded:#?}"
    );
}

#[test]
fn top_watch_and_serve_see_only_the_picked_trees() {
    let sandbox = simulated();
    sandbox.rte(&["snapshot", &sandbox.record("pick-jobs"), "-o", "all.rte"]).text();
    let top =
        run(&sandbox, &["top", "--json", "--interval", "1h", "all.rte"], "user=bob").json_lines();
    assert_eq!(named(&top[0]["spans"], "job")["count"], 10);

    let watch = ["watch", "all.rte", "--json", "--when", "job > 50ms", "-o", "out"];
    assert_eq!(run(&sandbox, &watch, "user=bob").text(), "");
    let saved = run(&sandbox, &watch, "id=12").json();
    assert_eq!(
        summary(&sandbox.rte(&["stats", "--json", saved["path"].as_str().unwrap()]).json()),
        ONE_JOB
    );

    let sandbox = Sandbox::new();
    let mut live = sandbox.start("pick-late 0");
    let serving = Serving::start(&sandbox, &[&live.pid(), "--where", "status=500"]);
    live.step();
    live.step();
    wait_until("the upload is counted", || serving.page().contains("\"upload\""));
    assert!(!serving.page().contains("\"query\""));
}

#[test]
fn a_filter_a_window_and_redaction_apply_after_the_match() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    let stats = |flags: &[&str], conditions| {
        summary(&run(&sandbox, &[&["stats", "--json", &file], flags].concat(), conditions).json())
    };
    assert_eq!(stats(&["--filter", "query"], "id=7"), "query*2");
    assert_eq!(stats(&["--to", "20ms"], "user=alice"), ONE_JOB);
    let dump = run(&sandbox, &["dump", &file, "--redact", "user"], "user=alice");
    assert_eq!(dump.text().matches("user: ").count(), 10);
    let missed = run(&sandbox, &["dump", &file, "--redact", "user"], "user=carol");
    missed.assert_error(1, &["`user` never has such a value"]);
    let mistyped = run(&sandbox, &["dump", &file, "--redact", "order"], "order.idd=1");
    assert!(mistyped.status == Some(1) && !mistyped.stderr.contains("`order.id`"), "{mistyped:#?}");
    for output in [dump.stdout, dump.stderr, missed.stderr] {
        assert!(["alice", "bob", "carol"].iter().all(|name| !output.contains(name)), "{output}");
    }
}
