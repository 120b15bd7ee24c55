//! Programs for OCaml's own reader to read, and a mock collector for `rte gc-stats`.

use std::future::{Future, pending, poll_fn};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;

use runtime_events::payload::{Decoder, Encoder, Type};
use runtime_events::runtime::{self, Counter, Phase};
use runtime_events::{DecodeError, EventPayload, event, register, scope, span};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("every-kind-for-ocaml", every_kind),
    ("every-runtime-id", every_runtime_id),
    ("laps-for-ocaml", laps),
    ("flat-out-for-ocaml", flat_out),
    ("collector", collector),
];

#[event("peer.tick")]
struct Tick;

#[event("peer.number")]
struct Number(i64);

#[event("peer.point")]
struct Point {
    x: i32,
    y: i32,
}

#[event("peer.unregistered")]
struct Unregistered<'a> {
    text: &'a str,
}

#[event("peer.query", span)]
struct Query<'a> {
    text: &'a str,
}

/// Encodes as the given number of `b` bytes, without a length prefix.
struct Filler(usize);

impl EventPayload for Filler {
    type Of<'a> = Self;
    const TYPE: Type = Type::opaque("Filler");

    fn encode(&self, out: &mut Encoder<'_>) {
        out.opaque(|bytes| bytes.write_all(&vec![b'b'; self.0]));
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        Ok(Self(input.opaque()?.len()))
    }
}

#[event("peer.blob")]
struct Blob(Filler);

/// Completes on the second poll if `ends` is set, and otherwise never.
#[span("peer.task", fields(ends))]
async fn task(ends: bool) {
    let mut is_ready = false;
    poll_fn(
        |_| if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
    if !ends {
        pending::<()>().await;
    }
}

fn poll_twice(future: impl Future) {
    let mut future = pin!(future);
    for _ in 0..2 {
        _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
}

fn every_kind() {
    Tick.emit();
    checkpoint();
    [-5, 1 << 40].into_iter().for_each(|number| Number(number).emit());
    Point { x: 3, y: -4 }.emit();
    Unregistered { text: "skipped" }.emit();
    checkpoint();
    for length in [0, 7, 8, 1023, 1024, 1025, 3968, 5000] {
        Blob(Filler(length)).emit();
    }
    Tick.emit();
    checkpoint();
    {
        let _outer = scope!("peer.plain");
        let _inner = Query { text: &"q".repeat(5000) }.enter();
    }
    poll_twice(task(true));
    poll_twice(task(false));
    checkpoint();
    register::<i64>("peer.twice").unwrap().write(&1);
    register::<()>("peer.twice").unwrap().write(&());
    register::<(u8, u8)>("peer.twice").unwrap().write(&(2, 3));
    register::<i64>("peer.twice").unwrap().write(&4);
    for last in ["i", "u"] {
        register::<i64>(&format!("{}{last}", "n".repeat(126))).unwrap().write(&5);
    }
    checkpoint();
    thread::spawn(|| Number(6).emit()).join().unwrap();
    runtime_events::pause();
    Number(7).emit();
    runtime_events::resume();
    checkpoint();
}

/// Every phase and counter, and one allocation of each size up to 120 words.
fn every_runtime_id() {
    for phase in (0..).map_while(Phase::from_id) {
        runtime::begin(phase);
        runtime::end(phase);
    }
    for counter in (0..).map_while(Counter::from_id) {
        runtime::counter(counter, u64::from(counter.id()) << 32);
    }
    (0..=120).for_each(runtime::alloc);
    runtime::alloc_flush();
    checkpoint();
}

/// Writes numbered rounds of records, in batches whose sizes are the arguments. Record lengths
/// vary, so that blocks end in padding of every size.
fn laps() {
    Tick.emit();
    let mut rounds = 0..;
    for batch in std::env::args().skip(2) {
        checkpoint();
        for round in rounds.by_ref().take(batch.parse().unwrap()) {
            Number(round as i64).emit();
            let _query = Query { text: &"q".repeat(round * 37 % 4000) }.enter();
            Blob(Filler(round * 101 % 1025)).emit();
            Blob(Filler(1025 + round * 13 % 2944)).emit();
            poll_twice(task(round % 2 == 0));
        }
    }
    checkpoint();
}

/// Two threads that each count up to the argument.
fn flat_out() {
    let count = || {
        for number in 1..=argument(1) {
            let _span = scope!("peer.plain");
            Number(number).emit();
        }
    };
    Tick.emit();
    checkpoint();
    thread::scope(|scope| {
        scope.spawn(count);
        count();
    });
}

/// Two threads with a heap each, and three minor collections on each.
fn collector() {
    let collect = || {
        for _ in 0..3 {
            runtime::begin(Phase::Minor);
            runtime::counter(Counter::MinorPromoted, 80);
            runtime::counter(Counter::MinorAllocated, 800);
            runtime::end(Phase::Minor);
        }
    };
    collect();
    thread::spawn(collect).join().unwrap();
}
