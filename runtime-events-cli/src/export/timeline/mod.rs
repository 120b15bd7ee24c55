//! Lays out spans, events and gaps on tracks, for a trace viewer.
//!
//! Viewers require the slices of a track to nest. A thread's track therefore gets only the spans
//! and polls that were innermost when they ended. Other slices go on extra tracks called lanes.

mod arrows;
mod format;
mod links;
mod tracks;

use std::rc::Rc;

use runtime_events::tools::{Gap, Item, Origin, Reader, Runtime, StackSample, Thread};
use runtime_events::{Record, RecordKind, Value};
use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::call_tree::Time;
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::periods::ProcessWindow;
use runtime_events_analysis::records::{
    cause_name, gap_size, is_event, is_idle, is_shown_by_spans,
};
use runtime_events_analysis::spans::{KeptIncident, OpenSpans, Outcome, Span, SpanSink};
use runtime_events_analysis::window::TimeWindow;

use self::arrows::Arrows;
use self::format::Labels;
pub use self::format::{
    ArrowEnd, Category, Label, Notes, Placement, Point, TimelineFormat, Track, TrackKind,
};
use self::links::Link;
use self::tracks::{LaneGroup, Tracks};
use crate::export::fields::payload_of;
use crate::failure::{Failure, Result};

pub struct Timeline<'a, F> {
    window: &'a mut TimeWindow,
    tracks: Tracks<F>,
    labels: Labels,
    /// For each ring, the time of its last record.
    last_ns: ByKey<u64>,
    /// The annotations of the slice or instant that is being written.
    annotations: Vec<(&'static str, Value)>,
    arrows: Arrows,
    /// The ends of arrows at the slice that is being written.
    arrow_ends: Vec<ArrowEnd>,
    /// The time of the first point that was written.
    first_ns: Option<u64>,
    /// The samples to write.
    time: Time,
    /// How many of those are in the window, even if the format has no place for them.
    pub sample_count: u64,
}

impl<'a, F: TimelineFormat> Timeline<'a, F> {
    pub fn new(window: &'a mut TimeWindow, format: F, time: Time) -> Self {
        let (labels, last_ns, annotations, arrows, arrow_ends, first_ns) = Default::default();
        let tracks = Tracks::new(format);
        Self {
            window,
            tracks,
            labels,
            last_ns,
            annotations,
            arrows,
            arrow_ends,
            first_ns,
            time,
            sample_count: 0,
        }
    }

    /// Completes the file. Returns whether it has any events.
    pub fn finish(mut self) -> Result<bool> {
        let has_events = self.first_ns.is_some();
        self.start_point(0)?;
        for pair in self.window.utc_steps().windows(2) {
            let time_ns = pair[1].0;
            if Some(time_ns) > self.first_ns {
                let utc_ns = [pair[0].1, pair[1].1].map(|ns| time_ns.saturating_add_signed(ns));
                self.tracks.format.utc_step(time_ns, utc_ns)?;
            }
        }
        self.tracks.format.finish()?;
        Ok(has_events)
    }

    /// Clears the annotations, and writes the clock before the first point.
    #[inline]
    fn start_point(&mut self, time_ns: u64) -> Result {
        self.annotations.clear();
        if self.first_ns.is_none() {
            self.first_ns = Some(time_ns);
            self.tracks.format.clock(time_ns, self.window.utc_ns(time_ns))?;
        }
        Ok(())
    }

