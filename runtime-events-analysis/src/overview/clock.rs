//! One time axis for all processes, in columns that widen as more is read.
//!
//! Where rings have wrapped, kept incidents and quiet threads may go back for hours, while the
//! busiest ring has a second. So the time since the last ring begins has columns of its own.

use std::mem;

use runtime_events::tools::{Item, Reader};

use super::grid::{Column, EARLIER, LATEST, Move};
use crate::collections::ByKey;
use crate::periods::ProcessWindow;
use crate::window::{TimeWindow, WindowError};

const MAX_COLUMNS: i64 = 240;
/// A column is at least about a microsecond wide.
const LEAST_POWER: u32 = 10;
/// Keeps the times of a damaged file from overflowing.
const FURTHEST_NS: i64 = 1 << 61;
/// The latest part stays apart only if the whole is more than this many times as long.
const ENLARGED_PAST: i64 = 3;

/// A part of the axis, whose columns have one width.
#[derive(Clone, Copy, Default)]
struct Part {
    /// The earliest and the latest time, from the origin.
    range: Option<(i64, i64)>,
    doublings: u32,
}

impl Part {
    #[inline]
    fn power(self) -> u32 {
        LEAST_POWER + self.doublings
    }

    #[inline]
    fn first_column(self) -> i64 {
        self.range.map_or(0, |(first_ns, _)| first_ns >> self.power())
    }

    /// Where each column begins.
    fn edges(self) -> impl Iterator<Item = i64> {
        let last = self.range.map_or(-1, |(_, last_ns)| last_ns >> self.power());
        (self.first_column()..=last).map(move |column| column << self.power())
    }
}

#[derive(Default)]
pub struct Axis {
    /// Has no bounds. It only relates the processes' clocks.
    clocks: TimeWindow,
    /// By process.
    views: ByKey<ProcessWindow>,
    /// On the shared clock, the first time that was read. Column 0 begins there.
    origin_ns: Option<u64>,
    parts: [Part; 2],
    /// Times before this one are in the earlier part.
    split_ns: Option<i64>,
}

impl Axis {
    #[inline]
    pub(super) fn meet(&mut self, item: &Item<'_>) -> Result<(), WindowError> {
        let process = item.thread().process;
        if self.views.get(process).is_none() {
            let view = self.clocks.view(item)?;
            self.views.get_or_insert_with(process, || view);
        }
        Ok(())
    }

    pub(super) fn meet_process(&mut self, index: usize, of: &Reader) -> Result<(), WindowError> {
        let view = self.clocks.view_of_process(index, &of.processes()[index])?;
        self.views.get_or_insert_with(index, || view);
        Ok(())
    }

