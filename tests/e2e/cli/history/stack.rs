//! `rte stack` on async spans whose records are gone.

use serde_json::{Value, json};

use super::{HISTORY_SIZE, in_every_form, list, ms, simulated};
use crate::support::{named, number};

/// The first five connections end, and the jobs do.
const STEPS: &str = "connections=5 job=1 close connections=20 sleep=5000 transfer sleep=2000 \
                     upload job=300 wrap";

#[test]
fn each_open_span_has_its_age_fields_and_parent_and_no_ended_span_shows() {
    let sandbox = simulated();
    in_every_form(&sandbox, STEPS, |source| {
        let report = sandbox.rte(&["stack", "--json", source]).json();
        let spans = &report["processes"][0]["async_spans"];
        let names = Vec::from_iter(list(spans).iter().map(|span| span["name"].as_str().unwrap()));
        let connections = ["connection", "read"].repeat(20);
        assert_eq!(names, [&connections[..], &["transfer", "lock", "upload", "part"]].concat());
        assert!(list(spans).iter().all(|span| span["kept"] == true && span["partial"] == false));

        let [transfer, lock, upload, part] =
            ["transfer", "lock", "upload", "part"].map(|name| named(spans, name));
        assert_eq!(
            [transfer, lock, upload, part].map(|span| &span["fields"]),
            [
                &json!({"account": "ann"}),
                &json!({"name": "ledger"}),
                &json!({"file": "a.txt"}),
                &json!({"number": 3})
            ]
        );
        assert_eq!(
            (&lock["parent"], &part["parent"]),
            (&transfer["instance"], &upload["instance"])
        );
        assert_eq!(transfer["sync_parent"], "migrate");
        assert_eq!(ms(&(number(&upload["begin_ns"]) - number(&transfer["begin_ns"])).into()), 2000);
        let time_ns = number(&report["processes"][0]["time_ns"]);
        assert_eq!(lock["age_ns"], time_ns - number(&lock["begin_ns"]));
        assert!(ms(&lock["idle_ns"]) >= 2300 && number(&lock["idle_ns"]) < number(&lock["age_ns"]));
    });
}

#[test]
fn the_alike_are_grouped_and_the_unusual_come_first() {
    let sandbox = simulated();
    let file = sandbox.record(&format!("history {STEPS} sleep=60000"));
    let report = sandbox.rte(&["stack", "--json", &file]).json();
    let groups = list(&report["processes"][0]["async_groups"]);
    assert_eq!(
        Value::from_iter(groups.iter().map(|group| json!([group["path"], group["count"]]))),
        json!([
            [["migrate", "transfer", "lock"], 1],
            [["upload", "part"], 1],
            [["connection", "read"], 20]
        ])
    );
    assert_eq!((list(&groups[2]["instances"]).len(), ms(&groups[2]["oldest_ns"]) / 1000), (10, 67));

    let run = sandbox.rte(&["stack", "--last", "0", &file]);
    let mut rest = run.text();
    for phrase in [
        "44 async spans between polls\n    62.4 s  transfer #",
        " { account: \"ann\" }  idle for 62.4 s; began in thread ",
        "inside `migrate`\n    62.4 s    lock #",
        "\n\n20 × connection > read: 67.4 s old, typically done in ",
        " { peer: 2 }",
        "and 17 younger ones",
    ] {
        rest = rest.split_once(phrase).unwrap_or_else(|| panic!("{phrase}: {}", run.stdout)).1;
    }
}

#[test]
fn a_span_that_both_the_rings_and_the_history_have_is_listed_once() {
    let sandbox = simulated();
    in_every_form(&sandbox, "transfer wrap upload", |source| {
        let report = sandbox.rte(&["stack", "--json", source]).json();
        let spans = list(&report["processes"][0]["async_spans"]).iter();
        assert_eq!(
            Value::from_iter(spans.map(|span| json!([span["name"], span["kept"]]))),
            json!([["transfer", true], ["lock", true], ["upload", null], ["part", null]])
        );
    });
}

#[test]
fn a_span_whose_only_child_is_running_is_shown() {
    let sandbox = simulated();
    let live = sandbox.start("history working-child");
    let run = sandbox.rte(&["stack", &live.pid()]);
    let (threads, waiting) = run.text().split_once("1 async span between polls").unwrap();
    assert!(threads.contains(" hash #") && waiting.contains(" order #"), "{}", run.stdout);
}

#[test]
fn a_default_history_holds_131_072_open_spans() {
    let sandbox = simulated();
    let file = sandbox.record("history connections=65535 transfer wrap");
    let run = sandbox.rte(&["stack", "--last", "0", &file]);
    let expected = ["131,072 async spans between polls", "65,535 × connection > read", "\"ann\""];
    assert!(expected.iter().all(|phrase| run.text().contains(phrase)), "{run:#?}");
    assert!(!run.stdout.contains("no room") && run.stderr.is_empty(), "{run:#?}");
}

#[test]
fn the_listed_and_the_refused_add_up_to_the_open_spans() {
    let sandbox = simulated().with_env(HISTORY_SIZE, "64K");
    in_every_form(&sandbox, "connections=500 wrap", |source| {
        let report = sandbox.rte(&["stack", "--json", source]).json();
        let refused = number(&report["coverage"]["refused_open_spans"]);
        let listed = list(&report["processes"][0]["async_spans"]).len() as u64;
        assert!(listed > 0 && refused > 0 && listed + refused == 1000, "{listed} + {refused}");
        let warning = format!("no room for {refused} async spans; raise {HISTORY_SIZE}");
        assert!(sandbox.rte(&["stack", source]).text().contains(&warning));
        assert!(sandbox.rte(&["stats", "--lifetime", source]).text().contains("`open` may leave"));
    });
}
