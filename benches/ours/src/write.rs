//! The cost of each kind of probe, in time and in instructions.

use std::time::{Duration, Instant};

use bench_ours::Ledger;
use harness::{BATCH, Batch, against_floor, batch, batch_named};

use crate::probes::{four, int, polling, span, unit};

/// Times `case` with the recorder in `mode`. For `off`, the caller sets `RUNTIME_EVENTS_FILTER`.
pub fn measure(mode: &str, case: &str) {
    checked(mode, case, warm_up, |batch| against_floor(20, batch));
}

/// Makes `calls` calls of `case` inside the function that callgrind is told to count.
pub fn count(mode: &str, case: &str, calls: u64) {
    checked(mode, case, lap, |batch| counted_by_callgrind(calls, batch));
}

#[inline(never)]
#[unsafe(no_mangle)]
fn counted_by_callgrind(calls: u64, batch: Batch<'_>) -> u64 {
    (0..calls).step_by(BATCH as usize).for_each(batch);
    calls
}

/// Gives `run` a batch of `case`, then checks that its calls were recorded as `mode` demands.
fn checked(mode: &str, case: &str, prepare: fn(Batch<'_>), run: impl FnOnce(Batch<'_>) -> u64) {
    let mut ledger = match mode {
        "on" | "off" | "paused" => Some(Ledger::start()),
        "unstarted" => None,
        _ => panic!("there is no mode `{mode}`"),
    };
    if mode == "paused" {
        runtime_events::pause();
    }
    let mut batch = match case {
        "poll" => Box::new(batch(polling())),
        _ => batch_named!(case, [unit, int, four, span]),
    };
    prepare(&mut batch);
    ledger.as_mut().map(Ledger::take);

    let calls = run(&mut batch);

    let records_per_call = if matches!(case, "span" | "poll") { 2 } else { 1 };
    match ledger {
        Some(mut ledger) => ledger.expect(if mode == "on" { calls * records_per_call } else { 0 }),
        None => assert!(!runtime_events::is_active(), "recording started by itself"),
    }
}

/// Writes until the clock has its baseline and the ring its first lap.
pub fn warm_up(batch: Batch<'_>) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(100) {
        lap(batch);
    }
}

/// Writes enough of the shortest records to fill a default ring.
fn lap(batch: Batch<'_>) {
    (0..50).for_each(|_| batch(0));
}
