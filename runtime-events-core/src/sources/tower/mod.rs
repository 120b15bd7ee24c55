//! Records HTTP and gRPC requests, and passes W3C trace context from service to service.
//!
//! [`server`] and [`client`] are tower layers, for axum, hyper and tonic.
//!
//! ```
//! # #[cfg(feature = "axum")] {
//! use axum::{Router, routing::get};
//! use runtime_events::sources;
//!
//! let app: Router = Router::new()
//!     .route("/item/{id}", get(async || "tea"))
//!     .layer(sources::tower::server());
//! # }
//! ```
//!
//! A span lasts until the response's body ends or is dropped. It gets the late fields `status` and,
//! for gRPC, `grpc_status`. Queries, user names, passwords and bodies are never recorded.

mod client;
pub(crate) mod context;
mod exchange;
mod headers;
mod ids;
mod response;
mod server;

pub use client::{ClientLayer, ClientService, client};
pub use events::{ClientRequest, Request, Tag, UnroutedRequest};
pub use response::{ResponseBody, ResponseFuture};
pub use server::{ServerLayer, ServerService, server};

// The history keeps only the start of a span's fields, so those of unbounded length come last.
#[crate::events(crate = crate)]
mod events {
    use crate::event;

    /// An async span that covers a request to this service.
    #[event("http.request", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Request<'a> {
        /// The method, such as `GET`.
        pub method: &'a str,
        /// The route that axum matched, such as `/item/{id}`.
        pub route: &'a str,
        /// The id of the trace, as 32 lower-case hex digits.
        pub trace_id: &'a str,
        /// The id of this span, as 16 lower-case hex digits.
        pub span_id: &'a str,
        /// The id of the caller's span, or `None` in a new trace.
        pub parent_id: Option<&'a str>,
        /// The path, without the query.
        pub path: &'a str,
    }

    /// An async span that covers a request to this service.
    ///
    /// This is a [`Request`] whose route is not known. It has no field `route`, since even an empty
    /// one would stop the history from splitting its totals by path.
    #[event("http.request", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct UnroutedRequest<'a> {
        /// The method, such as `GET`.
        pub method: &'a str,
        /// The id of the trace, as 32 lower-case hex digits.
        pub trace_id: &'a str,
        /// The id of this span, as 16 lower-case hex digits.
        pub span_id: &'a str,
        /// The id of the caller's span, or `None` in a new trace.
        pub parent_id: Option<&'a str>,
        /// The path, without the query.
        pub path: &'a str,
    }

    /// An async span that covers a request to another service.
    #[event("http.client", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct ClientRequest<'a> {
        /// The method, such as `GET`.
        pub method: &'a str,
        /// The id of the trace in the request's `traceparent`, as 32 lower-case hex digits.
        pub trace_id: &'a str,
        /// The id of the span in the request's `traceparent`, as 16 lower-case hex digits.
        pub span_id: &'a str,
        /// The host, with its port if the request names one.
        pub host: Option<&'a str>,
        /// The path, without the query.
        pub path: &'a str,
    }
}