    #[inline]
    fn shared(&self, process: usize, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.views.get(process).map_or(0, |view| view.shift_ns))
    }

    #[inline]
    fn offset(&self, process: usize, time_ns: u64) -> i64 {
        let offset_ns = self.shared(process, time_ns).wrapping_sub(self.origin_ns.unwrap_or(0));
        (offset_ns as i64).clamp(-FURTHEST_NS, FURTHEST_NS)
    }

    #[inline]
    fn part_at(&self, offset_ns: i64) -> usize {
        if self.split_ns.is_some_and(|split_ns| offset_ns < split_ns) { EARLIER } else { LATEST }
    }

    /// Makes the axis reach this time. If columns had to widen, returns how their cells must move.
    #[inline(always)]
    pub(super) fn include(&mut self, process: usize, time_ns: u64) -> Option<Move> {
        if self.origin_ns.is_none() {
            self.origin_ns = Some(self.shared(process, time_ns));
        }
        let offset_ns = self.offset(process, time_ns);
        self.extend(self.part_at(offset_ns), (offset_ns, offset_ns))
    }

    #[inline(always)]
    fn extend(&mut self, index: usize, (from_ns, to_ns): (i64, i64)) -> Option<Move> {
        let (before, part) = (self.parts[index], &mut self.parts[index]);
        let (first_ns, last_ns) = part.range.unwrap_or((from_ns, to_ns));
        let (first_ns, last_ns) = *part.range.insert((first_ns.min(from_ns), last_ns.max(to_ns)));
        while (last_ns >> part.power()) - (first_ns >> part.power()) >= MAX_COLUMNS {
            part.doublings += 1;
        }
        let doublings = part.doublings - before.doublings;
        (doublings > 0).then(|| Move {
            from: index,
            to: index,
            first: before.first_column(),
            doublings,
        })
    }

    /// Adds the latest part to the earlier one, and leaves it empty.
    fn join(&mut self) -> Vec<Move> {
        let latest = mem::take(&mut self.parts[LATEST]);
        let Some(range) = latest.range else { return Vec::new() };
        let widening = self.extend(EARLIER, range);
        let (first, doublings) =
            (latest.first_column(), self.parts[EARLIER].doublings - latest.doublings);
        widening.into_iter().chain([Move { from: LATEST, to: EARLIER, first, doublings }]).collect()
    }

    /// A ring that had wrapped begins at this time.
    pub(super) fn split(&mut self, process: usize, time_ns: u64) -> Vec<Move> {
        let mut moves = Vec::from_iter(self.include(process, time_ns));
        let offset_ns = self.offset(process, time_ns);
        // Thousands of rings that begin at about the same time make only one split.
        let is_near = |split_ns: i64| offset_ns - split_ns < 1 << self.parts[EARLIER].power();
        let is_passed = self.parts[LATEST].range.is_some_and(|(_, last_ns)| last_ns > offset_ns);
        if !is_passed && !self.split_ns.is_some_and(is_near) {
            moves.extend(self.join());
            self.split_ns = Some(offset_ns);
            self.extend(LATEST, (offset_ns, offset_ns));
        }
        moves
    }

    /// Call this last. It leaves one part, unless the latest would have too few columns.
    pub(super) fn finish(&mut self) -> Vec<Move> {
        let (start_ns, end_ns) = (self.start_ns(), self.end_ns());
        if self.split_ns.is_some_and(|ns| end_ns - ns < (end_ns - start_ns) / ENLARGED_PAST) {
            return Vec::new();
        }
        self.split_ns = None;
        self.join()
    }

    /// The column of a time, or the nearest one.
    #[inline]
    pub(super) fn column(&self, process: usize, time_ns: u64) -> Column {
        let offset_ns = self.offset(process, time_ns);
        let index = self.part_at(offset_ns);
        let (first_ns, last_ns) = self.parts[index].range.unwrap_or_default();
        (index, offset_ns.clamp(first_ns, last_ns) >> self.parts[index].power())
    }

    /// For each part, its first column, and the number that the report gives to that column.
    pub(super) fn numbering(&self) -> [(i64, usize); 2] {
        let [earlier, latest] = self.parts;
        [(earlier.first_column(), 0), (latest.first_column(), earlier.edges().count())]
    }

    fn start_ns(&self) -> i64 {
        self.parts.iter().flat_map(|part| part.edges()).next().unwrap_or(0)
    }

    fn end_ns(&self) -> i64 {
        self.parts.iter().filter_map(|part| Some(part.range?.1)).max().unwrap_or(0)
    }

    /// Where each column begins, and where the last one ends.
    pub fn column_edges_ns(&self) -> Vec<u64> {
        let ([earlier, latest], start_ns) = (self.parts, self.start_ns());
        let latest_edges = latest.edges().map(|ns| ns.max(self.split_ns.unwrap_or(ns)));
        let last = if latest.range.is_some() { latest } else { earlier };
        let end_ns = ((self.end_ns() >> last.power()) + 1) << last.power();
        let edges = earlier.edges().chain(latest_edges).chain([end_ns]);
        edges.map(|ns| ns.abs_diff(start_ns)).collect()
    }

    /// Where the narrower columns begin, if there are any.
    pub fn enlarged_from_ns(&self) -> Option<u64> {
        Some(self.split_ns?.abs_diff(self.start_ns()))
    }

    pub fn duration_ns(&self) -> u64 {
        self.end_ns().abs_diff(self.start_ns())
    }

    /// A time of a process, counted from the start of the first column.
    pub fn since_start(&self, process: usize, time_ns: u64) -> i64 {
        self.offset(process, time_ns) - self.start_ns()
    }

    pub fn start_utc_ns(&self) -> Option<u64> {
        self.clocks.utc_ns(self.origin_ns?)?.checked_add_signed(self.start_ns())
    }
}
