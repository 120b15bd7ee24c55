//! The span of one request and its response, and the rules for when it has failed.

use std::mem;
use std::task::{Context, Poll};

use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, Method, Response, StatusCode};
use http_body::Body;

use super::context::TraceContext;
use crate::payload::{EventPayload, FieldNames, with_encoded};
use crate::producer::late_fields::{add_fields, late_fields_site};
use crate::producer::{Cause, Outcome, Site};
use crate::sources::task::TaskSpan;

const GRPC_UNKNOWN: u32 = 2;
/// `UNKNOWN`, `DEADLINE_EXCEEDED`, `UNIMPLEMENTED`, `INTERNAL`, `UNAVAILABLE` and `DATA_LOSS`.
const GRPC_SERVER_ERRORS: [u32; 6] = [GRPC_UNKNOWN, 4, 12, 13, 14, 15];

static GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
static STATUS_SITE: Site = late_fields_site(file!(), line!());
static GRPC_STATUS_SITE: Site = late_fields_site(file!(), line!());

struct Status;
struct GrpcStatus;

impl FieldNames for Status {
    const NAMES: &'static [&'static str] = &["status"];
}

impl FieldNames for GrpcStatus {
    const NAMES: &'static [&'static str] = &["grpc_status"];
}

/// As in OpenTelemetry's conventions, a caller's mistake is a failure only for the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Server,
    Client,
}

/// What passes from the service's `call` to its future, and then to the response's body.
#[derive(Default)]
pub(super) struct Exchange {
    /// Set for a server. It makes calls for its request, even if the span is disabled.
    context: Option<TraceContext>,
    /// `None` if the span is disabled, or has ended.
    span: Option<OpenSpan>,
}

pub(super) struct OpenSpan {
    task: TaskSpan,
    side: Side,
    is_head: bool,
    is_connect: bool,
    has_failed: bool,
    /// How much of the body is still to come, if that is known.
    remaining_bytes: Option<u64>,
}

/// Whether the response has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Continues,
    Ended,
}

impl Exchange {
    /// Runs the inner service's `call` as the first poll of `span`.
    pub(super) fn call<F>(
        context: Option<TraceContext>,
        mut span: Option<OpenSpan>,
        call: impl FnOnce() -> F,
    ) -> (F, Self) {
        let future = in_context(&context, call);
        if let Some(span) = &mut span {
            span.task.suspend();
        }
        (future, Self { context, span })
    }

    /// Runs `poll` inside the span, and lets `inspect` note its result.
    pub(super) fn poll<T>(
        &mut self,
        context: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
        inspect: impl FnOnce(&mut OpenSpan, &T) -> Progress,
    ) -> Poll<T> {
        let guard = DropSpan(&mut self.span);
        let Some(span) = guard.0 else { return in_context(&self.context, || poll(context)) };
        let polled = in_context(&self.context, || span.task.poll(context, poll));
        let has_ended =
            matches!(&polled, Poll::Ready(output) if inspect(span, output) == Progress::Ended);
        if has_ended && !span.ends_at_drop() {
            span.end(true);
        } else {
            span.remaining_bytes = if has_ended { Some(0) } else { span.remaining_bytes };
            span.task.suspend();
            mem::forget(guard);
        }
        polled
    }

    /// Opens the span's last poll, so that the spans which are dropped next end as its children.
    pub(super) fn enter_to_drop(&mut self) {
        self.span.iter_mut().for_each(|span| span.task.enter());
    }
}

/// hyper drops a body as soon as it has as many bytes as were announced, without polling its end.
impl Drop for Exchange {
    #[inline]
    fn drop(&mut self) {
        if let Some(span) = &mut self.span {
            span.end(span.remaining_bytes == Some(0));
        }
    }
}

/// Drops the span, so that a panic ends it at once, even if the panic is caught further out.
struct DropSpan<'a>(&'a mut Option<OpenSpan>);

impl Drop for DropSpan<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.0 = None;
    }
}

#[inline]
fn in_context<R>(context: &Option<TraceContext>, code: impl FnOnce() -> R) -> R {
    match context {
        Some(context) => context.scope(code),
        None => code(),
    }
}

impl OpenSpan {
    /// For an enabled `site`. Leaves the first poll open.
    pub(super) fn begin(
        site: &'static Site,
        fields: &impl EventPayload,
        side: Side,
        method: &Method,
    ) -> Self {
        Self {
            task: with_encoded(fields, |fields| {
                TaskSpan::begin(site.event(), fields, Cause::default())
            }),
            side,
            is_head: method == Method::HEAD,
            is_connect: method == Method::CONNECT,
            has_failed: false,
            remaining_bytes: None,
        }
    }

    pub(super) fn note_head(&mut self, response: &Response<impl Body>) -> Progress {
        let (status, headers) = (response.status(), response.headers());
        self.add_field(&STATUS_SITE, Status, status.as_u16());
        self.has_failed = status.as_u16() >= if self.side == Side::Server { 500 } else { 400 };
        let is_trailers_only = self.note_grpc_status(headers);
        self.remaining_bytes = match is_trailers_only {
            true => Some(0),
            false => content_length(headers).or_else(|| response.body().size_hint().exact()),
        };
        let forbids_body = self.is_head
            || self.is_connect && status.is_success()
            || status.is_informational()
            || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        match forbids_body || response.body().is_end_stream() {
            true => Progress::Ended,
            false => Progress::Continues,
        }
    }

    pub(super) fn note_data(&mut self, len: usize) {
        self.remaining_bytes = self.remaining_bytes.map(|bytes| bytes.saturating_sub(len as u64));
    }

    /// Returns whether `headers` have a gRPC status.
    pub(super) fn note_grpc_status(&mut self, headers: &HeaderMap) -> bool {
        // Looking a name up would hash it, which takes longer than passing a few headers.
        let found = headers.iter().find(|&(name, _)| name == GRPC_STATUS);
        let Some((_, value)) = found else { return false };
        let code = value.to_str().ok().and_then(|text| text.parse().ok()).unwrap_or(GRPC_UNKNOWN);
        self.add_field(&GRPC_STATUS_SITE, GrpcStatus, code);
        self.has_failed |= match self.side {
            Side::Server => GRPC_SERVER_ERRORS.contains(&code),
            Side::Client => code != 0,
        };
        true
    }

    pub(super) fn note_error(&mut self) -> Progress {
        self.has_failed = true;
        Progress::Ended
    }

    /// The span of a `TraceLayer` inside ours closes when the server drops the body, and must end
    /// first. That of one around ours has had its last poll by then.
    fn ends_at_drop(&self) -> bool {
        #[cfg(feature = "tracing")]
        if !crate::sources::tracing::is_in_span() {
            return self.side == Side::Server;
        }
        false
    }

    fn add_field(&self, site: &'static Site, name: impl FieldNames, value: impl EventPayload) {
        if let Some(target) = self.task.target().filter(|_| site.enabled()) {
            add_fields(site, target, name, (&value, ()));
        }
    }

    fn end(&mut self, is_complete: bool) {
        self.task.end(match (self.has_failed, is_complete) {
            (true, _) => Outcome::Failed,
            (false, true) => Outcome::Done,
            (false, false) => Outcome::Cancelled,
        });
    }
}

fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}
