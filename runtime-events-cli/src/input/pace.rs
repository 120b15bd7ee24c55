//! How often to poll the rings, and a timer for periodic work.

use std::thread;
use std::time::{Duration, Instant};

/// A reader that spins on a ring's tail slows its writer severalfold.
const MIN_SLEEP: Duration = Duration::from_micros(100);
const MAX_SLEEP: Duration = Duration::from_millis(20);
/// The sleep grows after a pass that finds fewer items than this, and shrinks otherwise.
const TARGET_ITEMS: usize = 64;
/// A pass that finds this many items took so long that no sleep is needed.
const BACKLOG_ITEMS: usize = 1 << 16;

/// The sleep between passes: short while rings fill fast, long while they fill slowly.
pub struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(MIN_SLEEP)
    }

    /// Sleeps after a pass that found `items`, but for no longer than `limit`.
    pub fn sleep(&mut self, items: usize, limit: Duration) {
        self.0 = match items {
            ..TARGET_ITEMS => (self.0 * 2).min(MAX_SLEEP),
            _ => (self.0 / (items / TARGET_ITEMS).min(BACKLOG_ITEMS) as u32).max(MIN_SLEEP),
        };
        if items < BACKLOG_ITEMS {
            thread::sleep(self.0.min(limit));
        }
    }
}

/// A timer for periodic work. It is due immediately, and then once each period.
pub struct Timer {
    period: Duration,
    last: Option<Instant>,
}

impl Timer {
    pub fn new(period: Duration) -> Self {
        Self { period, last: None }
    }

    pub fn is_due(&mut self) -> bool {
        let due = self.last.is_none_or(|last| last.elapsed() >= self.period);
        if due {
            self.last = Some(Instant::now());
        }
        due
    }
}
