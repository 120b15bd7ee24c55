//! `tracing`, written to a file by `tracing-chrome`, or with no subscriber.

use std::hint::black_box;

use harness::{against_floor, batch_named};
use tracing_subscriber::prelude::*;

#[inline(never)]
fn unit(_: u64) {
    tracing::info!({});
}

#[inline(never)]
fn int(value: u64) {
    tracing::info!(value);
}

#[inline(never)]
fn four(a: u64) {
    tracing::info!(a, b = a + 1, c = a + 2, value = a + 3);
}

#[inline(never)]
#[tracing::instrument(skip_all)]
fn span(value: u64) {
    black_box(value);
}

fn main() {
    let [mode, case] = harness::arguments()[..] else { panic!("usage: on|off CASE") };
    let mut batch = batch_named!(case, [unit, int, four, span]);
    if mode == "off" {
        against_floor(20, &mut batch);
        return assert!(!tracing::enabled!(tracing::Level::INFO));
    }
    // `tracing-chrome` omits fields by default.
    let has_fields = matches!(case, "int" | "four");
    let builder =
        tracing_chrome::ChromeLayerBuilder::new().file("chrome.json").include_args(has_fields);
    let (layer, flush_guard) = builder.build();
    tracing_subscriber::registry().with(layer).init();
    let calls = against_floor(1, &mut batch);
    drop(flush_guard);

    let mark = match case {
        "unit" => r#""ph":"i""#,
        "span" => r#""ph":"E""#,
        _ => r#""value":"#,
    };
    let trace = std::fs::read_to_string("chrome.json").expect("the trace");
    assert_eq!(trace.matches(mark).count() as u64, calls, "the trace does not hold every call");
}
