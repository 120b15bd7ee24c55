//! Scenarios for `rte serve`.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::{process, thread};

use runtime_events::runtime::{self, Phase};
use runtime_events::tools::{self, EventKind, Site};
use runtime_events::{event, register, scope, span};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("service", || service(argument(1))),
    ("own-name", own_name),
    ("own-span-names", own_span_names),
    ("awkward-names", awkward_names),
    ("two-pauses", two_pauses),
    ("trees", trees),
    ("one-slow-tree", one_slow_tree),
    ("bulky", bulky),
];

#[event("queue.depth")]
struct Depth(i64);

#[span("request", err, fields(number))]
fn request(number: i64) -> Result<(), ()> {
    Depth(number - 1).emit();
    if number == 0 { Err(()) } else { Ok(()) }
}

/// Serves `requests` requests before each checkpoint. The first of each round fails.
fn service(requests: i64) {
    for _ in 0..3 {
        (0..requests).for_each(|number| _ = request(number));
        checkpoint();
    }
}

/// Writes an event that no other process has.
fn own_name() {
    register::<i64>(&format!("own.{}", process::id())).unwrap().write(&7);
    checkpoint();
}

/// Enters 6,000 spans that no other process has.
fn own_span_names() {
    for number in 0..6000 {
        let name = format!("own.{}.{number}", process::id());
        drop(tools::enter(Site::dynamic(&name, EventKind::Span, &[], "", 0).unwrap(), &()));
    }
}

fn awkward_names() {
    for name in
        ["quote\" back\\slash\nline", "ünï {a=\"b\"} # 日本", "bell\x07", "bell\x1b", "twice"]
    {
        register::<i64>(name).unwrap().write(&1);
    }
    register::<()>("twice").unwrap().write(&());
    drop(scope!("twice"));
    checkpoint();
}

/// Two collector pauses, one of which has a nested phase.
fn two_pauses() {
    runtime_events::start().unwrap();
    for phases in [&[Phase::Minor][..], &[Phase::Major, Phase::Minor]] {
        phases.iter().for_each(|&phase| runtime::begin(phase));
        phases.iter().rev().for_each(|&phase| runtime::end(phase));
    }
    checkpoint();
}

#[span("fetch")]
async fn fetch() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    std::future::poll_fn(|_| polls.next().unwrap()).await;
    drop(scope!("decode"));
}

/// `order > {request, fetch > decode}`, where `fetch` ends after `order` and on another thread.
fn trees() {
    let mut fetching = pin!(fetch());
    let mut poll = || _ = fetching.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    {
        let (customer, sizes, huge) = ("ann", vec![1_u8, 2], u64::MAX);
        let _order = scope!("order", fields(customer, sizes, huge, paid = true, share = 0.5_f64));
        _ = request(0);
        poll();
    }
    thread::scope(|threads| drop(threads.spawn(poll)));
    drop(scope!("alone"));
}

/// Writes the given number of spans of over 3 KB each, under one span that never ends.
fn bulky() {
    let (_main, text) = (scope!("main"), "x".repeat(3000));
    (0..argument(1)).for_each(|_: u32| drop(scope!("bulk", fields(text = text.as_str()))));
    checkpoint();
}

/// Many quick trees and a slow one, all under a span that never ends.
fn one_slow_tree() {
    let _main = scope!("main");
    for slow in (0..=argument::<u32>(1)).map(|left| left == 0).rev() {
        let _job = scope!("job", fields(slow));
        drop(scope!("quick-part"));
        if slow {
            clock::sleep(1100);
        }
    }
    checkpoint();
}
