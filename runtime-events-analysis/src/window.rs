//! The period between `--from` and `--to`, on a clock that all processes share.
//!
//! The shared clock is the monotonic clock of the first process that recorded its offset from UTC.
//! The clocks of other hosts are converted to it through UTC.

use std::sync::Arc;

use runtime_events::tools::{Item, ProcessInfo};

use crate::collections::ByKey;
use crate::spans::{Span, SpanSink};

pub const DAY_NS: i128 = 24 * 60 * 60 * 1_000_000_000;

/// One end of a window, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeBound {
    AfterFirst(i128),
    BeforeLast(i128),
    /// Since midnight UTC, on whichever day is nearest to the records.
    TimeOfDay(i128),
    /// Since 1970.
    Utc(i128),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowError {
    EndsBeforeItBegins,
    /// A bound is in UTC, but no process recorded its offset from UTC.
    UtcUnknown,
}

pub struct TimeWindow {
    from: Option<TimeBound>,
    to: Option<TimeBound>,
    reference: Option<Arc<ProcessInfo>>,
    /// The times of the first and last known records, on the shared clock.
    extent: Option<(i128, i128)>,
    /// By process.
    views: ByKey<ProcessWindow>,
}

/// The window on one process's own clock.
#[derive(Clone, Copy)]
pub struct ProcessWindow {
    from_ns: u64,
    to_ns: u64,
    shift_ns: i64,
}

impl ProcessWindow {
    /// The part of a period that lies in the window.
    #[inline]
    pub fn clip(self, begin_ns: u64, end_ns: u64) -> Option<(u64, u64)> {
        let (begin_ns, end_ns) = (begin_ns.max(self.from_ns), end_ns.min(self.to_ns));
        (begin_ns <= end_ns).then_some((begin_ns, end_ns))
    }

    #[inline]
    pub fn contains(self, time_ns: u64) -> bool {
        (self.from_ns..=self.to_ns).contains(&time_ns)
    }

    /// Converts a time of this process to the shared clock.
    #[inline]
    pub fn shared(self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.shift_ns)
    }
}

impl TimeWindow {
    pub fn new(from: Option<TimeBound>, to: Option<TimeBound>) -> Self {
        Self { from, to, reference: None, extent: None, views: ByKey::default() }
    }

    /// What to add to the shared clock to get UTC.
    pub fn utc_offset_ns(&self) -> Option<i64> {
        self.reference.as_ref()?.utc_offset_ns
    }

    /// The time from the first record to the last, and the UTC time of the first.
    pub fn extent(&self) -> Option<(u64, Option<u64>)> {
        let (first, last) = self.extent?;
        let utc = self.utc_offset_ns().map(|offset| clamp_to_u64(first + i128::from(offset)));
        Some((clamp_to_u64(last - first), utc))
    }

    /// The window for the item's process. Unless the input was first read into this window as a
    /// [`SpanSink`], the first item counts as the first record.
    #[inline]
    pub fn view(&mut self, item: &Item<'_>) -> Result<ProcessWindow, WindowError> {
        match self.views.get(item.thread().process) {
            Some(view) => Ok(*view),
            None => self.add_view(item),
        }
    }

    /// The window for a process, after [`view`](Self::view) has seen one of its items.
    #[inline]
    pub fn view_of(&self, process: usize) -> ProcessWindow {
        *self.views.get(process).expect("a span follows an item of its process")
    }

    #[cold]
    fn add_view(&mut self, item: &Item<'_>) -> Result<ProcessWindow, WindowError> {
        let shift_ns = self.shift_ns(&item.thread().info);
        let time_ns = i128::from(item.time_ns()) + shift_ns;
        let extent = *self.extent.get_or_insert((time_ns, time_ns));
        let resolve =
            |bound: Option<TimeBound>| bound.map(|bound| self.resolve(bound, extent)).transpose();
        let (from, to) = (resolve(self.from)?, resolve(self.to)?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(WindowError::EndsBeforeItBegins);
        }
        let view = ProcessWindow {
            from_ns: from.map_or(0, |from| clamp_to_u64(from - shift_ns)),
            to_ns: to.map_or(u64::MAX, |to| clamp_to_u64(to - shift_ns)),
            // Records from before the shared clock began keep their own times.
            shift_ns: shift_ns.try_into().ok().filter(|_| time_ns >= 0).unwrap_or(0),
        };
        Ok(*self.views.get_or_insert_with(item.thread().process, || view))
    }

    fn resolve(&self, bound: TimeBound, (first, last): (i128, i128)) -> Result<i128, WindowError> {
        let utc_offset = || self.utc_offset_ns().map(i128::from).ok_or(WindowError::UtcUnknown);
        Ok(match bound {
            TimeBound::AfterFirst(ns) => first + ns,
            TimeBound::BeforeLast(ns) => last - ns,
            TimeBound::Utc(ns) => ns - utc_offset()?,
            TimeBound::TimeOfDay(ns) => {
                let earliest = (first + last - DAY_NS) / 2;
                earliest + (ns - utc_offset()? - earliest).rem_euclid(DAY_NS)
            }
        })
    }

    /// What to add to a process's clock to get the shared one.
    fn shift_ns(&mut self, info: &Arc<ProcessInfo>) -> i128 {
        let Some(offset_ns) = info.utc_offset_ns else { return 0 };
        let reference = self.reference.get_or_insert_with(|| Arc::clone(info));
        let shift_ns = i128::from(offset_ns) - i128::from(reference.utc_offset_ns.unwrap_or(0));
        // Processes of one boot share a clock exactly, although their UTC offsets differ a little.
        let slack_ns = if info.host == reference.host { 10_000_000_000 } else { 1_000_000 };
        if shift_ns.abs() < slack_ns { 0 } else { shift_ns }
    }
}

/// A first pass over the input, which finds the times of its first and last records.
impl<E> SpanSink<E> for TimeWindow {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = false;

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        if let Item::Record(record) = item {
            let time_ns = i128::from(record.time_ns()) + self.shift_ns(&record.thread().info);
            let (first, last) = self.extent.unwrap_or((time_ns, time_ns));
            self.extent = Some((first.min(time_ns), last.max(time_ns)));
        }
        Ok(())
    }
}

fn clamp_to_u64(ns: i128) -> u64 {
    ns.clamp(0, u64::MAX.into()) as u64
}
