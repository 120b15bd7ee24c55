//! Scenarios with the tower layers, for `rte serve --otlp`. No request leaves the process.

use std::convert::Infallible;
use std::future::pending;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use http::{Request, Response};
use runtime_events::sources::tokio::spawn;
use runtime_events::sources::tower::{client, server};
use runtime_events::{sources, spanned};
use runtime_events_tests::checkpoint;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::trace::TraceLayer;
use tracing::{info_span, instrument};
use tracing_subscriber::prelude::*;

use crate::{Scenario, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("open-connection", || run(open_connection())),
    ("slow-request", || run(slow_request())),
    ("grpc-proxy", || run(grpc_proxy())),
    ("unrelated-traces", || run(unrelated_traces())),
];

const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn run(scenario: impl Future<Output = ()>) {
    runtime_events::start().unwrap();
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(scenario);
}

fn incoming(path: &str) -> Request<Body> {
    Request::get(path).header("traceparent", TRACEPARENT).body(Body::empty()).unwrap()
}

/// Calls a service that takes `ms` to answer that it is unavailable.
async fn call_stock(ms: u64) {
    let stock = service_fn(move |_| async move {
        clock::sleep(ms);
        Response::builder().status(503).body(Body::empty())
    });
    let request = Request::get("http://stock:8080/count/7").body(()).unwrap();
    client().layer(stock).oneshot(request).await.unwrap();
}

#[instrument]
async fn item() {
    spawn(call_stock(0)).await.unwrap();
    spawn(pending::<()>());
    yield_now().await;
    // This task begins only after the request has ended.
    spawn(spanned!("audit", async {}));
}

/// One request, inside tower-http's span, in a connection and an accept loop that never end.
async fn open_connection() {
    let app = Router::new().route("/item/{id}", get(item));
    let app = app.layer(server()).layer(TraceLayer::new_for_http());
    let (served, is_served) = oneshot::channel();
    spawn(async {
        spawn(async {
            app.oneshot(incoming("/item/7?key=hush")).await.unwrap();
            served.send(()).unwrap();
            pending::<()>().await;
        });
        spawn(spanned!("health-check", async {}));
        pending::<()>().await;
    });
    is_served.await.unwrap();
    spawn(async {}).await.unwrap();
    checkpoint();
}

async fn slow_request() {
    let app = Router::new().route("/item/{id}", get(|| spanned!("item", call_stock(300))));
    app.layer(server()).oneshot(incoming("/item/7")).await.unwrap();
}

/// Forwards a call with all its headers.
async fn grpc_proxy() {
    let backend = service_fn(|_| async move {
        Response::builder().header("grpc-status", "5").body(Body::empty())
    });
    let proxy = server().layer(client().layer(backend));
    proxy.oneshot(incoming("/shop.Stock/Count")).await.unwrap();
}

/// A call from outside any request, and a span that follows from a request's.
async fn unrelated_traces() {
    spanned!("job", call_stock(0)).await;
    let handler = service_fn(|_| async move {
        let order = info_span!("order");
        info_span!(parent: None, "batch").follows_from(&order).in_scope(|| ());
        Ok::<_, Infallible>(Response::new(Body::empty()))
    });
    server().layer(handler).oneshot(incoming("/order")).await.unwrap();
}
