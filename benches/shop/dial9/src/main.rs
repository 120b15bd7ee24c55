//! The shop with dial9: its runtime hooks, its replacement for `axum::serve`, and either its
//! `tracing` layer or its own spans. It records to a file, or is disabled.

use std::time::Duration;
use std::{fs, io};

use axum::Router;
use axum::extract::{Path, Request};
use axum::routing::get;
use dial9::format::Decoder;
use dial9::{Dial9HandleTokioExt, Dial9TokioHandle, DiskBuffer, TokioAttachOptions};
use dial9_utils::dial9_axum::axum_0_8;
use dial9_utils::dial9_span;
use dial9_utils::span::Instrument;
use dial9_utils::tower::Dial9SpanLayer;
use dial9_utils::tracing_layer::Dial9TracingLayer;
use tower_http::trace::TraceLayer;
use tracing_subscriber::prelude::*;

const USAGE: &str = "usage: on|off trace-layer|own-spans";

fn main() -> io::Result<()> {
    let [mode, spans] = harness::arguments()[..] else { panic!("{USAGE}") };
    let recorder = match mode {
        "on" => dial9::recorder(DiskBuffer::single_file("dial9.bin")?).build(),
        "off" => dial9::recorder_disabled(),
        _ => panic!("{USAGE}"),
    };
    let options = TokioAttachOptions::builder().task_tracking_enabled(true).build();
    let runtime = recorder.handle().attach_tokio_runtime(shop::runtime_builder(), options)?;
    let routes = match spans {
        "trace-layer" => with_tracing_layer(),
        "own-spans" => with_own_spans(),
        _ => panic!("{USAGE}"),
    };
    let listener = shop::listen(&runtime)?;
    runtime.spawn(async {
        let handle = Dial9TokioHandle::current();
        let server = axum_0_8::serve(listener, routes.into_make_service());
        server.with_executor(move |task| drop(handle.spawn(task))).await
    });
    let flush = || {
        // A worker hands over its last events when it ends.
        drop(runtime);
        recorder.graceful_shutdown(Duration::from_secs(30));
    };
    shop::answer_driver(flush, count_events);
    Ok(())
}

fn with_tracing_layer() -> Router {
    tracing_subscriber::registry().with(Dial9TracingLayer::new()).init();
    shop::routes().layer(TraceLayer::new_for_http())
}

/// The spans have the fields of the example's.
fn with_own_spans() -> Router {
    let item = async |Path(id)| shop::query(id).instrument(dial9_span!("item", id: u32 = id)).await;
    let layer = Dial9SpanLayer::new(|request: &Request| {
        let (method, uri, version) = (request.method(), request.uri(), request.version());
        dial9_span!("request", method = %method, uri = %uri, version = ?version)
    });
    shop::routes_with(get(item)).layer(layer)
}

fn count_events() -> u64 {
    let Ok(trace) = fs::read("dial9.0.bin") else { return 0 };
    let (mut decoder, mut events) = (Decoder::new(&trace).expect("a trace's header"), 0);
    decoder.for_each_event(|_| events += 1).expect("a whole trace");
    events
}
