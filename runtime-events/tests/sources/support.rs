//! Recording helpers for tests that share one process.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use runtime_events::testing::{self, Captured};
use runtime_events::{Config, Cursor, Record, RecordKind, sources};
use tracing::Dispatch;
use tracing_subscriber::prelude::*;

/// A ring is large enough for all the tests, so a thread that reuses one overwrites nothing.
pub fn start() {
    let config = Config::new().ring_size(4 << 20).max_threads(128);
    config.dir(env!("CARGO_TARGET_TMPDIR")).start().unwrap();
}

pub fn capture<R>(code: impl FnOnce() -> R) -> Captured {
    start();
    testing::capture(code)
}

pub fn on_new_thread(code: impl FnOnce() + Send) -> Captured {
    std::thread::scope(|threads| threads.spawn(|| capture(code)).join().unwrap())
}

/// Collects what `pick` returns for every thread's records so far, in time order.
pub fn recorded<T>(pick: impl Fn(Record<'_>) -> Option<T>) -> Vec<T> {
    let (mut cursor, mut picked) = (Cursor::current().unwrap(), Vec::new());
    while let Some(record) = cursor.read().unwrap() {
        picked.extend(pick(record).map(|value| (record.time_ns(), value)));
    }
    picked.sort_by_key(|(time_ns, _)| *time_ns);
    picked.into_iter().map(|(_, value)| value).collect()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Formats each record as its kind, its name and any payload.
pub fn lines(captured: &Captured) -> Vec<String> {
    let line = |record: Record<'_>| {
        let line = format!("{} {}", record.kind().name(), record.name());
        match record.value().unwrap().json().to_string() {
            json if json == "null" => line,
            json => format!("{line} {json}"),
        }
    };
    captured.records().map(line).collect()
}

/// Each instance that began, with the parent that its begin names or that nesting implies.
pub fn parents(captured: &Captured) -> Vec<String> {
    let (mut names, mut open, mut pairs) = (HashMap::new(), Vec::new(), Vec::new());
    for record in captured.records() {
        let Some(instance) = record.instance() else { continue };
        if record.kind() == RecordKind::Begin {
            names.insert(instance, record.name());
            let parent = record.parent().or(open.last().copied()).filter(|_| !record.is_root());
            pairs.push(format!("{} > {}", parent.map_or("", |id| names[&id]), record.name()));
        }
        match record.kind() {
            RecordKind::Begin | RecordKind::Resume => open.push(instance),
            _ if record.poll_ns().is_some() => open.retain(|&id| id != instance),
            _ => {}
        }
    }
    pairs
}

pub fn subscriber() -> Dispatch {
    tracing_subscriber::registry().with(sources::tracing::layer()).into()
}

/// Captures what `code` records through `tracing` on this thread.
pub fn traced<R>(code: impl FnOnce() -> R) -> Captured {
    capture(|| tracing::dispatcher::with_default(&subscriber(), code))
}
