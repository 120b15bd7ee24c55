//! Timestamps follow `CLOCK_MONOTONIC`. The clock's unit tests simulate faulty cycle counters.

use std::thread;
use std::time::Duration;

use runtime_events::event;

use crate::support::{TestDir, join_all, program};

/// Carries the system time, so a record's timestamp lies between its value and the next one's.
#[event("test.now")]
struct Now(u64);

fn system_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[test]
fn times_stay_within_five_microseconds_of_the_system_clock() {
    const TOLERANCE_NS: u64 = 5_000;
    fn bursts() {
        for burst in 0..40 {
            (0..2_000).for_each(|_| Now(system_ns()).emit());
            thread::sleep(Duration::from_micros(burst * 100));
        }
    }
    let dir = TestDir::new();
    let main = || join_all([(); 2].map(|()| thread::spawn(bursts)));
    let mut records = program(&dir, main).set("RING_SIZE", "8M").run().dump().records;
    assert_eq!(records.len(), 160_000);
    records.sort_by_key(|record| (record.tid, record.number));
    for pair in records.windows(2).filter(|pair| pair[0].tid == pair[1].tid) {
        let bounds = pair[0].number.unwrap() - TOLERANCE_NS..pair[1].number.unwrap() + TOLERANCE_NS;
        assert!(bounds.contains(&pair[0].time_ns) && pair[0].time_ns < pair[1].time_ns, "{pair:?}");
    }
}
