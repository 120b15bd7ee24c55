//! The front service's background jobs, and what they share with its requests.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use deadpool_redis::{Pool, redis::AsyncCommands};
use tokio::sync::{Mutex, RwLock, Semaphore, mpsc};
use tokio::time::sleep;
use tracing::instrument;

use crate::work::{Result, Started, job, time_for};

const RESIZERS: u32 = 2;

#[derive(Clone)]
pub struct Shared {
    pub sessions: Arc<Mutex<HashSet<u32>>>,
    pub prices: Arc<RwLock<[u32; 3]>>,
    pub resizers: Arc<Semaphore>,
    pub carts: Pool,
    pub emails: mpsc::Sender<u32>,
}

impl Shared {
    pub fn new(carts: Pool, emails: mpsc::Sender<u32>) -> Self {
        let prices = Arc::new(RwLock::new([350, 420, 180]));
        let resizers = Arc::new(Semaphore::new(RESIZERS as usize));
        Self { sessions: Arc::default(), prices, resizers, carts, emails }
    }
}

/// The routes that start the jobs.
pub fn routes<S>(shared: Shared) -> Router<S> {
    Router::new()
        .route("/jobs/sessions/{id}", job(refresh_sessions))
        .route("/jobs/prices/{id}", job(reload_prices))
        .route("/jobs/photos/{id}", job(import_photos))
        .route("/jobs/carts/{id}", job(export_carts))
        .route("/jobs/newsletter/{id}", get(queue_newsletter))
        .with_state(shared)
}

#[instrument(skip_all)]
async fn refresh_sessions(shared: Shared, id: u32, started: Started) {
    let mut sessions = shared.sessions.lock().await;
    drop(started);
    sleep(time_for(id)).await;
    sessions.clear();
}

#[instrument(skip_all)]
async fn reload_prices(shared: Shared, id: u32, started: Started) {
    let mut prices = shared.prices.write().await;
    drop(started);
    sleep(time_for(id)).await;
    prices.reverse();
}

#[instrument(skip_all)]
async fn import_photos(shared: Shared, id: u32, started: Started) -> Result<()> {
    let _permits = shared.resizers.acquire_many(RESIZERS).await?;
    drop(started);
    sleep(time_for(id)).await;
    Ok(())
}

/// Keeps its connection during the upload.
#[instrument(skip_all)]
async fn export_carts(shared: Shared, id: u32, started: Started) -> Result<()> {
    let mut connection = shared.carts.get().await?;
    let _carts: Vec<String> = connection.keys("cart:*").await?;
    drop(started);
    sleep(time_for(id)).await;
    Ok(())
}

/// Leaves one email being sent, and another that fills the channel.
async fn queue_newsletter(State(shared): State<Shared>, Path(id): Path<u32>) -> Result<()> {
    shared.emails.send(id).await?;
    Ok(shared.emails.send(id + 1).await?)
}

pub async fn send_emails(mut outbox: mpsc::Receiver<u32>) {
    while let Some(id) = outbox.recv().await {
        send_email(id).await;
    }
}

#[instrument(skip_all)]
async fn send_email(id: u32) {
    sleep(time_for(id)).await;
}
