//! What is found to have changed, and why.

use serde_json::{Value, json};

use super::{Versions, assert_says, names};
use crate::support::{Sandbox, named, number};

/// The children that account for a span's rise, each with its reason, and then the end.
fn cause(report: &Value, span: &str) -> String {
    let cause = &named(&report["spans"], span)["cause"];
    let path = cause["path"].as_array().unwrap_or_else(|| panic!("no cause in {report:#}"));
    let steps = path.iter().map(|step| format!("{} {}, ", step["name"], step["reason"]));
    format!("{}{}", String::from_iter(steps), cause["end"]).replace('"', "")
}

#[test]
fn stats_has_each_spans_parents_and_distribution() {
    let stats = crate::support::parse_json(&Versions::new().text_of("old.json"));
    let span = |name| named(&stats["spans"], name);
    for (child, parent) in [("db.query", "load cart"), ("fetch", "task"), ("step", "job")] {
        let row = &span(child)["parents"][0];
        assert_eq!(names(&span(child)["parents"]), [parent]);
        assert_eq!(
            [&row["count"], &row["total_ns"]],
            [&span(child)["count"], &span(child)["total_ns"]]
        );
    }
    assert!(span("request").get("parents").is_none());
    let distribution = &span("db.query")["distribution"];
    assert_eq!(distribution["percentiles_ns"][7], 10_000_000);
    let counts = distribution["stretches"]["count"].as_array().unwrap();
    assert_eq!((counts.len(), counts.iter().map(number).sum()), (8, 40));
}

#[test]
fn a_parent_has_the_name_that_otel_name_gave_it() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let stats = sandbox.rte(&["stats", "--json", &sandbox.record("tracing-routes")]).json();
    assert_eq!(names(&named(&stats["spans"], "http GET /stock")["parents"]), ["http POST /orders"]);
}

#[test]
fn the_largest_true_change_comes_first() {
    let versions = Versions::new();
    let report = versions.diff("query", &["--json"]).json();
    assert_eq!(names(&report["spans"])[2], "request");
    let verdict = |name| &named(&report["spans"], name)["verdict"];
    let verdicts = ["db.query", "request", "task", "startup"].map(verdict);
    assert_eq!(verdicts, ["rose", "rose", "within_noise", "too_few"]);
    assert_eq!(names(&report["spans"]).last(), Some(&"startup"));

    let backwards = versions.0.rte(&["diff", "new.json", "old.json", "--json"]).json();
    assert_eq!(names(&backwards["spans"])[2], "request");
    assert_eq!(backwards["spans"][0]["verdict"], "fell");
}

#[test]
fn the_text_has_both_runs_figures_and_the_cause() {
    let run = Versions::new().diff("query", &[]);
    let words = Vec::from_iter(run.text().split_whitespace()).join(" ");
    let rows = "db.query old 40 10.0 ms 10.0 ms 400 ms 10.0 ms p50 +50% slower \
                new 40 15.0 ms 15.0 ms 600 ms 15.0 ms";
    assert!(words.contains(rows), "{}", run.stdout);
    let why = "`db.query` accounts for all of the rise of `load cart`: a call takes 15.0 ms, up from 10.0 ms.";
    assert_says(&run, 0, &[why, "Too few: it takes 10 instances"]);
}

#[test]
fn a_regression_is_followed_down_to_its_cause() {
    let versions = Versions::new();
    for (change, span, expected) in [
        ("query", "request", "load cart costlier, db.query costlier, own"),
        ("calls", "request", "load cart costlier, db.query called_more, calls"),
        ("audit", "request", "audit new, calls"),
        ("own", "request", "own"),
        ("fetch", "task", "fetch costlier, waiting"),
        ("waiting", "task", "waiting"),
        ("step", "job", "step costlier, own"),
    ] {
        assert_eq!(cause(&versions.diff(change, &["--json"]).json(), span), expected, "{change}");
    }
    let spread = "No one child of `task` accounts for it: the rise is in `fetch` and its own time.";
    assert_says(&versions.diff("everything", &[]), 0, &[spread]);
}

#[test]
fn a_longer_run_is_no_change() {
    let versions = Versions::new();
    versions.save("new.json", "none 60");
    let report = versions.diff_saved(&["--json", "--fail-over", "self 5%"]).json();
    let changed =
        report["spans"].as_array().unwrap().iter().filter(|span| span["verdict"] == "rose");
    assert_eq!((changed.count(), &report["passed"]), (0, &json!(true)));
    assert_says(&versions.diff_saved(&["--fail-over", "request total 50%"]), 1, &["total rose"]);
}

#[test]
fn spans_that_came_or_went_and_counters_are_listed() {
    let versions = Versions::new();
    assert_eq!(names(&versions.diff("audit", &["--json"]).json()["came"]), ["audit"]);
    let backwards = versions.0.rte(&["diff", "new.json", "old.json", "--json"]).json();
    assert_eq!((names(&backwards["went"]), names(&backwards["came"])), (vec!["audit"], vec![]));
    let report = versions.diff("depth", &["--json"]).json();
    assert_eq!(named(&report["counters"], "queue.depth")["change"], 0.5);

    versions.edit("new.json", |stats| stats["counters"][0]["max"] = json!(u64::MAX));
    assert_says(&versions.diff_saved(&[]), 0, &["4 → 18,446,744,073,709,551,615"]);
}

#[test]
fn tracing_spans_are_paired_although_their_lines_have_moved() {
    let versions = Versions::new();
    for (file, lines) in [("old.json", [10, 20]), ("new.json", [20, 30])] {
        versions.save(file, "none 20");
        versions.edit(file, |stats| {
            for span in stats["spans"].as_array_mut().unwrap() {
                if let Some(index) =
                    ["job", "request"].iter().position(|name| span["name"] == *name)
                {
                    span["name"] = json!(format!("app::get:{}", lines[index]));
                    span["event"] = json!("get");
                }
            }
        });
    }
    let report = versions.diff_saved(&["--json", "--fail-over", "get 5%"]).json();
    assert_eq!(
        json!([report["came"], report["went"], report["gates"][0]["judged"]]),
        json!([[], [], 2])
    );
}

#[test]
fn more_allocation_is_followed_down_too() {
    let versions = Versions::new();
    for (file, query_bytes) in [("old.json", 4000), ("new.json", 8000)] {
        versions.save(file, "none 20");
        versions.edit(file, |stats| {
            let spans = stats["spans"].as_array_mut().unwrap().iter_mut();
            for span in spans.filter(|span| {
                ["request", "load cart", "db.query"].iter().any(|name| span["name"] == *name)
            }) {
                span["allocated_bytes"] = json!(query_bytes);
            }
        });
    }
    let report = versions.diff_saved(&["--json"]).json();
    assert_eq!(cause(&report, "request"), "load cart costlier, db.query costlier, own");
    let phrases =
        ["on `db.query`: bytes/call rose from 100 B to 200 B", "own allocations of `db.query`"];
    assert_says(&versions.diff_saved(&["--fail-over", "bytes 20%"]), 1, &phrases);
}
