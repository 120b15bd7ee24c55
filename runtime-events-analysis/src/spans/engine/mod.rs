//! Routes each item to its ring's stack and to its async span, and emits the spans that end.

mod ocaml;
mod pending;
mod samples;

use std::collections::BTreeSet;
use std::marker::PhantomData;

use runtime_events::tools::{Item, Order, Reader, Runtime, Stack, SyncRecord};
use runtime_events::{Error, Record, RecordKind};
use rustc_hash::FxHashMap;

use super::async_spans::{AsyncSpans, Key};
use super::factory::SpanFactory;
use super::fields::CHECK_BYTES;
use super::history::{Histories, LostEnds, Recall};
use super::limits::Overflow;
use super::nesting::{Nesting, OpenSpans, ProcessRings};
use super::sink::{Flow, SpanSink};
use super::span::{Outcome, Span, SpanId};
use crate::eio::Eio;
use crate::rows::SpanEvent;

/// Takes a reader's items, and feeds `S`. [`SpanSink`] documents the methods of the same names.
pub struct Engine<S, E> {
    pub sink: S,
    open: OpenSpans,
    factory: SpanFactory,
    histories: Histories,
    lost_ends: LostEnds,
    /// The rings that may have samples waiting.
    sampled_rings: BTreeSet<usize>,
    /// Set by [`prepare`](Self::prepare).
    eio: Option<Box<Eio>>,
    error: PhantomData<E>,
}

impl<E: From<Error>, S: SpanSink<E>> Engine<S, E> {
    /// The order in which to read items for this sink.
    pub const ORDER: Order = if S::NEEDS_TIME_ORDER { Order::ByTime } else { Order::ByBlock };

    /// With `is_endless`, the number of span names is capped, so that memory stays bounded.
    pub fn new(sink: S, is_endless: bool) -> Self {
        let (open, histories, lost_ends, sampled_rings, eio, error) = Default::default();
        let factory = SpanFactory::new(is_endless);
        Self { sink, open, factory, histories, lost_ends, sampled_rings, eio, error }
    }

