//! Relates a monotonic clock to UTC, and notices when UTC jumps against it: when the clock is set,
//! or when the machine wakes from sleep. Nothing here allocates.

use std::sync::atomic::AtomicU64;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::format::utc_log;

const ATTEMPTS: usize = 3;
/// A smaller change of the offset is not worth an entry in the log.
const MIN_STEP_NS: u64 = 1_000_000;

fn utc_now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// Monotonic and UTC nanoseconds, read together.
pub(crate) fn anchor(monotonic_ns: impl Fn() -> u64) -> (u64, u64) {
    tightest_pair(monotonic_ns, utc_now_ns)
}

/// What to add to the monotonic clock to get UTC.
pub(crate) fn offset_ns(monotonic_ns: impl Fn() -> u64) -> i64 {
    let (time_ns, utc_ns) = anchor(monotonic_ns);
    utc_ns.wrapping_sub(time_ns) as i64
}

/// The new offset, if it is no longer `known_ns`. With a recent `now_ns`, finding that nothing has
/// changed takes one reading of UTC.
pub(crate) fn stepped(known_ns: i64, now_ns: u64, monotonic_ns: impl Fn() -> u64) -> Option<i64> {
    let differs = |offset_ns: &i64| offset_ns.abs_diff(known_ns) > MIN_STEP_NS;
    let roughly_ns = utc_now_ns().wrapping_sub(now_ns) as i64;
    differs(&roughly_ns).then(|| offset_ns(monotonic_ns)).filter(differs)
}

/// Logs any step since the last in a ring file's `header`, as of the timestamp `now_ns`.
pub(crate) fn log_step(header: &[AtomicU64], now_ns: u64, monotonic_ns: impl Fn() -> u64) {
    if let Some(offset_ns) = stepped(utc_log::latest_offset_ns(header), now_ns, monotonic_ns) {
        utc_log::append(header, now_ns, offset_ns);
    }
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
