//! Resolves a window's bounds for each process, on a clock that all processes share.
//!
//! The shared clock is the monotonic clock of the first process that recorded its offset from UTC.
//! The clocks of other hosts are converted to it through UTC.
//!
//! UTC can jump against a monotonic clock, so a bound in UTC is resolved separately for each stretch
//! of time between two such steps.

use std::sync::Arc;

use runtime_events::tools::{Item, Process, ProcessInfo, Reader, Thread, UtcStep};

use super::bound::{Anchors, Moment, TimeBound, WindowError};
use crate::collections::ByKey;
use crate::periods::ProcessWindow;
use crate::spans::{OpenSpans, Span, SpanSink};

/// Offsets from UTC that differ by less are taken to be the same.
const SAME_OFFSET_NS: u64 = 1_000_000;
/// Two clocks of one host whose offsets from UTC differ by less are taken to be of the same boot.
const SAME_BOOT_NS: u64 = 10_000_000_000;
/// How long after its timestamp a record may be written.
const LATENESS_NS: i128 = 5_000_000;

#[derive(Clone, Default)]
pub struct TimeWindow {
    from: Option<TimeBound>,
    to: Option<TimeBound>,
    reference: Option<Arc<ProcessInfo>>,
    /// On the shared clock. Set by a first pass, or else by the first item, and then fixed.
    anchors: Option<Anchors>,
    /// The times of the first and last known records, on the shared clock.
    covered: Option<(i128, i128)>,
    /// The processes whose own clock is the shared one, by index.
    on_shared_clock: ByKey<Arc<ProcessInfo>>,
    /// By process: what to add to its clock to get the shared one.
    shifts: ByKey<i128>,
    /// By process.
    views: ByKey<View>,
}

#[derive(Clone, Copy)]
struct View {
    window: ProcessWindow,
    /// The offset from UTC that held at the process's latest item, if a bound is in UTC.
    offset_ns: Option<i64>,
    is_recorded: bool,
}

impl TimeWindow {
    pub fn new(from: Option<TimeBound>, to: Option<TimeBound>) -> Self {
        Self { from, to, ..Self::default() }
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
        let (first, last) = self.covered?;
        Some((clamp_to_u64(last - first), self.utc_ns(clamp_to_u64(first))))
    }

    /// Widens the [`extent`](Self::extent) to include a record.
    #[inline]
    pub(super) fn cover(&mut self, thread: &Thread, time_ns: u64) {
        let time_ns = i128::from(time_ns) + self.shift_ns(thread.process, &thread.info);
        let (first, last) = self.covered.unwrap_or((time_ns, time_ns));
        self.covered = Some((first.min(time_ns), last.max(time_ns)));
    }

    /// The window for the item's process. Unless the input was first read into this window as a
    /// [`SpanSink`], the first item counts as the first record.
    #[inline]
    pub fn view(&mut self, item: &Item<'_>) -> Result<ProcessWindow, WindowError> {
        self.update(item)?;
        Ok(self.view_of(item.thread().process))
    }

    /// Resolves the window for the item's process if needed, and returns whether it did.
    #[inline(always)]
    pub(crate) fn update(&mut self, item: &Item<'_>) -> Result<bool, WindowError> {
        let Thread { process, info, .. } = item.thread();
        let is_utc = |bound| matches!(bound, Some(TimeBound::Utc(_) | TimeBound::TimeOfDay(_)));
        // A process that is being followed may have logged a step since its view was made.
        let offset_ns = (is_utc(self.from) || is_utc(self.to))
            .then(|| info.utc_offset_at(item.time_ns()))
            .flatten();
        if self.views.get(*process).is_some_and(|view| view.offset_ns == offset_ns) {
            return Ok(false);
        }
        self.renew(item, offset_ns)
    }

    #[cold]
    fn renew(&mut self, item: &Item<'_>, offset_ns: Option<i64>) -> Result<bool, WindowError> {
        let Thread { process, info, .. } = item.thread();
        let time_ns = i128::from(item.covered_ns()) + self.shift_ns(*process, info);
        self.anchors.get_or_insert(Anchors::at(time_ns));
        self.make_view(*process, info, item.covered_ns(), offset_ns).map(|_| true)
    }

    /// The window for a process, after [`view`](Self::view) has seen one of its items.
    #[inline]
    pub fn view_of(&self, process: usize) -> ProcessWindow {
        self.views.get(process).expect("a span follows an item of its process").window
    }

    /// The window for the process with this index, even if it has had no item.
    pub fn view_of_process(
        &mut self,
        index: usize,
        process: &Process,
    ) -> Result<ProcessWindow, WindowError> {
        if let Some(view) = self.views.get(index) {
            return Ok(view.window);
        }
        let (info, status) = (process.info(), process.status());
        let time_ns = status.last_alive_ns().or(info.start_ns).unwrap_or(status.observed_ns);
        self.make_view(index, info, time_ns, None)
    }

    /// Lets another process have this index.
    pub(super) fn forget(&mut self, process: usize) {
        self.views.remove(process);
        self.shifts.remove(process);
    }

    /// Whether no record that is written from now on can be in the window.
    pub fn has_passed(&self) -> bool {
        let Some(to) = self.to else { return false };
        let now = Moment::ago(LATENESS_NS);
        // Only ring files are sure to be on this host's clock.
        let ring_files = self.views.values().filter(|view| !view.is_recorded);
        let end_ns = ring_files.map(|view| i128::from(view.window.end_ns())).max().or_else(|| {
            let anchors = self.anchors.unwrap_or(Anchors::at(now.monotonic_ns));
            to.resolve(anchors, now.monotonic_ns, Some(now.utc_offset_ns())).ok()
        });
        end_ns.is_some_and(|end_ns| end_ns < now.monotonic_ns)
    }

