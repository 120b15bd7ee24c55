//! Cuts records into intervals and reports on the latest ones, for `rte top`.
//!
//! Intervals follow the records' timestamps. So what the rings already held becomes history, and a
//! recording gives the same statistics as its process gave live.

mod current;
mod history;
mod interval;
mod report;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use runtime_events::tools::{
    Gap, GapCause, Item, Loss, Process, Reader, Sampling, StackSample, Status, Thread, monotonic_ns,
};
use runtime_events::{Error, RecordKind};

use self::current::CurrentInterval;
pub use self::history::History;
use self::interval::Boundaries;
pub use self::interval::{Interval, NameTally, OpenSpan, ThreadRow};
pub use self::report::{CounterRow, HistogramRow, Report, Series, SpanRow};
use crate::aggregate::{Missed, MissedSpans};
use crate::native::SpanProfiler;
use crate::periods::{ProcessWindow, ProcessWindows};
use crate::spans::{Flow, OpenSpans, Span, SpanSink};
use crate::stats::ProcessRow;

/// How often to check on the processes, which costs system calls for each.
const CHECK_PERIOD_NS: u64 = 200_000_000;
/// Must exceed the reader's reordering delay.
const SETTLING_NS: u64 = 5_000_000;

/// Receives each interval, to show it.
pub trait Viewer<E> {
    fn interval(&mut self, interval: Interval) -> Result<(), E>;

    /// Called a few times a second, and once at the end.
    fn summary(&mut self, _summary: &ProcessSummary) -> Flow {
        Flow::Continue
    }
}

pub struct Meter<'a, E> {
    viewer: &'a mut dyn Viewer<E>,
    boundaries: Boundaries,
    current: CurrentInterval,
    profiler: SpanProfiler,
    missed: MissedSpans,
    /// The open processes that have lost records. Closing one may add spans to the last interval.
    lossy: BTreeSet<usize>,
    summary: ProcessSummary,
    next_check_ns: u64,
    started_ns: u64,
    /// Whether a process was running at `started_ns`. If so, older records are only its backlog.
    has_backlog: bool,
    /// When the last pass ended. The next pass reads all that was written before then.
    caught_up_ns: Option<u64>,
    /// The latest timestamp of a record, or of the end of a process.
    last_ns: u64,
    windows: ProcessWindows,
    /// The first and last moments of all those windows. Intervals are clipped to them.
    shown: Option<(u64, u64)>,
}

impl<'a, E> Meter<'a, E> {
    pub fn new(period: Duration, reader: &Reader, viewer: &'a mut dyn Viewer<E>) -> Self {
        let (period_ns, started_ns) = (period.as_nanos() as u64, monotonic_ns());
        let summary = ProcessSummary::before_reading(reader);
        let has_backlog = summary.running > 0;
        Self {
            viewer,
            boundaries: Boundaries::new(period_ns, has_backlog.then_some(started_ns)),
            current: CurrentInterval::default(),
            profiler: SpanProfiler::default(),
            missed: MissedSpans::default(),
            lossy: BTreeSet::new(),
            summary,
            next_check_ns: 0,
            started_ns,
            has_backlog,
            caught_up_ns: None,
            last_ns: 0,
            windows: ProcessWindows::default(),
            shown: None,
        }
    }

    /// Emits the last, partial interval.
    pub fn finish(mut self, reader: &Reader) -> Result<(), E> {
        self.summary.update(reader);
        self.viewer.summary(&self.summary);
        self.cut_short(&OpenSpans::default())
    }

    /// The end of the window, unless the current interval is already past it.
    #[inline]
    fn coming_end_ns(&self) -> Option<u64> {
        self.shown.map(|shown| shown.1).filter(|&end_ns| self.boundaries.current.start <= end_ns)
    }

    fn advance(&mut self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
        if let Some(end_ns) = self.coming_end_ns().filter(|&end_ns| end_ns < time_ns)
            && let Some(last) = self.boundaries.stop(end_ns)
        {
            self.emit(last, open)?;
        }
        let ended = self.boundaries.advance(time_ns);
        ended.map_or(Ok(()), |interval| self.emit(interval, open))
    }

