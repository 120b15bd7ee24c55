//! `rte explain` says what an await waited for, at the time and an hour later.

use runtime_events_tests::AN_HOUR_LATER;
use serde_json::{Value, json};

use super::explain::{MS, names};
use crate::support::{Sandbox, number};

fn later() -> Sandbox {
    let sandbox = Sandbox::new().with_simulated_clock().with_env(AN_HOUR_LATER, "1");
    sandbox.with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

fn findings(sandbox: &Sandbox, scenario: &str) -> Vec<Value> {
    let mut report = sandbox.rte(&["explain", "--json", &sandbox.record(scenario)]).json();
    serde_json::from_value(report["findings"].take()).unwrap()
}

/// The verdict after its colon, without its numbers, which are not exact.
fn cause(finding: &Value) -> String {
    let verdict = finding["verdict"].as_str().unwrap().split_once(": ").unwrap().1;
    let words = verdict.split(' ').map(|word| if word.parse::<f64>().is_ok() { "N" } else { word });
    Vec::from_iter(words)
        .join(" ")
        .replace("scenario::waits::", "")
        .replace(&format!("({})", finding["tid"]), "(N)")
}

/// The worst request's finding, which must be the same from the rings and from the history.
/// `others` are the spans of any further findings.
#[track_caller]
fn finding(fault: &str, others: &[&str]) -> Value {
    let then = Sandbox::new().with_simulated_clock();
    let [then, later] = [(then, false), (later(), true)].map(|(sandbox, is_kept)| {
        let mut all = findings(&sandbox, &format!("waits {fault}"));
        all.retain(|finding| !others.iter().any(|other| finding["name"] == *other));
        let [only] = <[Value; 1]>::try_from(all).unwrap_or_else(|all| panic!("{fault}: {all:#?}"));
        assert_eq!((only["kept"] == true, &only["path"][1]["name"]), (is_kept, &json!("request")));
        let shares = only["shares"].as_array().unwrap().iter().map(|share| number(&share["ns"]));
        assert_eq!(shares.sum::<u64>(), number(&only["duration_ns"]), "{fault}");
        assert!(number(&only["duration_ns"]) > 350 * MS, "{fault}: {only:#}");
        only
    });
    assert_eq!(cause(&later), cause(&then), "{fault}");
    assert_eq!(names(&later["path"]), names(&then["path"]), "{fault}");
    then
}

#[track_caller]
fn assert_cause(fault: &str, parts: &[&str]) {
    let cause = cause(&finding(fault, &[]));
    let mut rest = cause.as_str();
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("{fault}: no `{part}` in: {cause}")).1;
    }
    assert_eq!(rest, ".", "{fault}: {cause}");
}

#[test]
fn a_lock_is_named_with_the_span_that_held_it() {
    let released = "released by `refresh`, which was suspended for N ms";
    assert_cause("mutex", &["`auth` waited N ms for a tokio Mutex, ", released]);
    assert_cause("rw-lock", &["`auth` waited N ms for a tokio RwLock, ", released]);
    assert_cause("semaphore", &["`auth` waited N ms for a tokio Semaphore, ", released]);
    assert_cause(
        "holder-without-span",
        &["Mutex, released by code in no span, on thread scenario (N)"],
    );
}

#[test]
fn a_holder_whose_wakes_are_recorded_has_a_cause_too() {
    let timer = "`, which waited N ms for a timer";
    assert_cause("traced-holder", &["released by `tokio.task ", " > refresh", timer]);
    assert_cause("holder-with-child", &["released by `tokio.task ", " > refresh > price", timer]);
}

#[test]
fn every_waiter_in_a_queue_blames_the_slow_holder_and_not_its_neighbour() {
    for fault in ["semaphore", "nested-locks"] {
        let sandbox = Sandbox::new().with_simulated_clock();
        let file = sandbox.record(&format!("waits {fault}"));
        // The window begins after the head of the queue has finished.
        let all = sandbox.rte(&["explain", "--json", &file]).json();
        let head = &all["findings"][0];
        let start_ns = number(&all["coverage"]["from_ns"]);
        let end_ns = number(&head["begin_ns"]) + number(&head["duration_ns"]);
        let window = ["--from", &format!("{}ms", (end_ns - start_ns) / MS + 5)];
        let late = sandbox.rte(&[&["explain", "--json", &file], &window[..]].concat()).json();
        let wait = &late["findings"][0]["cause"]["wait"];
        assert!(number(&late["findings"][0]["path"][1]["fields"]["id"]) > 53, "{fault}: {late:#}");
        assert_eq!(names(&wait["by"]["path"]), ["refresh"], "{fault}: {late:#}");
        assert!(number(&wait["waiters_ahead"]) > 0, "{fault}: {late:#}");
    }
}

#[test]
fn a_full_channel_is_named_with_the_span_that_kept_it_from_draining() {
    let drained = "drained by `flush`, which was suspended for N ms";
    assert_cause("channel", &["`request` waited N ms for room in a full channel, ", drained]);
    // Later senders are woken in later polls of the receiver, in no span.
    assert_eq!(finding("channel", &[])["similar"].as_array().unwrap().len(), 3);
}

#[test]
fn a_timer_and_a_socket_are_named_with_the_span_that_awaited_them() {
    assert_cause("timer", &["`price` waited N ms for a timer"]);
    assert_cause("socket", &["`read_reply` waited N ms for a socket"]);
    assert_cause("timeout", &["`stock` waited N ms, until a timeout cancelled it"]);
}

