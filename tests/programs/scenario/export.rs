//! Scenarios for `rte export`.

use std::collections::BTreeMap;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;
use std::{mem, thread};

use runtime_events::runtime::{self, Phase};
use runtime_events::sources;
use runtime_events::{EventPayload, event, scope, spanned};
use runtime_events_tests::checkpoint;
use tracing_subscriber::prelude::*;

use crate::basics::poll;
use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("field-types", field_types),
    ("awkward-fields", awkward_fields),
    ("mostly-idle", mostly_idle),
    ("profiled", profiled),
    ("markup-names", markup_names),
    ("spans-around-a-gap", spans_around_a_gap),
    ("requests", || (0..argument(1)).for_each(request)),
    ("linked-tasks", linked_tasks),
    ("calling-service", calling_service),
    ("called-service", called_service),
];

fn on_thread<T: Send>(name: &str, run: impl FnOnce() -> T + Send) -> T {
    let builder = thread::Builder::new().name(name.into());
    thread::scope(|scope| builder.spawn_scoped(scope, run).unwrap().join().unwrap())
}

/// A task is spawned, polled, woken and polled again, each on another thread. Then two spans follow
/// from a third.
fn linked_tasks() {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let mut task = on_thread("spawner", || Box::pin(sources::tokio::traced(receiver)));
    let mut poll = || task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
    assert!(!on_thread("first", &mut poll));
    clock::sleep(20);
    on_thread("waker", || {
        let _reply = scope!("reply");
        sender.send(()).unwrap();
    });
    assert!(on_thread("second", &mut poll));

    let subscriber = tracing_subscriber::registry().with(sources::tracing::layer());
    let _subscriber = tracing::subscriber::set_default(subscriber);
    let batch = tracing::info_span!("batch").entered().exit();
    let cause = tracing::info_span!("cause").entered().exit();
    let effect = tracing::info_span!("effect");
    effect.follows_from(&cause);
    batch.follows_from(&cause);
    drop(cause);
    [effect, batch].iter().for_each(|span| span.in_scope(|| clock::sleep(1)));
}

/// For the simulated clock, on which `called_service` runs during the first of these calls.
fn calling_service() {
    for name in ["caller", "same id again"] {
        on_thread(name, || {
            let _call = scope!("http.client", fields(trace_id = "4bf9", span_id = "00f0"));
            clock::sleep(20);
        });
    }
}

fn called_service() {
    clock::sleep(5);
    for (name, trace_id, parent_id) in [
        ("other trace", "0af7", "00f0"),
        ("other call", "4bf9", "b7ad"),
        ("matching", "4bf9", "00f0"),
    ] {
        on_thread(name, || drop(scope!("http.request", fields(trace_id, parent_id))));
    }
}

#[event("request.size")]
struct Size(u64);

fn request(id: u64) {
    let _request = scope!("request", fields(id, path = "/users"));
    drop(scope!("parse"));
    Size(id).emit();
}

fn field_types() {
    #[derive(EventPayload)]
    struct Point {
        x: i8,
        y: f64,
    }
    #[event("typed", span)]
    struct Typed {
        at: Point,
        list: Vec<u16>,
        empty: Vec<u16>,
        yes: bool,
        wait: Duration,
        long: String,
    }
    let (at, wait) = (Point { x: -1, y: 0.5 }, Duration::from_millis(3));
    let long = "x".repeat(200);
    let _typed = Typed { at, list: vec![7, 8], empty: vec![], yes: true, wait, long }.enter();
    Size(u64::MAX).emit();
}

/// Extreme numbers, and names that collide with each other or with those that `rte` adds.
fn awkward_fields() {
    #[derive(EventPayload)]
    struct Point {
        x: u8,
    }
    #[event("clashes", span)]
    struct Clashes {
        rte_outcome: &'static str,
        at: Point,
        #[payload(rename = "at.x")]
        dotted: u8,
        at_x: u8,
        #[payload(rename = "at.y")]
        distinct: u8,
        thread: Point,
        #[payload(rename = "thread.id")]
        id: u8,
        nan: f32,
    }
    let (fits, lowest, over, wide) = (i64::MAX, i64::MIN, 1_u64 << 63, i128::MIN);
    let (nan, up, down) = (f64::NAN, f32::INFINITY, f64::NEG_INFINITY);
    drop(scope!("extremes", fields(fits, lowest, over, wide, nan, up, down)));
    Size(u64::MAX).emit();
    drop(scope!("alike", fields(keys = BTreeMap::from([(None, 1_u8), (Some(None::<u8>), 2)]))));

    let (at, thread, rte_outcome, nan) = (Point { x: 1 }, Point { x: 5 }, "mine", f32::NAN);
    let clashes = Clashes { rte_outcome, at, dotted: 2, at_x: 3, distinct: 4, thread, id: 6, nan };
    mem::forget(clashes.enter());
    tracing_subscriber::registry().with(runtime_events::sources::tracing::layer()).init();
    mem::forget(tracing::info_span!("repeats", twice = 1, twice = 2).entered());
}

/// 40 ms of work, of which 10 ms are inside an idle span, and 1.4 s of idle time.
fn mostly_idle() {
    fn sleep_in<Guard>(_span: Guard, ms: u64) {
        clock::sleep(ms);
    }
    sleep_in(scope!("work"), 30);
    sleep_in(scope!("tokio.park"), 900);
    runtime::begin(Phase::DomainConditionWait);
    clock::sleep(500);
    runtime::begin(Phase::Minor);
    clock::sleep(10);
    runtime::end(Phase::Minor);
    runtime::end(Phase::DomainConditionWait);
}

/// Spans for made-up samples: an async one with a child, another thread's, and an idle one.
fn profiled() {
    let request = async {
        clock::sleep(10);
        let _validate = scope!("validate");
        clock::sleep(20);
    };
    poll(pin!(spanned!("request", request)));
    for name in ["left", "right"] {
        on_thread(name, || drop((scope!("chore"), clock::sleep(4))));
    }
    clock::sleep(10);
    drop((scope!("tokio.park"), clock::sleep(30)));
}

fn markup_names() {
    let _outer = scope!("</title><script>&;\n");
    drop(scope!("retry 3"));
}

/// One span ends and another begins in the records that a stopped reader loses.
fn spans_around_a_gap() {
    let _all = scope!("all");
    let before = scope!("before");
    checkpoint();
    drop(before);
    let _after = scope!("after");
    (0..30_000).for_each(|size| Size(size).emit());
    checkpoint();
}
