//! The cost of each kind of probe, in time and in instructions.

use std::time::{Duration, Instant};

use bench_ours::RecordCounter;
use harness::{BATCH, Batch, against_floor, batch, batch_named};

use crate::probes::{failed, fields, four, int, polling, polling_after_park, ready, span, unit};

/// Times `case` with the recorder in `mode`. For `off`, the caller sets `RUNTIME_EVENTS_FILTER`.
pub fn measure(mode: &str, case: &str) {
    checked(mode, case, warm_up, |batch| against_floor(20, batch));
}

/// Makes `calls` calls of `case` inside the function that callgrind counts.
pub fn count(mode: &str, case: &str, calls: u64) {
    checked(mode, case, fill_ring, |batch| counted_by_callgrind(calls, batch));
}

#[inline(never)]
#[unsafe(no_mangle)]
fn counted_by_callgrind(calls: u64, batch: Batch<'_>) -> u64 {
    (0..calls).step_by(BATCH as usize).for_each(batch);
    calls
}

/// Passes a batch of `case` to `run`, then checks that the calls were recorded only in mode `on`.
fn checked(mode: &str, case: &str, prepare: fn(Batch<'_>), run: impl FnOnce(Batch<'_>) -> u64) {
    let mut counter = match mode {
        "on" | "off" | "paused" => Some(RecordCounter::start()),
        "unstarted" => None,
        _ => panic!("there is no mode `{mode}`"),
    };
    if mode == "paused" {
        runtime_events::pause();
    }
    let mut batch = match case {
        "poll" => Box::new(batch(polling())) as Box<dyn FnMut(u64)>,
        "parked" => Box::new(batch(polling_after_park())),
        _ => batch_named!(case, [unit, int, four, span, fields, failed, ready]),
    };
    prepare(&mut batch);
    counter.as_mut().map(RecordCounter::take);

    let calls = run(&mut batch);

    let records_per_call = if matches!(case, "unit" | "int" | "four") { 1 } else { 2 };
    match counter {
        Some(mut counter) => {
            counter.expect(if mode == "on" { calls * records_per_call } else { 0 })
        }
        None => assert!(!runtime_events::is_active(), "recording started by itself"),
    }
}

/// Writes until the clock is calibrated and the ring has wrapped around.
pub fn warm_up(batch: Batch<'_>) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(100) {
        fill_ring(batch);
    }
}

/// Writes enough of the shortest records to fill a default ring.
fn fill_ring(batch: Batch<'_>) {
    (0..50).for_each(|_| batch(0));
}
