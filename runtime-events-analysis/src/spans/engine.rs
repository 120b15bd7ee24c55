//! Routes each item to its ring's stack and to its async span, and emits the spans that end.

use std::marker::PhantomData;
use std::rc::Rc;

use runtime_events::tools::{Item, Order, Reader, Stack, SyncRecord};
use runtime_events::{Record, RecordKind};

use super::async_spans::{AsyncSpans, Pending};
use super::factory::SpanFactory;
use super::nesting::{Nesting, OpenSpans};
use super::sink::{Flow, ItemSink, SpanSink};
use super::span::{Outcome, Span};
use crate::collections::ByKey;

/// Receives items, and feeds the [`SpanSink`] `S`.
pub struct Engine<S, E> {
    open: OpenSpans,
    processes: ByKey<ProcessRings>,
    emitter: Emitter<S, E>,
}

#[derive(Default)]
struct ProcessRings {
    rings: Vec<usize>,
    /// When the latest gap in any of these rings ended.
    gap_ns: u64,
}

/// The rest of the engine, apart from the open spans so that both can be borrowed at once.
struct Emitter<S, E> {
    sink: S,
    factory: SpanFactory,
    /// How many passes over the rings are complete.
    pass: u64,
    error: PhantomData<E>,
}

impl<E, S: SpanSink<E>> Engine<S, E> {
    /// The order in which to read items for this sink.
    pub const ORDER: Order = if S::NEEDS_TIME_ORDER { Order::ByTime } else { Order::ByBlock };

    /// A run that `is_endless` outlasts any number of processes, so it caps the span names.
    pub fn new(sink: S, is_endless: bool) -> Self {
        let factory = SpanFactory::new(is_endless);
        let emitter = Emitter { sink, factory, pass: 0, error: PhantomData };
        Self { open: OpenSpans::default(), processes: ByKey::default(), emitter }
    }

    pub(crate) fn sink(&mut self) -> &mut S {
        &mut self.emitter.sink
    }
}

impl<E, S: SpanSink<E>> ItemSink<E> for Engine<S, E> {
    #[inline(always)]
    fn item(&mut self, item: &Item<'_>) -> Result<(), E> {
        if item.time_ns() > self.emitter.sink.alarm_ns() {
            self.emitter.sink.alarm(item.time_ns(), &self.open)?;
        }
        let (thread, OpenSpans { rings, async_spans }) = (item.thread(), &mut self.open);
        let ring = rings.get_or_insert_with(thread.ring, || {
            let process = self.processes.get_or_insert_with(thread.process, Default::default);
            process.rings.push(thread.ring);
            Nesting::new(thread, item.time_ns())
        });
        self.emitter.sink.item(item, &ring.stack)?;
        match item {
            Item::Record(record) => return self.emitter.record(record, ring, async_spans),
            Item::Sync(sync) => return self.emitter.sync(sync, ring, async_spans),
            Item::Gap(gap) => {
                ring.needs_rebuilding = true;
                let process = self.processes.get_or_insert_with(thread.process, Default::default);
                process.gap_ns = process.gap_ns.max(gap.time_ns);
            }
            _ => {}
        }
        Ok(())
    }

    fn opened(&mut self, process: usize, reader: &mut Reader) -> Result<(), E> {
        self.emitter.sink.opened(process, reader)
    }

    fn caught_up(&mut self) -> Result<(), E> {
        let overdue = self.open.async_spans.take_overdue(self.emitter.pass);
        self.emitter.pass += 1;
        overdue.into_iter().try_for_each(|mut pending| self.emitter.emit_async(&mut pending))?;
        self.emitter.sink.caught_up(&self.open)
    }

