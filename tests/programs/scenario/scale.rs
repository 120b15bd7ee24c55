//! Scenarios with very many names or futures.

use std::future::{Future, pending};
use std::process;
use std::task::{Context, Waker};

use runtime_events::tools::{self, EventKind, Site};
use runtime_events::{register, spanned};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("own-counters", own_counters),
    ("span-names", span_names),
    ("endless-futures", endless_futures),
];

/// Writes the given number of counters, with long names that no other process has.
fn own_counters() {
    for number in 0..argument::<i64>(1) {
        let name = format!("own.{}.{number:0100}", process::id());
        register::<i64>(&name).unwrap().write(&number);
    }
    checkpoint();
}

/// Enters 8,000 spans in turn, for the given number of rounds. Each takes 1 ms, except that one in
/// the last round takes 50 ms.
fn span_names() {
    let site = |number| Site::dynamic(&format!("span.{number}"), EventKind::Span, &[], "", 0);
    let sites: Vec<_> = (0..8000).map(|number| site(number).unwrap()).collect();
    for rounds_left in (0..argument::<u32>(1)).rev() {
        for (number, site) in sites.iter().enumerate() {
            let _span = tools::enter(site, &());
            clock::sleep(if (rounds_left, number) == (0, 4711) { 50 } else { 1 });
        }
    }
}

/// Leaves the given number of futures unfinished, then drops one that is older than all of them.
fn endless_futures() {
    let context = &mut Context::from_waker(Waker::noop());
    let mut oldest = Box::pin(spanned!("oldest", pending::<()>()));
    _ = oldest.as_mut().poll(context);
    for _ in 0..argument::<u32>(1) {
        let mut endless = Box::pin(spanned!("endless", pending::<()>()));
        _ = endless.as_mut().poll(context);
        std::mem::forget(endless);
    }
}