    #[inline]
    fn event(&mut self, record: &Record<'_>, around: &[Span], view: ProcessWindow) -> Result {
        let is_ocaml = record.thread().info.runtime == Runtime::Ocaml;
        let category = match record.kind() {
            _ if !view.contains(record.time_ns()) => return Ok(()),
            _ if is_ocaml && is_shown_by_spans(record.event()) => return Ok(()),
            _ if is_event(record) => Category::Event,
            RecordKind::Alloc => Category::Runtime,
            RecordKind::Lifecycle => Category::Lifecycle,
            _ => return Ok(()),
        };
        let time_ns = view.shared(record.time_ns());
        self.start_point(time_ns)?;
        // A float or a duration is an instant too, which is where a NaN or an infinity shows.
        match Number::of(record).filter(|_| category == Category::Event) {
            Some(int @ Number::Int(_)) => return Ok(self.tracks.counter(record, time_ns, int)?),
            Some(value) if value.as_f64().is_finite() => {
                self.tracks.counter(record, time_ns, value)?
            }
            _ => {}
        }
        if record.truncated() {
            self.annotations.push(("rte_truncated", Value::Bool(true)));
        }
        let (thread, mut payload) = (record.thread(), payload_of(record));
        let (mut track, mut time_ns, mut tail) = (self.tracks.thread(thread)?, time_ns, None);
        match Link::take(record.name(), &mut payload) {
            Some(Link::Spawn { child }) => {
                tail = Some(self.arrows.spawn(time_ns, (thread.process, child)));
            }
            Some(Link::FollowsFrom { from, to }) => {
                self.arrows.link((thread.process, from), (thread.process, to));
            }
            // A wake is drawn where and when it happened, which is before its record.
            Some(Link::Wake { tid, delay_ns }) => {
                let woken_ns = record.time_ns().saturating_sub(delay_ns);
                if !view.contains(woken_ns) {
                    return Ok(());
                }
                (track, time_ns) = (self.tracks.other_thread(thread, tid)?, view.shared(woken_ns));
                let poll = around.last().filter(|span| span.is_async());
                tail = poll.map(|poll| self.arrows.wake(time_ns, (thread.process, poll.id)));
            }
            None => {}
        }
        let point = Point {
            track,
            time_ns,
            label: self.labels.of(record.event(), Outcome::Done),
            category,
            payloads: &[payload],
            annotations: &self.annotations,
            arrows: tail.as_slice(),
        };
        Ok(self.tracks.format.instant(&point)?)
    }

    /// Draws a gap as a slice that starts at the ring's last record, or as an instant if none.
    fn gap(&mut self, gap: &Gap<'_>, view: ProcessWindow) -> Result {
        let since_ns = self.last_ns.remove(gap.thread.ring).map(|ns| ns.min(gap.time_ns));
        let Some(range) = view.clip(since_ns.unwrap_or(gap.time_ns), gap.time_ns) else {
            return Ok(());
        };
        let (time_ns, end_ns) = (view.shared(range.0), view.shared(range.1));
        self.start_point(time_ns)?;
        let (amount, unit) = gap_size(gap);
        let annotations = &[
            ("rte_lost", Value::Unsigned(amount.into())),
            ("rte_unit", Value::Text(unit.into())),
            ("rte_cause", Value::Text(cause_name(gap.cause).into())),
        ];
        let (track, label) = (self.tracks.thread(gap.thread)?, self.labels.gap());
        let category = Category::Lost;
        let mut point =
            Point { track, time_ns, label, category, payloads: &[], annotations, arrows: &[] };
        if since_ns.is_none() {
            return Ok(self.tracks.format.instant(&point)?);
        }
        point.track =
            self.tracks.lane(gap.thread, LaneGroup::Gaps(gap.thread.tid), "lost", range)?;
        Ok(self.tracks.format.slice(&point, end_ns, Placement::Lane)?)
    }

    #[inline]
    fn slice(&mut self, thread: &Thread, span: &Span, around: &[Span], kind: Category) -> Result {
        let view = self.window.view_of(thread.process);
        let Some(range @ (begin_ns, end_ns)) = view.clip(span.begin_ns, span.end_ns) else {
            return Ok(());
        };
        self.start_point(view.shared(begin_ns))?;
        self.annotate(span, kind, end_ns - begin_ns);
        let (track, placement) = if kind == Category::Async {
            let lanes = LaneGroup::Async(span.event.event_key());
            (self.tracks.lane(thread, lanes, span.name(), range)?, Placement::Lane)
        } else if span.ended_before_child {
            let lanes = LaneGroup::Overlapping(thread.tid);
            (self.tracks.lane(thread, lanes, "overlapping", range)?, Placement::Lane)
        } else {
            // Clipping to the window, or a coarse clock, can give a parent and child one begin.
            let parent = around.last().and_then(|outer| view.clip(outer.begin_ns, end_ns));
            let is_tied = parent == Some(range) && begin_ns < end_ns;
            let placement = if is_tied { Placement::TiedWithParent } else { Placement::Thread };
            (self.tracks.thread(thread)?, placement)
        };
        self.write_slice(
            (thread.process, span),
            kind,
            (track, placement),
            [begin_ns, end_ns].map(|ns| view.shared(ns)),
        )
    }

    /// Draws a span that only the history has. Its neighbours are unknown, so it takes a lane.
    fn kept_slice(&mut self, thread: &Thread, span: &Span) -> Result {
        let view = self.window.view_of(thread.process);
        let Some(range @ (begin_ns, end_ns)) = view.clip(span.begin_ns, span.end_ns) else {
            return Ok(());
        };
        let (category, lanes, name) = match span.is_async() {
            true => (Category::Async, LaneGroup::Async(span.event.event_key()), span.name()),
            false => (Category::Span, LaneGroup::Kept(thread.tid), "kept"),
        };
        self.start_point(view.shared(begin_ns))?;
        self.annotate(span, category, end_ns - begin_ns);
        self.annotations.push(("rte_kept", Value::Bool(true)));
        let track = self.tracks.lane(thread, lanes, name, range)?;
        self.write_slice(
            (thread.process, span),
            category,
            (track, Placement::Lane),
            [begin_ns, end_ns].map(|ns| view.shared(ns)),
        )
    }

