//! Cuts a source into intervals, and reports on the latest of them.
//!
//! Intervals go by the times of the records. So what the rings already held becomes history, and a
//! recording gives the figures that its process gave live.

mod history;
mod interval;
mod report;
mod standing;
mod tally;
mod timeline;

use std::time::Duration;

use runtime_events::tools::{Gap, GapCause, Item, Reader, Thread, monotonic_ns};

pub use self::history::History;
#[cfg(test)]
pub use self::interval::{Counted, Figures, OpenSpan, Timed};
pub use self::interval::{Interval, ThreadRow};
pub use self::report::{CounterRow, Report, Series, SpanRow};
pub use self::standing::Standing;
use self::tally::Tally;
use self::timeline::Timeline;
use super::spans::{OpenSpans, Span, SpanSink};
use crate::failure::Result;
use crate::source::{Every, Flow};

/// Probing costs system calls for every process.
const PROBE_PERIOD: Duration = Duration::from_millis(200);
/// Longer than the reader holds records back.
const SETTLING_NS: u64 = 5_000_000;

/// What shows the figures.
pub trait Viewer {
    fn interval(&mut self, interval: Interval) -> Result;

    /// Called a few times a second, and once at the end.
    fn standing(&mut self, _standing: &Standing) -> Flow {
        Flow::Continue
    }
}

pub struct Meter<'a> {
    viewer: &'a mut dyn Viewer,
    timeline: Timeline,
    tally: Tally,
    standing: Standing,
    probe: Every,
    started_ns: u64,
    /// Whether a process was running then, so that older records are only its backlog.
    has_backlog: bool,
    /// When the last pass ended. The next one reads all that was written before.
    caught_up_ns: Option<u64>,
    /// The latest time that a record or the end of a process has told of.
    last_ns: u64,
}

impl<'a> Meter<'a> {
    pub fn new(period: Duration, reader: &Reader, viewer: &'a mut dyn Viewer) -> Self {
        let started_ns = monotonic_ns();
        let standing = Standing::before_reading(reader);
        let has_backlog = standing.running > 0;
        Self {
            viewer,
            timeline: Timeline::new(period.as_nanos() as u64, has_backlog.then_some(started_ns)),
            tally: Tally::default(),
            standing,
            probe: Every::new(PROBE_PERIOD),
            started_ns,
            has_backlog,
            caught_up_ns: None,
            last_ns: 0,
        }
    }

    /// Hands on what there is of the last interval.
    pub fn finish(mut self, reader: &Reader) -> Result {
        self.standing.update(reader);
        self.viewer.standing(&self.standing);
        self.cut_short(&OpenSpans::default())
    }

    fn advance(&mut self, time_ns: u64, open: &OpenSpans) -> Result {
        let ended = self.timeline.advance(time_ns);
        ended.map_or(Ok(()), |interval| self.hand_on(interval, open))
    }

    fn cut_short(&mut self, open: &OpenSpans) -> Result {
        let ended = self.timeline.stop(std::mem::take(&mut self.last_ns));
        ended.map_or(Ok(()), |interval| self.hand_on(interval, open))
    }

    fn hand_on(&mut self, mut interval: Interval, open: &OpenSpans) -> Result {
        interval.is_backlog = self.has_backlog && interval.end_ns <= self.started_ns;
        self.tally.empty_into(&mut interval, open, self.standing.loss.dropped());
        self.viewer.interval(interval)
    }

    #[cold]
    fn gap(&mut self, gap: &Gap<'_>) {
        let is_history = gap.cause == GapCause::BeforeAttach
            && (gap.time_ns < self.started_ns || gap.thread.info.recorded);
        if !is_history {
            self.tally.lose(gap);
        } else if self.has_backlog && gap.time_ns < self.started_ns {
            // Until here the busiest rings are missing, and every rate would be too low.
            self.timeline.restart(gap.time_ns);
            self.tally.forget();
        } else {
            self.tally.mark_partial();
        }
    }
}

impl SpanSink for Meter<'_> {
    #[inline]
    fn alarm_ns(&self) -> u64 {
        self.timeline.last_ns()
    }

    fn alarm(&mut self, time_ns: u64, open: &OpenSpans) -> Result {
        // A time from another boot must not carry a live view into the future.
        let limit_ns = if self.standing.running > 0 { monotonic_ns() } else { u64::MAX };
        self.advance(time_ns.min(limit_ns), open)
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        match item {
            Item::Record(record) => {
                self.last_ns = record.time_ns();
                self.tally.record(record);
            }
            Item::Sync(sync) => self.tally.meet(sync.thread),
            Item::Sample(sample) => self.tally.sample(sample),
            Item::Gap(gap) => self.gap(gap),
        }
        Ok(())
    }

    #[inline]
    fn poll(&mut self, thread: &Thread, poll: &Span, around: &[Span]) -> Result {
        self.tally.keep_if_unfinished(thread, poll, around);
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        if span.task.is_none() {
            self.tally.keep_if_unfinished(thread, span, around);
        }
        self.tally.span(span);
        Ok(())
    }

    fn opened(&mut self, process: usize, _: &mut Reader) -> Result {
        self.standing.watch(process);
        Ok(())
    }

    /// Lets the clock end the intervals that no record does.
    fn caught_up(&mut self, open: &OpenSpans) -> Result {
        let now_ns = monotonic_ns();
        // A source that has ended gets only one pass, and its figures must not depend on the clock.
        let Some(read_ns) = self.caught_up_ns.replace(now_ns) else { return Ok(()) };
        let read_ns = read_ns.saturating_sub(SETTLING_NS);
        let is_live = self.standing.running > 0;
        if self.timeline.start_ns() > now_ns || !is_live && read_ns > self.timeline.last_ns() {
            return self.cut_short(open);
        }
        if is_live {
            // After a long silence, the latest interval is an empty one.
            if self.timeline.is_running() {
                self.advance(read_ns.saturating_sub(self.timeline.period_ns), open)?;
            }
            self.advance(read_ns, open)?;
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        if !self.probe.is_due() {
            return Ok(Flow::Continue);
        }
        self.standing.update(reader);
        Ok(self.viewer.standing(&self.standing))
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result {
        let status = reader.processes()[process].status();
        let end_ns = if status.alive { Some(status.observed_ns) } else { status.end_ns };
        self.last_ns = self.last_ns.max(end_ns.unwrap_or(0));
        self.standing.update(reader);
        self.tally.close(process);
        Ok(())
    }
}
