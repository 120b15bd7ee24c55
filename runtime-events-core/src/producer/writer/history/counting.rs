//! Adds span instances to this ring's rows of the totals.

use std::sync::atomic::Ordering::Relaxed;

use super::lane::Lane;
use crate::format::history::Area;
use crate::format::history::totals::{ROW_LIMIT_NS, Row, bucket_of, increase};
use crate::format::record::flag;
use crate::producer::file::history::tallies::{KeyId, Role, TallyId};

/// A span's first instances on each ring all look at the stack for recursion. After that, only the
/// slow ones and the CPU samples do.
const CHECKED_INSTANCES: u64 = 256;
const OUTCOMES: [u64; 3] = [flag::CANCELLED, flag::PANICKED, flag::FAILED];
pub(super) const OUTCOME_FLAGS: u64 = flag::CANCELLED | flag::PANICKED | flag::FAILED;

/// An instance to count. It is counted after its end is in the ring, so that a reader who fills the
/// ring's gaps from the totals never has it twice.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    pub(super) lane: &'static Lane,
    pub(super) event: u16,
    pub(super) tally: TallyId,
    pub(super) duration_ns: u64,
    pub(super) flags: u64,
    pub(super) is_recursive: bool,
}

/// Where to count a short, successful instance.
#[derive(Clone, Copy)]
pub(crate) struct QuickCount {
    pub(crate) lane: &'static Lane,
    pub(crate) tally: TallyId,
    pub(crate) row: &'static Row,
}

impl Lane {
    /// The row in which the hot path may count a short, successful sync span.
    #[inline(always)]
    pub(crate) fn quick_row(&self, event: u16) -> Option<&'static Row> {
        self.own.counters[TallyId::new(event, KeyId::NONE).0].quick.get()
    }

    /// Passes on a row's bucket that has wrapped around.
    #[cold]
    #[inline(never)]
    pub(crate) fn carry(&self, tally: TallyId, bucket: usize) {
        self.history.add_to_histogram(tally, bucket, 256);
    }

    /// Keeps a sync span off the hot path from now on.
    #[inline]
    pub(super) fn needs_stack(&self, event: u16) {
        let counter = &self.own.counters[TallyId::new(event, KeyId::NONE).0];
        counter.needs_stack.set(true);
        counter.quick.set(None);
    }

    /// Returns the hot path to a sync span that has shown no need to avoid it.
    #[inline]
    pub(super) fn allow_quick_count(&self, event: u16, role: Role) {
        let counter = &self.own.counters[TallyId::new(event, KeyId::NONE).0];
        let is_checked = |row: &&Row| row.count.load(Relaxed) >= CHECKED_INSTANCES;
        if role != Role::Idle && !counter.needs_stack.get() {
            counter.quick.set(counter.row.get().filter(is_checked));
        }
    }

    /// Whether one of the outermost `depth` frames is of this event.
    #[inline(always)]
    pub(super) fn is_inside(&'static self, event: u16, depth: usize) -> bool {
        depth > 0 && self.stack().frames(depth).any(|frame| frame.label.0 as u16 == event)
    }

    /// How many instances this ring has counted since the last call, which was for a slow one.
    pub(super) fn take_short_count(&self, tally: TallyId) -> u64 {
        let counter = &self.own.counters[tally.0];
        let count = counter.row.get().map_or(0, |row| row.count.load(Relaxed) as u32);
        let observed = counter.observed.replace(count.wrapping_add(1));
        if counter.row.get().is_some() { count.wrapping_sub(observed).into() } else { 0 }
    }

    #[inline(always)]
    pub(super) fn row(&self, tally: TallyId, now_ns: u64) -> Option<&'static Row> {
        self.own.counters[tally.0].row.get().or_else(|| self.add_row(tally, now_ns))
    }

    #[cold]
    #[inline(never)]
    fn add_row(&self, tally: TallyId, now_ns: u64) -> Option<&'static Row> {
        let (counter, row) = (&self.own.counters[tally.0], self.history.add_row(tally, now_ns));
        counter.row.set(row);
        counter.observed.set(0);
        row
    }
}

impl Count {
    #[inline(always)]
    pub(crate) fn apply(self, now_ns: u64) {
        let Self { lane, event, tally, duration_ns, flags, is_recursive } = self;
        let row_of = |tally| Some((tally, lane.row(tally, now_ns)?));
        let Some((tally, row)) = row_of(tally).or_else(|| row_of(TallyId::new(event, KeyId::NONE)))
        else {
            return lane.history.refuse(Area::Totals);
        };
        if duration_ns >= ROW_LIMIT_NS {
            lane.history.add_to_histogram(tally, bucket_of(duration_ns), 1);
        } else if let Some(wrapped) = row.add_to_bucket(duration_ns) {
            lane.carry(tally, wrapped);
        }
        if is_recursive {
            increase(&row.repeated_ns, duration_ns);
        }
        if flags & OUTCOME_FLAGS != 0 {
            // A panic is not also a failure, as in every report.
            let flags = if flags & flag::PANICKED != 0 { flag::PANICKED } else { flags };
            let counts = row.outcomes.iter().zip(OUTCOMES);
            counts.for_each(|(count, flag)| increase(count, u64::from(flags & flag != 0)));
        }
        row.add(duration_ns);
    }
}