    #[inline]
    fn write_slice(
        &mut self,
        (process, span): (usize, &Span),
        category: Category,
        (track, placement): (Track, Placement),
        [time_ns, end_ns]: [u64; 2],
    ) -> Result {
        let label = self.labels.of(&span.event, span.outcome);
        self.arrows.ends_of((process, span), category, time_ns, &mut self.arrow_ends);
        let (payloads, annotations, arrows) = (span.fields(), &self.annotations, &self.arrow_ends);
        let begin = Point { track, time_ns, label, category, payloads, annotations, arrows };
        Ok(self.tracks.format.slice(&begin, end_ns, placement)?)
    }

    #[inline]
    fn note_fields(&mut self, process: usize, open: &Span) {
        self.arrows.opened(process, open, || {
            let view = self.window.view_of(process);
            view.contains(open.begin_ns).then(|| view.shared(open.begin_ns))
        });
    }

    #[inline]
    fn annotate(&mut self, span: &Span, category: Category, shown_ns: u64) {
        if !matches!(span.outcome, Outcome::Done | Outcome::Suspended) {
            self.annotations.push(("rte_outcome", Value::Text(span.outcome.name().into())));
        }
        if span.partial {
            self.annotations.push(("rte_partial", Value::Bool(true)));
        }
        let mut number = |name, number: Option<u64>| {
            if let Some(number) = number {
                self.annotations.push((name, Value::Unsigned(number.into())));
            }
        };
        number("rte_duration_ns", Some(span.duration_ns()).filter(|&ns| ns != shown_ns));
        number("rte_allocated_bytes", span.allocated_bytes);
        if let Some(task) = &span.async_info {
            let whole = Some(span).filter(|_| category == Category::Async);
            number("rte_instance", Some(task.instance));
            number("rte_scheduled_ns", task.scheduled_ns);
            number("rte_busy_ns", whole.and_then(Span::busy_ns));
            number("rte_polls", whole.and_then(Span::polls));
        }
    }
}

impl<F: TimelineFormat> SpanSink<Failure> for Timeline<'_, F> {
    const NEEDS_FIELDS: bool = true;
    const NEEDS_INCIDENTS: bool = true;
    const PREFERS_KEPT: bool = true;
    const APPLIES_WINDOW: bool = true;

    #[inline]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        let view = self.window.view(item)?;
        match item {
            Item::Record(record) => {
                *self.last_ns.get_or_insert_with(record.thread().ring, || 0) = record.time_ns();
                self.event(record, around, view)
            }
            Item::Gap(gap) => self.gap(gap, view),
            Item::Sync(sync) => Ok(self.tracks.rename(sync.thread)?),
            _ => Ok(()),
        }
    }

    fn sampled(&mut self, thread: &Rc<Thread>, sample: &StackSample, _: Option<&[Span]>) -> Result {
        let view = self.window.view(&Item::Sample(thread, sample))?;
        if !view.contains(sample.time_ns) || !self.time.includes(sample.blocked.is_some()) {
            return Ok(());
        }
        self.sample_count += 1;
        if F::HAS_SAMPLES {
            let time_ns = view.shared(sample.time_ns);
            self.start_point(time_ns)?;
            let track = self.tracks.thread(thread)?;
            self.tracks.format.sample(track, time_ns, sample)?;
        }
        Ok(())
    }

    #[inline]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, _: &[Span]) {
        if record.kind() == RecordKind::Begin {
            if span.is_async() {
                self.arrows.first_poll((thread.process, span.id));
            }
            self.note_fields(thread.process, span);
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        self.note_fields(record.thread().process, span);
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

    fn recalling(&mut self, process: usize, reader: &Reader) -> Result {
        Ok(self.window.view_of_process(process, &reader.processes()[process]).map(drop)?)
    }

    fn kept(&mut self, incident: &KeptIncident) -> Result {
        let mut new =
            incident.spans.iter().filter(|kept| kept.is_new && !is_idle(&kept.span.event));
        new.try_for_each(|kept| self.kept_slice(&kept.thread, &kept.span))
    }

    fn closed(&mut self, process: usize, _: &mut Reader, _: &OpenSpans) -> Result {
        self.tracks.forget(process);
        Ok(())
    }
}
