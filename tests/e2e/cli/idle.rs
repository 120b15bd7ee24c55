//! Idle spans, which are long but never what a user is looking for.

use serde_json::{Value, json};

use crate::support::{Sandbox, named, number};

fn names(report: &Value) -> Value {
    let rows = report["spans"].as_array().unwrap().iter();
    rows.map(|row| json!([row["name"], row["idle"]])).collect()
}

#[test]
fn idle_spans_come_last_and_have_no_share_of_the_time() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("mostly-idle");
    let expected = json!([
        ["work", null],
        ["minor", null],
        ["tokio.park", true],
        ["domain_condition_wait", true]
    ]);
    for command in [&["stats"][..], &["top", "--interval", "1m"]] {
        let report = sandbox.rte(&[command, &["--json", &file]].concat()).json();
        assert_eq!(names(&report), expected, "{command:?}");
        assert!(number(&named(&report["spans"], "tokio.park")["self_ns"]) >= 900_000_000);

        let run = sandbox.rte(&[command, &[&file]].concat());
        let row = |name| run.text().lines().find(|line| line.starts_with(name)).unwrap();
        assert!(row("work").contains(" 75.0% ") && row("tokio.park").contains(" idle "), "{run:?}");
    }
}

#[test]
fn a_flame_graph_has_idle_time_only_on_request() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("mostly-idle");
    let export = |flags: &[&str]| {
        let run = sandbox.rte(&[&["export", &file, "-o-", "--format=folded"], flags].concat());
        let stacks = run.text().lines().map(|line| {
            let (stack, ns) = line.rsplit_once(' ').unwrap();
            format!("{stack} {} ms", ns.parse::<u64>().unwrap() / 1_000_000)
        });
        (stacks.collect::<Vec<_>>(), run.stderr)
    };
    let (stacks, notes) = export(&[]);
    assert_eq!(stacks, ["scenario;work 30 ms", "scenario;domain_condition_wait;minor 10 ms"]);
    assert!(notes.contains("left out 1.40 s") && notes.contains("`--idle`"), "{notes}");

    let (stacks, notes) = export(&["--idle"]);
    assert!(stacks.contains(&"scenario;tokio.park 900 ms".into()), "{stacks:?}");
    assert_eq!((stacks.len(), &*notes), (4, ""));
}

#[test]
fn watch_saves_an_idle_span_only_if_it_is_named() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("mostly-idle");
    for (condition, files) in [("* > 100ms", 0), ("tokio.park > 100ms", 1)] {
        let run = sandbox.rte(&["watch", &file, "-o", "out", "--json", "--when", condition]);
        assert_eq!(run.json_lines().len(), files, "{condition}");
    }
}
