//! How often to look at the rings, and at everything else.

use std::thread;
use std::time::{Duration, Instant};

/// A reader that spins on a ring's tail slows its writer severalfold.
const SHORTEST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// A pass that finds fewer items than this was not worth waking for.
const WORTHWHILE_ITEMS: usize = 64;
/// A pass that finds this many took long enough to count as a nap.
const BACKLOG_ITEMS: usize = 1 << 16;

/// The pause between passes: short while rings fill fast, long while they trickle.
pub struct Nap(Duration);

impl Nap {
    pub fn new() -> Self {
        Self(SHORTEST_NAP)
    }

    /// Sleeps after a pass that found `items`.
    pub fn after(&mut self, items: usize) {
        self.0 = match items {
            ..WORTHWHILE_ITEMS => (self.0 * 2).min(LONGEST_NAP),
            _ => (self.0 / (items / WORTHWHILE_ITEMS).min(BACKLOG_ITEMS) as u32).max(SHORTEST_NAP),
        };
        if items < BACKLOG_ITEMS {
            thread::sleep(self.0);
        }
    }
}

/// A timer for work that recurs. It is due at first, and then once a period.
pub struct Every {
    period: Duration,
    last: Option<Instant>,
}

impl Every {
    pub fn new(period: Duration) -> Self {
        Self { period, last: None }
    }

    pub fn is_due(&mut self) -> bool {
        let now = Instant::now();
        let due = self.last.is_none_or(|last| now - last >= self.period);
        if due {
            self.last = Some(now);
        }
        due
    }
}
