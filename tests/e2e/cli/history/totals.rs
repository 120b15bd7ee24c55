//! `rte top` and the metrics of `rte serve` fill in lost spans from the totals.

use std::fs::{self, File};

use serde_json::Value;

use super::{HISTORY_SIZE, list, simulated, small_rings};
use crate::support::{Run, Serving, number, parse_json, peers, wait_until};

const PROCESSES: &str = "rte_processes{program=\"scenario\"}";
const REQUESTS: &str = "rte_span_duration_seconds_count{program=\"scenario\",event=\"request\"}";

fn series(metric: &str, event: &str) -> String {
    format!("{metric}{{program=\"scenario\",event=\"{event}\"}}")
}

/// Sums `key` over the rows of `top` whose names start with `name`.
fn total(reports: &[Value], name: &str, key: &str) -> u64 {
    let rows = reports.iter().flat_map(|report| list(&report["spans"]));
    let rows = rows.filter(|row| row["name"].as_str().unwrap().starts_with(name));
    rows.map(|row| row[key].as_u64().unwrap_or(0)).sum()
}

#[test]
fn metrics_count_each_span_once_through_a_backlog_and_repeated_gaps() {
    let sandbox = simulated();
    let round = "ramp=100 wrap quick=10 checkpoint";
    let mut live =
        sandbox.start(&format!("history {round} {round} {round} slow=3000 wrap checkpoint"));
    let mut serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(REQUESTS, 110);
    for count in [220, 330] {
        serving.rte.while_stopped(|| live.step());
        serving.wait_for(REQUESTS, count);
    }
    serving.rte.while_stopped(|| {
        live.step();
        live.kill();
    });
    serving.wait_for(PROCESSES, 0);
    let value = |series: &str| serving.value(series).unwrap();
    assert_eq!(
        [value(REQUESTS), value(&series("rte_span_failures_total", "request"))],
        [331.0, 33.0]
    );
    let lifetime = sandbox.rte(&["stats", "--lifetime", "--json", sandbox.rings()]).json();
    let seconds = value(&series("rte_span_seconds_total", "request"));
    assert_eq!((seconds * 1e9).round() as u64, number(&lifetime["spans"][0]["total_ns"]));
    let bucket = |le: &str| {
        value(&REQUESTS.replace("_count", "_bucket").replace('}', &format!(",le=\"{le}\"}}")))
    };
    assert_eq!(["0.25", "2.5", "5", "+Inf"].map(bucket), [330.0, 330.0, 331.0, 331.0]);
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_metrics_that_come_from_the_totals() {
    let sandbox = simulated();
    sandbox.record("history ramp=100 job=20 wrap quick=10");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(REQUESTS, 110);
    fs::write(sandbox.path("page"), serving.page()).unwrap();
    let page = File::open(sandbox.path("page")).unwrap();
    let checked = Run::of(peers::system("promtool").args(["check", "metrics"]).stdin(page));
    assert_eq!((checked.text(), checked.stderr.as_str()), ("", ""));
}

#[test]
fn a_count_never_falls_or_overshoots_while_the_writer_outruns_the_reader() {
    const COUNT: u32 = 150_000;
    let sandbox = small_rings();
    let mut live =
        sandbox.start(&format!("history quick=1 checkpoint quick={} checkpoint", COUNT - 1));
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(REQUESTS, 1);
    let mut last = 1.0;
    let mut check = || {
        let count = serving.value(REQUESTS).unwrap();
        assert!((last..=COUNT.into()).contains(&count), "{count} after {last}");
        last = count;
    };
    live.proceed();
    wait_until("the requests are done", || {
        check();
        let run = sandbox.rte(&["stats", "--lifetime", "--json", "--filter=request", &live.pid()]);
        run.json()["spans"][0]["count"] == COUNT
    });
    live.wait_for_checkpoint();
    live.kill();
    wait_until("the process is closed", || {
        check();
        serving.value(PROCESSES) == Some(0.0)
    });
    assert_eq!(serving.value(REQUESTS), Some(COUNT.into()));
}

#[test]
fn metrics_of_a_time_window_take_nothing_from_the_totals() {
    let sandbox = simulated();
    let _live = sandbox.start("history quick=50 wrap quick=3 checkpoint");
    let mut killed = sandbox.start("history quick=50 wrap quick=4 checkpoint");
    killed.kill();
    let serving = Serving::start(&sandbox, &[sandbox.rings(), "--from", "2000-01-01T00:00:00Z"]);
    serving.wait_for(REQUESTS, 7);
    serving.wait_for(PROCESSES, 1);
    assert_eq!(serving.value(REQUESTS), Some(7.0));
}

#[test]
fn top_counts_the_spans_that_it_missed_even_if_it_read_none_of_their_name() {
    let sandbox = small_rings();
    let steps = "checkpoint named=4 checkpoint quick=500 named=40 wrap checkpoint quick=200 traced=0 wrap quick=20";
    let mut live = sandbox.start(&format!("history {steps}"));
    let mut top = sandbox.start_rte(&["top", sandbox.rings(), "--json", "--interval", "20ms"]);
    top.wait_for("\"threads\"");
    live.step();
    top.wait_for("rpc List");
    top.while_stopped(|| live.step());
    top.wait_for("\"request\"");
    top.while_stopped(|| _ = live.finish());
    top.wait_for("\"render\"");
    top.signal(libc::SIGINT);
    let reports = top.finish().json_lines();
    let totals =
        [("request", "count"), ("request", "failed"), ("db.query", "count"), ("rpc", "count")];
    assert_eq!(totals.map(|(name, key)| total(&reports, name, key)), [720, 72, 720, 44]);
    assert_eq!(total(&reports, "rpc List", "count"), 3);
}

#[test]
fn top_shows_what_is_open_after_a_gap() {
    let sandbox = small_rings();
    let mut live = sandbox.start("history connections=3 checkpoint close transfer wrap checkpoint");
    let mut top = sandbox.start_rte(&["top", &live.pid(), "--json", "--interval", "20ms"]);
    top.wait_for("\"connection\"");
    top.while_stopped(|| live.step());
    let report = [parse_json(&top.wait_for("\"transfer\""))];
    assert_eq!(["transfer", "connection"].map(|name| total(&report, name, "unfinished")), [1, 0]);
}

#[test]
fn top_does_not_put_the_time_before_it_attached_in_an_interval() {
    let rows = [simulated(), simulated().with_env(HISTORY_SIZE, "0")].map(|sandbox| {
        let file = sandbox.record("history slow=5000 wrap ramp=50");
        let report = sandbox
            .rte(&["top", "--json", "--interval", "1000h", "--filter=request", &file])
            .json();
        let row = &report["spans"][0];
        (number(&row["count"]), [&row["p50_ns"], &row["max_ns"]].map(super::ms))
    });
    assert_eq!(rows, [(50, [25, 50]); 2]);
}
