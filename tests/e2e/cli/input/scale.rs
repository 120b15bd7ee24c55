//! Inputs with thousands of event names or open spans.

use std::fs;

use runtime_events::Cursor;
use runtime_events::tools::{self, Reader};
use runtime_events_analysis::{Outcome, spans};
use serde_json::json;

use crate::support::{Sandbox, named, number};

fn sandbox() -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "64M")
}

#[test]
fn a_recording_with_thousands_of_names_has_few_chunks() {
    let sandbox = sandbox();
    // `rte snapshot` is avoided, because it also closes a chunk every second.
    let (mut reader, mut bytes) = (Reader::new(), Vec::new());
    reader.add(sandbox.record("span-names 8").as_ref()).unwrap();
    tools::save(&mut reader, &mut bytes).unwrap();
    fs::write(sandbox.path("names.rte"), &bytes).unwrap();
    // Every chunk repeats the definitions of its names, and every reader must parse them.
    let chunks = bytes.windows(8).filter(|window| window == b"RTEC\x01\0\0\0").count();
    assert!((1..=4).contains(&chunks), "{chunks} chunks");

    let stats = sandbox.rte(&["stats", "--json", "names.rte"]).json();
    let counts = stats["spans"].as_array().unwrap().iter().map(|span| &span["count"]);
    assert_eq!(counts.filter(|&count| count == 8).count(), 7500);
}

#[test]
fn one_slow_instance_is_found_among_thousands_of_names() {
    let sandbox = sandbox();
    let report = sandbox.rte(&["explain", "--json", &sandbox.record("span-names 8")]).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((&finding["name"], &finding["count"]), (&"span.4711".into(), &8.into()));
}

const LIMIT: &str = "more than 131,072 spans were open at once";

#[test]
fn past_the_limit_the_oldest_futures_are_kept_and_the_rest_are_counted() {
    let sandbox = sandbox();
    let file = sandbox.record("endless-futures 150000");
    let run = sandbox.rte(&["stats", "--json", &file]);
    let stats = run.json();
    let row = |name| {
        let keys = ["count", "unfinished", "partial"];
        json!(keys.map(|key| &named(&stats["spans"], name)[key]))
    };
    assert_eq!(row("stuck"), json!([0, 1, null]));
    assert_eq!(row("endless"), json!([0, 150_000, null]));
    assert_eq!(row("dropped"), json!([1, null, true]));
    assert_eq!(row("woken"), json!([0, 1, true]));
    assert_eq!(row("brief"), json!([1, null, null]));
    assert!(run.stderr.contains(LIMIT) && run.stderr.contains("8,190 spans past"), "{run:?}");
    assert_eq!(named(&stats["spans"], "endless")["untracked"], 8190);

    let explained = sandbox.rte(&["explain", "--json", "--span", "stuck", &file]).json();
    let finding = &explained["findings"][0];
    assert_eq!((&finding["name"], &explained["untracked"]), (&json!("stuck"), &json!(8190)));
    let watched = sandbox.rte(&["watch", "--when", "stuck open > 1s", "-o", "saved", &file]);
    assert!(watched.text().contains("`stuck` was open") && watched.stderr.contains(LIMIT));

    let top = sandbox.rte(&["top", "--json", "--interval", "1h", &file]).json_lines();
    let endless = named(&top.last().unwrap()["spans"], "endless");
    assert_eq!((&endless["unfinished"], &endless["untracked"]), (&json!(150_000), &json!(8190)));

    let process = &sandbox.rte(&["stack", "--json", &file]).json()["processes"][0];
    let listed = process["async_spans"].as_array().unwrap();
    assert_eq!((&listed[0]["name"], listed.len()), (&json!("stuck"), 150_002 - 8190));
    assert_eq!(process["untracked"], json!([{"name": "endless", "count": 8190}]));
    let first = number(&listed[0]["instance"]);
    assert_eq!(listed[131_071]["instance"], first + 131_071);
}

#[test]
fn past_the_limit_guards_are_counted_whether_or_not_they_end() {
    let sandbox = sandbox();
    for order in ["inwards", "outwards", "never"] {
        let file = sandbox.record(&format!("many-guards 132000 {order}"));
        let run = sandbox.rte(&["stats", "--json", &file]);
        let stats = run.json();
        let (guard, brief) = (named(&stats["spans"], "guard"), named(&stats["spans"], "brief"));
        assert!(run.stderr.contains(LIMIT), "{run:?}");
        assert_eq!((&brief["count"], brief.get("partial")), (&json!(2), None));
        assert_eq!(brief["total_ns"], brief["self_ns"]);
        let counts = json!([guard["count"], guard["unfinished"]]);
        match order {
            "never" => assert_eq!(counts, json!([0, 132_000])),
            _ => assert_eq!(counts, json!([132_000, null])),
        }
        if order == "outwards" {
            assert_eq!(guard["total_ns"], guard["max_ns"]);
        } else if order == "inwards" {
            let all = spans(Cursor::open(&file).unwrap()).map(Result::unwrap);
            let ended = Vec::from_iter(all.filter(|span| span.outcome == Outcome::Done).skip(2));
            assert_eq!(guard["total_ns"], ended.iter().map(|span| span.duration_ns).sum::<u64>());
            assert_eq!(ended.iter().position(|span| span.partial), Some(131_072));
        }
    }
}

#[test]
fn large_fields_of_many_open_spans_are_shortened_and_marked() {
    let sandbox = sandbox();
    let file = sandbox.record("fat-futures 12000");
    let run = sandbox.rte(&["stack", "--json", &file]);
    let listed = &run.json()["processes"][0]["async_spans"];
    for whole in [0, 11_999] {
        assert_eq!(listed[whole]["fields"], json!({"number": whole, "text": "é".repeat(1900)}));
    }
    let shortened = json!({"number": 8000, "text": "é".repeat(24) + "…", "rte_shortened": true});
    assert_eq!(listed[8000]["fields"], shortened);
    assert!(run.stderr.contains("`rte_shortened`"), "{}", run.stderr);

    let explained = sandbox.rte(&["explain", "--json", "--span", "*connection", &file]).json();
    assert_eq!(explained["findings"][0]["fields"], listed[0]["fields"], "the oldest is whole");
}

#[test]
fn explain_marks_the_large_fields_that_it_drops_in_a_very_deep_stack() {
    let sandbox = sandbox();
    let whole = json!({"text": "x".repeat(1000)});
    for (depth, fields) in [(100, whole), (1000, json!({"rte_shortened": true}))] {
        let file = sandbox.record(&format!("many-guards {depth} outwards"));
        let explained = sandbox.rte(&["explain", "--json", "--span", "brief", &file]).json();
        assert_eq!(explained["findings"][0]["fields"], fields);
    }
}
