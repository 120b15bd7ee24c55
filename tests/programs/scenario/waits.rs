//! A service on a real tokio runtime, in which one request waits for 400 ms. All are for the
//! simulated clock, which advances only while the worker is idle or a task blocks it.

use std::cell::Cell;
use std::os::unix::net::UnixStream as StdStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, Request};
use axum::routing::get;
use runtime_events::sources::tower::{client, server};
use runtime_events::sources::{self, tokio::spawn, tokio::traced};
use runtime_events::{SpanGuard, scope, span};
use tokio::net::UnixStream;
use tokio::sync::{Mutex, RwLock, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tower::{Layer, ServiceExt};
use tower_http::trace::TraceLayer;
use tracing::{Instrument, info_span, instrument};
use tracing_subscriber::prelude::*;

use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("waits", || run(serve(argument::<String>(1).leak()))),
    ("http-waits", || run(http_waits(&argument::<String>(1)))),
    ("slow-job", || run(slow_job())),
    ("idle-waits", || run(idle_waits())),
];

const SLOW_ID: u32 = 50;
const DELAY_MS: u64 = 400;

static SESSIONS: Mutex<()> = Mutex::const_new(());
static PRICES: RwLock<()> = RwLock::const_new(());
static SLOTS: Semaphore = Semaphore::const_new(2);
/// While another thread moves the clock, the worker does not.
static IS_OTHER_THREAD_BUSY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static PARKED: Cell<Option<SpanGuard>> = const { Cell::new(None) };
}

pub fn run(main: impl Future<Output = ()>) {
    runtime_events::start().unwrap();
    let subscriber = tracing_subscriber::registry().with(sources::tracing::layer());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().on_thread_unpark(|| drop(PARKED.take())).on_thread_park(|| {
        PARKED.set(Some(scope!("tokio.park")));
        clock::sleep(u64::from(!IS_OTHER_THREAD_BUSY.load(SeqCst)));
    });
    builder.build().unwrap().block_on(async {
        // This keeps the worker from sleeping in real time.
        tokio::spawn(async {
            loop {
                sleep(1).await;
            }
        });
        main.await;
    });
}

