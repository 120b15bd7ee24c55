//! The period between `--from` and `--to`, on a clock that all processes share.
//!
//! The shared clock is the monotonic clock of the first process that recorded its offset from UTC.
//! The clocks of other hosts are converted to it through UTC.
//!
//! UTC can jump against a monotonic clock, so a bound in UTC is resolved separately for each stretch
//! of time between two such steps.

use std::sync::Arc;

use runtime_events::tools::{Item, ProcessInfo, UtcStep};

use crate::collections::ByKey;
use crate::spans::{Span, SpanSink};

pub const DAY_NS: i128 = 24 * 60 * 60 * 1_000_000_000;
/// The most separate periods in a window. There are several only if the clock was set back.
const MAX_PERIODS: usize = 4;
/// Offsets from UTC that differ by less are taken to be the same.
const SAME_OFFSET_NS: u64 = 1_000_000;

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
    /// The processes whose own clock is the shared one, by index.
    on_shared_clock: ByKey<Arc<ProcessInfo>>,
    /// By process: what to add to its clock to get the shared one.
    shifts: ByKey<i128>,
    /// By process, with the offset from UTC that held at its latest item.
    views: ByKey<(ProcessWindow, Option<i64>)>,
}

/// The window on one process's own clock.
#[derive(Clone, Copy)]
pub struct ProcessWindow {
    /// First and last times, in order. Only the first `period_count` are in use.
    periods: [(u64, u64); MAX_PERIODS],
    period_count: usize,
    shift_ns: i64,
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
    pub fn contains(self, time_ns: u64) -> bool {
        self.clip(time_ns, time_ns).is_some()
    }

