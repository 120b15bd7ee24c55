//! Eio's fibers as async spans, from ring files with exact times. These tests need no OCaml.

use std::collections::HashSet;

use runtime_events::{Cursor, Value as Fields};
use runtime_events_analysis::{Outcome, SpanInstance, spans};
use serde_json::{Value, json};

use super::eio_file::{EioFile, MUTEX, PROMISE, STREAM, SWITCH};
use crate::support::{Sandbox, named};

const MS: u64 = 1_000_000;
/// An id of which an int event keeps only the low 32 bits, and those as a negative number.
const LARGE_ID: i64 = (5 << 32) + (1 << 31);

fn instances(file: &EioFile) -> Vec<SpanInstance> {
    let sandbox = Sandbox::new();
    spans(Cursor::open(file.save(&sandbox)).unwrap()).map(Result::unwrap).collect()
}

/// Each span as `parent > name: duration/busy in polls`, in milliseconds, then what is unusual.
fn outline(all: &[SpanInstance]) -> Vec<String> {
    let describe = |span: &SpanInstance| {
        let parent = all.iter().find(|other| Some(other.id) == span.parent);
        let mut text = parent.map_or(String::new(), |parent| format!("{} > ", parent.name));
        text += &format!("{}: {}", span.name, span.duration_ns / MS);
        if let Some((busy_ns, polls)) = span.busy_ns.zip(span.polls) {
            text += &format!("/{} in {polls}", busy_ns / MS);
        }
        if span.outcome != Outcome::Done {
            text += &format!(" {}", span.outcome.name());
        }
        text + if span.partial { " partial" } else { "" }
    };
    all.iter().map(describe).collect()
}

fn fields(all: &[SpanInstance], name: &str) -> Value {
    json!(all.iter().find(|span| span.name == name).unwrap())["fields"].take()
}

/// Two fibers of the switch `server` take turns, each inside a span.
fn server() -> EioFile {
    let mut file = EioFile::default();
    file.at(0, 0).with_id("eio.create_cc", 0, [6]).fork(1, 0);
    file.at(0, 1).with_id("eio.create_cc", 2, [SWITCH]).with_id("eio.name", 2, "server");
    file.at(0, 2).fork(LARGE_ID, 2).enter("read").at(0, 3).suspend("readv").run(1);
    file.at(0, 4).fork(4, 2).with_id("eio.name", 4, "cleaner").enter("sweep").collect(7);
    file.suspend("sleep").run(1).int("eio.try_get", 2).suspend("Switch.await_idle").sleep(20);
    file.run(LARGE_ID).at(0, 21).suspend("writev").sleep(23);
    file.run(LARGE_ID).leave().bytes("eio.log", "sent \x1b").exit(LARGE_ID).sleep(30);
    file.run(4).leave().with_id("eio.error", 2, "Not_found").exit(4);
    file.run(1).int("eio.get", 2).unit("eio.exit_cc").at(0, 31).exit(1);
    file
}

#[test]
fn spans_nest_by_fiber_and_stay_open_while_it_waits() {
    let all = instances(&server());
    let expected = [
        "sweep > explicit_gc_minor: 3",
        "eio.suspend_domain: 13",
        "eio.suspend_domain: 2",
        "fiber in server > read: 21/2 in 3",
        "server > fiber in server: 21/2 in 3",
        "eio.suspend_domain: 7",
        "cleaner > sweep: 26/3 in 2",
        "server > cleaner: 26/3 in 3",
        "main fiber > server: 29/2 in 4",
        "main fiber: 31/4 in 4",
    ];
    assert_eq!(outline(&all), expected);
    assert_eq!(fields(&all, "read"), json!({"waiting_for": "readv"}));
    assert_eq!(fields(&all, "cleaner"), json!({"fiber": 4, "waiting_for": "sleep"}));
    let waits = json!({
        "error": "Not_found", "waiting_for": "Switch.await_idle", "waiting_on": "server (switch 2)"
    });
    assert_eq!(fields(&all, "server"), waits);
}

