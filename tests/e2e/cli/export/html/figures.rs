//! The report's figures are those of the commands.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::super::{export, from_another_host, recording_with_a_gap};
use super::{MS, index, list, or_zero, report, simulated, texts};
use crate::support::{OcamlFixture, Sandbox, named, number};

#[rustfmt::skip]
const SPAN_KEYS: [&str; 17] = [
    "name", "count", "total_ns", "self_ns", "min_ns", "p50_ns", "p99_ns", "p999_ns", "max_ns", "busy_ns",
    "allocated_bytes", "failed", "cancelled", "panicked", "unfinished", "idle", "partial",
];

fn picked(rows: &Value, keys: &[&str]) -> Vec<Vec<Value>> {
    list(rows).iter().map(|row| keys.iter().map(|&key| row[key].clone()).collect()).collect()
}

fn stacks(report: &Value) -> BTreeMap<String, u64> {
    let mut all = Vec::<(String, u64)>::new();
    for node in list(&report["flame"]) {
        let outer = node["parent"].as_u64().map(|parent| format!("{};", all[parent as usize].0));
        let stack = outer.unwrap_or_default() + node["name"].as_str().unwrap();
        all.push((stack, number(&node["self_ns"])));
    }
    all.into_iter().filter(|(_, ns)| *ns > 0).collect()
}

/// Returns the report.
#[track_caller]
fn assert_equals_the_commands(sandbox: &Sandbox, args: &[&str]) -> Value {
    let report = report(sandbox, args);
    let json = |command| sandbox.rte(&[&[command, "--json"], args].concat()).json();
    let (stats, explained) = (json("stats"), json("explain"));
    assert_eq!(
        picked(&report["spans"], &SPAN_KEYS),
        picked(&stats["spans"], &SPAN_KEYS),
        "{args:?}"
    );
    assert_eq!(
        picked(&report["events"], &["name", "count"]),
        picked(&stats["events"], &["name", "count"])
    );
    assert_eq!(texts(&report["counters"], "name"), texts(&stats["counters"], "name"));
    assert_eq!((&report["records"], &report["lost"]), (&stats["records"], &stats["lost"]));

    let is_explained = |finding: &&Value| finding["kind"] != "crash" && finding["kind"] != "hang";
    let findings = Value::from_iter(list(&report["findings"]).iter().filter(is_explained).cloned());
    let verdicts = [texts(&explained["findings"], "verdict"), texts(&explained["remarks"], "text")];
    assert_eq!(texts(&findings, "verdict"), verdicts.concat(), "{args:?}");
    let text = sandbox.rte(&[&["explain"], args].concat());
    for (shown, finding) in list(&findings).iter().zip(list(&explained["findings"])) {
        let keys = ["calls", "total_ns"];
        assert_eq!(picked(&shown["path"], &keys), picked(&finding["path"], &keys));
        assert_eq!(shown["typical_ns"], finding["typical_ns"]);
        for fact in list(&shown["facts"]) {
            let line = format!(
                "{:<11}{}",
                fact["label"].as_str().unwrap(),
                fact["lines"][0].as_str().unwrap()
            );
            assert!(text.text().contains(&line), "no `{line}` in {}", text.stdout);
        }
    }

    let folded = fs::read_to_string(export(sandbox, "stacks.folded", args)).unwrap();
    let folded = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let folded = BTreeMap::from_iter(folded.map(|(stack, ns)| (stack.into(), ns.parse().unwrap())));
    assert_eq!(stacks(&report), folded, "{args:?}");
    report
}

fn about(report: &Value, part: &str) -> String {
    report["about"][part].to_string()
}

