//! The service of `examples/http.rs --healthy`, without a recorder. Each program beside this
//! library adds one.
//!
//! The example cannot be included, because it names runtime-events. The driver's test
//! `the_service_is_the_examples` fails if the two differ.

use std::io;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::routing::{MethodRouter, get};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tracing::instrument;

static IS_HEALTHY: AtomicBool = AtomicBool::new(false);
static QUERIES_RUNNING: AtomicU32 = AtomicU32::new(0);

pub fn runtime_builder() -> Builder {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("worker").enable_all();
    builder
}

/// The example's routes, with its `tracing` span around the handler.
pub fn routes() -> Router {
    routes_with(get(item))
}

/// The example's routes, with a handler that calls [`query`] in another kind of span.
pub fn routes_with(item: MethodRouter) -> Router {
    IS_HEALTHY.store(true, SeqCst);
    // The load never asks for the last two.
    Router::new()
        .route("/item/{id}", item)
        .route("/report", get(async || ()))
        .route("/checkout", get(async || ()))
}

#[instrument(skip_all, fields(id = id))]
async fn item(Path(id): Path<u32>) -> String {
    query(id).await
}

/// The body of the example's `item`.
pub async fn query(id: u32) -> String {
    QUERIES_RUNNING.fetch_add(1, SeqCst);
    if IS_HEALTHY.load(SeqCst) {
        tokio::task::yield_now().await;
    } else {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    QUERIES_RUNNING.fetch_sub(1, SeqCst);
    format!("item {id}")
}

/// Listens on a free loopback port, and prints the address for the driver.
pub fn listen(runtime: &Runtime) -> io::Result<TcpListener> {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    println!("{}", listener.local_addr()?);
    Ok(listener)
}

/// Serves `shop` in the background.
pub fn serve(runtime: &Runtime, shop: Router) -> io::Result<()> {
    runtime.spawn(axum::serve(listen(runtime)?, shop).into_future());
    Ok(())
}

/// Answers the driver until it closes the standard input.
///
/// Its first line asks the recorder to finish its work, which is measured. Its second asks for the
/// number of records that were written, which is not.
pub fn answer_driver(flush: impl FnOnce(), count_records: impl FnOnce() -> u64) {
    let mut lines = io::stdin().lines();
    if lines.next().is_some() {
        flush();
        println!("flushed");
    }
    if lines.next().is_some() {
        println!("{}", count_records());
    }
}
