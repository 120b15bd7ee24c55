//! `rte stack`

use serde_json::{Value, json};

use crate::support::{Sandbox, number};

fn stack(sandbox: &Sandbox, input: &str) -> Value {
    sandbox.rte(&["stack", "--json", input]).json()["processes"][0].take()
}

fn open_spans(process: &Value) -> Vec<(&str, Vec<&str>)> {
    let threads = process["threads"].as_array().unwrap().iter();
    threads
        .map(|thread| {
            let spans = thread["spans"]
                .as_array()
                .unwrap()
                .iter()
                .map(|span| span["name"].as_str().unwrap());
            (thread["thread"].as_str().unwrap(), spans.collect())
        })
        .collect()
}

fn expected_open_spans() -> Vec<(&'static str, Vec<&'static str>)> {
    vec![("scenario", vec!["hang.serve", "hang.query"]), ("flusher", vec!["hang.flush"])]
}

#[test]
fn shows_where_a_hung_process_is_after_its_ring_has_wrapped_many_times() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let hung = sandbox.start("hang 100000");
    let process = stack(&sandbox, &hung.pid());
    assert_eq!(process["state"], "running");
    assert_eq!(open_spans(&process), expected_open_spans());
    let [serve, query] = [0, 1].map(|depth| &process["threads"][0]["spans"][depth]);
    assert!(number(&serve["age_ns"]) > number(&query["age_ns"]));
    assert_eq!((&serve["fields"], &query["fields"]), (&Value::Null, &json!({"table": "users"})));
    let waiting = process["async_spans"].as_array().unwrap();
    assert_eq!(waiting.len(), 1);
    assert_eq!(
        (&waiting[0]["name"], &waiting[0]["fields"]),
        (&json!("hang.fetch"), &json!({"url": "/slow"}))
    );
    assert_eq!(process["last_records"], json!([]));
}

#[test]
fn shows_where_a_killed_process_died_and_its_last_records() {
    let sandbox = Sandbox::new();
    let mut killed = sandbox.start("hang 100");
    let file = sandbox.ring_file(&killed);
    killed.kill();
    let process = stack(&sandbox, &file);
    assert_eq!(process["state"], "dead");
    assert_eq!(open_spans(&process), expected_open_spans());
    assert_eq!(process["threads"][0]["spans"][0]["fields"], json!({"port": 8080}));
    let dumped = sandbox.rte(&["dump", "--json", &file]).json_lines();
    assert_eq!(process["last_records"].as_array().unwrap()[..], dumped[dumped.len() - 20..]);
    let run = sandbox.rte(&["stack", &file]);
    for phrase in [
        "ended without recording an exit status",
        "`flusher`",
        "hang.query",
        "1 async span between polls",
    ] {
        assert!(run.text().contains(phrase), "no {phrase} in {}", run.text());
    }
}

#[test]
fn reports_a_panic() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("die-of-panic");
    let process = stack(&sandbox, &file);
    assert_eq!(process["state"], "panicked");
    assert_eq!(process["panic"]["value"]["message"], "no such table");
    assert_eq!(process["panicked_in"], json!(["hang.load"]));
    let last = process["last_records"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["name"], &last["panicked"]), (&json!("hang.load"), &json!(true)));
    assert!(sandbox.rte(&["stack", &file]).text().contains(": no such table"));
}

#[test]
fn counts_the_spans_beyond_the_maximum_depth() {
    let sandbox = Sandbox::new();
    let hung = sandbox.start("hang-deep 100");
    let process = stack(&sandbox, &hung.pid());
    assert_eq!(process["threads"][0]["depth"], 100);
    assert_eq!(open_spans(&process)[0].1.len(), 64);
    assert!(sandbox.rte(&["stack", &hung.pid()]).text().contains("and 36 more spans inside"));
}

#[test]
fn json_keeps_field_order_and_128_bit_precision() {
    let sandbox = Sandbox::new();
    let hung = sandbox.start("hang-wide");
    let run = sandbox.rte(&["stack", "--json", "--last", "1", &hung.pid()]);
    let fields = format!(r#"{{"uuid":{},"attempt":2}}"#, u128::MAX);
    assert_eq!(run.text().matches(&fields).count(), 2, "{run:#?}");
}