pub async fn sleep(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

/// A request every 10 ms. `fault` says what keeps one of them waiting, and those behind it.
async fn serve(fault: &'static str) {
    let (jobs, mut queue) = mpsc::channel(2);
    tokio::spawn(async move {
        while let Some(id) = queue.recv().await {
            if id == SLOW_ID && fault == "channel" {
                flush().await;
            }
        }
    });
    let mut requests = JoinSet::new();
    for id in 0..150 {
        if id == SLOW_ID {
            start_background(fault);
        }
        let request = handle(id, fault, jobs.clone());
        requests.spawn(traced(request.instrument(info_span!("request", id, uri = "/shop"))));
        sleep(10).await;
    }
    requests.join_all().await;
}

fn start_background(fault: &'static str) {
    match fault {
        "mutex" | "rw-lock" | "semaphore" | "nested-locks" => _ = tokio::spawn(refresh(fault)),
        "traced-holder" | "holder-with-child" => _ = spawn(refresh(fault)),
        "holder-beside-a-sibling" => {
            _ = tokio::spawn(async { tokio::join!(refresh("mutex"), price(300)) })
        }
        "holder-waits-for-a-lock" => {
            spawn(refresh("mutex"));
            spawn(reload_prices());
        }
        "holder-without-span" => drop(tokio::spawn(async {
            let _sessions = SESSIONS.lock().await;
            sleep(DELAY_MS).await;
        })),
        _ => {}
    }
}

#[instrument(skip_all)]
async fn refresh(fault: &str) {
    let _prices = if fault == "rw-lock" { Some(PRICES.write().await) } else { None };
    let _slots = if fault == "semaphore" { Some(SLOTS.acquire_many(2).await) } else { None };
    let is_mutex = _prices.is_none() && _slots.is_none();
    let _sessions = if is_mutex { Some(SESSIONS.lock().await) } else { None };
    match fault {
        "holder-with-child" => (price(DELAY_MS).await, sleep(1).await).0,
        _ => sleep(DELAY_MS).await,
    }
}

#[instrument]
async fn reload_prices() {
    let _prices = PRICES.write().await;
    drop(SESSIONS.lock().await);
}

#[instrument]
async fn flush() {
    sleep(DELAY_MS).await;
}

#[span]
async fn auth(fault: &str) {
    drop(PRICES.read().await);
    let _slot = if matches!(fault, "semaphore" | "nested-locks") {
        Some(SLOTS.acquire().await)
    } else {
        None
    };
    drop(SESSIONS.lock().await);
    sleep(1).await;
}

#[instrument(skip_all)]
async fn price(ms: u64) {
    sleep(ms).await;
}

#[instrument(skip_all)]
async fn quote(ms: u64) {
    price(ms).await;
    sleep(1).await;
}

#[span]
async fn stock(ms: u64) {
    let (sender, reply) = oneshot::channel();
    tokio::spawn(async move { (sleep(ms).await, sender.send(())) });
    reply.await.unwrap();
}

#[instrument(skip_all)]
fn sign(ms: u64) {
    clock::sleep(ms);
}

#[instrument(skip_all)]
async fn read_reply(ms: u64) {
    let (near, mut far) = StdStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    tokio::spawn(async move { (sleep(ms).await, std::io::Write::write_all(&mut far, b"ok")) });
    UnixStream::from_std(near).unwrap().readable().await.unwrap();
}

async fn handle(id: u32, fault: &'static str, jobs: mpsc::Sender<u32>) {
    let slow_or = |usual_ms, slow_ms| if id == SLOW_ID { slow_ms } else { usual_ms };
    let ms = slow_or(1, DELAY_MS);
    auth(fault).await;
    match fault {
        "channel" => jobs.send(id).await.unwrap(),
        "timer" => price(ms).await,
        "socket" => read_reply(ms).await,
        "plain-spawn" => tokio::spawn(quote(ms)).await.unwrap(),
        "our-spawn" => spawn(quote(ms)).await.unwrap(),
        "two-spans" => {
            tokio::spawn(async move { (price(ms).await, stock(1).await).0 }).await.unwrap()
        }
        "child-without-span" => tokio::spawn(sleep(ms)).await.unwrap(),
        "join-set" => _ = JoinSet::from_iter([price(1), price(ms), price(2)]).join_all().await,
        "several-children" => {
            let children = [slow_or(1, 250), ms, slow_or(1, 330)].map(|ms| async move {
                if ms == DELAY_MS { quote(ms).await } else { price(ms).await }
            });
            JoinSet::from_iter(children).join_all().await;
        }
        "child-blocks" => tokio::spawn(async move { sign(ms - 1) }).await.unwrap(),
        "plain-blocking" | "our-blocking" => {
            IS_OTHER_THREAD_BUSY.store(true, SeqCst);
            // The request is suspended before the clock moves.
            let (start, started) = oneshot::channel();
            let work = move || started.blocking_recv().map(|()| sign(ms));
            let child = match fault {
                "our-blocking" => sources::tokio::spawn_blocking(work),
                _ => tokio::task::spawn_blocking(work),
            };
            tokio::spawn(async { start.send(()) });
            child.await.unwrap().unwrap();
            IS_OTHER_THREAD_BUSY.store(false, SeqCst);
        }
        // The branch that decides is not the one that is furthest from its usual time.
        "join" => _ = tokio::join!(price(slow_or(1, 370)), read_reply(slow_or(100, DELAY_MS))),
        "join-without-spans" => {
            _ = tokio::join!(sleep(slow_or(1, 300)), tokio::spawn(price(ms)));
        }
        "select" => tokio::select! {
            biased;
            () = stock(2 * DELAY_MS) => {}
            () = read_reply(ms) => {}
        },
        "timeout" => _ = tokio::time::timeout(Duration::from_millis(DELAY_MS), stock(2 * ms)).await,
        "two-waits" => (sleep(slow_or(1, 300)).await, stock(slow_or(1, 100)).await).0,
        _ => {}
    }
}

/// Connections that stay open for very different times, and a worker that waits for jobs.
async fn idle_waits() {
    let (jobs, mut queue) = mpsc::channel(1);
    let worker =
        spawn(
            async move { while queue.recv().instrument(info_span!("next_job")).await.is_some() {} },
        );
    for id in 0..40 {
        let (near, far) = UnixStream::pair().unwrap();
        let connection = spawn(async move { near.readable().await });
        sleep(if id == 30 { 2000 } else { 10 }).await;
        drop(far);
        connection.await.unwrap().unwrap();
        jobs.send(id).await.unwrap();
    }
    drop(jobs);
    worker.await.unwrap();
}

/// A router whose request 50 waits for a timer, with the layers or the proxy that `how` names.
async fn http_waits(how: &str) {
    let slow = async |Path(id): Path<u32>| price(if id == SLOW_ID { DELAY_MS } else { 1 }).await;
    let routes = Router::new().route("/price/{id}", get(slow));
    let app = match how.trim_end_matches("-hangs-up") {
        "trace-layer-outside" => routes.layer(server()).layer(TraceLayer::new_for_http()),
        "trace-layer-inside" => routes.layer(TraceLayer::new_for_http()).layer(server()),
        // The proxy passes on the `traceparent` that it got, so its request has the same caller.
        _ => {
            let back = routes.layer(server());
            let remote =
                tower::service_fn(move |request| tokio::spawn(back.clone().oneshot(request)));
            let remote = client().layer(remote.map_response(Result::unwrap));
            let forward =
                async move |request: Request| remote.oneshot(request).await.unwrap().map(Body::new);
            Router::new().fallback(forward).layer(server())
        }
    };
    for id in 0..80 {
        let request = Request::get(format!("/price/{id}"));
        let request = request.header("traceparent", format!("00-{0:032x}-{0:016x}-01", id + 1));
        let response = app.clone().oneshot(request.body(Body::empty()).unwrap());
        tokio::select! {
            biased;
            () = sleep(if how.ends_with("-hangs-up") { 300 } else { 9000 }) => {}
            response = response => drop(to_bytes(response.unwrap().into_body(), 100).await),
        }
    }
}

/// Jobs that are no requests, of which one waits long for a message in one of its steps.
async fn slow_job() {
    for id in 0..80 {
        let (sender, mut replies) = mpsc::channel(1);
        let ms = if id == SLOW_ID { DELAY_MS } else { 1 };
        tokio::spawn(async move { (sleep(ms).await, sender.send(()).await) });
        let gather = async { replies.recv().instrument(info_span!("gather")).await };
        traced(gather.instrument(info_span!("job"))).await;
    }
}
