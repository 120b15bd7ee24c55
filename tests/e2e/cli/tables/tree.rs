//! `stats --tree`.

use serde_json::Value;

use super::{assert_has, counts, label, list, ms, simulated, small_rings};
use crate::support::{Sandbox, number};

/// Also checks that the whole tree has every instance and all the self time, once.
#[track_caller]
fn tree(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let stats = sandbox.rte(&[&["stats", "--tree", "--json"], args].concat()).json();
    for key in ["count", "self_ns"].iter().filter(|_| stats["left_out"].is_null()) {
        let sum = |rows| list(rows).iter().map(|row| number(&row[key])).sum::<u64>();
        assert_eq!(sum(&stats["tree"]), sum(&stats["spans"]), "{key}");
    }
    list(&stats["tree"]).to_vec()
}

/// Each path as its indented name, its count, and its self time in milliseconds.
fn outline(tree: &[Value]) -> Vec<String> {
    let line = |path: &Value| {
        let indent = "  ".repeat(number(&path["depth"]) as usize);
        format!("{indent}{} {} {}", label(path, "name"), path["count"], ms(&path["self_ns"]))
    };
    tree.iter().map(line).collect()
}

#[test]
fn awaited_and_spawned_spans_are_under_their_parents() {
    let sandbox = simulated();
    let file = sandbox.record("tenant-tasks");
    let mut lines = outline(&tree(&sandbox, &[&file]));
    assert_eq!(lines.split_off(5), ["listen 0 0", "  db.query 1 1"]);
    assert_eq!(
        lines,
        ["handle 3 0", "  tokio.task 6 0", "    audit 3 21", "    step 3 15", "  step 3 9"]
    );

    let heaviest = tree(&sandbox, &[&file, "--top", "3", "--by", "tenant"]);
    assert_eq!(outline(&heaviest), lines[..3]);
    assert_eq!(counts(&heaviest[2]), "2 2, 1 1");
    let run = sandbox.rte(&["stats", "--tree", "--top", "3", "--by", "tenant", &file]);
    assert_has(run.text(), &["\n    audit ", "\n      tenant=2 ", "4 more paths left out"]);
}

#[test]
fn a_tracing_span_is_under_its_own_parent_and_its_last_name() {
    let sandbox = simulated();
    let mut lines = outline(&tree(&sandbox, &[&sandbox.record("tracing-tree")]));
    for expected in [["batch 1 0", "  item 1 1"], ["outer 1 1", "  spawned 1 1"]] {
        let at = lines.windows(2).position(|pair| pair == expected);
        let at = at.unwrap_or_else(|| panic!("{lines:#?}"));
        lines.drain(at..at + 2);
    }
    assert_eq!(lines, ["root 1 1"]);
    assert_eq!(
        outline(&tree(&sandbox, &[&sandbox.record("late-name")])),
        ["http GET /a 2 0", "  db.query 2 4", "http GET /b 1 0", "  db.query 1 2"]
    );
}

#[test]
fn recursion_counts_its_time_once_and_a_deep_tree_is_bounded() {
    let sandbox = simulated();
    let file = sandbox.record("recursive-calls");
    let tree = tree(&sandbox, &[&file]);
    let [.., deepest, walk] = &tree[..] else { panic!("{tree:#?}") };
    assert_eq!(outline(std::slice::from_ref(walk)), ["walk 10 10"]);
    assert_eq!(walk["total_ns"], walk["self_ns"]);
    assert_eq!((tree.len(), label(deepest, "name")), (66, "(other)".into()));
    assert_eq!((number(&deepest["count"]), &deepest["total_ns"]), (400 - 64, &deepest["self_ns"]));
    let run = sandbox.rte(&["stats", "--tree", &file]);
    assert_has(run.text(), &["[63] odd ", "(other) has the spans past 64 levels"]);
}

#[test]
fn a_span_whose_begin_was_lost_keeps_its_children() {
    let sandbox = small_rings();
    let file = sandbox.record("tenants-wrapped 1");
    let tree = tree(&sandbox, &[&file]);
    let lines = outline(&tree);
    assert_eq!(lines[..2], ["request 2 0", "  db.query 2 102"]);
    assert_eq!((&tree[2]["name"], &tree[2]["partial"]), (&"batch".into(), &true.into()));
    assert_eq!(lines[3..], ["  db.query 1 1"]);
}
