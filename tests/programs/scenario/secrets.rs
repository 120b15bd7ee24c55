//! A service that records a secret in every place that can hold one. It is for the simulated clock.
//!
//! Each text is `SECRET-` and the name of its place.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::{panic, process};

use axum::body::{Body, to_bytes};
use http::{Request, Response};
use runtime_events::sources::log::Logger;
use runtime_events::sources::tokio::spawn;
use runtime_events::sources::tower::server;
use runtime_events::{EventPayload, event, record, span};
use runtime_events_tests::{SECRET_NUMBERS, SECRET_TRACE_ID, checkpoint};
use serde_json::json;
use tokio::sync::Mutex;
use tower::{Layer, ServiceExt, service_fn};
use tracing::field::Empty;
use tracing::{Span, info_span, instrument};

use crate::waits::{run, sleep};
use crate::{Scenario, argument, clock};

/// The argument is how many other events follow the secrets.
pub const SCENARIOS: &[Scenario] = &[("secrets", || run(serve(argument(1))))];

static SESSIONS: Mutex<()> = Mutex::const_new(());

#[event("signup")]
struct Signup {
    plan: String,
    user: User,
    devices: Vec<Device>,
    headers: BTreeMap<String, String>,
    pairs: Vec<(String, String)>,
    limits: BTreeMap<String, u64>,
    #[payload(serde)]
    settings: serde_json::Value,
}

#[derive(EventPayload)]
struct User {
    email: String,
    card: Card,
}

#[derive(EventPayload)]
enum Card {
    Debit { pin: u64 },
}

#[derive(EventPayload)]
struct Device {
    token: Option<String>,
}

#[event("account.balance")]
struct Balance(u64);

#[event("note")]
struct Note<'a>(&'a str);

#[event("tick")]
struct Tick;

async fn serve(ticks: u32) {
    Logger::new(log::LevelFilter::Info).install().unwrap();
    spawn(session("SECRET-open"));
    for turn in 0..30 {
        let ms = if turn == 20 { 400 } else { 1 };
        _ = login("alice", "SECRET-begin", ms);
        upload(&"SECRET-cut".repeat(30), ms);
        bill("SECRET-key", ms);
        _ = page(ms);
        let holder = spawn(refresh("SECRET-waker", ms));
        let waiter = spawn(ask_server());
        _ = tokio::join!(holder, waiter);
    }
    events();
    (0..ticks).for_each(|_| Tick.emit());
    checkpoint();
    // The session stays open.
    process::exit(0);
}

#[span("session", fields(token))]
async fn session(token: &str) {
    pending::<()>().await;
}

#[span("login", fields(name, password, pin = SECRET_NUMBERS[0]), err(Display))]
fn login(name: &str, password: &str, ms: u64) -> Result<(), &'static str> {
    record!(token = "SECRET-late");
    clock::sleep(ms);
    if ms > 1 { Err("SECRET-err") } else { Ok(()) }
}

#[span("upload", fields(password))]
fn upload(password: &str, ms: u64) {
    clock::sleep(ms);
}

#[span("bill", fields(tenant))]
fn bill(tenant: &str, ms: u64) {
    clock::sleep(ms);
}

#[instrument(skip_all, err, fields(method = "GET", uri = "/users/SECRET-route", token = Empty))]
fn page(ms: u64) -> Result<(), &'static str> {
    Span::current().record("token", "SECRET-recorded");
    info_span!("query", otel.name = "SECRET-otel").in_scope(|| clock::sleep(ms));
    if ms > 1 { Err("SECRET-instrument") } else { Ok(()) }
}

#[span("refresh", fields(token))]
async fn refresh(token: &str, ms: u64) {
    let _sessions = SESSIONS.lock().await;
    sleep(ms).await;
}

async fn answer(_: Request<Body>) -> Result<Response<Body>, Infallible> {
    drop(SESSIONS.lock().await);
    Ok(Response::new(Body::empty()))
}

async fn ask_server() {
    let handler = service_fn(answer);
    let request = Request::get("/reset/SECRET-path")
        .header("traceparent", format!("00-{SECRET_TRACE_ID}-00000000000000a1-01"));
    let response = server().layer(handler).oneshot(request.body(Body::empty()).unwrap()).await;
    to_bytes(Body::new(response.unwrap().into_body()), 100).await.unwrap();
}

fn events() {
    let entry = |key: &str, value: &str| (key.to_owned(), value.to_owned());
    let [_, in_enum, in_map, in_serde, alone] = SECRET_NUMBERS;
    Signup {
        plan: "free".into(),
        user: User { email: "SECRET-nested".into(), card: Card::Debit { pin: in_enum } },
        devices: vec![Device { token: Some("SECRET-item".into()) }],
        headers: [entry("Authorization", "SECRET-map"), entry("accept", "text/plain")].into(),
        pairs: vec![entry("authorization", "SECRET-pair")],
        limits: [("pin".into(), in_map), ("seats".into(), 3)].into(),
        settings: json!({"keys": [{"password": "SECRET-serde", "pin": in_serde}], "theme": "dark"}),
    }
    .emit();
    Balance(alone).emit();
    Note("SECRET-unnamed").emit();
    tracing::info!(name: "greeting", password = "SECRET-tracing", "hello, SECRET-message");
    log::info!(token = "SECRET-keyvalue"; "hello, SECRET-log");
    _ = panic::catch_unwind(|| panic!("SECRET-panic"));
}