    fn recall(&mut self) -> Recall<'_, S> {
        let Self { sink, open, factory, histories, lost_ends, .. } = self;
        Recall { sink, open, factory, histories, lost_ends }
    }

    /// Call this before the first item, so that a slow span keeps its fields if its begin is lost,
    /// and Eio's fibers become spans.
    pub fn prepare(&mut self, reader: &mut Reader) -> Result<(), E> {
        self.eio = Some(Box::new(Eio::new(reader.derived_events())));
        self.note_sampling(0..reader.processes().len(), reader);
        if S::NEEDS_FIELDS && S::NEEDS_INCIDENTS {
            self.recall().load_fields(reader)?;
        }
        Ok(())
    }

    /// Call this after [`caught_up`](Self::caught_up) while following, to take what running
    /// processes have lost from their histories.
    pub fn make_up_for_gaps(&mut self, reader: &mut Reader) -> Result<(), E> {
        for process in self.histories.take_due() {
            if !reader.processes()[process].info().recorded {
                self.recall().deliver(process, reader, false)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn item(&mut self, item: &Item<'_>) -> Result<(), E> {
        if S::NEEDS_TIMELY_SAMPLES && item.covered_ns() > self.sink.alarm_ns() {
            self.deliver_samples()?;
            self.sink.alarm(item.covered_ns(), &self.open)?;
        }
        let (thread, Self { sink, open, factory, histories, lost_ends, .. }) =
            (item.thread(), &mut *self);
        if !S::NEEDS_SPANS {
            return sink.item(item, &[]);
        }
        if let Item::Sample(_, sample) = item {
            return self.sample(thread, sample);
        }
        let alarm_ns = sink.alarm_ns();
        if !S::NEEDS_TIMELY_SAMPLES && alarm_ns < u64::MAX && item.covered_ns() > alarm_ns {
            sink.alarm(item.covered_ns(), open)?;
        }
        if S::NEEDS_FIELDS && factory.large_field_bytes > CHECK_BYTES {
            factory.large_field_bytes = 0;
            factory.overflow.has_shortened |= open.shorten_fields();
        }
        let processes = &mut open.processes;
        let ring = open.rings.get_or_insert_with(thread.ring, || {
            processes.get_or_insert_with(thread.process, Default::default).rings.push(thread.ring);
            Nesting::new(thread, item.time_ns())
        });
        if !ring.samples.is_empty() {
            samples::deliver(ring, sink, matches!(item, Item::Gap(_)))?;
        }
        sink.item(item, &ring.stack)?;
        let async_spans = &mut open.async_spans;
        let mut emitter =
            Emitter { ring, async_spans, factory, lost_ends, sink, error: PhantomData };
        if thread.prelude.is_some() {
            emitter.reborrow().skip_prelude(item);
        }
        match item {
            Item::Record(record) => {
                emitter.record(record)?;
                if S::NEEDS_TIME_ORDER
                    && let Some(instance) = self.factory.incomplete.take()
                {
                    self.emit_incomplete((thread.process, instance))?;
                }
            }
            Item::Sync(sync) => {
                histories.sync(emitter.ring, sync);
                return emitter.reborrow().sync(sync);
            }
            Item::Gap(gap) => {
                histories.gap(ring, gap);
                ring.needs_rebuilding = true;
                let process = processes.get_or_insert_with(thread.process, Default::default);
                process.gap_ns = process.gap_ns.max(gap.time_ns);
                if thread.info.runtime == Runtime::Ocaml {
                    return self.ocaml_gap(gap);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Says that items from this time on have been read, but are yet to be delivered.
    pub fn set_held_from(&mut self, time_ns: Option<u64>) {
        self.open.held_from_ns = time_ns;
    }

    pub fn overflow(&self) -> Overflow {
        self.factory.overflow
    }

    /// The spans whose guard has been held across an await, in the order in which that was found.
    pub fn held(&self) -> impl ExactSizeIterator<Item = &SpanEvent> {
        self.factory.held.values()
    }

    pub fn opened(&mut self, process: usize, reader: &mut Reader) -> Result<(), E> {
        self.sink.opened(process, reader)
    }

    pub fn caught_up(&mut self) -> Result<(), E> {
        self.deliver_samples()?;
        for key in self.open.async_spans.end_pass() {
            self.emit_incomplete(key)?;
        }
        self.sink.caught_up(&self.open)
    }

    /// Emits an ended span that lacks some polls. They were lost, or else are still open: a
    /// `tracing` span can end on one thread while a guard has left it entered on another.
    #[cold]
    fn emit_incomplete(&mut self, (process, instance): Key) -> Result<(), E> {
        let Self { sink, open, factory, lost_ends, .. } = self;
        let OpenSpans { rings, processes, async_spans, .. } = open;
        let pending = async_spans.get_mut(process, instance);
        let may_be_entered = pending.is_some_and(|pending| pending.span.event.is_tracing_span());
        let known = processes.get(process).filter(|_| may_be_entered);
        for &index in known.map_or(&[][..], |known| &known.rings) {
            if let Some(ring) = rings.get_mut(index) {
                let emitter =
                    Emitter { ring, async_spans, factory, lost_ends, sink, error: PhantomData };
                emitter.end_left_open(instance)?;
            }
        }
        async_spans.remove(process, instance).map_or(Ok(()), |mut pending| pending.emit(sink))
    }

    pub fn tick(&mut self, reader: &mut Reader) -> Result<Flow, E> {
        self.sink.tick(reader, &self.open)
    }

    pub fn closed(&mut self, process: usize, reader: &mut Reader) -> Result<(), E> {
        if !S::NEEDS_SPANS {
            return self.sink.closed(process, reader, &self.open);
        }
        self.deliver_samples()?;
        let running_fibers = self.close_fibers(process)?;
        if !S::SAVES_ITEMS {
            reader.set_derived_frames(process, running_fibers);
        }
        for key in self.open.async_spans.incomplete_of(process) {
            self.emit_incomplete(key)?;
        }
        self.recall().deliver(process, reader, true)?;
        let Self { sink, open, factory, lost_ends, .. } = self;
        let no_rings = ProcessRings::default();
        let known = open.processes.get(process).unwrap_or(&no_rings);
        let (rings, gap_ns) = (known.rings.clone(), known.gap_ns);
        let stacks_now =
            if rings.is_empty() { Vec::new() } else { reader.stacks(process).unwrap_or_default() };
        let stacks_now = FxHashMap::from_iter(stacks_now.iter().map(|now| (now.thread.ring, now)));
        let status = reader.processes()[process].status();
        let known_ns = status.last_alive_ns().unwrap_or(0);
        let last_records = rings.iter().filter_map(|&ring| Some(open.rings.get(ring)?.last_ns));
        let read_ns = last_records.max().unwrap_or(0);
        let mut end_ns = known_ns.max(read_ns);
        for &index in &rings {
            let async_spans = &mut open.async_spans;
            let Some(ring) = open.rings.get_mut(index) else { continue };
            let mut emitter =
                Emitter { ring, async_spans, factory, lost_ends, sink, error: PhantomData };
            emitter.ring.gather();
            if emitter.ring.needs_rebuilding {
                emitter.ring.forget_untracked();
                emitter.abandon(Outcome::Lost, |_| true)?;
                continue;
            }
            // A running process may have left a span since its ring was read. Such a span is known
            // to have been open only until then.
            let stack_now = stacks_now.get(&index);
            let has_left =
                |span: &Span| status.alive && !stack_now.is_some_and(|stack| may_hold(stack, span));
            if emitter.ring.stack.iter().any(has_left) {
                end_ns = read_ns;
                emitter.advance(read_ns);
                emitter.abandon(Outcome::Unfinished, has_left)?;
            }
            emitter.advance(known_ns.max(read_ns));
            emitter.abandon(Outcome::Unfinished, |_| true)?;
            emitter.ring.stack = Vec::new();
        }
        // Those of a ring that ends in a gap were lost only just now.
        lost_ends.pass_on(process, None, sink)?;
        for mut pending in open.async_spans.take_all(process) {
            let instance = pending.span.async_info.map_or(0, |info| info.instance);
            let gap_ns = reader.last_gap_ns(process, instance).unwrap_or(gap_ns);
            match &mut pending.span {
                span if span.outcome.is_measured() => {}
                // Each ring wraps at its own pace, so the end may have been in another ring's gap.
                span if span.end_ns < gap_ns && !pending.is_known_open => {
                    span.outcome = Outcome::Lost;
                    span.partial = true;
                }
                span => span.end_ns = span.end_ns.max(end_ns),
            }
            pending.emit(sink)?;
        }
        factory.overflow.untracked +=
            open.untracked_of(process).map(|(_, count)| count).sum::<u64>();
        let result = sink.closed(process, reader, open);
        open.processes.remove(process);
        open.async_spans.forget(process);
        rings.into_iter().for_each(|ring| _ = open.rings.remove(ring));
        result
    }
}

/// Whether `span` may be on `stack`, which names only its outermost spans.
fn may_hold(stack: &Stack, span: &Span) -> bool {
    let is_inside_all = stack.frames.last().is_some_and(|last| last.begin_ns <= span.begin_ns);
    stack.frames.iter().any(|frame| frame.begin_ns == span.begin_ns)
        || is_inside_all && stack.depth as usize > stack.frames.len()
}

/// Applies one ring's items. It borrows the parts of the engine that they can change.
///
/// Methods that are not inlined take it by value. A reference would force it out of registers and
/// into memory, for every record.
struct Emitter<'a, S, E> {
    ring: &'a mut Nesting,
    async_spans: &'a mut AsyncSpans,
    factory: &'a mut SpanFactory,
    lost_ends: &'a mut LostEnds,
    sink: &'a mut S,
    error: PhantomData<E>,
}

impl<E, S: SpanSink<E>> Emitter<'_, S, E> {
    #[inline(always)]
    fn reborrow(&mut self) -> Emitter<'_, S, E> {
        let Self { ring, async_spans, factory, lost_ends, sink, .. } = self;
        Emitter { ring, async_spans, factory, lost_ends, sink, error: PhantomData }
    }

    #[inline(always)]
    fn advance(&mut self, time_ns: u64) {
        self.sink.elapsed(&self.ring.thread, &self.ring.stack, self.ring.last_ns, time_ns);
        self.ring.advance(time_ns);
    }

    /// No span is charged for the period that a prelude stands for, so that quiet threads are
    /// measured over the same period as busy ones.
    #[cold]
    fn skip_prelude(mut self, item: &Item<'_>) {
        let Some(prelude) = item.thread().prelude.filter(|_| !self.ring.needs_rebuilding) else {
            return;
        };
        if self.ring.last_ns < prelude.begin_ns {
            self.advance(prelude.begin_ns);
        }
        if let Some(innermost) = self.ring.stack.last_mut().filter(|span| !span.is_async()) {
            innermost.partial = true;
        }
        // The spans that a gap ends were last seen before it.
        if !matches!(item, Item::Gap(_)) {
            self.ring.last_ns = self.ring.last_ns.max(prelude.end_ns);
        }
    }

    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) -> Result<(), E> {
        self.advance(record.time_ns());
        match record.kind() {
            RecordKind::Begin | RecordKind::Resume => self.begin(record)?,
            RecordKind::End | RecordKind::Suspend => {
                let is_left_open = record.is_held() && record.kind() == RecordKind::Suspend;
                match is_left_open.then(|| record.instance()).flatten() {
                    Some(instance) => self.reborrow().end_left_open(instance)?,
                    None => self.end(record)?,
                }
            }
            RecordKind::Custom if record.is_late_fields() => match record.instance() {
                Some(instance) => self.reborrow().late_fields_of_async(record, instance),
                None => self.reborrow().late_fields(record),
            },
            _ => {}
        }
        Ok(())
    }

    /// Adds fields to a span on this thread's stack.
    #[inline(never)]
    fn late_fields(self, record: &Record<'_>) {
        let Some(span) = self.ring.open_span(record.sync_span_begin_ns()) else { return };
        if let Some(poll) = span.async_info {
            return self.late_fields_of_async(record, poll.instance);
        }
        if S::NEEDS_FIELDS {
            self.factory.large_field_bytes += span.add_fields(record);
        }
        self.sink.late_fields(record, span);
    }

    #[inline(never)]
    fn late_fields_of_async(self, record: &Record<'_>, instance: u64) {
        let Some(pending) = self.async_spans.get_mut(self.ring.thread.process, instance) else {
            return;
        };
        if S::NEEDS_FIELDS {
            self.factory.large_field_bytes += pending.span.add_fields(record);
        }
        if record.event().may_have_otel_name()
            && let Some(row) = self.factory.rows.of_otel_name(&pending.span.event, record)
        {
            pending.rename(row);
        }
        self.sink.late_fields(record, &pending.span);
    }

    #[inline(always)]
    fn begin(&mut self, begin: &Record<'_>) -> Result<(), E> {
        if self.ring.is_full() {
            self.reborrow().make_room();
        }
        let mut event = self.factory.rows.of_event(begin.event());
        if begin.event().may_have_otel_name() || event.is_divided() {
            event = self.reborrow().named_row(event, begin);
        }
        self.ring.push(begin, event, self.factory);
        let (span, around) = self.ring.stack.split_last_mut().expect("a span was just pushed");
        if S::NEEDS_FIELDS {
            self.factory.large_field_bytes += span.add_fields(begin);
        }
        if let Some(poll) = &mut span.async_info {
            poll.scheduled_ns = begin.scheduled_ns();
            if self.async_spans.is_full() {
                self.factory.overflow.has_evicted = true;
                self.async_spans.evict(|pending| pending.emit_evicted(self.sink))?;
            }
            if let Some(pending) = self.async_spans.link(&self.ring.thread, span) {
                if begin.kind() == RecordKind::Begin {
                    pending.begin(span);
                    if S::NEEDS_FIELDS {
                        self.factory.large_field_bytes += pending.span.add_fields(begin);
                    }
                }
                if span.event.is_tracing_span() && pending.detaches(around) {
                    let parent = pending.span.parent;
                    self.async_spans.add_keeper(self.ring.thread.process, &span.event, parent);
                }
            }
        }
        self.sink.begin(begin, &self.ring.thread, span, around);
        Ok(())
    }

    /// The row that `otel.name` selects, in this begin or in an earlier record of its span.
    #[cold]
    fn named_row(self, plain: SpanEvent, begin: &Record<'_>) -> SpanEvent {
        if begin.kind() == RecordKind::Begin {
            return self.factory.rows.of_otel_name(&plain, begin).unwrap_or(plain);
        }
        let process = self.ring.thread.process;
        let pending = begin.instance().and_then(|id| self.async_spans.get_mut(process, id));
        pending.map_or(plain, |pending| pending.span.event.clone())
    }

    /// Ends this ring's poll of `instance`, if it has one, at a time that is not known.
    #[cold]
    fn end_left_open(mut self, instance: u64) -> Result<(), E> {
        let id = SpanId::of_instance(instance);
        if let Some(index) = self.ring.stack.iter().rposition(|span| span.id == id) {
            self.ring.stack[index].was_held = true;
            self.ring.finish(index, self.ring.last_ns, Outcome::Suspended, self.factory);
            self.pop(index)?;
        }
        Ok(())
    }

    #[cold]
    fn make_room(self) {
        for span in self.ring.make_room(self.factory) {
            self.factory.overflow.has_evicted = true;
            // An async span stays open without its poll.
            if !span.is_async() {
                self.sink.evicted(&self.ring.thread, &span, true);
            }
        }
    }

    #[inline(always)]
    fn end(&mut self, end: &Record<'_>) -> Result<(), E> {
        let mut has_ended = end.kind() == RecordKind::End;
        // An async span that is dropped between polls ends nothing on the stack.
        if let Some(duration_ns) = end.poll_ns() {
            let begin_ns = end.time_ns().saturating_sub(duration_ns);
            let index = self.ring.find(end, begin_ns, self.factory);
            self.ring.stack[index].allocated_bytes = end.allocated_bytes();
            self.ring.finish(index, end.time_ns(), Outcome::of(end), self.factory);
            has_ended |= self.pop(index)?;
        }
        if has_ended && let Some(instance) = end.instance() {
            self.reborrow().end_async(end, instance)?;
        }
        Ok(())
    }

    /// Emits an async span whose end has been read, once all of its polls have been read too.
    #[inline(never)]
    fn end_async(self, end: &Record<'_>, instance: u64) -> Result<(), E> {
        let (thread, pass) = (&self.ring.thread, self.async_spans.pass);
        let event = self.factory.rows.of_event(end.event());
        if end.is_held() {
            self.factory.held.insert(event.event_key(), event.clone());
        }
        let pending = self.async_spans.entry(thread, instance, &event, end.time_ns());
        if end.kind() == RecordKind::End {
            pending.end(end, thread, pass);
            if S::NEEDS_FIELDS && !pending.begin_was_read {
                self.factory.restore_fields(thread, &mut pending.span);
            }
        }
        if pending.is_whole() {
            pending.emit(self.sink)?;
            self.async_spans.remove(thread.process, instance);
        } else if S::NEEDS_TIME_ORDER {
            // In time order, no poll can follow the end.
            self.factory.incomplete = Some(instance);
        } else if end.kind() == RecordKind::End {
            self.async_spans.await_polls(thread.process, instance);
        }
        Ok(())
    }

    /// Emits the finished sync span or poll at `index`, and takes it off the stack. Returns whether
    /// it is a poll of an async span whose end was read earlier, from another ring.
    #[inline(always)]
    fn pop(&mut self, index: usize) -> Result<bool, E> {
        let Nesting { thread, stack, .. } = self.ring;
        let (span, around) = stack[..=index].split_last_mut().expect("the span is open");
        let mut has_ended = false;
        if S::NEEDS_FIELDS && span.partial && !span.is_async() {
            self.factory.restore_fields(thread, span);
        }
        match self.async_spans.link(thread, span) {
            None if S::PREFERS_KEPT
                && span.outcome == Outcome::Lost
                && self.lost_ends.hold(thread, span, around) => {}
            None => self.sink.span(thread, span, around)?,
            Some(pending) => {
                pending.add_poll(span, thread);
                has_ended = pending.has_ended();
                self.sink.poll(thread, span, around)?;
            }
        }
        self.ring.remove(index, self.factory);
        Ok(has_ended)
    }

    #[inline(never)]
    fn sync(mut self, sync: &SyncRecord<'_>) -> Result<(), E> {
        let follows_gap = self.ring.needs_rebuilding;
        if follows_gap || sync.thread.tid != self.ring.thread.tid {
            let is_gone =
                |span: &Span| sync.frames.iter().all(|frame| frame.begin_ns != span.begin_ns);
            self.abandon(if follows_gap { Outcome::Lost } else { Outcome::Unfinished }, is_gone)?;
            self.ring.rebuild(sync, self.factory);
            let Nesting { thread, stack, .. } = self.ring;
            stack.iter_mut().for_each(|span| _ = self.async_spans.link(thread, span));
        } else {
            self.ring.confirm(sync);
        }
        Ok(())
    }

    /// Ends, innermost first, the open spans for which no end record will come.
    #[cold]
    fn abandon(&mut self, outcome: Outcome, is_gone: impl Fn(&Span) -> bool) -> Result<(), E> {
        self.ring.gather();
        for index in (0..self.ring.stack.len()).rev() {
            if is_gone(&self.ring.stack[index]) {
                self.ring.finish(index, self.ring.last_ns, outcome, self.factory);
                self.ring.stack[index].partial |= outcome == Outcome::Lost;
                self.pop(index)?;
            }
        }
        Ok(())
    }
}
