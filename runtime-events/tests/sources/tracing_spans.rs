//! However a `tracing` span is entered and closed, it is one instance and nests in every ring.

use std::collections::HashSet;
use std::thread;

use runtime_events::RecordKind;
use runtime_events::sources::tracing::layer;
use runtime_events::testing::Captured;
use tracing::dispatcher::with_default;
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

use crate::support::{capture, lines, subscriber, traced};

/// Creates each span at a callsite that the layer has already seen being entered.
fn from_entered_callsites<const N: usize>(make: [fn() -> Span; N]) -> [Span; N] {
    make.map(|make| {
        make().in_scope(|| {});
        make()
    })
}

fn on_new_thread(code: impl FnOnce() + Send) -> Captured {
    thread::scope(|threads| threads.spawn(|| capture(code)).join().unwrap())
}

fn instances(captured: &Captured) -> HashSet<u64> {
    captured.records().map(|record| record.instance().unwrap()).collect()
}

macro_rules! spans {
    ($($name:literal),*) => {
        with_default(&subscriber(), || {
            crate::support::start();
            from_entered_callsites([$(|| info_span!($name)),*])
        })
    };
}

#[test]
fn each_entry_is_a_poll_but_a_nested_entry_is_not() {
    let [span] = spans!("a");
    let captured = capture(move || {
        span.in_scope(|| span.in_scope(|| {}));
        span.in_scope(|| {});
    });
    assert_eq!(lines(&captured), ["begin a", "suspend a", "resume a", "suspend a", "end a"]);
    assert_eq!(instances(&captured).len(), 1);
    assert_eq!(captured.records().last().unwrap().polls(), Some(2));
}

#[test]
fn a_span_that_is_never_entered_lasts_from_its_creation() {
    let captured = traced(|| {
        let _timer = info_span!("timer");
        tracing::info!(name: "meanwhile", "");
    });
    assert_eq!(captured.names(), ["timer", "timer", "meanwhile", "timer"]);
    let [span] = spans!("a");
    assert_eq!(lines(&capture(|| drop(span))), ["begin a", "suspend a", "end a"]);
}

#[test]
fn a_span_moves_between_threads_and_closes_on_a_third() {
    let [span] = spans!("a");
    let parts = [
        capture(|| span.enter()),
        on_new_thread(|| drop(span.enter())),
        on_new_thread(|| drop(span)),
    ];
    let expected = [&["begin a", "suspend a"][..], &["resume a", "suspend a"], &["end a"]];
    assert_eq!(parts.each_ref().map(lines), expected);
    assert!(parts.iter().all(|part| instances(part) == instances(&parts[0])));
}

#[test]
fn a_concurrent_entry_is_a_child_instance() {
    let [span] = spans!("a");
    let mut second = None;
    let first = capture(|| span.in_scope(|| second = Some(on_new_thread(|| drop(span.enter())))));
    let second = second.unwrap();
    assert_eq!(lines(&first), ["begin a", "suspend a"]);
    assert_eq!(lines(&second), ["begin a", "end a"]);
    let parent = second.records().next().unwrap().parent();
    assert_eq!(instances(&first), HashSet::from([parent.unwrap()]));
}

#[test]
fn guards_may_drop_out_of_order() {
    let [a, b] = spans!("a", "b");
    let captured = capture(|| {
        let guards = (a.enter(), b.enter());
        drop(guards);
    });
    assert_eq!(lines(&captured), ["begin a", "begin b", "suspend a", "suspend b"]);
}

#[test]
fn a_forgotten_guard_ends_with_its_span() {
    let [a] = spans!("a");
    assert_eq!(lines(&capture(move || std::mem::forget(a.enter()))), ["begin a", "end a"]);
}

#[test]
fn a_poll_exited_on_another_thread_ends_on_the_thread_that_began_it() {
    let [a, b] = spans!("a", "b");
    let captured = capture(|| {
        let guard = a.enter();
        assert_eq!(on_new_thread(|| drop(guard)).names(), [""; 0]);
        assert_eq!(on_new_thread(|| drop(a)).names(), [""; 0]);
        b.in_scope(|| {});
    });
    assert_eq!(lines(&captured), ["begin a", "end a", "begin b", "suspend b"]);
}

