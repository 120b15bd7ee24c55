//! Programs with many like span trees, for `--where` to pick from.

use std::task::{Context, Poll, Waker};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Path;
use axum::routing::get;
use http::{Request, Response};
use runtime_events::sources::tokio::spawn;
use runtime_events::sources::tower::{client, server};
use runtime_events::{EventPayload, event, record, scope, sources, span, spanned};
use runtime_events_tests::checkpoint;
use tokio::task::yield_now;
use tower::{Layer, ServiceExt, service_fn};
use tracing::field::Empty;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

use crate::clock::{compute, sleep};
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("pick-jobs", jobs),
    ("pick-front", || run(front())),
    ("pick-back", || run(back())),
    ("pick-tracing", || run(traced())),
    ("pick-tables", || run(tables())),
    ("pick-stranger", stranger),
    ("pick-late", || late(argument(1))),
];

#[derive(EventPayload)]
struct Order {
    id: u128,
}

#[event("order.placed")]
struct Placed {
    order: Order,
}

#[event("log")]
struct Log<'a> {
    message: &'a str,
}

#[event("order.shipped")]
struct Shipped {
    id: u64,
}

#[event("tick")]
struct Tick(u64);

/// A main loop of 20 jobs, with 10 ms of its own before each. Job 7 fails, and job 12 is slow.
fn jobs() {
    let _main = scope!("main", fields(worker = 3_u8));
    for id in 0..20_u64 {
        compute(10);
        job(id, if id % 2 == 0 { "alice" } else { "bob" });
        Placed { order: Order { id: u128::MAX - u128::from(id) } }.emit();
    }
}

#[span("job", fields(user))]
fn job(id: u64, user: &str) {
    Log { message: "started" }.emit();
    drop(scope!("parse", fields(id)));
    for _ in 0..2 {
        let _query = scope!("query");
        sleep(if id == 12 { 100 } else { 1 });
    }
    Log { message: if id == 7 { "it timed out" } else { "done" } }.emit();
    record!(status = if id == 7 { 500_u16 } else { 200 });
}

fn run(scenario: impl Future<Output = ()>) {
    runtime_events::start().unwrap();
    let subscriber = tracing_subscriber::registry().with(sources::tracing::layer());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(scenario);
}

/// Ten requests on one connection. Request `n` is in the trace `n + 0xa0`, whoever serves it.
async fn serve(app: Router, path: &'static str) {
    let connection = spanned!("connection", async move {
        for id in 0..10 {
            let parent = format!("00-{0:032x}-{0:016x}-01", id + 0xa0);
            let request = Request::get(format!("{path}/{id}")).header("traceparent", parent);
            let response = app.clone().oneshot(request.body(Body::empty()).unwrap()).await;
            to_bytes(response.unwrap().into_body(), 100).await.unwrap();
        }
    });
    spawn(connection).await.unwrap();
    spawn(async {}).await.unwrap();
}

async fn front() {
    #[span("item", fields(id))]
    async fn item(id: u32) {
        let stock = service_fn(|_| async { Response::builder().body(Body::empty()) });
        let request = Request::get("http://stock/count").body(()).unwrap();
        client().layer(stock).oneshot(request).await.unwrap();
        // This task begins only after the request has ended.
        spawn(async move { drop(scope!("audit", fields(entry = id + 100))) });
    }
    let app = Router::new().route("/item/{id}", get(async |Path(id): Path<u32>| item(id).await));
    serve(app.layer(server()), "/item").await;
}

async fn back() {
    let count = async |Path(id): Path<u32>| drop(scope!("count", fields(shelf = id + 200)));
    serve(Router::new().route("/count/{id}", get(count)).layer(server()), "/count").await;
}

/// Five requests at once, each with a child on another thread.
async fn traced() {
    let requests = Vec::from_iter((0..5).map(|id| {
        let request = info_span!("request", id = %id, user = ?Some("ann"), http.status = Empty);
        let work = async move {
            yield_now().await;
            let hash = info_span!("hash");
            std::thread::spawn(move || hash.in_scope(|| tracing::warn!(round = id, "slow hash")))
                .join()
                .unwrap();
            tracing::Span::current().record("http.status", 200 + id);
        };
        tokio::spawn(work.instrument(request))
    }));
    for request in requests {
        request.await.unwrap();
    }
}

/// A worker with ten like jobs. Jobs 4 and 8 fail, and job 2 warns. Jobs 6 and 8 have a slow
/// query, and job 4 spawns a slow task.
async fn tables() {
    #[span("db", fields(id, table))]
    async fn db(id: u64, table: &str, ms: u64) {
        sleep(ms);
    }
    #[span("job", fields(id))]
    async fn job(id: u64) {
        db(1000 + id, "users", if id == 8 { 30 } else { 1 }).await;
        db(2000 + id, "orders", if id == 6 { 150 } else { 1 }).await;
        info_span!("mail", sent = Empty).record("sent", id < 3);
        if id == 2 {
            log::warn!("low stock");
        }
        Shipped { id: 5000 + id }.emit();
        spawn(spanned!("audit", async move { sleep(if id == 4 { 60 } else { 10 }) }));
        record!(status = if id == 4 || id == 8 { 500_u16 } else { 200 });
    }
    sources::log::Logger::new(log::LevelFilter::Info).install().unwrap();
    let worker = spanned!("worker", async {
        for id in 0..10 {
            job(id).await;
            yield_now().await;
        }
    });
    spawn(worker).await.unwrap();
    spawn(async {}).await.unwrap();
}

/// A job that takes 5 ms itself, and polls for 50 ms a future that began elsewhere.
fn stranger() {
    let mut has_waited = false;
    let wait = std::future::poll_fn(|_| match std::mem::replace(&mut has_waited, true) {
        true => {
            compute(50);
            Poll::Ready(())
        }
        false => Poll::Pending,
    });
    let mut shared = Box::pin(spanned!("shared", wait));
    let mut poll = || shared.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    assert!(poll().is_pending());
    let _job = scope!("job", fields(id = 1_u8));
    compute(5);
    assert!(poll().is_ready());
}

/// Two jobs. The second has this many events, and gets its status only after a checkpoint.
fn late(events: u64) {
    job(1, "bob");
    checkpoint();
    let upload = scope!("upload");
    (0..events).for_each(|tick| Tick(tick).emit());
    checkpoint();
    record!(status = 500_u16);
    drop(upload);
    checkpoint();
}