    /// Adds a period that comes after all the others.
    fn push(&mut self, from_ns: u64, to_ns: u64) {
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

impl TimeWindow {
    pub fn new(from: Option<TimeBound>, to: Option<TimeBound>) -> Self {
        let (on_shared_clock, shifts, views) = Default::default();
        Self { from, to, reference: None, extent: None, on_shared_clock, shifts, views }
    }

    /// The offsets from the shared clock to UTC, each with the time from which it holds.
    pub fn utc_steps(&self) -> Vec<UtcStep> {
        let mut steps = Vec::new();
        for info in self.on_shared_clock.values() {
            let start_ns = info.start_ns.unwrap_or(0);
            steps.extend(info.utc_offsets().into_iter().map(|step| (step.0.max(start_ns), step.1)));
        }
        steps.sort_by_key(|step| step.0);
        steps.dedup_by(|later, earlier| later.1.abs_diff(earlier.1) < SAME_OFFSET_NS);
        steps
    }

    /// Converts a time on the shared clock to nanoseconds since 1970.
    pub fn utc_ns(&self, time_ns: u64) -> Option<u64> {
        let steps = self.utc_steps();
        let (_, offset_ns) = steps.iter().rfind(|step| step.0 <= time_ns).or(steps.first())?;
        time_ns.checked_add_signed(*offset_ns)
    }

    /// The time from the first record to the last, and the UTC time of the first.
    pub fn extent(&self) -> Option<(u64, Option<u64>)> {
        let (first, last) = self.extent?;
        Some((clamp_to_u64(last - first), self.utc_ns(clamp_to_u64(first))))
    }

    /// The window for the item's process. Unless the input was first read into this window as a
    /// [`SpanSink`], the first item counts as the first record.
    #[inline]
    pub fn view(&mut self, item: &Item<'_>) -> Result<ProcessWindow, WindowError> {
        let is_utc = |bound| matches!(bound, Some(TimeBound::Utc(_) | TimeBound::TimeOfDay(_)));
        // A process that is being followed may have logged a step since its view was made.
        let offset_ns = (is_utc(self.from) || is_utc(self.to))
            .then(|| item.thread().info.utc_offset_at(item.time_ns()))
            .flatten();
        match self.views.get(item.thread().process) {
            Some(&(view, known_ns)) if known_ns == offset_ns => Ok(view),
            _ => self.make_view(item, offset_ns),
        }
    }

    /// The window for a process, after [`view`](Self::view) has seen one of its items.
    #[inline]
    pub fn view_of(&self, process: usize) -> ProcessWindow {
        self.views.get(process).expect("a span follows an item of its process").0
    }

    #[cold]
    fn make_view(
        &mut self,
        item: &Item<'_>,
        offset_ns: Option<i64>,
    ) -> Result<ProcessWindow, WindowError> {
        let (process, info) = (item.thread().process, &item.thread().info);
        let shift_ns = match self.views.get(process) {
            Some((view, _)) => view.shift_ns.into(),
            None => self.shift_ns(process, info),
        };
        let time_ns = i128::from(item.covered_ns()) + shift_ns;
        let extent = *self.extent.get_or_insert((time_ns, time_ns));
        let mut view = self.resolve_periods(info, (extent.0 - shift_ns, extent.1 - shift_ns))?;
        // Records from before the shared clock began keep their own times.
        view.shift_ns = shift_ns.try_into().ok().filter(|_| time_ns >= 0).unwrap_or(0);
        *self.views.get_or_insert_with(process, || (view, offset_ns)) = (view, offset_ns);
        Ok(view)
    }

    /// The periods between the bounds. They and `extent` are on the process's own clock.
    fn resolve_periods(
        &self,
        info: &ProcessInfo,
        extent: (i128, i128),
    ) -> Result<ProcessWindow, WindowError> {
        let steps =
            if info.utc_offset_ns.is_some() { info.utc_offsets() } else { self.utc_steps() };
        let mut view = ProcessWindow { periods: Default::default(), period_count: 0, shift_ns: 0 };
        let mut is_reversed = true;
        for index in 0..steps.len().max(1) {
            let begin = if index == 0 { 0 } else { i128::from(steps[index].0) };
            let end = steps.get(index + 1).map_or(u64::MAX.into(), |next| i128::from(next.0) - 1);
            let within = |time: i128| time.min(end).max(begin);
            let middle = (within(extent.0) + within(extent.1)) / 2;
            let offset_ns = steps.get(index).map(|step| i128::from(step.1));
            let resolve = |bound: Option<TimeBound>, default| {
                bound.map_or(Ok(default), |bound| bound.resolve(extent, middle, offset_ns))
            };
            let (from, to) = (resolve(self.from, i128::MIN)?, resolve(self.to, i128::MAX)?);
            is_reversed &= from > to;
            if from.max(begin) <= to.min(end) {
                view.push(clamp_to_u64(from.max(begin)), clamp_to_u64(to.min(end)));
            }
        }
        if is_reversed { Err(WindowError::EndsBeforeItBegins) } else { Ok(view) }
    }

    /// What to add to a process's clock to get the shared one.
    fn shift_ns(&mut self, process: usize, info: &Arc<ProcessInfo>) -> i128 {
        let offsets = info.utc_offsets();
        let Some(&(_, latest_ns)) = offsets.last() else { return 0 };
        let reference = self.reference.get_or_insert_with(|| Arc::clone(info));
        let theirs = reference.utc_offsets();
        // Processes of one boot share a clock exactly, although their UTC offsets differ a little,
        // and although one may have started after a step that the other lived through.
        let slack_ns = if info.host == reference.host { 10_000_000_000 } else { SAME_OFFSET_NS };
        let is_theirs = |own: &UtcStep| theirs.iter().any(|step| step.1.abs_diff(own.1) < slack_ns);
        if offsets.iter().any(is_theirs) {
            self.on_shared_clock.get_or_insert_with(process, || Arc::clone(info));
            return 0;
        }
        i128::from(latest_ns) - i128::from(theirs.last().map_or(0, |step| step.1))
    }
}

impl TimeBound {
    /// The bound as a timestamp, for records around `middle` that are `offset_ns` behind UTC.
    fn resolve(
        self,
        (first, last): (i128, i128),
        middle: i128,
        offset_ns: Option<i128>,
    ) -> Result<i128, WindowError> {
        let offset_ns = offset_ns.ok_or(WindowError::UtcUnknown);
        Ok(match self {
            Self::AfterFirst(ns) => first + ns,
            Self::BeforeLast(ns) => last - ns,
            Self::Utc(ns) => ns - offset_ns?,
            Self::TimeOfDay(ns) => {
                let earliest = middle - DAY_NS / 2;
                earliest + (ns - offset_ns? - earliest).rem_euclid(DAY_NS)
            }
        })
    }
}

/// A first pass over the input, which finds the times of its first and last records.
impl<E> SpanSink<E> for TimeWindow {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = false;

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        if let Item::Record(record) = item {
            let (process, info) = (record.thread().process, &record.thread().info);
            let known_ns = self.shifts.get(process).copied();
            let shift_ns = known_ns.unwrap_or_else(|| self.shift_ns(process, info));
            let shift_ns = *self.shifts.get_or_insert_with(process, || shift_ns);
            let time_ns = i128::from(item.covered_ns()) + shift_ns;
            let (first, last) = self.extent.unwrap_or((time_ns, time_ns));
            self.extent = Some((first.min(time_ns), last.max(time_ns)));
        }
        Ok(())
    }
}

fn clamp_to_u64(ns: i128) -> u64 {
    ns.clamp(0, u64::MAX.into()) as u64
}
