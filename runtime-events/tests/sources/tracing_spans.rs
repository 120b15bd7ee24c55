//! However a `tracing` span is entered and closed, it is one instance and nests in every ring.

use std::collections::HashSet;
use std::thread;

use runtime_events::RecordKind;
use runtime_events::sources::tracing::layer;
use runtime_events::testing::Captured;
use tracing::dispatcher::with_default;
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

use crate::support::{capture, lines, on_new_thread, subscriber, traced};

/// Creates each span at a callsite that the layer has already seen being entered.
fn from_entered_callsites<const N: usize>(make: [fn() -> Span; N]) -> [Span; N] {
    make.map(|make| {
        make().in_scope(|| {});
        make()
    })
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
    assert_eq!(captured.records().last().unwrap().recorded_polls(), Some(2));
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
fn concurrent_entries_are_polls_of_one_instance() {
    let [span] = spans!("a");
    let mut second = None;
    let first = capture(|| {
        span.in_scope(|| second = Some(on_new_thread(|| drop(span.enter()))));
        drop(span);
    });
    let second = second.unwrap();
    assert_eq!(lines(&first), ["begin a", "suspend a", "end a"]);
    assert_eq!(lines(&second), ["resume a", "suspend a"]);
    assert_eq!(instances(&first), instances(&second));
    let polls_ns = first.records().chain(second.records()).filter_map(|record| record.poll_ns());
    assert_eq!(first.records().last().unwrap().busy_ns(), Some(polls_ns.sum()));
}

#[test]
fn a_span_lasts_until_its_last_exit() {
    let [request, idle] = spans!("request", "idle");
    let subscriber = request.with_subscriber(|(_, subscriber)| subscriber.clone()).unwrap();
    let _default = tracing::dispatcher::set_default(&subscriber);
    let captured = capture(|| {
        let job = request.in_scope(|| info_span!("job"));
        drop(request);
        job.in_scope(|| {});
        drop(job);
        idle.in_scope(|| {});
        drop(idle);
    });
    for (name, is_outlived) in [("request", true), ("idle", false)] {
        let records: Vec<_> = captured.records().filter(|record| record.name() == name).collect();
        let [begin, exit, end] = records[..] else { panic!("{records:?}") };
        assert_eq!(end.duration_ns(), Some(exit.time_ns() - begin.time_ns()));
        assert_eq!(end.is_outlived(), is_outlived);
    }
}

#[test]
fn only_the_span_that_a_panic_leaves_is_marked() {
    let [bystander, culprit] = spans!("bystander", "culprit");
    let captured = capture(|| {
        bystander.in_scope(|| {});
        let unwinding = std::panic::AssertUnwindSafe(|| {
            let _closed_while_unwinding = bystander;
            culprit.in_scope(|| std::panic::resume_unwind(Box::new(())))
        });
        std::panic::catch_unwind(unwinding).unwrap_err();
        drop(culprit);
    });
    let panicked = captured.records().filter(|record| record.panicked());
    assert_eq!(Vec::from_iter(panicked.map(|record| record.name())), ["culprit"]);
}

#[test]
fn other_ways_to_enter_a_span_add_no_instance() {
    let subscriber = subscriber();
    let captured = capture(|| {
        with_default(&subscriber, || {
            let entered = info_span!("a").entered();
            Span::none().or_current().in_scope(|| {});
            let span = entered.exit();
            span.follows_from(&span).clone().entered().exit().in_scope(|| {});
        });
    });
    assert_eq!(instances(&captured).len(), 1);
    assert_eq!(lines(&captured).iter().filter(|line| *line == "end a").count(), 1);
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
    assert_eq!(
        lines(&capture(move || std::mem::forget(a.enter()))),
        ["begin a", "suspend a", "end a"]
    );
}

#[test]
fn an_instrumented_future_is_one_instance_with_no_count_of_polls() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let future = || tokio::task::yield_now().instrument(info_span!("future"));
    let captured = traced(|| runtime.block_on(future()));
    assert_eq!(instances(&captured).len(), 1);
    assert_eq!(captured.records().last().unwrap().polls(), None);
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
    assert_eq!(HashSet::<u64>::from_iter(parts.iter().flat_map(instances)).len(), 1);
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
fn a_span_outlasts_a_reload_of_the_layers_filter() {
    let (filter, handle) = reload::Layer::new(LevelFilter::INFO);
    let subscriber = tracing_subscriber::registry().with(layer().with_filter(filter)).into();
    let captured = capture(|| {
        with_default(&subscriber, || {
            let _kept = info_span!("kept").entered();
            handle.reload(LevelFilter::WARN).unwrap();
            info_span!("hidden").in_scope(|| {});
        });
    });
    assert_eq!(instances(&captured).len(), 1);
    assert_eq!(lines(&captured).last().unwrap(), "end kept");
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

    let mut elsewhere = None;
    let here = capture(|| {
        let span = with_default(&subscriber, || info_span!("entered"));
        span.in_scope(|| elsewhere = Some(on_new_thread(replace)));
    });
    assert_eq!(lines(&elsewhere.unwrap()), ["end entered"]);
    assert!(here.records().last().unwrap().is_held());
}
