//! A guard that is held across an await marks its span, and makes it the parent of no other task.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use runtime_events::testing::Captured;
use runtime_events::{RecordKind, spanned};
use tracing::{Instrument, info_span};

use crate::support::{capture, lines, on_new_thread, parents, subscriber, traced};

/// Unlike tokio's own, this lets tasks resume in the order in which they yielded.
fn yield_now() -> impl Future<Output = ()> {
    let mut has_yielded = false;
    std::future::poll_fn(move |context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
}

/// Each use is a callsite of its own, which the layer knows nothing about.
macro_rules! holds_a_guard {
    () => {
        async {
            let span = info_span!("read");
            let _guard = span.enter();
            yield_now().await;
        }
    };
}

/// Polls each future in turn, with no runtime and so with no task ids.
fn interleave<F: Future<Output = ()>>(count: usize, make: impl Fn() -> F) {
    let mut futures: Vec<Pin<Box<F>>> = (0..count).map(|_| Box::pin(make())).collect();
    let mut context = Context::from_waker(Waker::noop());
    while !futures.is_empty() {
        futures.retain_mut(|future| future.as_mut().poll(&mut context).is_pending());
    }
}

fn count(lines: &[String], wanted: &str) -> usize {
    lines.iter().filter(|line| *line == wanted).count()
}

/// The spans that ended with the mark, which then have no busy time.
fn held(captured: &Captured) -> Vec<&str> {
    let ends = captured.records().filter(|record| record.kind() == RecordKind::End);
    let held = ends.inspect(|end| assert_eq!(end.is_held(), end.busy_ns().is_none()));
    held.filter(|end| end.is_held()).map(|end| end.name()).collect()
}

#[test]
fn inside_a_native_span() {
    let captured = traced(|| interleave(9, || spanned!("handler", holds_a_guard!())));
    assert_eq!(parents(&captured), [" > handler", "handler > read"].repeat(9));
    assert_eq!(held(&captured), ["read"; 9]);
}

#[test]
fn inside_a_tracing_span() {
    let captured = traced(|| interleave(9, || holds_a_guard!().instrument(info_span!("handler"))));
    let parents = parents(&captured);
    assert_eq!((count(&parents, " > handler"), count(&parents, "handler > read")), (9, 9));
    assert_eq!(held(&captured), ["read"; 9]);

    let alone = traced(|| interleave(1, || holds_a_guard!().instrument(info_span!("handler"))));
    assert_eq!(held(&alone), ["read"]);
}

#[test]
fn in_tasks_with_no_other_span() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let captured = traced(|| {
        runtime.block_on(async {
            for task in [(); 9].map(|()| tokio::spawn(holds_a_guard!())) {
                task.await.unwrap();
            }
        })
    });
    assert_eq!(parents(&captured), [" > read"; 9]);
    assert_eq!(held(&captured), ["read"; 9]);
}

#[test]
fn an_exit_on_another_thread_ends_the_span_although_a_handle_remains() {
    let mut elsewhere = None;
    let subscriber = subscriber();
    let here = capture(|| {
        tracing::dispatcher::with_default(&subscriber, || {
            let span = info_span!("moved");
            let guard = span.enter();
            elsewhere = Some(on_new_thread(|| drop(guard)));
            info_span!("next").in_scope(|| {});
        });
    });
    assert_eq!(held(&elsewhere.unwrap()), ["moved"]);
    assert_eq!(parents(&here), [" > moved", " > next"]);
    assert_eq!(count(&lines(&here), "end moved"), 0);
    let late = here.records().filter(|record| record.is_held());
    assert_eq!(Vec::from_iter(late.map(|record| record.kind())), [RecordKind::Suspend]);
}

#[test]
fn replacing_one_guard_with_the_next_is_no_await() {
    let captured = traced(|| {
        let mut _guard = info_span!("start").entered();
        for _ in 0..3 {
            _guard = info_span!(parent: None, "step").entered();
            info_span!("work").in_scope(|| {});
        }
    });
    assert_eq!(count(&parents(&captured), "step > work"), 3);
    assert_eq!(held(&captured), [""; 0]);
}

#[test]
fn a_runtime_inside_a_task_is_no_await() {
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (outer, subscriber) = (runtime(), subscriber());
    let request = move || {
        let _default = tracing::dispatcher::set_default(&subscriber);
        capture(|| {
            let _request = info_span!("request").entered();
            let inner = runtime();
            inner.block_on(inner.spawn(async { info_span!("inner").in_scope(|| {}) })).unwrap();
            info_span!("after").in_scope(|| {});
        })
    };
    let captured = outer.block_on(outer.spawn_blocking(request)).unwrap();
    assert_eq!(parents(&captured), [" > request", " > inner", "request > after"]);
    let ends = Vec::from_iter(captured.records().filter(|end| end.kind() == RecordKind::End));
    assert!(ends.len() == 3 && !ends.iter().any(|end| end.is_held()), "{captured:?}");
}

#[test]
fn a_field_recorded_after_a_held_guard_begins_no_instance() {
    let captured = traced(|| {
        let span = info_span!("read", rows = tracing::field::Empty);
        let guard = span.enter();
        on_new_thread(|| drop(guard));
        span.record("rows", 3);
    });
    assert_eq!(parents(&captured), [" > read"]);
    let instance = |record: runtime_events::Record<'_>| record.instance();
    let fields = captured.records().find(|record| record.name() == "tracing.fields");
    assert_eq!(fields.and_then(instance), captured.records().next().and_then(instance));
}
