//! A time window as periods of each process's own clock, which is what sinks compare times with.

use crate::collections::ByKey;

/// The most separate periods in a window. There are several only if the clock was set back.
const MAX_PERIODS: usize = 4;

/// The window on one process's own clock.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ProcessWindow {
    /// First and last times, in order. Only the first `period_count` are in use.
    periods: [(u64, u64); MAX_PERIODS],
    period_count: usize,
    pub(crate) shift_ns: i64,
}

impl ProcessWindow {
    /// A period from its first to its last moment in the window.
    #[inline]
    pub fn clip(self, begin_ns: u64, end_ns: u64) -> Option<(u64, u64)> {
        let periods = self.periods[..self.period_count].iter();
        let parts = periods.map(|&(from_ns, to_ns)| (begin_ns.max(from_ns), end_ns.min(to_ns)));
        parts.filter(|part| part.0 <= part.1).reduce(|first, last| (first.0, last.1))
    }

    #[inline]
    pub fn overlaps(&self, begin_ns: u64, end_ns: u64) -> bool {
        let mut periods = self.periods[..self.period_count].iter();
        periods.any(|&(from_ns, to_ns)| begin_ns <= to_ns && from_ns <= end_ns)
    }

    #[inline]
    pub fn contains(&self, time_ns: u64) -> bool {
        self.overlaps(time_ns, time_ns)
    }

    /// The first moment, or 0 if the window is before the clock began.
    pub fn start_ns(&self) -> u64 {
        self.periods[0].0
    }

    /// The last moment: `u64::MAX` if there is none, and 0 if it is before the clock began.
    #[inline]
    pub fn end_ns(&self) -> u64 {
        self.periods[self.period_count.saturating_sub(1)].1
    }

    /// Adds a period that comes after all the others.
    pub(crate) fn push(&mut self, from_ns: u64, to_ns: u64) {
        let is_full = self.period_count == MAX_PERIODS;
        match self.periods[..self.period_count].last_mut() {
            Some(last) if is_full || last.1.saturating_add(1) >= from_ns => last.1 = to_ns,
            _ => {
                self.periods[self.period_count] = (from_ns, to_ns);
                self.period_count += 1;
            }
        }
    }

    /// Converts a time of this process to the shared clock.
    #[inline]
    pub fn shared(self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.shift_ns)
    }
}

/// The windows that a sink has been given, by process. A process without one is wholly inside.
#[derive(Default)]
pub struct ProcessWindows(ByKey<ProcessWindow>);

impl ProcessWindows {
    pub fn set(&mut self, process: usize, window: ProcessWindow) {
        *self.0.get_or_insert_with(process, || window) = window;
    }

    #[inline]
    pub fn get(&self, process: usize) -> Option<&ProcessWindow> {
        self.0.get(process)
    }

    #[inline]
    pub fn overlaps(&self, process: usize, begin_ns: u64, end_ns: u64) -> bool {
        self.get(process).is_none_or(|window| window.overlaps(begin_ns, end_ns))
    }

    #[inline]
    pub fn contains(&self, process: usize, time_ns: u64) -> bool {
        self.overlaps(process, time_ns, time_ns)
    }

    #[inline]
    pub fn end_ns(&self, process: usize) -> u64 {
        self.get(process).map_or(u64::MAX, ProcessWindow::end_ns)
    }
}
