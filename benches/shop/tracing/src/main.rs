//! The shop with none of our code: `tracing` has no subscriber, or a registry that nothing reads,
//! or writes a file with `tracing-chrome`.

use std::{fs, io};

use tower_http::trace::TraceLayer;
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;

const USAGE: &str = "usage: no-subscriber|registry|file trace-layer|no-layer";
const FILE: &str = "chrome.json";

fn main() -> io::Result<()> {
    let [subscriber, layer] = harness::arguments()[..] else { panic!("{USAGE}") };
    let flush_guard = subscribe(subscriber);
    let runtime = shop::runtime_builder().build()?;
    let routes = match layer {
        "trace-layer" => shop::routes().layer(TraceLayer::new_for_http()),
        "no-layer" => shop::routes(),
        _ => panic!("{USAGE}"),
    };
    shop::serve(&runtime, routes)?;
    let count = || fs::read_to_string(FILE).unwrap_or_default().matches(r#""ph":"#).count() as u64;
    shop::answer_driver(|| drop(flush_guard), count);
    Ok(())
}

fn subscribe(subscriber: &str) -> Option<FlushGuard> {
    match subscriber {
        "no-subscriber" => {}
        // A registry with no layer at all never frees its spans.
        "registry" => tracing_subscriber::registry().with(Identity::new()).init(),
        "file" => {
            let (layer, guard) = ChromeLayerBuilder::new().file(FILE).include_args(true).build();
            tracing_subscriber::registry().with(layer).init();
            return Some(guard);
        }
        _ => panic!("{USAGE}"),
    }
    None
}
