//! The data inside the HTML report.

mod browser;
mod figures;
mod findings;
mod limits;
mod trees;

use std::fs;

use runtime_events_tests::AN_HOUR_LATER;
use serde_json::Value;

use super::export;
use crate::support::{Sandbox, number, parse_json};

const MS: u64 = 1_000_000;

fn simulated() -> Sandbox {
    Sandbox::new().with_simulated_clock()
}

/// The scenario `waits` then goes on until its rings have lost the incident.
fn an_hour_later() -> Sandbox {
    simulated().with_env(AN_HOUR_LATER, "1").with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

/// The text of the page's data. Like a browser, this takes it to end at the first `<`.
fn data_text(page: &str) -> &str {
    let start = page.find(r#"{"version":"#).expect("the page has data");
    let (text, rest) = page[start..].split_once('<').unwrap();
    assert!(rest.starts_with("/script>"), "the data has a `<`");
    text
}

/// Exports `args`, and checks what must hold of any report.
#[track_caller]
fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    let page = fs::read_to_string(export(sandbox, "report.html", args)).unwrap();
    let text = data_text(&page);
    assert!(text.len() <= 7_000_000, "{} bytes", text.len());
    let report = parse_json(text);
    check_charts(&report);
    check_trees(&report);
    report
}

/// The items of an array, which is left out if it is empty.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A number that is left out if it is zero.
fn or_zero(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn index(value: &Value) -> usize {
    number(value) as usize
}

fn texts<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| item[key].as_str().unwrap()).collect()
}

fn field<'a>(row: &'a Value, name: &str) -> Option<&'a str> {
    list(&row["fields"]).iter().find(|field| field[0] == name)?[1].as_str()
}

/// Each row's name, indented by its depth.
fn outline(tree: &Value) -> Vec<String> {
    let line = |row: &Value| {
        format!("{}{}", " ".repeat(or_zero(&row["depth"]) as usize), row["name"].as_str().unwrap())
    };
    list(&tree["rows"]).iter().map(line).collect()
}

/// A finding's tree, and the row of its culprit.
#[track_caller]
fn tree_of<'a>(report: &'a Value, finding: &Value) -> (&'a Value, &'a Value) {
    let tree = &report["trees"][index(&finding["tree"])];
    (tree, &tree["rows"][index(&finding["culprit_row"])])
}

fn check_charts(report: &Value) {
    let edges = Vec::from_iter(list(&report["column_edges_ns"]).iter().map(number));
    assert!(edges.is_sorted() && edges.last() > Some(&number(&report["duration_ns"])), "{edges:?}");
    let columns = edges.len() as u64 - 1;
    assert!(columns <= if report["enlarged_from_ns"].is_null() { 240 } else { 480 });
    for span in list(&report["spans"]) {
        let (pairs, edges) = (list(&span["distribution"]), &report["bucket_edges_ns"]);
        let count: u64 = pairs.chunks(2).map(|pair| number(&pair[1])).sum();
        assert_eq!(count, number(&span["count"]), "{span}");
        if let [.., last, _] = pairs {
            let bucket = number(&edges[index(last)])..number(&edges[index(last) + 1]);
            assert!(bucket.contains(&number(&span["max_ns"])), "{span}");
        }
        if let Some(heat) = span["heat"].as_array() {
            assert_eq!(heat.chunks(3).map(|cell| number(&cell[2])).sum::<u64>(), count, "{span}");
            assert!(heat.chunks(3).all(|cell| number(&cell[0]) < columns), "{span}");
        }
    }
    for (at, node) in list(&report["flame"]).iter().enumerate() {
        assert!(node["kind"] == "program" || index(&node["parent"]) < at, "{node}");
    }
}

fn check_trees(report: &Value) {
    let trees = list(&report["trees"]);
    assert!(trees.is_sorted_by_key(|tree| or_zero(&tree["begin_ns"])));
    for tree in trees {
        assert!(index(&tree["process"]) < list(&report["processes"]).len());
        // The start of the latest row at each depth.
        let mut starts = Vec::new();
        for (at, row) in list(&tree["rows"]).iter().enumerate() {
            let (depth, start_ns) = (or_zero(&row["depth"]) as usize, or_zero(&row["start_ns"]));
            assert!(depth <= starts.len() && (depth == 0) == (at == 0), "{tree}");
            assert!(starts.get(depth).is_none_or(|&earlier| earlier <= start_ns), "{tree}");
            starts.splice(depth.., [start_ns]);
        }
        if let Some(typical) = tree.get("typical") {
            assert_eq!(trees[index(typical)]["rows"][0]["name"], tree["rows"][0]["name"]);
        }
    }
    for finding in list(&report["findings"]).iter().filter(|finding| finding["kind"] == "slow") {
        let instance = &tree_of(report, finding).0["rows"][index(&finding["row"])];
        assert_eq!(instance["name"], finding["name"], "{finding}");
        assert_eq!(instance["duration_ns"], finding["duration_ns"], "{finding}");
    }
}
