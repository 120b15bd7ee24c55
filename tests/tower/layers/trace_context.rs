//! Reading W3C trace context, and passing it on.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use runtime_events::sources::tokio::{spawn, spawn_blocking, traced};
use runtime_events::sources::tower::{client, server};
use tokio::runtime::Handle;
use tower::buffer::Buffer;
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{
    CALLER_ID, TRACE_ID, TRACEPARENT, ended, in_request, request, sent_headers, start, text,
};

const CALLER: &[(&str, &str)] = &[("traceparent", TRACEPARENT), ("tracestate", "shop=1")];

fn values<'a>(headers: &'a HeaderMap, name: &str) -> Vec<&'a str> {
    headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
}

fn trace_id(headers: &HeaderMap) -> &str {
    &values(headers, "traceparent")[0][3..35]
}

#[tokio::test]
async fn a_valid_header_continues_the_trace_with_the_flags_that_are_defined() {
    let ids = format!("{TRACE_ID}-{CALLER_ID}");
    for (header, flags) in [
        (format!("00-{ids}-01"), "01"),
        (format!("00-{ids}-00"), "00"),
        (format!("00-{ids}-ff"), "03"),
        (format!(" \t00-{ids}-01\t "), "01"),
        (format!("cc-{ids}-01"), "01"),
        (format!("cc-{ids}-01-Later fields"), "01"),
    ] {
        let headers = [("TraceParent", &*header), ("tracestate", "shop=1")];
        let sent = in_request("/valid", &headers, sent_headers("/valid", &[])).await;
        let served = ended("http.request", "/valid").await;
        assert_eq!([served.text("trace_id"), served.text("parent_id")], [TRACE_ID, CALLER_ID]);
        let call = ended("http.client", "/valid").await;
        let span_ids = HashSet::from([CALLER_ID, served.text("span_id"), call.text("span_id")]);
        assert_eq!(span_ids.len(), 3);
        let expected = format!("00-{TRACE_ID}-{}-{flags}", call.text("span_id"));
        assert_eq!(values(&sent, "traceparent"), [expected], "{header}");
        assert_eq!(values(&sent, "tracestate"), ["shop=1"]);
        assert!(!format!("{served:?} {call:?}").contains("shop=1"));
    }
}

#[tokio::test]
async fn a_bad_header_starts_a_new_trace_without_the_state() {
    let ids = format!("{TRACE_ID}-{CALLER_ID}");
    let bad = [
        String::new(),
        format!("ff-{ids}-01"),
        format!("0-{ids}-01"),
        format!("000-{ids}-01"),
        format!("CC-{ids}-01"),
        format!("00-{ids}"),
        format!("00-{ids}-1"),
        format!("00-{ids}-+1"),
        format!("00-{ids}-0A"),
        format!("00-{ids}-01-"),
        format!("00-{ids}-01-more"),
        format!("cc-{ids}-01.more"),
        format!("00-{}-01", ids.to_uppercase()),
        format!("00-{:032}-{CALLER_ID}-01", 0),
        format!("00-{TRACE_ID}-{:016}-01", 0),
        format!("00-{TRACE_ID}0-{CALLER_ID}-01"),
        format!("00- {ids}-01"),
        format!("00-{}é-{CALLER_ID}-01", &TRACE_ID[2..]),
        format!("{TRACEPARENT},{TRACEPARENT}"),
    ];
    let cases = bad.iter().map(|header| vec![("traceparent", &**header)]);
    let mut trace_ids = HashSet::from([TRACE_ID.to_owned()]);
    for mut headers in cases.chain([vec![], vec![("traceparent", TRACEPARENT); 2]]) {
        headers.push(("tracestate", "shop=1"));
        let sent = in_request("/bad", &headers, sent_headers("/bad", &[])).await;
        let served = ended("http.request", "/bad").await;
        assert!(served.fields["parent_id"].is_null(), "{headers:?}");
        assert!(trace_ids.insert(served.text("trace_id").into()), "{headers:?}");
        let span_id = ended("http.client", "/bad").await.text("span_id").to_owned();
        let expected = format!("00-{}-{span_id}-01", served.text("trace_id"));
        assert_eq!(values(&sent, "traceparent"), [expected]);
        assert!(!sent.contains_key("tracestate"), "{headers:?}");
    }
}

