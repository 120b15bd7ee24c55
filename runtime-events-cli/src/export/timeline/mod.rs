//! Lays spans, events and gaps out on tracks, for a trace viewer.
//!
//! A viewer needs the slices of a track to nest. A thread's own track therefore gets only the
//! spans and polls that were innermost when they ended. Whatever else has a duration goes on lanes.

mod format;
mod labels;
mod tracks;

use std::rc::Rc;

use runtime_events::tools::{Gap, Item, Origin, Reader, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::records::{cause_name, gap_size, is_event};
use runtime_events_analysis::spans::{OpenSpans, Outcome, Span, SpanSink};
use runtime_events_analysis::window::{ProcessWindow, TimeWindow};

pub use self::format::{Category, Fact, Label, Mark, Nesting, TimelineFormat, Track, TrackKind};
use self::labels::Labels;
use self::tracks::{Lanes, Tracks};
use super::fields::payload_of;
use crate::failure::{Failure, Result};

pub struct Timeline<'a, F> {
    window: &'a mut TimeWindow,
    tracks: Tracks<F>,
    labels: Labels,
    /// By ring, the time of its last record.
    last_ns: ByKey<u64>,
    /// Those of the slice or instant that is being written.
    facts: Vec<(&'static str, Fact)>,
    is_empty: bool,
}

impl<'a, F: TimelineFormat> Timeline<'a, F> {
    pub fn new(window: &'a mut TimeWindow, format: F) -> Self {
        let (labels, last_ns, facts) = Default::default();
        Self { window, tracks: Tracks::new(format), labels, last_ns, facts, is_empty: true }
    }

    /// Completes the file, and tells whether it holds anything.
    pub fn finish(mut self) -> Result<bool> {
        let holds_something = !self.is_empty;
        self.open_mark(0)?;
        self.tracks.format.finish()?;
        Ok(holds_something)
    }

    #[inline]
    fn open_mark(&mut self, time_ns: u64) -> Result {
        self.facts.clear();
        if self.is_empty {
            self.is_empty = false;
            let utc_ns = self.window.utc_offset_ns().and_then(|it| time_ns.checked_add_signed(it));
            self.tracks.format.clock(time_ns, utc_ns)?;
        }
        Ok(())
    }

    #[inline]
    fn event(&mut self, record: &Record<'_>, view: ProcessWindow) -> Result {
        let category = match record.kind() {
            _ if !view.contains(record.time_ns()) => return Ok(()),
            _ if is_event(record) => Category::Event,
            RecordKind::Alloc => Category::Runtime,
            RecordKind::Lifecycle => Category::Lifecycle,
            _ => return Ok(()),
        };
        let time_ns = view.shared(record.time_ns());
        self.open_mark(time_ns)?;
        if let (Category::Event, Some(value)) = (category, record.int()) {
            return Ok(self.tracks.count(record, time_ns, value)?);
        }
        if record.truncated() {
            self.facts.push(("rte_truncated", Fact::True));
        }
        let mark = Mark {
            track: self.tracks.thread(record.thread())?,
            time_ns,
            label: self.labels.of(record.event(), Outcome::Done),
            category,
            payloads: &[payload_of(record)],
            facts: &self.facts,
        };
        Ok(self.tracks.format.instant(&mark)?)
    }

    /// A slice from the ring's last record on, or an instant if it has had none.
    fn gap(&mut self, gap: &Gap<'_>, view: ProcessWindow) -> Result {
        let since_ns = self.last_ns.remove(gap.thread.ring).map(|it| it.min(gap.time_ns));
        let Some(stretch) = view.clip(since_ns.unwrap_or(gap.time_ns), gap.time_ns) else {
            return Ok(());
        };
        let (time_ns, end_ns) = (view.shared(stretch.0), view.shared(stretch.1));
        self.open_mark(time_ns)?;
        let (amount, unit) = gap_size(gap);
        let facts = &[
            ("rte_lost", Fact::Number(amount)),
            ("rte_unit", Fact::Word(unit)),
            ("rte_cause", Fact::Word(cause_name(gap.cause))),
        ];
        let label = self.labels.gap();
        let track = match since_ns {
            Some(_) => {
                self.tracks.lane(gap.thread, Lanes::Gaps(gap.thread.tid), "lost", stretch)?
            }
            None => self.tracks.thread(gap.thread)?,
        };
        let mark = Mark { track, time_ns, label, category: Category::Lost, payloads: &[], facts };
        match since_ns {
            Some(_) => Ok(self.tracks.format.slice(&mark, end_ns, Nesting::Lane)?),
            None => Ok(self.tracks.format.instant(&mark)?),
        }
    }

    #[inline]
    fn slice(&mut self, thread: &Thread, span: &Span, around: &[Span], kind: Category) -> Result {
        let view = self.window.view_of(thread.process);
        let Some(stretch @ (begin_ns, end_ns)) = view.clip(span.begin_ns, span.end_ns) else {
            return Ok(());
        };
        self.open_mark(view.shared(begin_ns))?;
        self.note_facts(span, kind, end_ns - begin_ns);
        let (track, nesting) = if kind == Category::Async {
            let lanes = Lanes::Async(span.event.key());
            (self.tracks.lane(thread, lanes, span.name(), stretch)?, Nesting::Lane)
        } else if span.outlived {
            let lanes = Lanes::Overlapping(thread.tid);
            (self.tracks.lane(thread, lanes, "overlapping", stretch)?, Nesting::Lane)
        } else {
            // The window's edge makes such ties, and so does a coarse clock.
            let parent = around.last().and_then(|it| view.clip(it.begin_ns, end_ns));
            let is_tied = parent == Some(stretch) && begin_ns < end_ns;
            let nesting = if is_tied { Nesting::WithParent } else { Nesting::Thread };
            (self.tracks.thread(thread)?, nesting)
        };
        let begin = Mark {
            track,
            time_ns: view.shared(begin_ns),
            label: self.labels.of(&span.event, span.outcome),
            category: kind,
            payloads: span.fields(),
            facts: &self.facts,
        };
        Ok(self.tracks.format.slice(&begin, view.shared(end_ns), nesting)?)
    }

    #[inline]
    fn note_facts(&mut self, span: &Span, category: Category, shown_ns: u64) {
        if !matches!(span.outcome, Outcome::Done | Outcome::Suspended) {
            self.facts.push(("rte_outcome", Fact::Word(span.outcome.name())));
        }
        if span.partial {
            self.facts.push(("rte_partial", Fact::True));
        }
        let mut number = |name, number: Option<u64>| {
            if let Some(number) = number {
                self.facts.push((name, Fact::Number(number)));
            }
        };
        number("rte_duration_ns", Some(span.duration_ns()).filter(|&whole| whole != shown_ns));
        number("rte_allocated_bytes", span.allocated_bytes);
        if let Some(task) = &span.async_info {
            let whole = Some(task).filter(|_| category == Category::Async);
            number("rte_instance", Some(task.instance));
            number("rte_scheduled_ns", task.scheduled_ns);
            number("rte_busy_ns", whole.map(|task| task.busy_ns));
            number("rte_polls", whole.map(|task| task.polls));
        }
    }
}

impl<F: TimelineFormat> SpanSink<Failure> for Timeline<'_, F> {
    const NEEDS_FIELDS: bool = true;

    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        let view = self.window.view(item)?;
        match item {
            Item::Record(record) => {
                *self.last_ns.get_or_insert_with(record.thread().ring, || 0) = record.time_ns();
                self.event(record, view)
            }
            Item::Gap(gap) => self.gap(gap, view),
            Item::Sync(sync) => Ok(self.tracks.rename(sync.thread)?),
            _ => Ok(()),
        }
    }

    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result {
        self.slice(thread, poll, around, Category::Poll)
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result {
        let category = match span.event.origin() {
            _ if span.is_async() => Category::Async,
            Origin::Phase => Category::Runtime,
            _ => Category::Span,
        };
        self.slice(thread, span, around, category)
    }

    fn closed(&mut self, process: usize, _: &mut Reader, _: &OpenSpans) -> Result {
        self.tracks.forget(process);
        Ok(())
    }
}
