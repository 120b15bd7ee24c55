//! fastrace, with one root span a batch, or with none.
//!
//! The collector wakes every 10 ms. At its default of a second, each batch pays for page faults,
//! because the memory of earlier batches has not been freed yet.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastrace::collector::{Config, Reporter};
use fastrace::prelude::*;
use harness::{against_floor, batch_named};

#[inline(never)]
fn unit(_: u64) {
    LocalSpan::add_event(Event::new("unit"));
}

/// Properties are text, so formatting is part of the cost.
#[inline(never)]
fn int(value: u64) {
    LocalSpan::add_event(Event::new("int").with_property(|| ("value", value.to_string())));
}

#[inline(never)]
fn four(a: u64) {
    let fields = [("a", a), ("b", a + 1), ("c", a + 2), ("d", a + 3)];
    let properties = || fields.map(|(name, value)| (name, value.to_string()));
    LocalSpan::add_event(Event::new("four").with_properties(properties));
}

#[inline(never)]
#[fastrace::trace]
fn span(value: u64) {
    black_box(value);
}

static REPORTED: AtomicU64 = AtomicU64::new(0);

struct Counter;

impl Reporter for Counter {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        let calls =
            |span: &SpanRecord| if span.name == "root" { span.events.len() as u64 } else { 1 };
        REPORTED.fetch_add(spans.iter().map(calls).sum(), Relaxed);
    }
}

fn under_root(work: impl FnOnce()) {
    let root = Span::root("root", SpanContext::random());
    let _parent = root.set_local_parent();
    work();
}

/// Spans that overflowed fastrace's channel stay in this thread until the thread sends again.
fn reported_after_draining() -> u64 {
    loop {
        let before = REPORTED.load(Relaxed);
        fastrace::flush();
        under_root(|| ());
        fastrace::flush();
        if REPORTED.load(Relaxed) == before {
            return before;
        }
    }
}

fn main() {
    let [mode, case] = harness::arguments()[..] else { panic!("usage: on|off CASE") };
    let mut batch = batch_named!(case, [unit, int, four, span]);
    fastrace::set_reporter(Counter, Config::default().report_interval(Duration::from_millis(10)));
    let expected = if mode == "off" {
        against_floor(20, &mut batch);
        0
    } else {
        against_floor(10, &mut |first| under_root(|| batch(first)))
    };
    assert_eq!(reported_after_draining(), expected, "the reporter did not get every call");
}
