//! What the spans record about requests through axum and hyper.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::routing::any;
use http::{Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use runtime_events::sources::tower::{Tag, client, server};
use runtime_events::tools::{History, HistoryAreas, Reader};
use runtime_events::{Span, spanned, testing};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::support::{self, TRACEPARENT, ended, get, request, send, serve, start, text};

fn history() -> History {
    let mut reader = Reader::new();
    reader.add(&runtime_events::path().unwrap()).unwrap();
    reader.history(0, HistoryAreas::ALL).unwrap().unwrap()
}

#[tokio::test]
async fn both_sides_record_the_request_and_nothing_private() {
    let app = Router::new().route("/tea/{kind}", any(async || "brewed")).layer(server());
    let address = serve(app).await;
    let uri = format!("http://ann:hush@{address}/tea/green?key=hush");
    let response = send(request("PUT", &uri, &[("authorization", "hush")])).await;
    assert_eq!(response.headers()["content-length"], "6");
    assert_eq!(text(response).await, "brewed");

    let served = ended("http.request", "/tea/green").await;
    let names = ["method", "parent_id", "path", "route", "span_id", "status", "trace_id"];
    assert_eq!(served.field_names(), names);
    assert_eq!([served.text("method"), served.text("route")], ["PUT", "/tea/{kind}"]);
    let sent = ended("http.client", "/tea/green").await;
    assert_eq!(sent.field_names(), ["host", "method", "path", "span_id", "status", "trace_id"]);
    assert_eq!([sent.text("method"), sent.text("host")], ["PUT", &address.to_string()]);
    assert_eq!(served.text("trace_id"), sent.text("trace_id"));
    assert_eq!(served.text("parent_id"), sent.text("span_id"));
    for span in [served, sent] {
        assert_eq!((span.number("status"), span.outcome), (Some(200), Some("done")));
        assert!(!format!("{span:?}").contains("hush"), "{span:?}");
    }
}

#[tokio::test]
async fn only_a_matched_path_has_a_route() {
    let inner = Router::new().route("/{id}", any(async || ())).layer(server());
    let outer = Router::new().route("/known", any(async || ())).layer(server());
    let address = serve(outer.nest("/nested", inner)).await;
    get(address, "/nested/7").await;
    assert_eq!(ended("http.request", "/nested/7").await.text("route"), "/nested/{id}");
    get(address, "/unknown").await;
    let unknown = ended("http.request", "/unknown").await;
    assert_eq!((unknown.fields.get("route"), unknown.number("status")), (None, Some(404)));
}

#[tokio::test]
async fn a_mistake_of_the_caller_fails_only_the_client() {
    let answer = async |Path(code)| StatusCode::from_u16(code).unwrap();
    let address = serve(Router::new().route("/status/{code}", any(answer)).layer(server())).await;
    for (code, expected) in [
        (302, ["done", "done"]),
        (400, ["done", "failed"]),
        (499, ["done", "failed"]),
        (500, ["failed", "failed"]),
    ] {
        let path = format!("/status/{code}");
        get(address, &path).await;
        let spans = [ended("http.request", &path).await, ended("http.client", &path).await];
        assert_eq!(spans.each_ref().map(|span| span.outcome.unwrap()), expected, "{code}");
        assert_eq!(spans.map(|span| span.number("status")), [Some(code); 2]);
    }
}

#[tokio::test]
async fn an_error_of_the_service_fails_the_span_and_is_returned() {
    start();
    let broken = service_fn(|_| async move { Err::<Response<Body>, _>("no answer") });
    let service = server().layer(client().layer(broken));
    assert_eq!(service.oneshot(request("GET", "/broken", &[])).await.unwrap_err(), "no answer");
    for name in ["http.request", "http.client"] {
        let span = ended(name, "/broken").await;
        assert_eq!((span.outcome, span.number("status")), (Some("failed"), None));
    }
}

#[tokio::test]
async fn a_panic_ends_the_span_as_panicked() {
    start();
    async fn handler(_: Request<Body>) -> Result<Response<Body>, Infallible> {
        panic!("in a handler")
    }
    let call = server().layer(service_fn(handler)).oneshot(request("GET", "/panics", &[]));
    assert!(tokio::spawn(call).await.unwrap_err().is_panic());
    assert_eq!(ended("http.request", "/panics").await.outcome, Some("panicked"));
    // The request's trace must not stay behind on this thread.
    let headers = support::sent_headers("/after-panic", &[]).await;
    let trace_id = ended("http.request", "/panics").await.text("trace_id").to_owned();
    assert!(!headers["traceparent"].to_str().unwrap().contains(&trace_id));
}

#[tokio::test]
async fn hyper_serves_through_the_layer_and_the_handler_runs_inside_the_span() {
    let (listener, address) = support::listen().await;
    let handler = service_fn(|_| {
        let answer = async { Ok::<_, Infallible>(Response::new(Body::from("hello"))) };
        spanned!("handler", fields(path = "/hyper"), answer)
    });
    tokio::spawn(async move {
        let stream = TokioIo::new(listener.accept().await.unwrap().0);
        let service = TowerToHyperService::new(server().layer(handler));
        http1::Builder::new().serve_connection(stream, service).await
    });
    assert_eq!(get(address, "/hyper").await, "hello");
    let served = ended("http.request", "/hyper").await;
    assert_eq!((served.outcome, served.fields.get("route")), (Some("done"), None));
    assert_eq!(ended("handler", "/hyper").await.inside.unwrap(), "http.request");
}

#[test]
fn the_inner_call_runs_inside_the_span_and_each_span_has_a_tag() {
    start();
    let pending = service_fn(|_| std::future::pending::<Result<Response<Body>, Infallible>>());
    let mut service = server().layer(client().layer(pending));
    let captured = testing::capture(|| service.call(request("GET", "/tags", &[("host", "shop")])));
    let describe = |record: runtime_events::Record<'_>| match record.decode::<Tag>().unwrap()? {
        Tag::UnroutedRequest(Span::Begin(begin)) => Some(format!("request {}", begin.path)),
        Tag::ClientRequest(Span::Begin(begin)) => Some(format!("client {}", begin.host?)),
        _ => Some(record.kind().name().into()),
    };
    let expected =
        ["request /tags", "client shop", "suspend", "suspend", "resume", "resume", "end", "end"];
    assert_eq!(Vec::from_iter(captured.records().filter_map(describe)), expected);
    assert!(captured.records().next_back().unwrap().cancelled());

    let mut app = Router::new().route("/tags/{id}", any(async || ())).layer(server());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let captured = testing::capture(|| runtime.block_on(app.call(request("GET", "/tags/1", &[]))));
    let tag = captured.records().next().unwrap().decode::<Tag>().unwrap();
    assert!(matches!(tag, Some(Tag::Request(Span::Begin(begin))) if begin.route == "/tags/{id}"));
}

