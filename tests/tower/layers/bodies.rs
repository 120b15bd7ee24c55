//! When a span ends, and how.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use bytes::Bytes;
use http::Response;
use http_body::Body as _;
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use runtime_events::sources::tower::server;
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{ended, request, send, serve, spans, start, text};

/// Serves one response, whose body the test writes.
async fn stream(
    path: &str,
    head: http::response::Builder,
) -> (SocketAddr, Sender<Bytes, io::Error>) {
    let (sender, body) = Channel::new(4);
    let response = Arc::new(Mutex::new(head.body(Body::new(body)).ok()));
    let handler = async move || response.lock().unwrap().take().unwrap();
    (serve(Router::new().route(path, get(handler)).layer(server())).await, sender)
}

async fn fetch(method: &str, address: SocketAddr, path: &str) -> Response<Body> {
    send(request(method, &format!("http://{address}{path}"), &[])).await
}

/// The server's outcome and the client's.
async fn outcomes(path: &str) -> [&'static str; 2] {
    [ended("http.request", path).await, ended("http.client", path).await]
        .map(|span| span.outcome.unwrap())
}

#[tokio::test]
async fn a_span_is_open_until_the_body_ends() {
    let (address, mut sender) = stream("/stream", Response::builder()).await;
    sender.send_data("first".into()).await.unwrap();
    let mut response = fetch("GET", address, "/stream").await;
    assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), "first");
    for name in ["http.request", "http.client"] {
        let span = &spans(name, "/stream")[0];
        assert_eq!((span.outcome, span.number("status")), (None, Some(200)));
    }
    sender.send_data("last".into()).await.unwrap();
    drop(sender);
    assert_eq!(text(response).await, "last");
    assert_eq!(outcomes("/stream").await, ["done"; 2]);
}

#[tokio::test]
async fn an_error_in_the_body_fails_both_sides() {
    let (address, mut sender) = stream("/aborted", Response::builder()).await;
    sender.send_data("first".into()).await.unwrap();
    let response = fetch("GET", address, "/aborted").await;
    sender.abort(io::Error::other("the disk is gone"));
    response.into_body().collect().await.unwrap_err();
    assert_eq!(outcomes("/aborted").await, ["failed"; 2]);
}

#[tokio::test]
async fn a_client_that_leaves_cancels_both_sides() {
    let (address, mut sender) = stream("/left", Response::builder()).await;
    sender.send_data("first".into()).await.unwrap();
    drop(fetch("GET", address, "/left").await);
    assert_eq!(outcomes("/left").await, ["cancelled"; 2]);
}

#[tokio::test]
async fn a_body_that_has_all_its_announced_bytes_is_complete() {
    let head = Response::builder().header("content-length", "5");
    let (address, mut sender) = stream("/announced", head).await;
    sender.send_data("whole".into()).await.unwrap();
    let mut response = fetch("GET", address, "/announced").await;
    assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), "whole");
    drop(response);
    assert_eq!(outcomes("/announced").await, ["done"; 2]);
}

#[tokio::test]
async fn a_body_that_http_does_not_send_is_no_cancellation() {
    for (method, status) in [("HEAD", 200), ("GET", 204), ("GET", 304)] {
        let path = format!("/unsent/{method}/{status}");
        let (address, _sender) = stream(&path, Response::builder().status(status)).await;
        drop(fetch(method, address, &path).await);
        assert_eq!(outcomes(&path).await, ["done"; 2], "{path}");
    }
}

#[tokio::test]
async fn the_size_and_end_of_a_body_pass_through() {
    start();
    for (path, content, outcome) in [("/empty", "", "done"), ("/unread", "four", "cancelled")] {
        let handler =
            service_fn(move |_| async move { Ok::<_, ()>(Response::new(Body::from(content))) });
        let response = server().layer(handler).oneshot(request("GET", path, &[])).await.unwrap();
        assert_eq!(response.size_hint().exact(), Some(content.len() as u64));
        assert_eq!(response.is_end_stream(), content.is_empty());
        drop(response);
        assert_eq!(ended("http.request", path).await.outcome, Some(outcome));
    }
}
