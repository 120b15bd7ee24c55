//! A thread whose CPU samples the recorder can partly leave out.

use runtime_events::{event, scope};

use crate::Scenario;
use crate::clock::sleep;

pub const SCENARIOS: &[Scenario] = &[("lone-events", lone_events)];

#[event("tick")]
struct Tick;

/// Ticks a millisecond apart: 98 outside any span, and then 20 inside one.
fn lone_events() {
    let ticks = |count| (0..count).for_each(|_| (sleep(1), Tick.emit()).1);
    ticks(98);
    let _span = scope!("busy");
    ticks(20);
}
