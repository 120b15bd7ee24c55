//! A service with one incident, in each way of writing spans. All are for the simulated clock.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::Barrier;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use runtime_events::sources::{self, sync::Mutex};
use runtime_events::{Cursor, scope, span, spanned};
use runtime_events_tests::checkpoint;
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;

use crate::basics::{flood, poll, yield_once};
use crate::clock::{compute, sleep};
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("incident", || serve(&argument::<String>(1), &argument::<String>(2))),
    ("slow-first-job", slow_first_job),
    ("long-storm", long_storm),
    ("rare-error", rare_error),
    ("detached-child", detached_child),
];

const SLOW_ID: u32 = 30;
const DELAY_MS: u64 = 400;
/// With the method and the request's id, this makes 128 bytes of text.
const URI: &str =
    "/warehouses/north-east/aisles/frozen/shelves/upper/products/ice-cream/reviews/new";
const REQUEST_ID: &str = "0af7651916cd43dd8448eb211c80319c-b7ad6b716920";

static PRICES: Mutex<()> = Mutex::new(());

/// Lets an hour pass, and overwrites every ring of 64 KiB, whether or not its thread has ended.
pub fn an_hour_later() {
    const THREADS: usize = 8;
    const RECORDS: u64 = 6000;
    sleep(3_600_000);
    let all = Barrier::new(THREADS);
    thread::scope(|threads| {
        for _ in 0..THREADS {
            threads.spawn(|| (flood(1), all.wait(), flood(RECORDS)));
        }
        flood(RECORDS);
    });
    checkpoint();
}

fn serve(style: &str, cause: &str) {
    runtime_events::start().unwrap();
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    for id in 0..40 {
        let (method, uri, request_id) = ("GET", URI, REQUEST_ID);
        let cause = if id == SLOW_ID { cause } else { "none" };
        let traced = || info_span!("request", id, method, uri, request_id);
        let is_tracing = style.starts_with("tracing");
        match style {
            "sync" => {
                let _request = scope!("request", fields(id, method, uri, request_id));
                let _query = scope!("query", fields(table = "orders"));
                block_on(query(cause, is_tracing));
            }
            "async" => block_on(spanned!(
                "request",
                fields(id, method, uri, request_id),
                spanned!("query", fields(table = "orders"), query(cause, is_tracing))
            )),
            "tracing-sync" => traced().in_scope(|| {
                info_span!("query", table = "orders").in_scope(|| block_on(query(cause, true)))
            }),
            _ => {
                let span = || info_span!("query", table = "orders");
                block_on(async { query(cause, true).instrument(span()).await }.instrument(traced()))
            }
        }
    }
}

thread_local! {
    /// What the executor does before its next poll.
    static BETWEEN_POLLS: Cell<&'static str> = const { Cell::new("") };
}

fn block_on(future: impl Future<Output = ()> + Send) {
    let is_done = |future: Pin<&mut (dyn Future<Output = ()> + Send)>| {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    };
    let mut future = pin!(future);
    while !is_done(future.as_mut()) {
        match BETWEEN_POLLS.take() {
            "hog" => {
                poll(pin!(spanned!("resize", fields(width = 640), async { compute(DELAY_MS) })))
            }
            "idle" => drop((scope!("tokio.park"), sleep(DELAY_MS))),
            "moves" => {
                let finish = || while !is_done(future.as_mut()) {};
                return thread::scope(|threads| _ = threads.spawn(finish));
            }
            _ => {}
        }
    }
}

async fn query(cause: &str, is_tracing: bool) {
    sleep(2);
    BETWEEN_POLLS.set(["hog", "idle", "moves"].into_iter().find(|how| *how == cause).unwrap_or(""));
    yield_once().await;
    match cause {
        "blocked" | "moves" => sleep(DELAY_MS),
        "running" => compute(DELAY_MS),
        "calls" => (0..DELAY_MS).for_each(|_| fetch(1)),
        "short-calls" => (0..40_000).for_each(|_| fetch(0)),
        "fails" if is_tracing => _ = traced_save(7),
        "fails" => _ = save(7),
        "lock" => wait_for_the_lock(),
        "child" => {
            let child = if is_tracing { info_span!("sign", key = 7) } else { Span::none() };
            let sign = || child.in_scope(|| fetch(DELAY_MS));
            thread::scope(|threads| _ = named("signer").spawn_scoped(threads, sign));
            // The simulated clock does not count the join as blocking.
            sleep(1);
        }
        _ => {}
    }
}

#[span("save", fields(order), err(Display))]
fn save(order: u32) -> Result<(), &'static str> {
    Err("disk full")
}

#[tracing::instrument(name = "save", err)]
fn traced_save(order: u32) -> Result<(), &'static str> {
    Err("disk full")
}

#[span("fetch")]
fn fetch(ms: u64) {
    sleep(ms);
}

/// A job that fetches and then renders.
fn job(fetch_ms: u64, render_ms: u64) {
    let _job = scope!("job");
    fetch(fetch_ms);
    let _render = scope!("render");
    sleep(render_ms);
}

/// Nothing is typical yet when the first job ends, and its longest child takes its usual time.
fn slow_first_job() {
    job(600, 500);
    (0..40).for_each(|_| job(600, 1));
}

/// Slow fetches come to outnumber all earlier jobs. Late among them, one job also renders slowly.
fn long_storm() {
    (0..300).for_each(|_| job(5, 2));
    (0..500).for_each(|number| job(150, if number == 490 { 35 } else { 2 }));
    (0..600).for_each(|_| job(5, 2));
}

#[span("pay", fields(order), err(Display))]
fn pay(order: u32, error: &str) -> Result<(), String> {
    Err(format!("{error} for order {order}"))
}

fn rare_error() {
    for order in 0..100 {
        _ = pay(order, if order == 50 { "ledger is corrupt" } else { "card declined" });
    }
}

/// The request has ended, but its child never does.
fn detached_child() {
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    let audit = info_span!("request").in_scope(|| info_span!("audit"));
    sleep(5);
    audit.in_scope(|| {});
    std::mem::forget(audit);
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into())
}

fn wait_for_the_lock() {
    let (locked, mut cursor) = (Barrier::new(2), Cursor::current().unwrap());
    let reload = || {
        let _reload = scope!("reload", fields(source = "db-2"));
        let _held = PRICES.lock();
        locked.wait();
        loop {
            match cursor.read().unwrap() {
                Some(record) if record.name() == "sync.wait" => break,
                Some(_) => {}
                None => thread::sleep(Duration::from_millis(5)),
            }
        }
        sleep(DELAY_MS);
    };
    thread::scope(|threads| {
        named("reloader").spawn_scoped(threads, reload).unwrap();
        locked.wait();
        drop(PRICES.lock());
    });
}
