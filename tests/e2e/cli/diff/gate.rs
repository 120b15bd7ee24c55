//! `--fail-over`

use std::process::Stdio;

use serde_json::json;

use super::{Versions, assert_says, names};
use crate::support::{Sandbox, named, parse_json, repository, rte_program};

#[test]
fn the_gate_names_the_spans_that_rose_by_more_than_the_limit() {
    let versions = Versions::new();
    let run = versions.diff("query", &["--fail-over", "30%"]);
    let failure =
        "`--fail-over 'p50 30%'` failed on `db.query`: p50 rose from 10.0 ms to 15.0 ms, +50%";
    assert_says(&run, 1, &[failure]);
    assert!(!run.stdout.contains("failed on `request`"), "{}", run.stdout);

    let run = versions.diff_saved(&["--fail-over", "30%", "--json"]);
    assert!(run.status == Some(1) && run.stderr.contains(failure), "{run:#?}");
    let report = parse_json(&run.stdout);
    let mut failed = names(&report["gates"][0]["failed"]);
    failed.sort_unstable();
    assert_eq!(failed, ["db.query", "load cart"]);

    assert_says(
        &versions.diff_saved(&["--fail-over", "60%"]),
        0,
        &["passed, having judged 7 spans"],
    );
    assert_says(&versions.diff_saved(&["--fail-over", "T* 5%"]), 0, &["having judged 1 span"]);
    assert_says(
        &versions.diff_saved(&["--fail-over", "60%", "--fail-over", "request 20%"]),
        1,
        &[],
    );
    versions.0.rte(&["diff", "new.json", "old.json", "--fail-over", "0%"]).text();
}

#[test]
fn another_statistic_is_gated_on_request() {
    let versions = Versions::new();
    versions.diff("calls", &["--fail-over", "db.query 20%"]).text();
    assert_says(
        &versions.diff_saved(&["--fail-over", "db.query count 10%"]),
        1,
        &["from 40 to 60"],
    );
    versions.save("old.json", "none 600");
    versions.save("new.json", "tail 600");
    versions.diff_saved(&["--fail-over", "20%"]).text();
    let cause = "`db.query` accounts for all of the rise of `load cart`";
    assert_says(
        &versions.diff_saved(&["--fail-over", "p99 20%"]),
        1,
        &["on `request`: p99 rose", cause],
    );
}

#[test]
fn a_slowdown_of_every_span_on_a_quiet_machine_is_not_put_down_to_the_machine() {
    assert_says(
        &Versions::new().diff("everything", &["--fail-over", "step 40%"]),
        1,
        &["on `step`"],
    );
}

#[test]
fn a_span_that_no_longer_ends_fails() {
    assert_says(
        &Versions::new().diff("stuck", &["--fail-over", "20%"]),
        1,
        &["on `task`: no instance ended"],
    );
}

#[test]
fn what_was_not_judged_is_said_and_a_gate_that_judged_nothing_fails() {
    let versions = Versions::new();
    let unjudged = "Not judged, as p50 needs 10 instances in each run: `startup` (p50 +50%).";
    assert_says(&versions.diff("startup", &["--fail-over", "20%"]), 0, &[unjudged]);
    for (limit, why) in [
        ("p99 20%", "p99 needs 500 instances"),
        ("startup 20%", "p50 needs 10 instances"),
        ("bytes 20%", "no allocated bytes"),
        ("db.qeury 20%", "did you mean `db.query`?"),
    ] {
        assert_says(
            &versions.diff_saved(&["--fail-over", limit]),
            1,
            &["could judge no span", why],
        );
    }
    versions.edit("new.json", |stats| stats["spans"] = json!([]));
    assert_says(&versions.diff_saved(&["--fail-over", "20%"]), 1, &["no span in common"]);
}

#[test]
fn a_closed_pipe_does_not_hide_a_regression() {
    let versions = Versions::new();
    versions.save("new.json", "query 20");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut rte = versions.0.command(rte_program());
    rte.args(["diff", "old.json", "new.json", "--fail-over", "20%"]);
    assert_eq!(rte.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(1));
}

/// The fixtures are real runs of the benchmark's program.
#[test]
fn a_busy_machine_is_told_from_slower_code() {
    let diff = |old: &str, new: &str| {
        let [old, new] =
            [old, new].map(|name| repository(&format!("tests/fixtures/diff/{name}.json")));
        let files = [old.to_str().unwrap(), new.to_str().unwrap()];
        parse_json(
            &Sandbox::new()
                .rte(&["diff", files[0], files[1], "--fail-over", "20%", "--json"])
                .stdout,
        )
    };
    let noise = diff("quiet", "busy");
    let flush = named(&noise["gates"][0]["unsure"], "flush");
    assert!(noise["passed"] == true && flush["change"].as_f64() > Some(1.0), "{noise:#}");

    let hidden = diff("busy", "slower-flush");
    let flush = named(&hidden["gates"][0]["failed"], "flush");
    assert!(flush["by_fastest"] == true && flush["change"].as_f64() < Some(0.2), "{flush:#}");
}

#[test]
fn a_few_quick_instances_do_not_vouch_for_a_far_slower_median() {
    let versions = Versions::new();
    versions.save("new.json", "none 20");
    versions.edit("new.json", |stats| {
        let mut spans = stats["spans"].as_array_mut().unwrap().iter_mut();
        let query = spans.find(|span| span["name"] == "db.query").unwrap();
        let [quick_ns, slow_ns] = [10_000_000u64, 500_000_000];
        query["p50_ns"] = json!(slow_ns);
        let distribution = &mut query["distribution"];
        distribution["percentiles_ns"] = json!([&[quick_ns; 3][..], &[slow_ns; 19]].concat());
        distribution["stretches"]["p50_ns"] = json!([[slow_ns, slow_ns * 2]; 4].concat());
    });
    assert_says(&versions.diff_saved(&["--fail-over", "20%"]), 1, &["failed on `db.query`"]);
}

#[test]
fn a_fast_start_does_not_excuse_a_median_that_stays_far_higher() {
    let failure = "failed on `db.query`: p50 rose from 10.0 ms to 90.0 ms";
    let versions = Versions::new();
    assert_says(&versions.diff("later", &["--fail-over", "20%"]), 1, &[failure]);

    // The same on a busy machine, where the slow stretches differ.
    versions.edit("new.json", |stats| {
        let mut spans = stats["spans"].as_array_mut().unwrap().iter_mut();
        let query = spans.find(|span| span["name"] == "db.query").unwrap();
        let medians_ns = [10, 10, 90, 90, 130, 90, 110, 140].map(|ms| ms * 1_000_000);
        query["distribution"]["stretches"]["p50_ns"] = json!(medians_ns);
    });
    assert_says(&versions.diff_saved(&["--fail-over", "20%"]), 1, &[failure]);
}

#[test]
fn a_few_instances_are_judged_if_all_are_far_slower() {
    let versions = Versions::new();
    let diff = |new| {
        versions.save("new.json", new);
        versions.diff_saved(&["--fail-over", "20%", "-o", "pr.md"])
    };
    assert_says(&diff("crawling 3"), 1, &["failed on `request`: p50 rose from 40.1 ms to 200 ms"]);
    assert_says(&diff("crawling 1"), 1, &["could judge no span"]);
    assert_says(&diff("own 5"), 0, &["note: Not judged, as p50 needs 10", "`request` (p50 +25%)"]);
}
