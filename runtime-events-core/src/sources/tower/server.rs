//! Records the requests that a service answers.

use std::task::{Context, Poll};

use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::context::{Trace, TraceContext};
use super::events::{Request, UnroutedRequest};
use super::exchange::{Exchange, OpenSpan, Side};
use super::headers;
use super::ids::Hex;
use super::response::{ResponseBody, ResponseFuture};
use crate::producer::macro_support::span_site;
use crate::producer::{Name, Site};

const NAME: Name = Name::Literal("http.request");
static ROUTED: Site = span_site::<Request<'_>>(NAME, file!(), line!());
static UNROUTED: Site = span_site::<UnroutedRequest<'_>>(NAME, file!(), line!());

/// A layer that records each request as the span `http.request`, and reads its trace context.
///
/// With the feature `axum`, add it with `Router::layer` to record the matched route. The span fails
/// if the status is 500 or more, if the service or the body returns an error, or if the gRPC status
/// blames the server.
#[must_use]
pub const fn server() -> ServerLayer {
    ServerLayer(())
}

/// The layer that [`server`] returns.
#[derive(Clone, Copy, Debug)]
pub struct ServerLayer(());

/// A service inside the layer [`server`].
#[derive(Clone, Debug)]
pub struct ServerService<S>(S);

impl<S> Layer<S> for ServerLayer {
    type Service = ServerService<S>;

    fn layer(&self, inner: S) -> ServerService<S> {
        ServerService(inner)
    }
}

impl<S, In, Out> Service<http::Request<In>> for ServerService<S>
where
    S: Service<http::Request<In>, Response = http::Response<Out>>,
    Out: Body,
{
    type Response = http::Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let (trace, span) = begin(&request);
        ResponseFuture::new(Exchange::call(Some(TraceContext(trace)), span, || {
            self.0.call(request)
        }))
    }
}

/// Returns the trace to pass on. If the span is disabled, that is the caller's, unchanged.
fn begin<B>(request: &http::Request<B>) -> (Option<Trace>, Option<OpenSpan>) {
    let (caller, (route, path)) = (headers::read(request.headers()), route_and_path(request));
    let site = if route.is_some() { &ROUTED } else { &UNROUTED };
    if !site.enabled() {
        return (caller, None);
    }
    let parent_id = caller.as_ref().map(|caller| Hex::<16>::new(caller.span_id));
    let trace = Trace::child_of(caller);
    let ids = (Hex::<32>::new(trace.trace_id), Hex::<16>::new(trace.span_id));
    let (trace_id, span_id) = (ids.0.as_str(), ids.1.as_str());
    let (method, parent_id) = (request.method().as_str(), parent_id.as_ref().map(Hex::as_str));
    let span = match route {
        Some(route) => {
            let fields = Request { method, route, trace_id, span_id, parent_id, path };
            OpenSpan::begin(site, &fields, Side::Server, request.method())
        }
        None => {
            let fields = UnroutedRequest { method, trace_id, span_id, parent_id, path };
            OpenSpan::begin(site, &fields, Side::Server, request.method())
        }
    };
    (Some(trace), Some(span))
}

#[cfg(feature = "axum")]
fn route_and_path<B>(request: &http::Request<B>) -> (Option<&str>, &str) {
    use axum::extract::{MatchedPath, OriginalUri};

    // A nested router sees a URI without its prefix.
    let uri = request.extensions().get::<OriginalUri>().map_or(request.uri(), |uri| &uri.0);
    (request.extensions().get().map(MatchedPath::as_str), uri.path())
}

#[cfg(not(feature = "axum"))]
fn route_and_path<B>(request: &http::Request<B>) -> (Option<&str>, &str) {
    (None, request.uri().path())
}
