//! The header's log of the moments at which UTC jumped against the timestamps, because the clock
//! was set or the machine slept. Any thread or process may append to it, and none waits.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::file::word;

/// An entry is a timestamp, then the offset from timestamps to UTC that holds from then on.
const ENTRY_WORDS: usize = 2;
pub(crate) const CAPACITY: u64 = ((word::UTC_LOG.end - word::UTC_LOG.start) / ENTRY_WORDS) as u64;

/// The offset of the latest entry, or else that of the start. 0 if the writer keeps no log.
pub(crate) fn latest_offset_ns(header: &[AtomicU64]) -> i64 {
    // ORDERING: pairs with the last store in `append`. A thread that finds its offset here writes
    // no entry, so a reader that sees its next record must see the other thread's entry.
    header[word::UTC_OFFSET_NS].load(Acquire) as i64
}

/// Threads that notice one step together each append an entry, with about the same offset.
pub(crate) fn append(header: &[AtomicU64], time_ns: u64, offset_ns: i64) {
    let [time, offset] = slot(header, header[word::UTC_LOG_COUNT].fetch_add(1, Relaxed));
    time.store(0, Relaxed);
    // ORDERING: these two pair with the fences in `entry`, which then never joins the time of one
    // entry to the offset of another.
    offset.store(offset_ns as u64, Release);
    time.store(time_ns, Release);
    // ORDERING: pairs with the load in `latest_offset_ns`.
    header[word::UTC_OFFSET_NS].store(offset_ns as u64, Release);
}

/// The entry with this number, or the one that it will overwrite. `None` while it is being written.
#[cfg_attr(on_demand, inline)]
pub(crate) fn entry(header: &[AtomicU64], number: u64) -> Option<(u64, i64)> {
    let [time, offset] = slot(header, number);
    let [time_ns, offset_ns, time_again] = [time, offset, time].map(|word| {
        let value = word.load(Relaxed);
        // ORDERING: pairs with the stores to the slot in `append`.
        fence(Acquire);
        value
    });
    (time_ns != 0 && time_ns == time_again).then_some((time_ns, offset_ns as i64))
}

fn slot(header: &[AtomicU64], number: u64) -> [&AtomicU64; ENTRY_WORDS] {
    let start = word::UTC_LOG.start + (number % CAPACITY) as usize * ENTRY_WORDS;
    [&header[start], &header[start + 1]]
}
