//! General-purpose scenarios, for reading inputs and for `dump`, `stats` and `top`.

use std::future::Future;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::{env, io, process, thread};

use runtime_events::{event, scope, span};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("kinds", kinds),
    ("stepper", stepper),
    ("flood", || flood(argument(1))),
    ("flood-later", flood_later),
    ("late-start", late_start),
    ("echo", echo),
    ("recursion", || recurse(argument(1))),
    ("phases", phases),
    ("empty-spans", empty_spans),
    ("deep-wrap", || wrap_at_depth(argument(1))),
    ("futures", futures),
    ("threads", threads),
    ("many-names", many_names),
    ("hostile-text", hostile_text),
];

#[event("cache.miss")]
struct CacheMiss;

#[event("http.status")]
struct Status(i64);

#[event("http.done")]
struct Done<'a> {
    status: u16,
    path: &'a str,
}

#[event("db.query", span)]
struct Query<'a> {
    table: &'a str,
}

#[event("step")]
struct Step(u64);

/// Writes seven records, covering every kind of event.
fn kinds() {
    let _request = scope!("request");
    CacheMiss.emit();
    Status(-404).emit();
    drop(Query { table: "users" }.enter());
    Done { status: 200, path: "/" }.emit();
}

/// Inside one span, writes a step and two other records before each checkpoint.
fn stepper() {
    let _session = scope!("session");
    for step in 0..8 {
        Step(step).emit();
        Status(200).emit();
        CacheMiss.emit();
        checkpoint();
    }
}

pub fn flood(records: u64) {
    (0..records).for_each(|step| Step(step).emit());
}

fn flood_later() {
    CacheMiss.emit();
    checkpoint();
    flood(argument(1));
    checkpoint();
}

fn late_start() {
    checkpoint();
    kinds();
}

/// Prints its input and two environment variables, and exits with the status in its argument.
fn echo() {
    CacheMiss.emit();
    let input = io::read_to_string(io::stdin()).unwrap();
    let variable = |name| env::var(name).unwrap_or_default();
    println!("{} {} {}", input.trim(), variable("GREETING"), variable("OCAMLRUNPARAM"));
    process::exit(argument(1));
}

#[span("recurse")]
fn recurse(depth: u32) {
    drop(scope!("leaf"));
    if depth > 1 {
        recurse(depth - 1);
    }
}

/// Drops each guard after the next one has been created.
fn phases() {
    let _all = scope!("all");
    let mut phase = scope!("phase");
    for _ in 0..3 {
        drop(std::mem::replace(&mut phase, scope!("phase")));
        drop(scope!("work"));
    }
}

/// Opens `depth` nested spans, then writes enough to overwrite their begin records.
#[span("level")]
fn wrap_at_depth(depth: u32) {
    if depth > 1 {
        return wrap_at_depth(depth - 1);
    }
    flood(50_000);
    drop(scope!("after"));
}

pub async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

#[span("task", fields(yields))]
async fn task(yields: u32) {
    for _ in 0..yields {
        drop(scope!("inside"));
        yield_once().await;
    }
}

#[span("fallible", err)]
fn fallible(fails: bool) -> Result<(), ()> {
    if fails { Err(()) } else { Ok(()) }
}

pub fn poll(future: Pin<&mut impl Future>) {
    _ = future.poll(&mut Context::from_waker(Waker::noop()));
}

/// One task that moves between threads, one that is cancelled, and one that never ends.
fn futures() {
    let mut moving = pin!(task(2));
    poll(moving.as_mut());
    thread::scope(|threads| drop(threads.spawn(|| poll(moving.as_mut()))));
    poll(moving);

    poll(pin!(task(5)));

    let mut forgotten = Box::pin(task(9));
    poll(forgotten.as_mut());
    std::mem::forget(forgotten);

    _ = [true, false, false].map(fallible);
}

/// Four named threads, alive at once, that each write 1,000 steps.
fn threads() {
    let all_recording = std::sync::Barrier::new(4);
    thread::scope(|threads| {
        let workers = [0, 1, 2, 3].map(|number| {
            let work = || {
                for _ in 0..2 {
                    flood(500);
                    all_recording.wait();
                }
            };
            let named = thread::Builder::new().name(format!("worker-{number}"));
            named.spawn_scoped(threads, work).unwrap()
        });
        // The scope alone would not wait until the threads have released their rings.
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

/// Fills the catalog, then fires an event whose schema is published only now.
fn many_names() {
    CacheMiss.emit();
    let registered = (0..).map_while(|n| runtime_events::register::<i64>(&format!("n{n}")).ok());
    registered.for_each(|event| event.write(&1));
    drop(scope!("too-late", fields(reason = "full")));
}

fn hostile_text() {
    #[event("bad\x1b[2J\n\"name\u{9b}\u{202e}")]
    struct Hostile<'a> {
        text: &'a str,
    }
    let thread = thread::Builder::new().name("\x1b]0;title\x07".into());
    let work = || {
        let _span = scope!("span\x1b[31m");
        Hostile { text: "\x1b[1m\r\u{9b}" }.emit();
    };
    thread.spawn(work).unwrap().join().unwrap();
}

/// The events between the spans vary the alignment, so that block boundaries and CPU samples fall
/// on both begin and end records.
fn empty_spans() {
    for round in 0..5000 {
        drop(scope!("empty"));
        (0..round % 3).for_each(|status| Status(status).emit());
    }
}