#[test]
fn a_parent_is_recorded_only_if_nesting_does_not_imply_it() {
    let captured = traced(|| {
        for _ in 0..2 {
            let parent = info_span!("parent");
            let explicit = info_span!(parent: &parent, "explicit");
            let moved = parent.in_scope(|| {
                info_span!("nested").in_scope(|| {});
                info_span!("moved")
            });
            [explicit, moved].iter().for_each(|span| span.in_scope(|| {}));
        }
    });
    let begin = |name| {
        let mut begins = captured.records().filter(|record| record.kind() == RecordKind::Begin);
        begins.rfind(|record| record.name() == name).unwrap()
    };
    let parent = begin("parent").instance().unwrap();
    let parents = ["explicit", "moved", "nested"].map(|name| begin(name).parent());
    assert_eq!(parents, [Some(parent), Some(parent), None]);
}

#[test]
fn an_instrumented_future_is_one_instance() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let future = || tokio::task::yield_now().instrument(info_span!("future"));
    let captured = traced(|| runtime.block_on(future()));
    assert_eq!(instances(&captured).len(), 1);
    assert!(captured.records().last().unwrap().polls().unwrap() >= 2);
}

#[test]
fn many_open_spans_of_two_subscribers_are_kept_apart() {
    const SPANS: u64 = 1200;
    let subscribers = [subscriber(), subscriber()];
    let captured = capture(|| {
        let make = |n: u64| with_default(&subscribers[n as usize % 2], || info_span!("many", n));
        let spans: Vec<_> = (0..SPANS).map(make).collect();
        spans.into_iter().rev().for_each(|span| span.in_scope(|| {}));
    });
    let of_kind = |kind| captured.records().filter(move |record| record.kind() == kind);
    let begun: Vec<_> = of_kind(RecordKind::Begin).map(|record| record.instance()).collect();
    let ended: Vec<_> = of_kind(RecordKind::End).rev().map(|record| record.instance()).collect();
    assert_eq!((instances(&captured).len() as u64, captured.lost()), (SPANS, 0));
    assert_eq!(begun, ended);
}

#[test]
fn threads_that_race_to_enter_each_nest_properly() {
    let [span] = spans!("a");
    let enter_often = || capture(|| (0..2000).for_each(|_| span.in_scope(thread::yield_now)));
    let parts = thread::scope(|threads| {
        [(); 3].map(|()| threads.spawn(enter_often)).map(|thread| thread.join().unwrap())
    });
    for part in &parts {
        let records: Vec<_> = part.records().collect();
        assert_eq!(records.len(), 4000);
        for poll in records.chunks(2) {
            assert_eq!(poll[0].instance().unwrap(), poll[1].instance().unwrap());
            assert_eq!(poll[1].poll_ns(), Some(poll[1].time_ns() - poll[0].time_ns()));
        }
    }
}

#[test]
fn a_layer_that_is_replaced_ends_its_spans() {
    let (reloadable, handle) = reload::Layer::new(layer());
    let subscriber = tracing_subscriber::registry().with(reloadable).into();
    let replace = || handle.reload(layer()).unwrap();
    let here = capture(|| {
        with_default(&subscriber, || {
            let _idle = info_span!("idle");
            info_span!("entered").in_scope(replace);
        });
    });
    let ends = here.records().filter(|record| record.kind() == RecordKind::End);
    let ends: HashSet<_> = ends.map(|record| record.name()).collect();
    assert_eq!(ends, ["idle", "entered"].into());

    let from_elsewhere = || thread::scope(|threads| threads.spawn(replace).join().unwrap());
    let elsewhere =
        capture(|| with_default(&subscriber, || info_span!("entered").in_scope(from_elsewhere)));
    assert_eq!(lines(&elsewhere).last().unwrap(), "end entered");
}
