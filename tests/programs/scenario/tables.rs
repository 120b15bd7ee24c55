//! Scenarios for `--by`, `--tree` and narrow terminals. Their durations are for the simulated clock.

use std::future::pending;
use std::time::Duration;

use runtime_events::sources::tokio::spawn;
use runtime_events::sources::tracing::layer;
use runtime_events::{event, record, scope, span};
use runtime_events_tests::checkpoint;
use tokio::task::yield_now;
use tracing::field::Empty;
use tracing::info_span;
use tracing_subscriber::prelude::*;

use crate::basics::flood;
use crate::clock::sleep;
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("tenants", tenants),
    ("tenants-wrapped", tenants_wrapped),
    ("tenant-tasks", tenant_tasks),
    ("many-values", many_values),
    ("typed-fields", typed_fields),
    ("recursive-calls", recursive_calls),
    ("late-name", late_name),
    ("long-fields", long_fields),
];

/// More records than a ring of 64 KiB holds.
const RECORDS_TO_WRAP: u64 = 10_000;

#[event("cache.miss")]
struct CacheMiss;

#[event("mail.sent")]
struct MailSent<'a> {
    tenant: &'a str,
}

#[span("request", fields(route = "/order", tenant))]
fn request(tenant: &str, ms: u64, status: u16) {
    query(ms);
    record!(status = status);
}

#[span("db.query")]
fn query(ms: u64) {
    CacheMiss.emit();
    sleep(ms);
}

/// `big` always takes 100 ms. `acme` takes 2 ms, and once 40 ms.
fn orders() {
    for round in 0..30 {
        request("acme", if round == 20 { 40 } else { 2 }, if round == 20 { 500 } else { 200 });
        if round % 3 == 0 {
            request("big", 100, 200);
        }
    }
}

fn tenants() {
    orders();
    query(1);
    MailSent { tenant: "acme" }.emit();
}

/// Only the history has the orders. Afterwards, the rings have this many usual ones of each tenant.
fn tenants_wrapped() {
    orders();
    let batch = scope!("batch", fields(tenant = "lost"));
    flood(RECORDS_TO_WRAP);
    query(1);
    drop(batch);
    for _ in 0..argument(1) {
        request("acme", 2, 200);
        request("big", 100, 200);
    }
}

#[span("handle")]
async fn handle(tenant: u64) {
    step(3).await;
    spawn(step(5)).await.unwrap();
    // This task begins only after the request has ended.
    spawn(audit());
    record!(tenant = tenant);
}

#[span("step")]
async fn step(ms: u64) {
    yield_now().await;
    sleep(ms);
}

#[span("audit")]
async fn audit() {
    sleep(7);
}

#[span("listen")]
async fn listen() {
    query(1);
    pending::<()>().await;
}

fn tenant_tasks() {
    runtime_events::start().unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        tokio::spawn(listen());
        for tenant in [1, 2, 2] {
            handle(tenant).await;
            yield_now().await;
        }
        // Dropping the runtime would cancel `listen`.
        std::process::exit(0);
    });
}

/// Each job has a user of its own. Late in the run come one that is slow, and one that recurs.
fn many_values() {
    let job = |user: u64, ms| {
        let _job = scope!("job", fields(user));
        sleep(ms);
    };
    let users: u64 = argument(1);
    for user in 0..users {
        job(user, 1);
        if user > users / 2 && user % 100 == 0 {
            job(u64::MAX, 30);
        }
    }
    job(u64::MAX - 1, 20);
}

fn typed_fields() {
    #[derive(runtime_events::EventPayload)]
    struct Peer {
        port: u16,
    }
    tracing_subscriber::registry().with(layer()).init();
    for (port, note) in [(80, ""), (80, "(other)"), (443, "a\x1b[2J")] {
        let (peer, timeout) = (Peer { port }, Duration::from_millis(port.into()));
        let is_tls = port == 443;
        let _call = scope!("call", fields(peer, timeout, is_tls, note));
        drop(info_span!("route", http.route = "/item/{id}"));
    }
}

#[span("walk")]
fn walk(depth: u64) {
    sleep(1);
    if depth > 1 {
        walk(depth - 1);
    }
}

fn alternate(depth: u64) {
    let _even = scope!("even");
    let _odd = scope!("odd");
    sleep(1);
    if depth > 1 {
        alternate(depth - 1);
    }
}

fn recursive_calls() {
    walk(10);
    alternate(200);
}

/// Each request gets its name only after its query.
fn late_name() {
    tracing_subscriber::registry().with(layer()).init();
    for name in ["GET /a", "GET /a", "GET /b"] {
        let request = info_span!("http", otel.name = Empty);
        request.in_scope(|| query(2));
        request.record("otel.name", name);
    }
}

/// Looks up an account, and fails if there is none, or if it has been closed or is being moved.
#[event("注文.倉庫.在庫確認.とても長い名前のイベント.その一.終わりまで続く")]
struct WideName;

/// Queries of 3,000 bytes that differ only in their middle. One is slow, and the last never ends.
fn long_fields() {
    let columns = "column, ".repeat(187);
    let run = |table, ms| {
        let sql = format!("SELECT {columns} FROM {table} WHERE {columns} THE_END");
        let guard = scope!("shop::orders::repository::postgres::load_all", fields(sql = &*sql));
        WideName.emit();
        sleep(ms);
        guard
    };
    for round in 0..20 {
        drop(run("users", if round == 7 { 300 } else { 2 }));
        drop(run("items", 2));
    }
    let _stuck = run("users", 2);
    checkpoint();
}
