//! Programs that hang or die inside spans.

use std::future::pending;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use runtime_events::{event, scope, span};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("hang", hang),
    ("hang-deep", || descend(argument(1))),
    ("hang-wide", hang_wide),
    ("die-of-panic", die_of_panic),
];

#[event("hang.tick")]
struct Tick(u64);

#[span("hang.fetch", fields(url))]
async fn fetch(url: &str) {
    pending::<()>().await;
}

/// Hangs two spans deep, with the given number of records after the outer span's begin. A second
/// thread hangs too.
fn hang() {
    let _serve = scope!("hang.serve", fields(port = 8080_u16));
    (0..argument(1)).for_each(|tick| Tick(tick).emit());
    let mut waiting = pin!(fetch("/slow"));
    assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let (stuck, is_stuck) = mpsc::channel();
    let flush = move || {
        let _flush = scope!("hang.flush");
        stuck.send(()).unwrap();
        loop {
            thread::park();
        }
    };
    thread::Builder::new().name("flusher".into()).spawn(flush).unwrap();
    is_stuck.recv().unwrap();
    let _query = scope!("hang.query", fields(table = "users"));
    checkpoint();
}

#[span("hang.level")]
fn descend(levels: u32) {
    if levels > 1 { descend(levels - 1) } else { checkpoint() }
}

fn hang_wide() {
    let _lookup = scope!("hang.lookup", fields(uuid = u128::MAX, attempt = 2_u8));
    checkpoint();
}

fn die_of_panic() {
    let _load = scope!("hang.load");
    panic!("no such table");
}
