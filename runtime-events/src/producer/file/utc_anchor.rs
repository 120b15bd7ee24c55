//! One moment on both clocks, from which readers work out the UTC time of every record.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::sys;

const ATTEMPTS: usize = 3;

/// Monotonic and UTC nanoseconds.
pub(crate) fn now() -> (u64, u64) {
    let since_epoch = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    least_disturbed(sys::monotonic_ns, || since_epoch().as_nanos() as u64)
}

/// A preemption between the two readings would shift all of the process's UTC times by its length.
fn least_disturbed(monotonic_ns: impl Fn() -> u64, utc_ns: impl Fn() -> u64) -> (u64, u64) {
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
            let (monotonic_ns, utc_ns) = super::least_disturbed(read, || read() + OFFSET_NS);
            assert_eq!(monotonic_ns + OFFSET_NS - utc_ns, 1);
        }
    }
}
