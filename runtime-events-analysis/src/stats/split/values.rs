//! Each row's tallies by value, in bounded memory.
//!
//! A row with too many values keeps those with the most total time, instances or self time, or the
//! longest instance, and adds the others to one tally. So a value that first comes late competes on
//! equal terms. If it comes back after it was dropped, its figures are marked as lower bounds.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::rc::Rc;

use super::durations::Tally;
use crate::collections::DenseMap;

/// A row with more values than this keeps half. The limit falls if memory is short.
const MAX_TRACKED: usize = 4096;
const MIN_TRACKED: usize = 8;
const MAX_BYTES: usize = 64 << 20;
/// Memory is measured each time that about this much may have been added.
const CHECK_BYTES: usize = 16 << 20;
const DROPPED_BITS: usize = 1 << 26;

/// What is counted: a span's row or node, or an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Row {
    Span(usize),
    Event(usize),
}

#[derive(Clone)]
pub enum Group {
    Value(Rc<str>),
    /// Neither the instance nor any span around it has the field.
    Absent,
    /// The field may have been in records that were lost.
    Unknown,
}

pub struct Tracked {
    pub value: Rc<str>,
    pub tally: Tally,
    /// Some of its instances may be in [`RowValues::other`].
    pub is_incomplete: bool,
}

type Measure = fn(&Tracked) -> u128;

impl Tracked {
    fn instances(&self) -> u128 {
        (self.tally.count + self.tally.unfinished).into()
    }
}

#[derive(Default)]
pub struct RowValues {
    pub tracked: DenseMap<Rc<str>, Box<Tracked>>,
    pub other: Tally,
    pub absent: Tally,
    pub unknown: Tally,
    pub has_dropped: bool,
}

pub struct Values {
    pub rows: DenseMap<Row, RowValues>,
    max_tracked: usize,
    added_bytes: usize,
    /// A Bloom filter of the rows and values that were dropped. Empty until one is.
    dropped: Vec<u64>,
}

impl Default for Values {
    fn default() -> Self {
        let (rows, added_bytes, dropped) = Default::default();
        Self { rows, max_tracked: MAX_TRACKED, added_bytes, dropped }
    }
}

impl Values {
    pub fn add(&mut self, row: Row, group: &Group, tally: &Tally) {
        let values = self.rows.entry(row).or_default();
        let value = match group {
            Group::Value(value) => value,
            Group::Absent => return values.absent.merge(tally),
            Group::Unknown => return values.unknown.merge(tally),
        };
        let tracked = values.tracked.entry(Rc::clone(value)).or_insert_with(|| {
            self.added_bytes += size_of::<Tracked>() + value.len();
            let is_set = |(word, bit): (usize, u64)| self.dropped[word] & bit != 0;
            let is_incomplete = values.has_dropped && bits(row, value).into_iter().all(is_set);
            Box::new(Tracked { value: Rc::clone(value), tally: Tally::default(), is_incomplete })
        });
        tracked.tally.merge(tally);
        self.added_bytes += tally.durations.memory_bytes();
        values.drop_past(self.max_tracked, row, &mut self.dropped);
        if self.added_bytes > CHECK_BYTES {
            self.limit_memory();
        }
    }

    #[cold]
    fn limit_memory(&mut self) {
        self.added_bytes = 0;
        let bytes = |tracked: &Tracked| {
            size_of::<Tracked>() + tracked.value.len() + tracked.tally.durations.memory_bytes()
        };
        while self.max_tracked > MIN_TRACKED {
            let all = self.rows.values().flat_map(|values| values.tracked.values());
            if all.map(|tracked| bytes(tracked)).sum::<usize>() <= MAX_BYTES {
                return;
            }
            self.max_tracked /= 2;
            for (&row, values) in &mut self.rows {
                values.drop_past(self.max_tracked, row, &mut self.dropped);
            }
        }
    }
}

impl RowValues {
    #[inline]
    fn drop_past(&mut self, max_tracked: usize, row: Row, dropped: &mut Vec<u64>) {
        if self.tracked.len() > max_tracked {
            self.has_dropped = true;
            dropped.resize(DROPPED_BITS / 64, 0);
            // A value that has come back has had another instance, and so outranks a new one.
            let instances =
                |tracked: &Tracked| tracked.instances() + u128::from(tracked.is_incomplete);
            self.keep_by(max_tracked / 2, instances, |value| {
                bits(row, value).into_iter().for_each(|(word, bit)| dropped[word] |= bit);
            });
        }
    }

    /// Keeps the `count` values that stand out the most, and adds the rest to `other`.
    pub fn keep(&mut self, count: usize) {
        self.keep_by(count, Tracked::instances, |_| {});
    }

    fn keep_by(&mut self, count: usize, instances: Measure, mut on_drop: impl FnMut(&str)) {
        if self.tracked.len() <= count {
            return;
        }
        let measures: [Measure; 4] = [
            |tracked| tracked.tally.total_ns,
            instances,
            |tracked| tracked.tally.self_ns.into(),
            |tracked| tracked.tally.max_ns.into(),
        ];
        let mut best_ranks = vec![usize::MAX; self.tracked.len()];
        for (turn, measure) in measures.into_iter().enumerate() {
            // Among equals, more time wins, and then the later, so that new values get their chance.
            let keys = self.tracked.values().enumerate();
            let mut keys = Vec::from_iter(keys.map(|(index, tracked)| {
                Reverse((measure(tracked), tracked.tally.total_ns, index))
            }));
            keys.sort_unstable();
            for (rank, Reverse((.., index))) in keys.into_iter().enumerate() {
                best_ranks[index] = best_ranks[index].min(rank * measures.len() + turn);
            }
        }
        let first_dropped = *best_ranks.clone().select_nth_unstable(count).1;
        for ((value, tracked), rank) in mem::take(&mut self.tracked).into_iter().zip(best_ranks) {
            if rank < first_dropped {
                self.tracked.insert(value, tracked);
            } else {
                on_drop(&value);
                self.other.merge(&tracked.tally);
            }
        }
    }
}

/// The words and bits of the Bloom filter that stand for a value.
fn bits(row: Row, value: &str) -> [(usize, u64); 2] {
    let mut hasher = DefaultHasher::new();
    (row, value).hash(&mut hasher);
    let hash = hasher.finish();
    [hash, hash >> 32].map(|half| (half as usize % DROPPED_BITS / 64, 1 << (half % 64)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_values_that_are_slow_or_frequent_outlast_endless_ids() {
        let mut values = Values::default();
        let mut add = |value: &str, ns: u64| {
            let tally = Tally { count: 1, total_ns: ns.into(), max_ns: ns, ..Tally::default() };
            values.add(Row::Span(0), &Group::Value(value.into()), &tally);
        };
        for id in 0..200_000 {
            add(&id.to_string(), 1000 + id % 97);
            match id {
                150_000 => add("slow", 5000),
                100_000.. if id % 100 == 0 => add("frequent", 1),
                50_000.. if id % 5000 == 1 => add("rare", 1),
                _ => {}
            }
        }
        let row = &mut values.rows[0];
        assert!(row.tracked.len() <= MAX_TRACKED);
        row.keep(20);
        let found =
            |value: &str| (row.tracked[value].tally.count, row.tracked[value].is_incomplete);
        assert_eq!([found("slow"), found("frequent")], [(1, false), (999, false)]);
        assert_eq!(found("rare"), (29, true));
        let kept: u64 = row.tracked.values().map(|tracked| tracked.tally.count).sum();
        assert_eq!(kept + row.other.count, 200_000 + 1 + 999 + 30);
    }
}
