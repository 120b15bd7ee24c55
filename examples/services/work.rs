//! What the services share: errors, listening, and the work that a sleep stands in for.

use std::error::Error;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// Work on this id is slow.
pub const UNLUCKY: u32 = 13;
pub const QUICK: Duration = Duration::from_millis(2);
pub const SLOW: Duration = Duration::from_millis(300);

/// How long the work on `id` takes.
pub fn time_for(id: u32) -> Duration {
    if id == UNLUCKY { SLOW } else { QUICK }
}

pub type Result<T = String> = std::result::Result<T, Failure>;

pub struct Failure(pub String);

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, self.0).into_response()
    }
}

/// Serves `app` on a free loopback port, until the program ends.
pub async fn serve(app: Router) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(address)
}

/// A job drops this once it holds what it needs.
pub type Started = oneshot::Sender<()>;

/// A route that runs a job in the background, and answers once the job has started.
pub fn job<S, F>(run: fn(S, u32, Started) -> F) -> MethodRouter<S>
where
    S: Clone + Send + Sync + 'static,
    F: Future<Output: Send> + Send + 'static,
{
    get(async move |State(state), Path(id)| {
        let (started, has_started) = oneshot::channel();
        tokio::spawn(run(state, id, started));
        _ = has_started.await;
    })
}