#[tokio::test]
async fn several_state_headers_are_joined_in_order() {
    let many = Vec::from_iter((0..40).map(|number| format!("k{number}=v")));
    for (states, expected) in [
        (vec!["a=1 , b=2", "", "c=x y"], vec!["a=1,b=2,c=x y"]),
        (vec![" "], vec![]),
        (vec![&many.join(",")], vec![&many[..32].join(",")]),
    ] {
        let mut headers = vec![("traceparent", TRACEPARENT)];
        headers.extend(states.iter().map(|&state| ("tracestate", state)));
        let sent = in_request("/states", &headers, sent_headers("/states", &[])).await;
        assert_eq!(values(&sent, "tracestate"), expected);
    }
}

#[tokio::test]
async fn the_headers_that_the_program_set_are_left_alone() {
    let own = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00";
    let sent = in_request("/own", CALLER, sent_headers("/own", &[("traceparent", own)])).await;
    assert_eq!((values(&sent, "traceparent"), sent.len()), (vec![own], 1));
    let call = ended("http.client", "/own").await;
    assert_eq!([call.text("trace_id"), call.text("span_id")], [&own[3..35], &own[36..52]]);

    let sent = in_request("/own", CALLER, sent_headers("/own", &[("traceparent", "bad")])).await;
    assert_eq!((values(&sent, "traceparent"), sent.len()), (vec!["bad"], 1));

    let sent = in_request("/own", CALLER, sent_headers("/own", &[("tracestate", "own=1")])).await;
    assert_eq!((trace_id(&sent), values(&sent, "tracestate")), (TRACE_ID, vec!["own=1"]));
}

#[tokio::test]
async fn the_trace_reaches_our_tasks_and_no_others() {
    let call = || async {
        tokio::task::yield_now().await;
        sent_headers("/tasks", &[]).await
    };
    let handler = async {
        let runtime = Handle::current();
        [
            spawn(call()),
            spawn(async move { spawn(call()).await.unwrap() }),
            spawn_blocking(move || runtime.block_on(call())),
            tokio::spawn(traced(call())),
            tokio::spawn(call()),
        ]
    };
    // The tasks outlive the request.
    let mut is_in_trace = Vec::new();
    for task in in_request("/tasks", CALLER, handler).await {
        is_in_trace.push(trace_id(&task.await.unwrap()) == TRACE_ID);
    }
    assert_eq!(is_in_trace, [true, true, true, true, false]);
    assert_ne!(trace_id(&call().await), TRACE_ID);
}

#[tokio::test]
async fn requests_on_one_task_keep_their_own_traces() {
    let call = async || {
        tokio::task::yield_now().await;
        sent_headers("/shared", &[]).await
    };
    let (first, second, outside) = tokio::join!(
        in_request("/shared/1", CALLER, call()),
        in_request("/shared/2", &[], call()),
        call()
    );
    assert_eq!(trace_id(&first), TRACE_ID);
    assert_eq!(trace_id(&second), ended("http.request", "/shared/2").await.text("trace_id"));
    assert_eq!(HashSet::from([&first, &second, &outside].map(trace_id)).len(), 3);
}

/// A body that makes a call, and yields that call's trace id.
struct Calling(Option<Pin<Box<dyn Future<Output = HeaderMap> + Send>>>);

impl http_body::Body for Calling {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(call) = &mut self.0 else { return Poll::Ready(None) };
        let headers = std::task::ready!(call.as_mut().poll(context));
        self.0 = None;
        Poll::Ready(Some(Ok(Frame::data(trace_id(&headers).to_owned().into()))))
    }
}

#[tokio::test]
async fn the_trace_reaches_the_body() {
    start();
    let handler = service_fn(|_| async move {
        Ok::<_, ()>(Response::new(Calling(Some(Box::pin(sent_headers("/body", &[]))))))
    });
    let response = server().layer(handler).oneshot(request("GET", "/body", CALLER)).await.unwrap();
    assert_eq!(text(response.map(Body::new)).await, TRACE_ID);
    assert_eq!(ended("http.client", "/body").await.inside.unwrap(), "http.request");
}

#[tokio::test]
async fn the_trace_crosses_buffers_that_call_on_other_tasks() {
    start();
    let echo = service_fn(|request: Request<Body>| async move {
        Ok::<_, Infallible>(Response::new(Body::from(trace_id(request.headers()).to_owned())))
    });
    let backend = client().layer(Buffer::new(echo, 1));
    let handler = service_fn(move |_| backend.clone().oneshot(request("GET", "/buffered", &[])));
    let front = Buffer::new(server().layer(Buffer::new(handler, 1)), 1);
    let response = front.oneshot(request("GET", "/buffered", CALLER)).await.unwrap();
    assert_eq!(text(response.map(Body::new)).await, TRACE_ID);
    assert_eq!(ended("http.request", "/buffered").await.outcome, Some("done"));
}
