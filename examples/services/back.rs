//! The back service, which runs the warehouse for the front.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use runtime_events::sources;
use tokio::sync::Mutex;
use tokio::time::sleep;
use tracing::instrument;

use crate::work::{self, Result, Started, job, time_for};

/// The argument that makes this program the back service.
pub const FLAG: &str = "--back";
const FULL_STOCK: u32 = 100;

type Stock = Arc<Mutex<u32>>;

/// Prints its address, and serves until its standard input is closed.
pub async fn run() -> Result<()> {
    println!("{}", start().await?);
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(())
}

pub async fn start() -> Result<SocketAddr> {
    let app = Router::new()
        .route("/stock/{id}", get(take_stock))
        .route("/route/{id}", get(plan_route))
        .route("/jobs/stock/{id}", job(recount_stock))
        .layer(sources::tower::server());
    work::serve(app.with_state(Arc::new(Mutex::new(FULL_STOCK)))).await
}

#[instrument(skip_all)]
async fn take_stock(State(stock): State<Stock>) -> String {
    let mut stock = stock.lock().await;
    *stock = stock.saturating_sub(1);
    format!("{stock} left")
}

#[instrument(skip_all)]
async fn recount_stock(stock: Stock, id: u32, started: Started) {
    let mut stock = stock.lock().await;
    drop(started);
    sleep(time_for(id)).await;
    *stock = FULL_STOCK;
}

#[instrument(skip_all)]
async fn plan_route(Path(id): Path<u32>) -> &'static str {
    sleep(time_for(id)).await;
    "two days"
}