    fn cut_short(&mut self, open: &OpenSpans) -> Result<(), E> {
        let ended = self.boundaries.stop(std::mem::take(&mut self.last_ns));
        ended.map_or(Ok(()), |interval| self.emit(interval, open))
    }

    fn emit(&mut self, mut interval: Interval, open: &OpenSpans) -> Result<(), E> {
        let (from_ns, to_ns) = self.shown.unwrap_or((0, u64::MAX));
        let (start_ns, end_ns) = (interval.start_ns.max(from_ns), interval.end_ns.min(to_ns));
        let is_shown = start_ns < end_ns;
        if is_shown {
            (interval.start_ns, interval.end_ns) = (start_ns, end_ns);
        }
        // A window asks for the past that it includes.
        interval.is_backlog =
            self.has_backlog && self.shown.is_none() && interval.end_ns <= self.started_ns;
        self.current.drain_into(&mut interval, open, self.summary.loss.dropped());
        self.profiler.cut(interval.end_ns, open, &self.windows);
        interval.samples = self.profiler.take();
        if is_shown { self.viewer.interval(interval) } else { Ok(()) }
    }

    /// Adds the spans that were lost since reading began to the current interval.
    fn add_missed(&mut self, missed: Vec<Missed>, reader: &Reader) {
        for missed in missed {
            let is_older =
                reader.processes()[missed.process].info().start_ns < Some(self.started_ns);
            // The totals cannot be divided by time.
            if !(missed.is_backlog && is_older) && self.windows.get(missed.process).is_none() {
                self.current.add_missed(&missed);
            }
        }
    }

    #[cold]
    fn gap(&mut self, gap: &Gap<'_>) {
        if !gap.thread.info.recorded {
            self.lossy.insert(gap.thread.process);
        }
        let is_history = gap.cause == GapCause::BeforeAttach
            && (gap.time_ns < self.started_ns || gap.thread.info.recorded);
        let counts = &mut self.current.counts;
        if is_history && self.has_backlog && gap.time_ns < self.started_ns {
            // The busiest rings have no records before this, so every rate would be too low.
            self.boundaries.restart(gap.time_ns);
            return self.current.discard();
        }
        counts.partial = true;
        if !is_history {
            counts.lost = counts.lost.saturating_add(gap.records);
            counts.lost_words = counts.lost_words.saturating_add(gap.words);
        }
    }
}

