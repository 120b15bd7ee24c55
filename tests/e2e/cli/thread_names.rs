//! Thread names that are longer than the 15 bytes that Linux keeps.

use serde_json::{Value, json};

use crate::support::{Sandbox, named};

const WORKER: &str = "tokio-runtime-worker-1";

/// The thread of each `begin` record, by span name.
fn threads_of_spans(sandbox: &Sandbox, input: &str) -> Value {
    let records = sandbox.rte(&["dump", "--json", input]).json_lines();
    let begins = records.iter().filter(|record| record["kind"] == "begin");
    begins.map(|begin| (begin["name"].as_str().unwrap(), begin["thread"].clone())).collect()
}

#[test]
fn whole_names_reach_every_report_from_a_wrapped_ring_and_from_a_recording() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let live = sandbox.start("long-thread-name");
    sandbox.rte(&["snapshot", "-o", "now.rte", &live.pid()]).text();
    for input in [&*live.pid(), "now.rte"] {
        let records = sandbox.rte(&["dump", "--json", input]).json_lines();
        assert_eq!(records[0]["kind"], "lost");
        assert!(records.iter().all(|record| record["thread"] == WORKER));
        let stack = sandbox.rte(&["stack", "--json", input]).json();
        assert_eq!(stack["processes"][0]["threads"][0]["thread"], WORKER);
        let explained = sandbox.rte(&["explain", "--json", "--span", "job", input]).json();
        assert_eq!(explained["findings"][0]["thread"], WORKER);
        let trace = sandbox.rte(&["export", "--format=json", "-o-", input]).json();
        assert_eq!(named(&trace["traceEvents"], "thread_name")["args"]["name"], WORKER);
    }
}

#[test]
fn each_owner_of_a_ring_has_its_own_name() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("successive-thread-names");
    let expected = json!({
        "first": WORKER,
        "second": "tokio-runtime-worker-2",
        "endless": "é".repeat(36),
        "sixteen": "sixteen-byte-nam",
        "last": "tokio-runtime-w",
    });
    assert_eq!(threads_of_spans(&sandbox, &live.pid()), expected);
    let stack = sandbox.rte(&["stack", "--json", &live.pid()]).json();
    assert_eq!(stack["processes"][0]["threads"][0]["thread"], "tokio-runtime-w");
    assert_eq!(sandbox.rte(&["ps", "--json"]).json()["processes"][0]["rings"], 1);
    live.finish().text();
}

#[test]
#[cfg(target_os = "linux")]
fn where_the_whole_name_is_unsafe_to_read_the_short_one_is_used() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["record", "-o", "run.rte"], "thread-names-in-odd-places");
    run.text();
    let short = "tokio-runtime-w";
    let expected = json!({
        "destructor": short, "foreign": short, "handler": short, "forked": short,
        "after-handler": WORKER, "before-renaming": WORKER, "after-renaming": "renamed-by-user",
    });
    assert_eq!(threads_of_spans(&sandbox, "run.rte"), expected);
}
