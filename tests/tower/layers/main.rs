//! Tests the layers of `sources::tower`. Each test starts its own servers on loopback.

mod bodies;
mod fields;
mod grpc;
#[path = "../support.rs"]
mod support;
mod trace_context;
