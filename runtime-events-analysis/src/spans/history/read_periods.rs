//! The periods in which a thread's records were read. A span that ended in one of them has come
//! from the rings, and so must not come from the history too.

use rustc_hash::FxHashMap;

/// Past this many periods, the older half become one.
const MAX_PERIODS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct ReadPeriods {
    /// First and last times, in order.
    by_tid: FxHashMap<u32, Vec<(u64, u64)>>,
    len: usize,
    /// A period that counts as read for every thread.
    merged: Option<(u64, u64)>,
}

impl ReadPeriods {
    pub fn add(&mut self, tid: u32, period: (u64, u64)) {
        self.by_tid.entry(tid).or_default().push(period);
        self.len += 1;
        if self.len > MAX_PERIODS {
            self.merge_older_half();
        }
    }

    #[cold]
    fn merge_older_half(&mut self) {
        let mut all = Vec::from_iter(self.by_tid.values().flatten().copied());
        let (older, &mut (_, last_ns), _) =
            all.select_nth_unstable_by_key(MAX_PERIODS / 2, |period| period.1);
        let first_ns = older.iter().chain(&self.merged).map(|period| period.0).min().unwrap_or(0);
        self.merged = Some((first_ns, last_ns));
        self.by_tid.retain(|_, periods| {
            periods.retain(|period| period.1 > last_ns);
            !periods.is_empty()
        });
        self.len = self.by_tid.values().map(Vec::len).sum();
    }

    /// Whether a record of the thread was read that is from between these two times.
    pub fn overlaps(&self, tid: u32, (from_ns, to_ns): (u64, u64)) -> bool {
        let periods = self.by_tid.get(&tid).map_or(&[][..], Vec::as_slice);
        let next = periods.get(periods.partition_point(|period| period.1 < from_ns));
        next.into_iter().chain(&self.merged).any(|period| period.0 <= to_ns && from_ns <= period.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_past_the_limit_still_count_as_read() {
        let mut periods = ReadPeriods::default();
        let last = 3 * MAX_PERIODS as u64;
        (1..=last).for_each(|turn| periods.add(turn as u32 % 7, (turn * 10, turn * 10 + 5)));
        let is_read = |turn: u64, offset| {
            periods.overlaps(turn as u32 % 7, (turn * 10 + offset, turn * 10 + offset))
        };
        assert!((1..=last).all(|turn| is_read(turn, 3)));
        assert!(!is_read(0, 3) && !is_read(last, 7) && periods.len <= MAX_PERIODS);
    }
}
