//! `rte stack` shows each thread's latest sample.

use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeStack, StackEnd, StackSample, monotonic_ns};
use serde_json::{Value, json};

use crate::support::samples::{FULL_SAMPLING, native_stack, save_with_samples};
use crate::support::{Sandbox, number};

const QUERY: [&str; 8] = [
    "read",
    "std::sys::net::recv",
    "std::net::TcpStream::read",
    "postgres::wait",
    "app::query",
    "app::main",
    "std::rt::lang_start",
    "_start",
];

fn sample(tid: u32, time_ns: u64, call: [&str; 3], stack: Arc<NativeStack>) -> StackSample {
    let [name, kind, target] = call.map(String::from);
    let blocked = (!name.is_empty()).then(|| Arc::new(BlockedCall { name, kind, target }));
    StackSample { tid, thread_name: "pool".into(), time_ns, weight_ns: 0, blocked, stack }
}

/// Saves a hung process as `hung.rte`. `samples` gets the id and the last record's time of each of
/// its two threads.
fn save(sandbox: &Sandbox, samples: impl FnOnce([(u32, u64); 2]) -> Vec<StackSample>) {
    let hung = sandbox.start("hang 10");
    sandbox.rte(&["snapshot", &hung.pid(), "-o", "plain.rte"]).text();
    let plain = sandbox.rte(&["stack", "--json", "plain.rte"]).json();
    let threads = [0, 1].map(|index| &plain["processes"][0]["threads"][index]);
    let threads =
        threads.map(|thread| (number(&thread["tid"]) as u32, number(&thread["last_record_ns"])));
    let samples = (FULL_SAMPLING, samples(threads));
    save_with_samples(&sandbox.ring_file(&hung), samples, &sandbox.path("hung.rte"));
}

fn process(sandbox: &Sandbox) -> Value {
    sandbox.rte(&["stack", "--json", "hung.rte"]).json()["processes"][0].take()
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    phrases.iter().fold(text, |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("no `{phrase}` in its place: {text}")).1
    });
}

#[test]
fn frames_follow_the_open_spans_and_the_runtime_is_folded() {
    let sandbox = Sandbox::new();
    let call = ["read", "socket", "10.0.0.7:5432"];
    save(&sandbox, |[(tid, _), _]| vec![sample(tid, monotonic_ns(), call, native_stack(&QUERY))]);
    let run = sandbox.rte(&["stack", "hung.rte"]);
    let blocked = "was blocked in `read` on a socket to 10.0.0.7:5432 when last sampled";
    let folded = "(2 frames of the runtime)";
    let frames = [folded, "app::main", "app::query", "postgres::wait", "TcpStream::read", folded];
    assert_in_order(run.text(), &[&["hang.query", blocked], &frames[..], &["`flusher`"]].concat());
    let all = sandbox.rte(&["stack", "--all-frames", "hung.rte"]);
    assert_in_order(all.text(), &Vec::from_iter(QUERY.into_iter().rev()));

    let sample = &process(&sandbox)["threads"][0]["sample"];
    let frames = sample["frames"].as_array().unwrap().iter().rev();
    assert_eq!(Vec::from_iter(frames.map(|frame| frame["function"].as_str().unwrap())), QUERY);
    assert_eq!(
        (&sample["blocked"]["target"], &sample["end"]),
        (&json!(call[2]), &json!("complete"))
    );
}

#[test]
fn a_sample_from_before_the_threads_last_record_is_not_shown() {
    let sandbox = Sandbox::new();
    save(&sandbox, |[(main, main_ns), (flusher, flusher_ns)]| {
        let blocked = |tid, time_ns| sample(tid, time_ns, ["read", "", ""], native_stack(&QUERY));
        vec![blocked(main, main_ns - 1), blocked(flusher, flusher_ns + 1)]
    });
    let process = process(&sandbox);
    assert_eq!([0, 1].map(|index| process["threads"][index]["sample"].is_object()), [false, true]);
    assert_eq!(process["other_threads"], Value::Null);
}

#[test]
fn threads_with_no_ring_are_listed_and_an_idle_pool_is_one_entry() {
    let sandbox = Sandbox::new();
    save(&sandbox, |_| {
        let idle = native_stack(&["syscall", "std::sync::wait", "tokio::pool::run", "clone"]);
        let idle = |tid| sample(tid, monotonic_ns(), ["futex", "", ""], Arc::clone(&idle));
        (5_000_000..5_000_020).map(idle).collect()
    });
    assert_eq!(process(&sandbox)["other_threads"].as_array().unwrap().len(), 20);
    let run = sandbox.rte(&["stack", "hung.rte"]);
    let entry = run.text().split("\n\n").find(|entry| entry.starts_with("20 threads")).unwrap();
    assert_in_order(entry, &["5000000 `pool`", "and 17 more", "futex", "in tokio::pool::run"]);
    assert_eq!(entry.lines().count(), 3, "{entry}");
}

#[test]
fn a_cut_stack_recursion_and_missing_names_are_each_said_once() {
    let sandbox = Sandbox::new();
    save(&sandbox, |[(tid, _), _]| {
        let functions = [&["(unknown)", "app::\x1b[2J"], &["app::a", "app::b"].repeat(30)[..]];
        let frames = native_stack(&functions.concat()).frames.clone();
        let stack = Arc::new(NativeStack { frames, end: StackEnd::TooDeep });
        vec![sample(tid, monotonic_ns(), [""; 3], stack)]
    });
    let run = sandbox.rte(&["stack", "hung.rte"]);
    let repeats = "the 2 lines above repeat 29 more times";
    let advice = "/srv/app has no symbols";
    assert_in_order(run.text(), &["was running", "too deep", "app::a", repeats, "app+0x", advice]);
    assert_eq!(run.text().matches("app::a").count(), 1);
    assert!(!run.text().contains('\x1b'));
}
