//! Reads the monotonic and UTC clocks together, so that readers can convert timestamps to UTC.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::sys;

const ATTEMPTS: usize = 3;

/// Monotonic and UTC nanoseconds.
pub(crate) fn now() -> (u64, u64) {
    let since_epoch = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    tightest_pair(sys::monotonic_ns, || since_epoch().as_nanos() as u64)
}

/// Keeps the fastest attempt: a preemption between the readings would shift every UTC time.
fn tightest_pair(monotonic_ns: impl Fn() -> u64, utc_ns: impl Fn() -> u64) -> (u64, u64) {
    let attempts = [(); ATTEMPTS].map(|()| {
        let (before, utc, after) = (monotonic_ns(), utc_ns(), monotonic_ns());
        (after.saturating_sub(before), (after, utc))
    });
    attempts.into_iter().min().unwrap_or_default().1
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    #[test]
    fn a_stall_at_any_reading_does_not_shift_the_clocks_against_each_other() {
        const OFFSET_NS: u64 = 1 << 60;
        for stalled in 0..3 * super::ATTEMPTS as u64 {
            let readings = Cell::new(0);
            let read = || {
                let reading = readings.replace(readings.get() + 1);
                reading + if reading >= stalled { 1_000_000 } else { 0 }
            };
            let (monotonic_ns, utc_ns) = super::tightest_pair(read, || read() + OFFSET_NS);
            assert_eq!(monotonic_ns + OFFSET_NS - utc_ns, 1);
        }
    }
}