    /// `time_ns` is a time at which the process ran.
    #[cold]
    fn make_view(
        &mut self,
        process: usize,
        info: &Arc<ProcessInfo>,
        time_ns: u64,
        offset_ns: Option<i64>,
    ) -> Result<ProcessWindow, WindowError> {
        let shift_ns = match self.views.get(process) {
            Some(view) => view.window.shift_ns.into(),
            None => self.shift_ns(process, info),
        };
        let time_ns = i128::from(time_ns) + shift_ns;
        let anchors = self.anchors.unwrap_or(Anchors::at(time_ns));
        let mut window = self.resolve_periods(info, anchors.shifted(-shift_ns))?;
        // Records from before the shared clock began keep their own times.
        window.shift_ns = shift_ns.try_into().ok().filter(|_| time_ns >= 0).unwrap_or(0);
        let view = View { window, offset_ns, is_recorded: info.recorded };
        *self.views.get_or_insert_with(process, || view) = view;
        Ok(window)
    }

    /// The periods between the bounds. They and `anchors` are on the process's own clock.
    fn resolve_periods(
        &self,
        info: &ProcessInfo,
        anchors: Anchors,
    ) -> Result<ProcessWindow, WindowError> {
        let steps =
            if info.utc_offset_ns.is_some() { info.utc_offsets() } else { self.utc_steps() };
        let mut view = ProcessWindow::default();
        let [from, to] = [self.from, self.to].map(|bound| Some(for_clock_of(info, bound?)));
        let mut is_reversed = true;
        for index in 0..steps.len().max(1) {
            let begin = if index == 0 { 0 } else { i128::from(steps[index].0) };
            let end = steps.get(index + 1).map_or(u64::MAX.into(), |next| i128::from(next.0) - 1);
            let within = |time: i128| time.min(end).max(begin);
            let middle = (within(anchors.first_ns) + within(anchors.last_ns)) / 2;
            let offset_ns = steps.get(index).map(|step| i128::from(step.1));
            let resolve = |bound: Option<TimeBound>, default| {
                bound.map_or(Ok(default), |bound| bound.resolve(anchors, middle, offset_ns))
            };
            let (from, to) = (resolve(from, i128::MIN)?, resolve(to, i128::MAX)?);
            is_reversed &= from > to;
            if from.max(begin) <= to.min(end) {
                view.push(clamp_to_u64(from.max(begin)), clamp_to_u64(to.min(end)));
            }
        }
        if is_reversed { Err(WindowError::EndsBeforeItBegins) } else { Ok(view) }
    }

    /// What to add to a process's clock to get the shared one.
    #[inline]
    fn shift_ns(&mut self, process: usize, info: &Arc<ProcessInfo>) -> i128 {
        let known_ns = self.shifts.get(process).copied();
        let shift_ns = known_ns.unwrap_or_else(|| self.find_shift_ns(process, info));
        *self.shifts.get_or_insert_with(process, || shift_ns)
    }

    #[cold]
    fn find_shift_ns(&mut self, process: usize, info: &Arc<ProcessInfo>) -> i128 {
        let offsets = info.utc_offsets();
        let Some(&(_, latest_ns)) = offsets.last() else { return 0 };
        let reference = self.reference.get_or_insert_with(|| Arc::clone(info));
        let theirs = reference.utc_offsets();
        // Processes of one boot share a clock exactly, although their UTC offsets differ a little,
        // and although one may have started after a step that the other lived through.
        let slack_ns = if info.host == reference.host { SAME_BOOT_NS } else { SAME_OFFSET_NS };
        let is_theirs = |own: &UtcStep| theirs.iter().any(|step| step.1.abs_diff(own.1) < slack_ns);
        if offsets.iter().any(is_theirs) {
            self.on_shared_clock.get_or_insert_with(process, || Arc::clone(info));
            return 0;
        }
        i128::from(latest_ns) - i128::from(theirs.last().map_or(0, |step| step.1))
    }
}

/// A first pass over the input, which finds the times that bounds count from.
impl<E> SpanSink<E> for TimeWindow {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = false;

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        if let Item::Record(record) = item {
            self.cover(record.thread(), item.covered_ns());
        }
        Ok(())
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result<(), E> {
        let process = &reader.processes()[index];
        let alive_ns = process.status().last_alive_ns();
        let alive_ns = alive_ns.map(|ns| i128::from(ns) + self.shift_ns(index, process.info()));
        let end_ns = alive_ns.max(self.anchors.map(|anchors| anchors.end_ns));
        if let Some((first_ns, last_ns)) = self.covered.or(end_ns.zip(end_ns)) {
            let end_ns = end_ns.unwrap_or(last_ns).max(last_ns);
            self.anchors = Some(Anchors { first_ns, last_ns, end_ns });
        }
        Ok(())
    }
}

/// A process of another host or boot can find a moment of this host only through UTC.
fn for_clock_of(info: &ProcessInfo, bound: TimeBound) -> TimeBound {
    let TimeBound::At(moment) = bound else { return bound };
    let is_ours =
        |step: &UtcStep| moment.utc_offset_ns().abs_diff(step.1.into()) < SAME_OFFSET_NS.into();
    let offsets = info.utc_offsets();
    if offsets.is_empty() || offsets.iter().any(is_ours) {
        bound
    } else {
        TimeBound::Utc(moment.utc_ns)
    }
}

fn clamp_to_u64(ns: i128) -> u64 {
    ns.clamp(0, u64::MAX.into()) as u64
}
