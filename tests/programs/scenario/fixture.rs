//! The program of `tests/fixtures/format-1-additions`. It writes each kind of content that the
//! first release did not, on the real clock, and then crashes.

use std::future::pending;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{panic, ptr, thread};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::routing::get;
use runtime_events::payload::Histogram;
use runtime_events::sources::sync::Mutex;
use runtime_events::sources::{self, tokio::spawn};
use runtime_events::{event, record, scope, span, spanned};
use runtime_events_tests::checkpoint;
use tower::{Layer, ServiceExt};
use tracing::info_span;
use tracing_subscriber::prelude::*;

use crate::{Scenario, clock};

pub const SCENARIOS: &[Scenario] = &[("fixture", fixture)];

const SLOW: Duration = Duration::from_millis(60);

static STOCK: Mutex<()> = Mutex::new(());

fn fixture() {
    sources::crash::install();
    runtime_events::start().unwrap();
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    let _main = scope!("main");

    // The thread stays, so that no other takes its ring.
    let (done, is_done) = std::sync::mpsc::channel();
    start_thread("a-thread-whose-ring-has-wrapped", move || {
        make_incidents();
        run_async(leave_spans_open());
        (0..70).for_each(|_| Filler(&".".repeat(1000)).emit());
        done.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    is_done.recv().unwrap();
    checkpoint();

    emit_values();
    _ = parse("7");
    _ = parse("seven");
    drop(runtime_events::register_span::<u32>("plugin.load").unwrap().enter(&3));
    trace();
    run_async(call_a_service());
    {
        let _crunch = scope!("crunch");
        compute();
        thread::sleep(SLOW);
    }
    clock::step_utc(3600);
    thread::sleep(SLOW);
    Switch(2).emit();
    _ = panic::catch_unwind(give_up);

    let _stock = STOCK.lock();
    start_thread("waiter", || drop(STOCK.lock()));
    thread::sleep(SLOW);
    crash();
}

fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(work).unwrap();
}

/// Never drops the runtime, which would end the spans that are open.
fn run_async(main: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    Box::leak(Box::new(runtime)).block_on(main);
}

#[event("filler")]
struct Filler<'a>(&'a str);

/// After some typical jobs, one waits for a lock, one makes many calls, and one fails.
fn make_incidents() {
    let job = |tenant: &str, calls: u32| {
        let _job = scope!("job", fields(tenant));
        for _ in 0..calls {
            let _step = scope!("job.step");
            drop(STOCK.lock());
            thread::sleep(Duration::from_millis(1));
        }
        record!(calls);
    };
    (0..8).for_each(|_| job("acme", 1));
    job("acme", 30);
    let (locked, is_locked) = std::sync::mpsc::channel();
    thread::scope(|threads| {
        threads.spawn(|| {
            let _restock = scope!("restock", fields(shelf = 4_u8));
            let _stock = STOCK.lock();
            locked.send(()).unwrap();
            thread::sleep(2 * SLOW);
        });
        is_locked.recv().unwrap();
        job("acme", 1);
    });
    job("globex", 1);
    // These are more values than a span has keys for.
    (0..70_u8).for_each(|tenant| drop(scope!("bill", fields(tenant))));
    _ = parse("lost");
    run_async(wait_for_a_holder());
    run_async(wait_behind_a_hog());
}

#[span("parse", ret, err(Display))]
fn parse(text: &str) -> Result<u32, std::num::ParseIntError> {
    record!(length = text.len());
    text.parse()
}

async fn wait_for_a_holder() {
    static SESSIONS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    spawn(spanned!("refresh", async {
        let _sessions = SESSIONS.lock().await;
        tokio::time::sleep(SLOW).await;
    }));
    spawn(spanned!("login", async { drop(SESSIONS.lock().await) })).await.unwrap();
}

async fn wait_behind_a_hog() {
    let victim = spawn(spanned!("victim", tokio::task::yield_now()));
    spawn(spanned!("hog", async { thread::sleep(SLOW) }));
    victim.await.unwrap();
}

async fn leave_spans_open() {
    tokio::spawn(spanned!("session", fields(user = "ada"), spanned!("idle", pending::<()>())));
    tokio::task::yield_now().await;
}

#[event("fiber.switch", id)]
struct Switch(u64);

/// Share of one core.
#[event("cpu.load", unit = "ratio")]
struct Load(f64);

#[event("gc.pause")]
struct Pause(Duration);

#[event("db.row", disabled)]
struct Row;

#[event("packet.route", unit = "ns")]
struct Routing(Histogram);

#[event("order.placed")]
struct Placed {
    #[payload(serde)]
    order: serde_json::Value,
    notes: std::collections::BTreeMap<&'static str, u8>,
}

#[event("reserved.types")]
struct Reserved {
    uuid: uuid::Uuid,
    date: jiff::civil::Date,
    time: jiff::civil::Time,
    date_time: jiff::civil::DateTime,
    timestamp: jiff::Timestamp,
    zoned: jiff::ZonedDateTime,
    duration: jiff::SignedDuration,
    method: http::Method,
    status: http::StatusCode,
}

fn emit_values() {
    Switch(1).emit();
    Load(0.25).emit();
    Pause(Duration::from_millis(3)).emit();
    Row.emit();

    let mut routing = Routing(Histogram::new());
    (1..=100).for_each(|ns| routing.0.record(ns));
    routing.emit();

    let order =
        serde_json::json!({ "items": ["tea", null], "cents": 350, "email": "a@example.org" });
    Placed { order, notes: [("email", 1), ("gift", 2)].into() }.emit();

    let date_time = jiff::civil::date(2024, 2, 29).at(13, 45, 0, 250_000_000);
    let zoned = date_time.to_zoned_datetime(jiff::tz::TimeZone::UTC).unwrap();
    Reserved {
        uuid: uuid::uuid!("67e55044-10b1-426f-9247-bb680e5fe0c8"),
        date: date_time.date(),
        time: date_time.time(),
        date_time,
        timestamp: zoned.timestamp(),
        zoned,
        duration: jiff::SignedDuration::from_millis(-1500),
        method: http::Method::GET,
        status: http::StatusCode::NOT_FOUND,
    }
    .emit();
}

/// A `tracing` span that has a child with an explicit parent, and ends before it.
fn trace() {
    let batch = info_span!("batch", otel.name = "nightly");
    batch.in_scope(|| {});
    let upload = info_span!(parent: &batch, "upload");
    let cleanup = info_span!(parent: None, "cleanup");
    cleanup.follows_from(&upload);
    upload.in_scope(|| cleanup.in_scope(|| {}));
}

async fn call_a_service() {
    let routes = Router::new().route("/item/{id}", get(wait_for_a_holder));
    let service = sources::tower::client().layer(routes.layer(sources::tower::server()));
    let request = Request::get("http://shop.example/item/7")
        .header("traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
    let response = service.oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
    to_bytes(Body::new(response.into_body()), 100).await.unwrap();
}

#[inline(never)]
fn compute() {
    let start = Instant::now();
    while start.elapsed() < SLOW {
        black_box((0..10_000_u64).map(black_box).sum::<u64>());
    }
}

#[inline(never)]
fn give_up() {
    panic!("no such table");
}

#[inline(never)]
fn crash() {
    // SAFETY: this is not safe: the fixture needs the fault.
    unsafe { ptr::without_provenance_mut::<u64>(8).write_volatile(1) };
}
