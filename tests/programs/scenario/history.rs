//! A service whose rings wrap, so that only its history has its past.

use std::future::{Future, pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{env, thread};

use runtime_events::sources::tracing::layer;
use runtime_events::{event, scope, span};
use runtime_events_tests::checkpoint;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

use crate::Scenario;
use crate::clock::sleep;

pub const SCENARIOS: &[Scenario] = &[("history", scripted)];

/// More records than a ring of 64 KiB holds.
const TICKS_TO_WRAP: u64 = 10_000;

type Task = Pin<Box<dyn Future<Output = ()>>>;

#[event("tick")]
struct Tick(u64);

#[span("request", err, fields(route, tenant))]
fn request(route: &str, tenant: u64, ms: u64, fails: bool) -> Result<(), ()> {
    let _query = scope!("db.query", fields(table = "orders"));
    sleep(ms);
    if fails { Err(()) } else { Ok(()) }
}

#[span("job", fields(ms))]
async fn job(ms: u64) {
    fetch(ms).await;
}

#[span("fetch")]
async fn fetch(ms: u64) {
    let mut has_waited = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
    sleep(ms);
}

#[span("connection", fields(peer))]
async fn connection(peer: u64) {
    read().await;
}

#[span("read")]
async fn read() {
    pending::<()>().await;
}

#[span("transfer", fields(account))]
async fn transfer(account: &str) {
    lock("ledger").await;
}

#[span("lock", fields(name))]
async fn lock(name: &str) {
    pending::<()>().await;
}

async fn traced_upload() {
    let part = async { pending::<()>().instrument(info_span!("part", number = 3)).await };
    part.instrument(info_span!("upload", file = "a.txt")).await;
}

fn poll(task: &mut Task) -> Poll<()> {
    task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}

fn started(future: impl Future<Output = ()> + 'static) -> Task {
    let mut task: Task = Box::pin(future);
    assert!(poll(&mut task).is_pending());
    task
}

/// Runs each argument, such as `slow=500`, as one step of a script. Times are in milliseconds.
fn scripted() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer())).unwrap();
    let mut open = Vec::new();
    drop(scope!("start-up"));
    for step in env::args().skip(2) {
        let (action, number) = step.split_once('=').unwrap_or((&step, "0"));
        let number: u64 = number.parse().unwrap();
        match action {
            "checkpoint" => checkpoint(),
            "sleep" => sleep(number),
            "wrap" => (0..TICKS_TO_WRAP).for_each(|tick| Tick(tick).emit()),
            // Every tenth fails.
            "quick" => (0..number).for_each(|turn| _ = request("/quick", 0, 0, turn % 10 == 9)),
            // These take 1 ms, 2 ms and so on.
            "ramp" => (1..=number).for_each(|ms| _ = request("/ramp", 0, ms, ms % 10 == 0)),
            "tenants" => (0..number).for_each(|tenant| _ = request("/quick", tenant, 0, false)),
            "slow" => _ = request("/slow", 7, number, false),
            "fail" => _ = request("/fail", 7, number, true),
            "slow-elsewhere" => {
                _ = thread::spawn(move || request("/elsewhere", 7, number, false)).join()
            }
            "job" => assert!(poll(&mut started(job(number))).is_ready()),
            // The rings lose the begins of the job and its child, but not their ends.
            "job-around-wrap" => {
                let mut task = started(job(number));
                (0..TICKS_TO_WRAP).for_each(|tick| Tick(tick).emit());
                assert!(poll(&mut task).is_ready());
            }
            // The rings lose the query, but not the end of the span around it.
            "batch-around-wrap" => {
                let _batch = scope!("batch", fields(size = 5_u8));
                _ = request("/batch", 7, number, false);
                (0..TICKS_TO_WRAP).for_each(|tick| Tick(tick).emit());
            }
            // A reader can see these begin, and then miss their ends.
            "interrupted" => {
                let _import = scope!("import", fields(file = "a.csv"));
                drop(scope!("parse"));
                let _store = scope!("store");
                checkpoint();
                sleep(number);
            }
            "working-child" => {
                let order = info_span!("order");
                info_span!(parent: &order, "hash").in_scope(checkpoint);
            }
            "traced" => info_span!("render", page = "home").in_scope(|| sleep(number)),
            "named" => (0..number).for_each(|turn| {
                let name = if turn % 4 == 0 { "Pay" } else { "List" };
                info_span!("rpc", otel.name = name).in_scope(|| {});
            }),
            "connections" => open.extend((0..number).map(|peer| started(connection(peer)))),
            "transfer" => {
                let _startup = scope!("migrate");
                open.push(started(transfer("ann")));
            }
            "upload" => open.push(started(traced_upload())),
            "close" => open.clear(),
            _ => panic!("`{action}` is not an action"),
        }
    }
    std::mem::forget(open);
}