#[test]
fn a_whole_run() {
    let sandbox = simulated();
    for scenario in ["report-served 60 routes", "waits mutex", "futures", "recursion 5", "kinds"] {
        let report = assert_equals_the_commands(&sandbox, &[&sandbox.record(scenario)]);
        assert!(about(&report, "covered").starts_with(r#"["Covered in full: "#));
        assert_eq!(
            [&report["about"]["lost"], &report["about"]["empty"], &report["gaps"]],
            [&json!([]); 3]
        );
    }
}

#[test]
fn a_time_window() {
    let sandbox = simulated();
    let file = sandbox.record("report-served 60 routes");
    // The slow request runs from about 150 ms to 450 ms.
    for (from, to, slow) in [("20ms", "100ms", 0), ("200ms", "490ms", 1)] {
        let report = assert_equals_the_commands(&sandbox, &[&file, "--from", from, "--to", to]);
        let requests = &named(&report["spans"], "request")["count"];
        assert!((5..30).contains(&number(requests)), "{requests}");
        assert_eq!(&report["trees_read"], requests);
        assert_eq!(
            texts(&report["findings"], "kind").iter().filter(|&&kind| kind == "slow").count(),
            slow
        );
        assert!(number(&report["duration_ns"]) < 300 * MS);
        assert!(about(&report, "covered").contains("time window"));
    }
}

#[test]
fn a_filter() {
    let sandbox = simulated();
    let file = sandbox.record("report-served 60 routes");
    let report = assert_equals_the_commands(&sandbox, &[&file, "--filter", "-db.*,-queue.*"]);
    assert!(!report["trees"].to_string().contains("db.query"));
    assert!(about(&report, "covered").contains("`--filter -db.*,-queue.*`"));
}

#[test]
fn rings_that_have_wrapped() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let file = sandbox.record("report-served 3000 routes");
    let report = assert_equals_the_commands(&sandbox, &[&file]);
    assert!(about(&report, "lost").contains("RUNTIME_EVENTS_RING_SIZE"), "{}", report["about"]);
    assert!(about(&report, "covered").contains("kept incidents go back to"));
    assert!(!report.to_string().contains(sandbox.rings()));
    let [gap] = list(&report["gaps"]) else { panic!("{}", report["gaps"]) };
    let first_read =
        list(&report["trees"]).iter().find(|tree| tree["kept"] != true && tree["partial"] != true);
    assert!(
        (0..=25 * MS as i64)
            .contains(&(or_zero(&first_read.unwrap()["begin_ns"]) - or_zero(&gap[1])))
    );
    assert_equals_the_commands(&sandbox, &[&file, "--since", "500ms"]);

    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let report = assert_equals_the_commands(&sandbox, &[recording_with_a_gap(&sandbox)]);
    assert!(number(&report["lost"]) > 0 && !list(&report["gaps"]).is_empty());
}

#[test]
fn processes_of_other_hosts_are_placed_by_utc() {
    let sandbox = simulated();
    let near = sandbox.record("report-served 12 plain");
    let report =
        assert_equals_the_commands(&sandbox, &[&near, &from_another_host(&sandbox, &near)]);
    let begins = |process: u64| {
        let trees = list(&report["trees"]).iter().filter(move |tree| tree["process"] == process);
        trees.map(|tree| or_zero(&tree["begin_ns"]))
    };
    let hours = Vec::from_iter(begins(0).zip(begins(1)).map(|(near, far)| far - near));
    assert_eq!(hours, [3_600_000_000_000; 12]);
}

#[test]
fn a_span_counts_in_the_column_where_it_began_and_a_counter_has_its_range() {
    let sandbox = simulated();
    let report = report(&sandbox, &[&sandbox.record("report-served 60 plain")]);
    let (slow, request) = (&report["findings"][0], named(&report["spans"], "request"));
    let slowest = list(&request["heat"]).chunks(3).max_by_key(|cell| index(&cell[1])).unwrap();
    let edges = list(&report["column_edges_ns"]);
    let column = edges.partition_point(|edge| number(edge) <= number(&slow["begin_ns"])) - 1;
    assert_eq!(slowest[0], column as u64);

    let depth = named(&report["counters"], "queue.depth");
    let figures = json!([
        ["count", "60"],
        ["min", "0"],
        ["mean", "2.9"],
        ["max", "6"],
        ["last", "3"],
        ["sum", "174"]
    ]);
    assert_eq!(depth["figures"], figures);
    let points = Vec::from_iter(
        list(&depth["lines"][0]["points"]).iter().map(|value| value.as_f64().unwrap()),
    );
    assert_eq!(points[..2], [0.0, 0.0]);
    assert!(points.chunks(4).all(|point| point[1..].is_sorted() && point[3] <= 6.0));
}

#[test]
fn the_pauses_of_an_ocaml_program() {
    let sandbox = Sandbox::new();
    let file = OcamlFixture::load().save(&sandbox);
    let gc = &assert_equals_the_commands(&sandbox, &[&file])["gc"];
    let pauses = &sandbox.rte(&["gc-stats", "--json", &file]).json()["pauses"];
    assert_eq!(gc["longest"][0]["duration_ns"], pauses["max_ns"]);
    for (key, width) in [("distribution", 2), ("heat", 3)] {
        let counts = list(&gc[key]).chunks(width).map(|cell| number(&cell[width - 1]));
        assert_eq!(counts.sum::<u64>(), number(&pauses["count"]), "{key}");
    }
    let text = sandbox.rte(&["gc-stats", &file]);
    assert!(list(&gc["figures"]).len() > 10);
    for part in list(&gc["figures"]).iter().flat_map(list) {
        assert!(text.text().contains(part.as_str().unwrap()), "{part}");
    }
    assert_eq!(report(&sandbox, &[&sandbox.record("kinds")])["gc"], Value::Null);
}

#[test]
fn each_process_has_its_own_line_of_a_counter() {
    let sandbox = simulated();
    let files = [10, 20].map(|count| sandbox.record(&format!("report-served {count} routes")));
    let report = report(&sandbox, &[&files[0], &files[1]]);
    let lines = list(&named(&report["counters"], "queue.depth")["lines"]);
    let mut processes = Vec::from_iter(lines.iter().map(|line| number(&line["process"])));
    processes.sort_unstable();
    assert_eq!(processes, [0, 1]);
}

#[test]
fn the_time_that_every_ring_has_gets_columns_of_its_own() {
    let sandbox = super::an_hour_later();
    let report = report(&sandbox, &[&sandbox.record("waits mutex")]);
    let from_ns = number(&report["enlarged_from_ns"]);
    let edges = list(&report["column_edges_ns"]);
    let later = edges.iter().filter(|edge| number(edge) >= from_ns).count();
    assert!(later > 120 && edges.len() - later >= 120, "{later} of {}", edges.len());
    assert!(number(&report["findings"][0]["begin_ns"]) < from_ns);
}
