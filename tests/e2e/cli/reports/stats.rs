//! `rte stats`, checked against the records that `rte dump` shows.

use serde_json::{Value, json};

use crate::support::{Sandbox, named};

/// The report of a scenario, and its records.
struct Measured {
    stats: Value,
    records: Vec<Value>,
}

impl Measured {
    fn of(sandbox: &Sandbox, scenario: &str, flags: &[&str]) -> Self {
        let file = sandbox.record(scenario);
        let run = |command| sandbox.rte(&[&[command, "--json", &file], flags].concat());
        Self { stats: run("stats").json(), records: run("dump").json_lines() }
    }

    fn span(&self, name: &str) -> &Value {
        named(&self.stats["spans"], name)
    }

    /// The value of `key` in each end record of this span, in order.
    fn ends(&self, name: &str, key: &str) -> Vec<u64> {
        let ends =
            self.records.iter().filter(|record| record["name"] == name && record["kind"] == "end");
        ends.map(|end| end[key].as_u64().unwrap()).collect()
    }

    fn total(&self, name: &str) -> u64 {
        self.ends(name, "duration_ns").iter().sum()
    }

    fn all_self_ns(&self) -> u64 {
        let spans = self.stats["spans"].as_array().unwrap();
        spans.iter().map(|span| span["self_ns"].as_u64().unwrap()).sum()
    }
}

#[test]
fn json_has_spans_counters_and_events() {
    let measured = Measured::of(&Sandbox::new(), "kinds", &[]);
    let (stats, query_ns) = (&measured.stats, measured.total("db.query"));
    assert_eq!(json!([stats["records"], stats["lost"], stats["threads"]]), json!([7, 0, 1]));
    assert!(stats.get("partial").is_none());
    for key in ["total_ns", "self_ns", "p50_ns", "p99_ns", "p999_ns", "max_ns"] {
        assert_eq!(measured.span("db.query")[key], query_ns, "{key}");
    }
    assert_eq!(measured.span("request")["self_ns"], measured.total("request") - query_ns);
    assert_eq!(
        stats["counters"],
        json!([{"name": "http.status", "count": 1, "min": -404, "max": -404, "sum": -404, "last": -404}])
    );
    let events = json!([{"name": "cache.miss", "count": 1}, {"name": "http.done", "count": 1}]);
    assert_eq!(stats["events"], events);
}

#[test]
fn a_filtered_spans_time_counts_as_its_parents_self_time() {
    let measured = Measured::of(&Sandbox::new(), "kinds", &["--filter", "-db.*"]);
    assert_eq!(measured.span("request")["self_ns"], measured.total("request"));
}

#[test]
fn recursion_counts_once() {
    let measured = Measured::of(&Sandbox::new(), "recursion 100", &[]);
    let outermost_ns = *measured.ends("recurse", "duration_ns").last().unwrap();
    assert_eq!(measured.span("recurse")["count"], 100);
    assert_eq!(measured.span("recurse")["total_ns"], outermost_ns);
    assert_eq!(measured.span("leaf")["total_ns"], measured.total("leaf"));
    assert_eq!(measured.all_self_ns(), outermost_ns);
}

#[test]
fn guards_dropped_out_of_order_keep_their_durations() {
    let measured = Measured::of(&Sandbox::new(), "phases", &[]);
    assert_eq!(measured.span("phase")["count"], 4);
    assert_eq!(measured.span("phase")["total_ns"], measured.total("phase"));
    assert!(measured.span("phase").get("unfinished").is_none());
    assert_eq!(measured.all_self_ns(), measured.total("all"));
}

#[test]
fn spans_whose_begins_were_overwritten_still_count() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    // A sync record names at most eight open spans, so try one depth below that and one above.
    for depth in [3, 20] {
        let measured = Measured::of(&sandbox, &format!("deep-wrap {depth}"), &[]);
        let (stats, level) = (&measured.stats, measured.span("level"));
        assert_eq!((&level["count"], &level["partial"]), (&json!(depth), &json!(true)));
        assert_eq!(level["total_ns"], *measured.ends("level", "duration_ns").last().unwrap());
        assert!(measured.span("after").get("partial").is_none());

        let gap_end_ns = measured.records[0]["time_ns"].as_u64().unwrap();
        let retained_ns = measured.ends("level", "time_ns").last().unwrap() - gap_end_ns;
        assert_eq!(measured.all_self_ns(), retained_ns, "self time leaves out the gap");
        let written = 50_000 + 2 * (depth + 1);
        assert_eq!(stats["lost"], written - stats["records"].as_u64().unwrap());
        assert_eq!(stats["loss"]["before_attach"], stats["lost"]);
    }
}

#[test]
fn an_async_span_is_one_instance_across_polls_and_threads() {
    let measured = Measured::of(&Sandbox::new(), "futures", &[]);
    let task = measured.span("task");
    let counts = ["count", "polls", "cancelled", "unfinished", "partial"].map(|key| &task[key]);
    assert_eq!(json!(counts), json!([2, 4, 1, 1, null]));
    assert_eq!(task["total_ns"], measured.total("task"));
    let busy_ns: u64 = measured.ends("task", "busy_ns").iter().sum();
    assert_eq!(task["busy_ns"], busy_ns);
    // The fourth instance ran in the task that never ended.
    let inside_ns: u64 = measured.ends("inside", "duration_ns")[..3].iter().sum();
    assert_eq!(task["self_ns"], busy_ns - inside_ns);
    assert_eq!(measured.span("fallible")["failed"], 1);
}

#[test]
fn falling_behind_is_reported_with_a_remedy() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let mut live = sandbox.start("flood-later 30000");
    let mut rte = sandbox.start_rte(&["dump", "--follow", "--json", &live.pid()]);
    rte.wait_for("cache.miss");
    rte.while_stopped(|| _ = live.finish());
    let run = rte.finish();
    let lines = run.json_lines();
    let gaps = lines.iter().filter(|line| line["name"] == "fell_behind");
    let lost: u64 = gaps.map(|gap| gap["value"].as_u64().unwrap()).sum();
    assert_eq!(lost + lines.iter().filter(|line| line["name"] == "step").count() as u64, 30_000);
    for phrase in ["warning: lost ", "faster than rte could read", "RING_SIZE (now 64.0 KiB)"] {
        assert!(run.stderr.contains(phrase), "{}", run.stderr);
    }
}

#[test]
fn the_table_has_only_the_columns_that_apply() {
    let sandbox = Sandbox::new();
    let heading = |scenario| {
        let run = sandbox.launch(&["stats"], scenario);
        run.text().lines().nth(2).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let always = "span count total self self% p50 p99 p99.9 max";
    assert_eq!(heading("kinds"), always);
    assert_eq!(heading("futures"), format!("{always} busy errors cancelled"));
}

#[test]
fn durations_exclude_the_recorders_bookkeeping() {
    // The recorder's bookkeeping reads the clock, so it takes microseconds of simulated time.
    let run = Sandbox::new().with_simulated_clock().launch(&["dump", "--json"], "empty-spans");
    let durations: Vec<_> =
        run.json_lines().iter().filter_map(|line| line["duration_ns"].as_u64()).collect();
    let spread_ns = durations.iter().max().unwrap() - durations.iter().min().unwrap();
    assert!(durations.len() == 5000 && spread_ns < 10, "{spread_ns} ns");
}