    fn tick(&mut self, reader: &mut Reader) -> Result<Flow, E> {
        self.emitter.sink.tick(reader, &self.open)
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result<(), E> {
        let Self { open, emitter, processes } = self;
        let ProcessRings { rings, gap_ns } = processes.remove(process).unwrap_or_default();
        let stacks_now = reader.stacks(process).unwrap_or_default();
        let status = reader.processes()[process].status();
        let known_ns = if status.alive { status.observed_ns } else { status.end_ns.unwrap_or(0) };
        let last_records = rings.iter().filter_map(|&ring| Some(open.rings.get(ring)?.last_ns));
        let read_ns = last_records.max().unwrap_or(0);
        let mut end_ns = known_ns.max(read_ns);
        for &index in &rings {
            let async_spans = &mut open.async_spans;
            let Some(ring) = open.rings.get_mut(index) else { continue };
            if ring.needs_rebuilding {
                emitter.abandon(ring, async_spans, Outcome::Lost, |_| true)?;
                continue;
            }
            // A running process may have left a span since its ring was read. Such a span is known
            // to have been open only until then.
            let stack_now = stacks_now.iter().find(|stack| stack.thread.ring == index);
            let has_left =
                |span: &Span| status.alive && !stack_now.is_some_and(|stack| may_hold(stack, span));
            if ring.stack.iter().any(has_left) {
                end_ns = read_ns;
                emitter.advance(ring, read_ns);
                emitter.abandon(ring, async_spans, Outcome::Unfinished, has_left)?;
            }
            emitter.advance(ring, known_ns.max(read_ns));
            emitter.abandon(ring, async_spans, Outcome::Unfinished, |_| true)?;
        }
        for mut pending in open.async_spans.take_if(|pending| pending.thread.process == process) {
            match &mut pending.span {
                span if span.outcome.is_measured() => {}
                // Each ring wraps at its own pace, so the end may have been in another ring's gap.
                span if span.end_ns < gap_ns => {
                    span.outcome = Outcome::Lost;
                    span.partial = true;
                }
                span => span.end_ns = span.end_ns.max(end_ns),
            }
            emitter.emit_async(&mut pending)?;
        }
        let result = emitter.sink.closed(process, reader, open);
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

impl<E, S: SpanSink<E>> Emitter<S, E> {
    #[inline(always)]
    fn advance(&mut self, ring: &mut Nesting, time_ns: u64) {
        self.sink.elapsed(&ring.thread, &ring.stack, ring.last_ns, time_ns);
        ring.advance(time_ns);
    }

    #[inline(always)]
    fn record(
        &mut self,
        record: &Record<'_>,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
    ) -> Result<(), E> {
        self.advance(ring, record.time_ns());
        match (record.kind(), record.instance()) {
            (RecordKind::Begin | RecordKind::Resume, _) => self.begin(record, ring, async_spans)?,
            (RecordKind::End | RecordKind::Suspend, _) => self.end(record, ring, async_spans)?,
            (RecordKind::Custom, Some(instance)) => {
                if let Some(pending) = async_spans.get_mut(ring.thread.process, instance) {
                    if S::NEEDS_FIELDS {
                        pending.span.add_fields(record);
                    }
                    self.sink.late_fields(record, &pending.span);
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn begin(
        &mut self,
        begin: &Record<'_>,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
    ) -> Result<(), E> {
        if ring.is_overflowing() {
            self.abandon(ring, async_spans, Outcome::Lost, |_| true)?;
        }
        ring.push(begin, &mut self.factory);
        let (span, around) = ring.stack.split_last_mut().expect("a span was just pushed");
        if S::NEEDS_FIELDS {
            span.add_fields(begin);
        }
        if let Some(poll) = &mut span.async_info {
            poll.scheduled_ns = begin.scheduled_ns();
            if async_spans.is_full() {
                self.evict(async_spans)?;
            }
            let pending = async_spans.link(&ring.thread, span);
            if let Some(pending) = pending.filter(|_| begin.kind() == RecordKind::Begin) {
                pending.begin(span, begin, S::NEEDS_FIELDS);
            }
        }
        self.sink.begin(begin, &ring.thread, span, around);
        Ok(())
    }

    #[cold]
    fn evict(&mut self, async_spans: &mut AsyncSpans) -> Result<(), E> {
        for mut pending in async_spans.take_idlest_half() {
            match pending.has_ended() {
                true => self.emit_async(&mut pending)?,
                false => self.sink.evicted(&pending.thread, &pending.span, pending.begin_was_read),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn end(
        &mut self,
        end: &Record<'_>,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
    ) -> Result<(), E> {
        let mut index = None;
        if let Some(duration_ns) = end.poll_ns() {
            let begin_ns = end.time_ns().saturating_sub(duration_ns);
            let found = ring.find(end, begin_ns, &mut self.factory);
            ring.stack[found].allocated_bytes = end.allocated_bytes();
            ring.finish(found, end.time_ns(), Outcome::of(end));
            index = Some(found);
        }
        match (end.instance(), index) {
            (Some(instance), _) => self.end_async(end, instance, index, ring, async_spans),
            (None, Some(index)) => self.pop(ring, index, None),
            (None, None) => Ok(()),
        }
    }

    /// Ends the poll at `index`; an end outside any poll has none. Emits the async span too, once
    /// its end and all of its polls have been read.
    #[inline(never)]
    fn end_async(
        &mut self,
        end: &Record<'_>,
        instance: u64,
        index: Option<usize>,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
    ) -> Result<(), E> {
        let event = self.factory.event(end.event());
        let pending = async_spans.entry(&ring.thread, instance, &event, end.time_ns());
        if let Some(index) = index {
            self.pop(ring, index, Some(pending))?;
        }
        let is_last = end.kind() == RecordKind::End;
        if is_last {
            pending.end(end, &ring.thread, self.pass);
        }
        // In time order, no poll can follow the end.
        if pending.has_ended() && (pending.is_whole() || S::NEEDS_TIME_ORDER) {
            self.emit_async(pending)?;
            async_spans.remove(ring.thread.process, instance);
        } else if is_last {
            async_spans.await_polls(ring.thread.process, instance);
        }
        Ok(())
    }

    /// Emits a finished sync span, or a poll of `pending`, and takes it off the stack.
    #[inline(always)]
    fn pop(
        &mut self,
        ring: &mut Nesting,
        index: usize,
        pending: Option<&mut Pending>,
    ) -> Result<(), E> {
        let (span, around) = ring.stack[..=index].split_last_mut().expect("the span is open");
        match pending {
            None => self.sink.span(&ring.thread, span, around)?,
            Some(pending) => {
                pending.add_poll(span, around, &ring.thread);
                self.sink.poll(&ring.thread, span, around)?;
            }
        }
        ring.remove(index, &mut self.factory);
        Ok(())
    }

    fn emit_async(&mut self, pending: &mut Pending) -> Result<(), E> {
        pending.finish();
        self.sink.span(&pending.thread, &pending.span, &[])
    }

    #[inline(never)]
    fn sync(
        &mut self,
        sync: &SyncRecord<'_>,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
    ) -> Result<(), E> {
        let has_new_owner = sync.thread.tid != ring.thread.tid;
        let must_rebuild = ring.needs_rebuilding || has_new_owner;
        if must_rebuild {
            let outcome = if ring.needs_rebuilding { Outcome::Lost } else { Outcome::Unfinished };
            let is_gone =
                |span: &Span| sync.frames.iter().all(|frame| frame.begin_ns != span.begin_ns);
            self.abandon(ring, async_spans, outcome, is_gone)?;
        }
        if has_new_owner || sync.thread.name != ring.thread.name {
            ring.thread = Rc::new(sync.thread.clone());
        }
        if must_rebuild {
            ring.rebuild(sync, &mut self.factory);
            ring.stack.iter_mut().for_each(|span| _ = async_spans.link(&ring.thread, span));
        } else {
            ring.confirm(sync);
        }
        Ok(())
    }

    /// Ends, innermost first, the open spans for which no end record will come.
    #[cold]
    fn abandon(
        &mut self,
        ring: &mut Nesting,
        async_spans: &mut AsyncSpans,
        outcome: Outcome,
        is_gone: impl Fn(&Span) -> bool,
    ) -> Result<(), E> {
        for index in (0..ring.stack.len()).rev() {
            if is_gone(&ring.stack[index]) {
                ring.finish(index, ring.last_ns, outcome);
                let span = &mut ring.stack[index];
                span.partial |= outcome == Outcome::Lost;
                let pending = async_spans.link(&ring.thread, span);
                self.pop(ring, index, pending)?;
            }
        }
        Ok(())
    }
}