impl<E: From<Error>> SpanSink<E> for Meter<'_, E> {
    const APPLIES_WINDOW: bool = true;
    const NEEDS_TIMELY_SAMPLES: bool = true;

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.windows.set(process, window);
        let (from_ns, to_ns) = self.shown.unwrap_or((u64::MAX, 0));
        self.shown = Some((from_ns.min(window.start_ns()), to_ns.max(window.end_ns())));
    }

    #[inline]
    fn alarm_ns(&self) -> u64 {
        self.boundaries.last_ns().min(self.coming_end_ns().unwrap_or(u64::MAX))
    }

    fn alarm(&mut self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
        // A timestamp from another boot must not move a live view into the future.
        let limit_ns = if self.summary.running > 0 { monotonic_ns() } else { u64::MAX };
        self.advance(time_ns.min(limit_ns), open)
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        match item {
            Item::Record(record) if record.thread().prelude.is_some() => {
                self.current.counts.partial = true;
            }
            Item::Record(record) => {
                self.last_ns = record.time_ns();
                // A thread that ended before the window must not be listed.
                if self.windows.contains(record.thread().process, record.time_ns())
                    || record.kind() == RecordKind::Lifecycle
                {
                    self.current.record(record);
                }
            }
            Item::Sync(sync) => self.current.note_owner(sync.thread),
            Item::CpuSample(sample) => self.current.sample(sample),
            Item::Gap(gap) => self.gap(gap),
            _ => {}
        }
        Ok(())
    }

    fn sampling(&mut self, process: usize, sampling: Option<Sampling>) {
        self.profiler.note_sampling(process, sampling);
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        self.last_ns = self.last_ns.max(sample.time_ns);
        self.profiler.sampled((thread, around), sample, &self.windows);
        Ok(())
    }

    #[inline(always)]
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
        let from_ns = from_ns.max(self.boundaries.current.start);
        self.profiler.elapsed((thread, around), (from_ns, to_ns), &self.windows);
    }

    #[inline]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        self.current.keep_if_unfinished(thread, poll, around);
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        if !span.is_async() {
            self.current.keep_if_unfinished(thread, span, around);
        }
        if span.outcome.is_measured() {
            self.missed.add(thread.process, span);
        }
        if self.windows.overlaps(thread.process, span.begin_ns, span.end_ns) {
            self.current.span(span);
        }
        Ok(())
    }

    fn opened(&mut self, process: usize, _: &mut Reader) -> Result<(), E> {
        self.summary.watched.push(process);
        self.missed.open(process);
        self.summary.processes += 1;
        Ok(())
    }

    /// Ends intervals by the clock, when no record comes to end them.
    fn caught_up(&mut self, open: &OpenSpans) -> Result<(), E> {
        let now_ns = open.now_ns();
        self.missed.caught_up();
        // An input that has ended gets only one pass, and its report must not depend on the clock.
        let Some(read_ns) = self.caught_up_ns.replace(now_ns) else { return Ok(()) };
        let read_ns = read_ns.saturating_sub(SETTLING_NS);
        let is_live = self.summary.running > 0;
        let is_over = !is_live && self.lossy.is_empty() && read_ns > self.boundaries.last_ns();
        if self.boundaries.current.start > monotonic_ns() || is_over {
            return self.cut_short(open);
        }
        if is_live {
            // After a long silence, the latest interval is an empty one.
            if !self.boundaries.current.is_empty() {
                self.advance(read_ns.saturating_sub(self.boundaries.period_ns), open)?;
            }
            self.advance(read_ns, open)?;
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow, E> {
        let missed = self.missed.tick(reader)?;
        self.add_missed(missed, reader);
        let now_ns = monotonic_ns();
        if now_ns < self.next_check_ns {
            return Ok(Flow::Continue);
        }
        self.next_check_ns = now_ns + CHECK_PERIOD_NS;
        self.summary.update(reader);
        self.summary.status.sampling.iter().for_each(|sampling| self.profiler.note_gaps(sampling));
        Ok(self.viewer.summary(&self.summary))
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        let status = reader.processes()[process].status();
        self.last_ns = self.last_ns.max(status.last_alive_ns().unwrap_or(0));
        // One update covers all the processes that have ended together.
        if !status.alive && self.summary.watched.contains(&process) {
            self.summary.update(reader);
        }
        status.sampling.iter().for_each(|sampling| self.profiler.note_gaps(sampling));
        self.lossy.remove(&process);
        let missed = self.missed.close(process, reader)?;
        self.add_missed(missed, reader);
        self.current.close(process, open);
        Ok(())
    }
}

/// The state of the processes, apart from their records.
#[derive(Clone, Default, PartialEq)]
pub struct ProcessSummary {
    /// The latest process that is running, or else the latest process.
    pub process: Option<ProcessRow>,
    pub status: Status,
    pub is_recorded: bool,
    pub processes: usize,
    pub running: usize,
    pub loss: Loss,
    /// The processes that have not been seen to end.
    watched: Vec<usize>,
}

impl ProcessSummary {
    /// A summary with only the number of running processes.
    fn before_reading(reader: &Reader) -> Self {
        let is_running = |process: &&Process| process.status().alive && !process.info().recorded;
        Self { running: reader.processes().iter().filter(is_running).count(), ..Self::default() }
    }

    fn update(&mut self, reader: &Reader) {
        let processes = reader.processes();
        let mut has_found_running = false;
        self.watched.retain(|&index| {
            let (info, status) = (processes[index].info(), processes[index].status());
            let is_running = status.alive && !info.recorded;
            if is_running || !has_found_running {
                self.process = Some(ProcessRow::of(&processes[index]));
                self.is_recorded = info.recorded;
                // Without the time of observation, two summaries are equal if nothing changed.
                self.status = Status { observed_ns: 0, ..status };
            }
            has_found_running |= is_running;
            is_running
        });
        self.running = self.watched.len();
        self.loss = reader.loss();
    }
}
