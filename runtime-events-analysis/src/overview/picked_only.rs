//! Applies `--where` for a sink that shares its pass with one that needs everything.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, OpenAsync, Reader, Sampling, StackSample, Thread};

use crate::coverage::Coverage;
use crate::periods::ProcessWindow;
use crate::spans::{Flow, KeptIncident, OpenSpans, Picked, Span, SpanSink, forward};

/// Without a `--where`, the sink gets everything. The reader has already left the other spans out
/// of the histories.
pub struct PickedOnly<S> {
    sink: S,
    picked: Option<Picked>,
}

impl<S> PickedOnly<S> {
    pub fn new(sink: S) -> Self {
        Self { sink, picked: None }
    }

    #[inline(always)]
    fn has(&self, thread: &Thread, span: &Span) -> bool {
        self.picked.as_ref().is_none_or(|picked| picked.has(thread, span))
    }

    /// A thread's open spans, from the first that is picked.
    #[inline(always)]
    fn inside<'a>(&self, thread: &Thread, around: &'a [Span]) -> &'a [Span] {
        let Some(picked) = &self.picked else { return around };
        let first = around.iter().position(|span| picked.has(thread, span));
        &around[first.unwrap_or(around.len())..]
    }

    /// The picked spans around a span, if that is picked or runs inside one of them.
    #[inline(always)]
    fn around<'a>(&self, thread: &Thread, span: &Span, around: &'a [Span]) -> Option<&'a [Span]> {
        Some(self.inside(thread, around))
            .filter(|outer| !outer.is_empty() || self.has(thread, span))
    }
}

impl<E, S: SpanSink<E>> SpanSink<E> for PickedOnly<S> {
    const NEEDS_FIELDS: bool = S::NEEDS_FIELDS;
    const NEEDS_TIME_ORDER: bool = S::NEEDS_TIME_ORDER;
    const NEEDS_INCIDENTS: bool = S::NEEDS_INCIDENTS;
    const PREFERS_KEPT: bool = S::PREFERS_KEPT;
    const APPLIES_WINDOW: bool = S::APPLIES_WINDOW;
    const APPLIES_WHERE: bool = true;
    const NEEDS_TIMELY_SAMPLES: bool = S::NEEDS_TIMELY_SAMPLES;

    forward!(self to [self.sink]:
        window, recalling, kept, noted, sampling, covered, alarm_ns, alarm, caught_up, opened,
        closed, tick,
    );

    fn picked(&mut self, picked: &Picked) {
        self.picked = Some(picked.clone());
        self.sink.picked(picked);
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        match self.picked.as_ref().is_none_or(Picked::has_item) {
            true => self.sink.item(item, self.inside(item.thread(), around)),
            false => Ok(()),
        }
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        let around = around.map(|around| self.inside(thread, around));
        match self.picked.is_none() || around.is_some_and(|around| !around.is_empty()) {
            true => self.sink.sampled(thread, sample, around),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
        self.sink.elapsed(thread, self.inside(thread, around), from_ns, to_ns);
    }

    #[inline(always)]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        if let Some(around) = self.around(thread, span, around) {
            self.sink.begin(record, thread, span, around);
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        if self.has(record.thread(), span) {
            self.sink.late_fields(record, span);
        }
    }

    #[inline(always)]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        let around = self.around(thread, poll, around);
        around.map_or(Ok(()), |around| self.sink.poll(thread, poll, around))
    }

    #[inline(always)]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        let around = self.around(thread, span, around);
        around.map_or(Ok(()), |around| self.sink.span(thread, span, around))
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, is_first_time: bool) {
        if self.has(thread, span) {
            self.sink.evicted(thread, span, is_first_time);
        }
    }
}
