//! The shop with runtime-events, set up as in the example. `RUNTIME_EVENTS_START` makes it record.

mod records;

use std::alloc::System;
use std::io;

use runtime_events::sources::{self, alloc::Traced};
use tower_http::trace::TraceLayer;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: Traced<System> = Traced::new(System);

fn main() -> io::Result<()> {
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    let mut builder = shop::runtime_builder();
    let runtime = sources::tokio::instrument(&mut builder).build()?;
    let routes = match harness::arguments()[..] {
        ["trace-layer"] => shop::routes().layer(TraceLayer::new_for_http()),
        #[cfg(feature = "tower")]
        ["tower"] => shop::routes().layer(sources::tower::server()),
        _ => panic!("usage: trace-layer|tower"),
    };
    shop::serve(&runtime, routes)?;
    shop::answer_driver(|| (), records::count);
    Ok(())
}
