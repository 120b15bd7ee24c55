//! Records the requests that a client sends, and adds the trace context to them.

use std::task::{Context, Poll};

use http::header::HOST;
use http::{Request, Response};
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::context::{Trace, TraceContext};
use super::events::ClientRequest;
use super::exchange::{Exchange, OpenSpan, Side};
use super::headers;
use super::ids::Hex;
use super::response::{ResponseBody, ResponseFuture};
use crate::producer::macro_support::span_site;
use crate::producer::{Name, Site};

static SITE: Site = span_site::<ClientRequest<'_>>(Name::Literal("http.client"), file!(), line!());

/// A layer that records each request as the span `http.client`, and adds `traceparent` and
/// `tracestate` to it. It never replaces a header.
///
/// Put it outside tower's `Buffer`, which calls its inner service on a task that has no trace. The
/// span fails if the status is 400 or more, if the service or the body returns an error, or if the
/// gRPC status is not `OK`.
#[must_use]
pub const fn client() -> ClientLayer {
    ClientLayer(())
}

/// The layer that [`client`] returns.
#[derive(Clone, Copy, Debug)]
pub struct ClientLayer(());

/// A client inside the layer [`client`].
#[derive(Clone, Debug)]
pub struct ClientService<S>(S);

impl<S> Layer<S> for ClientLayer {
    type Service = ClientService<S>;

    fn layer(&self, inner: S) -> ClientService<S> {
        ClientService(inner)
    }
}

impl<S, Out, In> Service<Request<Out>> for ClientService<S>
where
    S: Service<Request<Out>, Response = Response<In>>,
    In: Body,
{
    type Response = Response<ResponseBody<In>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Out>) -> Self::Future {
        let span = begin(&mut request);
        ResponseFuture::new(Exchange::call(None, span, || self.0.call(request)))
    }
}

fn begin<B>(request: &mut Request<B>) -> Option<OpenSpan> {
    let TraceContext(current) = TraceContext::current();
    if !SITE.enabled() {
        // The next service becomes a child of the nearest span that was recorded.
        headers::write(request.headers_mut(), &current?);
        return None;
    }
    // The next service will name the span in the program's own header as its parent.
    let trace = headers::read(request.headers()).unwrap_or_else(|| Trace::child_of(current));
    headers::write(request.headers_mut(), &trace);
    let (trace_id, span_id) = (Hex::<32>::new(trace.trace_id), Hex::<16>::new(trace.span_id));
    let fields = ClientRequest {
        method: request.method().as_str(),
        trace_id: trace_id.as_str(),
        span_id: span_id.as_str(),
        host: host(request),
        path: request.uri().path(),
    };
    Some(OpenSpan::begin(&SITE, &fields, Side::Client, request.method()))
}

/// The host and port, without a user name or password.
fn host<B>(request: &Request<B>) -> Option<&str> {
    let authority = match request.uri().authority() {
        Some(authority) => authority.as_str(),
        None => request.headers().get(HOST)?.to_str().ok()?,
    };
    authority.rsplit('@').next()
}