#[test]
fn dump_shows_fields_and_a_cursor_still_gives_bytes_from_a_file_or_a_recording() {
    let sandbox = Sandbox::new();
    let file = server().save(&sandbox);
    sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
    sandbox.rte(&["watch", "--when", "read > 1ms", "-o", "watched", &file]).text();
    let watched = std::fs::read_dir(sandbox.path("watched")).unwrap().map(Result::unwrap);
    let mut watched = watched.map(|entry| entry.path().display().to_string());
    let watched = watched.find(|path| path.ends_with(".rte")).unwrap();
    for input in [file, sandbox.path("saved.rte").display().to_string(), watched] {
        let lines = json!(sandbox.rte(&["dump", "--json", &input]).json_lines());
        let values = ["eio.create_cc", "eio.create_fiber", "eio.name", "eio.error", "eio.fiber"];
        let expected = json!([
            {"id": 0, "type": "root"}, {"id": 1, "context": 0}, {"id": 2, "name": "server"},
            {"id": 2, "error": "Not_found"}, 1
        ]);
        assert_eq!(json!(values.map(|name| &named(&lines, name)["value"])), expected);
        let text = sandbox.rte(&["dump", &input]);
        assert!(text.text().contains(r#"eio.log { message: "sent \u{1b}" }"#), "{text:#?}");

        let stats = sandbox.rte(&["stats", "--json", &input]).json();
        assert_eq!(stats["records"], lines.as_array().unwrap().len());
        assert_eq!(named(&stats["spans"], "read")["total_ns"], 21 * MS);
        assert_eq!(named(&stats["spans"], "eio.suspend_domain")["idle"], true);
        assert_eq!(stats["counters"], json!([]), "an id is no amount");

        let mut cursor = Cursor::open(&input).unwrap();
        let first = cursor.read().unwrap().unwrap();
        let bytes = [0, 0, 0, 0, 0, 0, 0, 0, 6];
        assert_eq!((first.name(), first.bytes()), ("eio.create_cc", &bytes[..]));
        assert_eq!(first.value().unwrap(), Fields::Bytes(bytes.into()));
    }
}

#[test]
fn a_filter_selects_spans_by_their_own_names() {
    let sandbox = Sandbox::new();
    let file = server().save(&sandbox);
    let run = sandbox.rte(&["stats", "--json", "--filter", "read,cleaner", &file]);
    let stats = run.json();
    let rows = stats["spans"].as_array().unwrap().iter();
    let rows = Vec::from_iter(rows.map(|row| json!([row["name"], row["total_ns"]])));
    assert_eq!(json!(rows), json!([["cleaner", 26 * MS], ["read", 21 * MS]]));
    assert!(!run.stderr.contains("--filter"), "{run:#?}");
    let lines = sandbox.rte(&["dump", "--json", "--filter", "sweep", &file]).json_lines();
    let kinds = Vec::from_iter(lines.iter().map(|line| line["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["begin", "suspend", "resume", "custom", "end"]);
}

#[test]
fn the_timeline_has_polls_and_async_slices_in_place_of_the_events() {
    let sandbox = Sandbox::new();
    let file = server().save(&sandbox);
    let trace = sandbox.rte(&["export", "--format", "json", "-o", "-", &file]).json();
    let events = trace["traceEvents"].as_array().unwrap();
    let phases = |name: &str| {
        let named = events.iter().filter(|event| event["name"] == name);
        String::from_iter(named.map(|event| event["ph"].as_str().unwrap()))
    };
    let names = ["read", "eio.log", "eio.fiber", "eio.enter_span"];
    assert_eq!(names.map(phases), ["XXXbe", "i", "", ""]);
}

#[test]
fn a_wait_for_a_mutex_names_the_slow_holder_and_not_the_neighbour() {
    let mut file = EioFile::default();
    file.at(0, 0).fork(1, 0).with_id("eio.create_obj", 9, [MUTEX]).with_id("eio.name", 9, "cache");
    file.fork(5, 0).enter("refresh").int("eio.get", 9).suspend("sleep");
    for (fiber, name) in [(2, "next"), (3, "last"), (4, "timed out")] {
        file.at(0, 1).run(1).fork(fiber, 0).enter(name).int("eio.try_get", 9).suspend("Mutex.lock");
    }
    file.at(0, 50).run(5).int("eio.put", 9).leave().exit(5);
    file.run(4).leave().exit(4);
    file.run(2).int("eio.get", 9).at(0, 51).int("eio.put", 9).leave().exit(2);
    file.run(3).int("eio.get", 9).leave();
    file.enter("try_lock").int("eio.try_get", 9).suspend("sleep").at(0, 60).run(3).leave();
    let all = instances(&file);
    let mut wait = json!({"waiting_for": "Mutex.lock", "waiting_on": "cache (mutex 9)"});
    assert_eq!(fields(&all, "timed out"), wait);
    wait["held_by"] = "refresh (fiber 5)".into();
    assert_eq!([fields(&all, "next"), fields(&all, "last")], [wait.clone(), wait]);
    assert_eq!(fields(&all, "try_lock"), json!({"waiting_for": "sleep"}));
}

#[test]
fn a_wake_from_another_domain_is_named_unless_several_fibers_put() {
    let mut file = EioFile::default();
    file.at(0, 0).fork(1, 0).with_id("eio.create_obj", 8, [PROMISE]);
    file.with_id("eio.create_obj", 9, [STREAM]);
    file.enter("await").suspend("Promise.await").int("eio.try_get", 8);
    file.at(1, 1).int("eio.domain_spawn", 1).with_id("eio.create_cc", 1024, [6]).fork(1025, 1024);
    file.enter("compute").at(1, 10).int("eio.put", 8).leave();
    file.at(0, 11).run(1).int("eio.get", 8).leave();
    file.enter("take").int("eio.try_get", 9).suspend("Stream.take");
    file.at(1, 12).int("eio.put", 9).fork(1026, 7).int("eio.put", 9).exit(1026);
    file.run(1025).exit(1025).at(0, 13).run(1).int("eio.get", 9).leave().exit(1);
    let all = instances(&file);
    let wait = json!({
        "waiting_for": "Promise.await", "waiting_on": "promise 8", "woken_by": "compute (fiber 1025)"
    });
    assert_eq!(fields(&all, "await"), wait);
    assert_eq!(
        fields(&all, "take"),
        json!({"waiting_for": "Stream.take", "waiting_on": "stream 9"})
    );
    assert!(outline(&all).contains(&"await > root fiber: 11/11 in 2".into()), "{all:#?}");
}

#[test]
fn stack_shows_the_running_fiber_and_what_the_others_wait_for() {
    let (sandbox, mut file) = (Sandbox::new(), EioFile::default());
    file.at(0, 0).fork(2, 0).fork(1, 0).enter("stuck").suspend("sleep").at(0, 90).run(1);
    file.int("eio.try_get", 9).suspend("Mutex.lock").run(2).enter("spin").int("eio.get", 9);
    // The loss on another domain cannot hide the end of these.
    file.at(1, 1).fork(1025, 0).suspend("sleep").gap().at(1, 80).sleep(95);
    let stack = sandbox.rte(&["stack", "--json", &file.save(&sandbox)]).json();
    let process = &stack["processes"][0];
    let running = process["threads"][0]["spans"].as_array().unwrap();
    assert_eq!(Vec::from_iter(running.iter().map(|span| &span["name"])), ["fiber", "spin"]);
    assert_eq!(process["async_spans"].as_array().unwrap().len(), 2, "{process:#}");
    let wait =
        json!({"waiting_for": "Mutex.lock", "waiting_on": "mutex 9", "held_by": "spin (fiber 2)"});
    assert_eq!(named(&process["async_spans"], "stuck")["fields"], wait);
}

#[test]
fn nothing_is_paired_across_a_gap_or_a_pause() {
    for interrupt in [EioFile::gap, EioFile::pause] {
        let mut file = EioFile::default();
        file.at(0, 0).fork(1, 0).enter("before").at(0, 2).bytes("eio.log", "last");
        interrupt(&mut file).at(0, 10).leave().enter("of an unknown fiber").suspend("sleep");
        file.at(0, 11).run(1).leave().enter("after").at(0, 12).leave().exit(1);
        file.run(7).leave().unit("eio.exit_cc").at(0, 15).exit(7);
        let expected = [
            "fiber > before: 2/2 in 1 lost partial",
            "fiber > after: 1/1 in 1",
            "fiber: 12 partial",
            "fiber (begin lost): 3 partial",
        ];
        assert_eq!(outline(&instances(&file)), expected);
    }
}

#[test]
fn a_cancelled_fiber_goes_on_without_being_resumed() {
    let mut file = EioFile::default();
    file.at(0, 0).fork(1, 0).enter("read").at(0, 1).suspend("readv").leave();
    file.enter("never left").at(0, 3).exit(1);
    let all = instances(&file);
    let expected = ["fiber > read: 1/1 in 2", "fiber > never left: 2/2 in 1 cancelled"];
    assert_eq!(outline(&all), [expected[0], expected[1], "fiber: 3/3 in 2"]);
    assert_eq!(fields(&all, "read"), Value::Null);
}

#[test]
fn malformed_records_stay_as_they_were_written() {
    let (sandbox, mut file) = (Sandbox::new(), EioFile::default());
    file.at(0, 5).fork(1, 0).bytes("eio.create_fiber", [1; 15]).bytes("eio.name", [2; 7]);
    file.bytes("eio.fiber", [3]).unit("eio.enter_span").with_id("eio.create_obj", 9, [200]);
    file.bytes("eio.enter_span", b"caf\xc3").at(0, 1).leave().exit(99).at(0, 6).exit(1);
    let lines = sandbox.rte(&["dump", "--json", &file.save(&sandbox)]).json_lines();
    let values = Vec::from_iter(lines[2..7].iter().map(|line| &line["value"]));
    let expected = json!([vec![1; 15], vec![2; 7], [3], null, {"id": 9, "type": "object"}]);
    assert_eq!(json!(values), expected);
    assert_eq!(outline(&instances(&file)), ["fiber > caf\u{fffd}: 0/0 in 1", "fiber: 1/1 in 1"]);
}

#[test]
fn names_and_depth_are_bounded() {
    let mut file = EioFile::default();
    file.at(0, 0).fork(1, 0).enter("outer");
    (0..100).for_each(|_| _ = file.enter("deep"));
    (0..100).for_each(|_| _ = file.leave());
    (0..5000).for_each(|number| _ = file.enter(&format!("request {number}")).leave());
    file.at(0, 9).leave().exit(1);
    let all = instances(&file);
    let count = |name| all.iter().filter(|span| span.name == name).count();
    assert_eq!([count("deep"), count("(other)")], [62, 5000 - 4093]);
    assert_eq!(fields(&all, "(other)"), json!({"name": "request 4093"}));
    assert_eq!(outline(&all[all.len() - 2..])[0], "fiber > outer: 9/9 in 1");
}

#[test]
fn the_oldest_fibers_are_kept_when_too_many_never_end() {
    let (sandbox, mut file) = (Sandbox::new(), EioFile::default());
    file.at(0, 0).fork(1, 0).with_id("eio.name", 1, "oldest").suspend("sleep").at(0, 1);
    (2..270_000).for_each(|id| _ = file.fork(id, 0).suspend("accept"));
    file.at(0, 9).run(1).exit(1);
    let run = sandbox.rte(&["stats", "--json", &file.save(&sandbox)]);
    assert_eq!(named(&run.json()["spans"], "oldest")["total_ns"], 9 * MS);
    assert!(run.stderr.contains("spans were open at once"), "{run:#?}");
}

#[test]
fn records_in_any_order_give_each_instance_once_and_break_no_command() {
    let (sandbox, mut file, mut seed) = (Sandbox::new(), EioFile::default(), 1_u64);
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % limit
    };
    for step in 0..8000 {
        let (id, other) = (below(8) as i64, below(8) as i64);
        file.at(below(2) as usize, step / 4 + below(3));
        match below(16) {
            _ if step == 4000 => file.gap(),
            0 => file.fork(id, other),
            1 | 2 => file.run(id),
            3 => file.exit(id),
            4 | 5 => file.enter(["a", "b"][id as usize % 2]),
            6 => file.leave(),
            7 => file.suspend("Mutex.lock"),
            8 => file.with_id("eio.create_cc", id, [other as u8]),
            9 => file.unit("eio.exit_cc"),
            10 | 11 => file.with_id("eio.name", id, ["a", "c"][other as usize % 2]),
            12 => file.sleep(step / 4 + 1),
            13 => file.int("eio.domain_spawn", id),
            _ => file.int(["eio.get", "eio.try_get", "eio.put"][other as usize % 3], id),
        };
    }
    let all = instances(&file);
    let ids = HashSet::<_>::from_iter(all.iter().map(|span| span.id));
    assert!(all.len() > 1000 && ids.len() == all.len(), "{} of {}", ids.len(), all.len());
    let file = file.save(&sandbox);
    for command in [&["stats"][..], &["stack"], &["explain"], &["export", "-o", "t.pftrace"]] {
        sandbox.rte(&[command, &[&file]].concat()).text();
    }
}
