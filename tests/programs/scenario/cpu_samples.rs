//! Threads whose CPU samples the recorder can leave out, or take with one system call.

use runtime_events::{event, scope};

use crate::clock::{compute, sleep};
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] =
    &[("lone-events", lone_events), ("parking-worker", || parking_worker(argument(1)))];

#[event("tick")]
struct Tick;

/// Ticks a millisecond apart: 98 outside any span, and then 20 inside one.
fn lone_events() {
    let ticks = |count| (0..count).for_each(|_| (sleep(1), Tick.emit()).1);
    ticks(98);
    let _span = scope!("busy");
    ticks(20);
}

/// Wakes 40 times, and each time computes for `in_park_ms` before its park ends and 3 ms after.
fn parking_worker(in_park_ms: u64) {
    for _ in 0..40 {
        let park = scope!("tokio.park");
        sleep(5);
        compute(in_park_ms);
        drop(park);
        let _work = scope!("work");
        compute(3);
    }
}