#[tokio::test]
async fn the_history_splits_totals_by_route_or_else_by_path() {
    let app = Router::new().route("/totals/{name}", any(async || ())).layer(server());
    let address = serve(app).await;
    for path in ["/totals/ann", "/totals/bob", "/totals/order/17", "/totals/order/18"] {
        get(address, path).await;
        ended("http.request", path).await;
    }
    let history = history();
    let totals = history.totals().filter(|(_, totals)| totals.key.contains("/totals"));
    let line = |(event, totals): (&std::sync::Arc<runtime_events::tools::Event>, &_)| {
        let runtime_events::tools::Totals { key, count, .. } = totals;
        format!("{} {key}: {count}", event.name())
    };
    let mut lines = Vec::from_iter(totals.map(line));
    lines.sort();
    let expected = [
        "http.client GET /totals/ann: 1",
        "http.client GET /totals/bob: 1",
        "http.client GET /totals/order/{id}: 2",
        "http.request GET /totals/order/{id}: 2",
        "http.request GET /totals/{name}: 2",
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn an_incident_keeps_its_ids_and_status_however_long_the_path() {
    start();
    let handler = async || {
        tokio::time::sleep(Duration::from_millis(20)).await;
        StatusCode::BAD_GATEWAY
    };
    let app = Router::new().route("/kept/{*rest}", any(handler)).layer(server());
    let path = format!("/kept/{}", "x".repeat(500));
    app.oneshot(request("GET", &path, &[("traceparent", TRACEPARENT)])).await.unwrap();
    let span = ended("http.request", &path).await;
    let steps = history().incidents().into_iter().map(|mut incident| incident.steps.remove(0));
    let mut kept = steps.map(|step| Vec::from_iter(step.fields.iter().filter_map(|f| f.value())));
    let is_ours = |fields: &Vec<runtime_events::Value>| {
        fields.first().and_then(|begin| begin.get("route")?.as_str()) == Some("/kept/{*rest}")
    };
    let fields = kept.find(is_ours).expect("the request was not kept");
    for name in ["trace_id", "span_id", "parent_id"] {
        assert_eq!(fields[0].get(name).unwrap().as_str(), Some(span.text(name)));
    }
    assert_eq!(fields[1].get("status").unwrap().as_i128(), Some(502));
}