#[test]
fn the_path_goes_on_into_a_spawned_task() {
    let (waited, suspended) =
        ("`request` waited N ms for ", "where `price` was suspended for N ms");
    assert_cause("plain-spawn", &[waited, "the spawned task `quote`, ", suspended]);
    assert_cause("two-spans", &[waited, "a spawned task, ", suspended]);
    assert_cause("join-set", &[waited, "a spawned task, ", suspended]);
    assert_cause("our-spawn", &[waited, "the task spawned at ", "`price` waited N ms for a timer"]);
    assert_cause("child-without-span", &[waited, "a spawned task"]);
    let blocked = "where `sign` was blocked for N ms, in a sleep, I/O or a wait";
    assert_cause("child-blocks", &[waited, "a spawned task, ", blocked]);
    assert_cause("plain-blocking", &[waited, "a spawned task, ", blocked]);
    assert_cause("our-blocking", &[waited, "the task spawned at ", blocked]);
}

#[test]
fn a_child_that_was_not_kept_is_known_from_the_wake() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("waits our-spawn");
    let slow =
        &sandbox.rte(&["explain", "--json", "--span", "request", &file]).json()["findings"][0];
    assert_eq!(names(&slow["path"]), ["request", "tokio.task", "quote", "price"]);
    assert_eq!(
        json!([slow["path"][1]["link"]["kind"], slow["cause"]["wait"]["kind"]]),
        json!(["spawned", "timer"])
    );
}

#[test]
fn the_branch_that_decided_the_time_is_named() {
    assert_eq!(cause(&finding("join", &["price"])), "`read_reply` waited N ms for a socket.");
    assert_cause("select", &["`read_reply` waited N ms for a socket"]);
    assert_cause(
        "join-without-spans",
        &["for a spawned task, where `price` was suspended for N ms"],
    );
    // One after the other, the longer wait is the cause.
    assert_eq!(
        cause(&finding("two-waits", &["scenario::waits::stock"])),
        "`request` waited N ms for a timer."
    );
}

#[test]
fn an_idle_connection_and_an_idle_worker_are_no_findings() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("idle-waits");
    assert_eq!(sandbox.rte(&["explain", "--json", &file]).json()["findings"], json!([]));
    let asked = sandbox.rte(&["explain", "--json", "--span", "next_job", &file]).json();
    assert_eq!(asked["findings"][0]["cause"]["wait"]["kind"], "message");
}

#[test]
fn a_trace_layer_beside_ours_makes_no_second_finding() {
    for (how, path) in [
        ("trace-layer-outside", ["request", "http.request", "price"]),
        ("trace-layer-inside", ["http.request", "request", "price"]),
    ] {
        for sandbox in [Sandbox::new().with_simulated_clock(), later()] {
            let [only] = &findings(&sandbox, &format!("http-waits {how}"))[..] else {
                panic!("{how}")
            };
            assert_eq!(
                (names(&only["path"]), &*cause(only)),
                (path.into(), "`price` waited N ms for a timer.")
            );
        }
    }
}

#[test]
fn the_path_goes_on_into_the_request_that_a_proxy_made_and_not_back_into_its_own() {
    for sandbox in [Sandbox::new().with_simulated_clock(), later()] {
        let all = findings(&sandbox, "http-waits proxy");
        let [only] = &all[..] else { panic!("{all:#?}") };
        assert_eq!(names(&only["path"]), ["http.request", "http.client", "http.request", "price"]);
        assert_eq!(only["path"][2]["link"]["route"], "GET /price/{id}");
    }
}

#[test]
fn a_request_whose_client_hangs_up_keeps_the_spans_inside_it() {
    for how in ["trace-layer-outside", "trace-layer-inside"] {
        for sandbox in [Sandbox::new().with_simulated_clock(), later()] {
            let all = findings(&sandbox, &format!("http-waits {how}-hangs-up"));
            let [only] = &all[..] else { panic!("{how}: {all:#?}") };
            assert_eq!(names(&only["path"]).last(), Some(&"price"), "{how}: {only:#}");
            assert!(
                cause(only).starts_with("`price` had been waiting for N ms when it was cancelled"),
                "{only:#}"
            );
        }
    }
}

#[test]
fn a_holder_is_not_confused_with_its_sibling_or_with_a_waiter() {
    let released = "released by `refresh`, which was suspended for N ms.";
    assert!(cause(&finding("holder-beside-a-sibling", &[])).ends_with(released));
    let first = ["RwLock, released by `tokio.task ", " > reload_prices`, which waited N ms for a "];
    let second =
        ["tokio Mutex, released by `tokio.task ", " > refresh`, which waited N ms for a timer"];
    assert_cause("holder-waits-for-a-lock", &[first, second].concat());
}

#[test]
fn of_several_slow_children_the_last_to_end_is_named() {
    let slow = finding("several-children", &["price"]);
    assert_eq!(names(&slow["path"]), ["tokio.task", "request", "quote", "price"]);
    assert!(number(&slow["path"][2]["link"]["ns"]) > 390 * MS, "{slow:#}");
}

#[test]
fn a_job_that_waits_for_a_message_in_one_of_its_steps_is_a_finding() {
    let all = findings(&Sandbox::new().with_simulated_clock(), "slow-job");
    assert!(
        cause(&all[0]).starts_with("`gather` waited N ms for a message on a channel"),
        "{all:#?}"
    );
}
