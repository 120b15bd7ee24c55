//! Applies a time window to a sink.
//!
//! The engine sees every item, so a span that straddles a bound keeps its begin, end and fields.

use std::mem;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, OpenAsync, Reader, Sampling, StackSample, Thread};

use super::bound::WindowError;
use super::resolve::TimeWindow;
use crate::collections::ByKey;
use crate::coverage::Coverage;
use crate::spans::{Flow, KeptIncident, KeptSpan, OpenSpans, Picked, Span, SpanSink, forward};

/// Passes on the records in the window, the spans, polls and gaps that overlap it, and every sync
/// record and begin. A sink with [`SpanSink::APPLIES_WINDOW`] gets everything.
pub struct Windowed<'a, S> {
    sink: S,
    window: Option<&'a mut TimeWindow>,
    /// By ring, the time of its last item, which is where a gap begins.
    last_ns: ByKey<u64>,
    has_records: bool,
    /// What has been read of all the processes that have been closed.
    pub coverage: Option<Coverage>,
}

impl<'a, S> Windowed<'a, S> {
    /// Without a `window`, the sink gets everything.
    pub fn new(sink: S, window: Option<&'a mut TimeWindow>) -> Self {
        Self { sink, window, last_ns: ByKey::default(), has_records: false, coverage: None }
    }

    /// Whether there is a window, and no record has been in it.
    pub fn is_empty(&self) -> bool {
        self.window.is_some() && !self.has_records
    }

    /// Whether there is a window, and it [has passed](TimeWindow::has_passed).
    pub fn has_passed(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.has_passed())
    }

    #[inline(always)]
    fn overlaps(&self, thread: &Thread, begin_ns: u64, end_ns: u64) -> bool {
        let window = self.window.as_ref();
        window.is_none_or(|window| window.view_of(thread.process).overlaps(begin_ns, end_ns))
    }

    /// Whether the item is for the sink. It also tells the sink of a new window.
    #[inline(never)]
    fn admits<E>(&mut self, item: &Item<'_>) -> Result<bool, WindowError>
    where
        S: SpanSink<E>,
    {
        let Some(window) = &mut self.window else { return Ok(true) };
        let (thread, time_ns) = (item.thread(), item.time_ns());
        let is_new = window.update(item)?;
        let view = window.view_of(thread.process);
        if is_new {
            self.sink.window(thread.process, view);
        }
        if let Item::Sample(..) = item {
            return Ok(view.contains(time_ns) || S::APPLIES_WINDOW);
        }
        let last_ns = mem::replace(self.last_ns.get_or_insert_with(thread.ring, || 0), time_ns);
        let is_inside = match item {
            Item::Record(_) => {
                window.cover(thread, item.covered_ns());
                let is_inside = view.contains(time_ns);
                self.has_records |= is_inside && thread.prelude.is_none();
                is_inside
            }
            Item::Gap(_) => view.overlaps(last_ns.min(time_ns), time_ns),
            Item::Sync(_) => true,
            _ => view.contains(time_ns),
        };
        Ok(is_inside || S::APPLIES_WINDOW)
    }
}

impl<E: From<WindowError>, S: SpanSink<E>> SpanSink<E> for Windowed<'_, S> {
    const NEEDS_SPANS: bool = S::NEEDS_SPANS;
    const NEEDS_FIELDS: bool = S::NEEDS_FIELDS;
    const NEEDS_TIME_ORDER: bool = S::NEEDS_TIME_ORDER;
    const NEEDS_INCIDENTS: bool = S::NEEDS_INCIDENTS;
    const PREFERS_KEPT: bool = S::PREFERS_KEPT;
    const APPLIES_WHERE: bool = S::APPLIES_WHERE;
    const SAVES_ITEMS: bool = S::SAVES_ITEMS;
    const NEEDS_TIMELY_SAMPLES: bool = S::NEEDS_TIMELY_SAMPLES;

    forward!(self to [self.sink]:
        picked, begin, late_fields, noted, evicted, alarm_ns, alarm, sampling, opened, caught_up,
        tick,
    );

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        if self.window.is_some() && !self.admits(item)? {
            return Ok(());
        }
        self.sink.item(item, around)
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        if self.admits(&Item::Sample(thread, sample))? {
            self.sink.sampled(thread, sample, around)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
        if S::APPLIES_WINDOW || self.overlaps(thread, from_ns, to_ns) {
            self.sink.elapsed(thread, around, from_ns, to_ns);
        }
    }

    #[inline(always)]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        if S::APPLIES_WINDOW || self.overlaps(thread, poll.begin_ns, poll.end_ns) {
            self.sink.poll(thread, poll, around)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        if S::APPLIES_WINDOW || self.overlaps(thread, span.begin_ns, span.end_ns) {
            return self.sink.span(thread, span, around);
        }
        self.sink.outside_window(thread, span);
        Ok(())
    }

    fn recalling(&mut self, process: usize, reader: &Reader) -> Result<(), E> {
        if let Some(window) = &mut self.window {
            self.sink
                .window(process, window.view_of_process(process, &reader.processes()[process])?);
        }
        self.sink.recalling(process, reader)
    }

    fn kept(&mut self, incident: &KeptIncident) -> Result<(), E> {
        let KeptSpan { thread, span, .. } = &incident.spans[0];
        if self.overlaps(thread, span.begin_ns, span.end_ns) {
            self.has_records = true;
            self.sink.kept(incident)?;
        }
        Ok(())
    }

    fn covered(&mut self, process: usize, coverage: &Coverage) {
        let window = self.window.as_ref().map(|window| window.view_of(process));
        let Some(coverage) =
            window.map_or(Some(coverage.clone()), |window| coverage.within(window))
        else {
            return;
        };
        Coverage::merge(&mut self.coverage, &coverage);
        self.sink.covered(process, &coverage);
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        SpanSink::<E>::recalling(self, process, reader)?;
        if let Some(window) = &mut self.window {
            window.forget(process);
            open.stacks_of(process).for_each(|(thread, _)| _ = self.last_ns.remove(thread.ring));
        }
        self.sink.closed(process, reader, open)
    }
}
