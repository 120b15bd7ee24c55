//! Servers on loopback, and the spans that this process has recorded.

#![allow(dead_code, reason = "each test target uses a part")]

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use runtime_events::sources::tower::{client, server};
use runtime_events::{Config, Cursor, RecordKind};
use serde_json::{Map, Value};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt, service_fn};

pub const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub const CALLER_ID: &str = "00f067aa0ba902b7";
pub const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

pub fn start() {
    let config = Config::new().ring_size(4 << 20).max_threads(128);
    config.dir(env!("CARGO_TARGET_TMPDIR")).start().unwrap();
}

#[derive(Clone, Debug, Default)]
pub struct Span {
    pub name: String,
    /// The name of the span in whose poll this one began.
    pub inside: Option<String>,
    /// With the late ones.
    pub fields: Map<String, Value>,
    /// `None` while the span is open.
    pub outcome: Option<&'static str>,
}

impl Span {
    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self.fields[field].as_str().unwrap()
    }

    pub fn number(&self, field: &str) -> Option<u64> {
        self.fields.get(field)?.as_u64()
    }

    pub fn field_names(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.fields.keys().map(String::as_str));
        names.sort_unstable();
        names
    }
}

/// The async spans of this name and `path`, oldest first. Each test uses paths of its own.
pub fn spans(name: &str, path: &str) -> Vec<Span> {
    let mut cursor = Cursor::current().unwrap();
    let mut records = Vec::new();
    while let Some(record) = cursor.read().unwrap() {
        records.push(record.to_owned_record());
    }
    records.sort_by_key(|record| record.as_record().time_ns());
    let (mut spans, mut index) = (Vec::<Span>::new(), HashMap::new());
    let mut polls = HashMap::<u32, Vec<&str>>::new();
    for record in records.iter().map(|record| record.as_record()) {
        let Some(instance) = record.instance() else { continue };
        let open = polls.entry(record.tid()).or_default();
        if record.kind() == RecordKind::Begin {
            index.insert(instance, spans.len());
            let inside = open.last().map(ToString::to_string);
            spans.push(Span { name: record.name().into(), inside, ..Span::default() });
        }
        if matches!(record.kind(), RecordKind::Begin | RecordKind::Resume) {
            open.push(record.name());
        } else if record.poll_ns().is_some() {
            open.pop();
        }
        // The begin may be in a ring that was read before it was written.
        let Some(span) = index.get(&instance).map(|&at| &mut spans[at]) else { continue };
        if record.kind() == RecordKind::Begin || record.is_late_fields() {
            let json = record.value().unwrap().json().to_string();
            span.fields.extend(serde_json::from_str::<Map<_, _>>(&json).unwrap_or_default());
        } else if record.kind() == RecordKind::End {
            let flags = [
                (record.failed(), "failed"),
                (record.cancelled(), "cancelled"),
                (record.panicked(), "panicked"),
            ];
            span.outcome = Some(flags.iter().find(|flag| flag.0).map_or("done", |flag| flag.1));
        }
    }
    spans.retain(|span| span.name == name && span.fields.get("path").is_some_and(|p| p == path));
    spans
}

/// Waits until the latest span of this name and `path` has ended.
pub async fn ended(name: &str, path: &str) -> Span {
    let start = Instant::now();
    loop {
        if let Some(span) = spans(name, path).pop().filter(|span| span.outcome.is_some()) {
            return span;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "`{name}` for {path} has not ended");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    start();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves `app` until the test's runtime ends.
pub async fn serve(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
    address
}

pub fn request(method: &str, uri: &str, headers: &[(&str, &str)]) -> Request<Body> {
    let builder = Request::builder().method(method).uri(uri);
    let builder = headers
        .iter()
        .fold(builder, |builder, &(name, value)| builder.header(name, value.as_bytes()));
    builder.body(Body::empty()).unwrap()
}

/// Sends a request with hyper's client inside our layer.
pub async fn send(request: Request<Body>) -> Response<Body> {
    let hyper = Client::builder(TokioExecutor::new()).build_http();
    client().layer(hyper).oneshot(request).await.unwrap().map(Body::new)
}

/// Sends a `GET` and reads the response's body.
pub async fn get(address: SocketAddr, path: &str) -> String {
    text(send(request("GET", &format!("http://{address}{path}"), &[])).await).await
}

pub async fn text(response: Response<Body>) -> String {
    String::from_utf8(response.into_body().collect().await.unwrap().to_bytes().into()).unwrap()
}

/// The headers with which a request leaves the client layer.
pub async fn sent_headers(path: &str, headers: &[(&str, &str)]) -> HeaderMap {
    // An async closure here crashes Rust 1.95's incremental builds.
    let echo = service_fn(|request: Request<Body>| {
        let mut response = Response::new(Body::empty());
        *response.headers_mut() = request.into_parts().0.headers;
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let response = client().layer(echo).oneshot(request("GET", path, headers)).await.unwrap();
    response.into_parts().0.headers
}

/// Runs `handler` inside the server layer, for a request with these headers.
pub async fn in_request<T>(
    path: &str,
    headers: &[(&str, &str)],
    handler: impl Future<Output = T>,
) -> T {
    start();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let mut work = Some(async {
        _ = sender.send(handler.await);
        Ok::<_, Infallible>(Response::new(Body::empty()))
    });
    let service = server().layer(service_fn(|_| work.take().unwrap()));
    service.oneshot(request("GET", path, headers)).await.unwrap();
    receiver.await.unwrap()
}
