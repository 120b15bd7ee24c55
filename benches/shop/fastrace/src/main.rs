//! The shop with fastrace and its layer for axum. Its reporter only counts the spans, so the cost
//! of exporting them is left out. When it is off, there is no reporter and no request has a trace.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::Path;
use axum::routing::get;
use fastrace::collector::{Config, Reporter, SpanRecord};
use fastrace_axum::FastraceLayer;

/// At the default of a second, a short run would only ever allocate, and pay for page faults.
const REPORT_INTERVAL: Duration = Duration::from_millis(10);

static REPORTED: AtomicU64 = AtomicU64::new(0);

struct Counter;

impl Reporter for Counter {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        REPORTED.fetch_add(spans.len() as u64, Relaxed);
    }
}

#[fastrace::trace(short_name = true, properties = { "id": "{id}" })]
async fn item(Path(id): Path<u32>) -> String {
    shop::query(id).await
}

fn main() -> io::Result<()> {
    let layer = match harness::arguments()[..] {
        ["on"] => {
            fastrace::set_reporter(Counter, Config::default().report_interval(REPORT_INTERVAL));
            FastraceLayer::default()
        }
        ["off"] => FastraceLayer::default().with_span_context_extractor(|_| None),
        _ => panic!("usage: on|off"),
    };
    let runtime = shop::runtime_builder().build()?;
    shop::serve(&runtime, shop::routes_with(get(item)).layer(layer))?;
    shop::answer_driver(fastrace::flush, || REPORTED.load(Relaxed));
    Ok(())
}
