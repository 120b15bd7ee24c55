//! One time axis for all processes, in columns that widen as more is read.

use runtime_events::tools::{Item, Reader};

use crate::collections::ByKey;
use crate::periods::ProcessWindow;
use crate::window::{TimeWindow, WindowError};

pub const MAX_COLUMNS: i64 = 240;
/// A column is at least about a microsecond wide.
const LEAST_POWER: u32 = 10;
/// Keeps the times of a damaged file from overflowing.
const FURTHEST_NS: i64 = 1 << 61;

#[derive(Default)]
pub struct Axis {
    /// Has no bounds. It only relates the processes' clocks.
    clocks: TimeWindow,
    /// By process.
    views: ByKey<ProcessWindow>,
    /// On the shared clock, the first time that was read. Column 0 begins there.
    origin_ns: Option<u64>,
    /// The earliest and the latest time, from the origin.
    range: (i64, i64),
    doublings: u32,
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

    /// Makes the axis reach this time. Returns how often the columns had to double in width.
    #[inline]
    pub(super) fn include(&mut self, process: usize, time_ns: u64) -> u32 {
        if self.origin_ns.is_none() {
            self.origin_ns = Some(self.shared(process, time_ns));
        }
        let (offset_ns, before) = (self.offset(process, time_ns), self.doublings);
        self.range = (self.range.0.min(offset_ns), self.range.1.max(offset_ns));
        while (self.range.1 >> self.power()) - (self.range.0 >> self.power()) >= MAX_COLUMNS {
            self.doublings += 1;
        }
        self.doublings - before
    }

    #[inline]
    fn power(&self) -> u32 {
        LEAST_POWER + self.doublings
    }

    /// The column of a time, or the nearest one. It is negative before the origin.
    #[inline]
    pub(super) fn column(&self, process: usize, time_ns: u64) -> i64 {
        self.offset(process, time_ns).clamp(self.range.0, self.range.1) >> self.power()
    }

    pub(super) fn first_column(&self) -> i64 {
        self.range.0 >> self.power()
    }

    fn start_ns(&self) -> i64 {
        self.first_column() << self.power()
    }

    pub fn column_ns(&self) -> u64 {
        1 << self.power()
    }

    pub fn duration_ns(&self) -> u64 {
        self.range.1.abs_diff(self.start_ns())
    }

    /// A time of a process, counted from the start of the first column.
    pub fn since_start(&self, process: usize, time_ns: u64) -> i64 {
        self.offset(process, time_ns) - self.start_ns()
    }

    pub fn start_utc_ns(&self) -> Option<u64> {
        self.clocks.utc_ns(self.origin_ns?)?.checked_add_signed(self.start_ns())
    }
}
