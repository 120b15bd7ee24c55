//! Routes each item to its ring's nesting and to its async span.

use std::rc::Rc;

use runtime_events::tools::{Item, Order, Reader, Stack, SyncRecord, Thread};
use runtime_events::{Record, RecordKind};

use super::events::Events;
use super::nesting::Nesting;
use super::tasks::{Pending, Tasks};
use super::{Outcome, Span, SpanSink};
use crate::analysis::ByKey;
use crate::failure::Result;
use crate::source::{Flow, Sink};

/// The spans that are open, as far as records have been read.
#[derive(Default)]
pub struct OpenSpans {
    rings: ByKey<Nesting>,
    tasks: Tasks,
}

impl OpenSpans {
    /// Each thread with its open spans and polls, outermost first.
    pub fn stacks(&self) -> impl Iterator<Item = (&Thread, &[Span])> {
        self.rings.values().map(|ring| (&*ring.thread, &ring.stack[..]))
    }

    /// The async spans, running or suspended, each with the thread that last ran it.
    pub fn tasks(&self) -> impl Iterator<Item = (&Thread, &Span)> {
        let open = self.tasks.values().filter(|pending| !pending.has_ended());
        open.map(|pending| (&*pending.thread, &pending.span))
    }
}

#[derive(Default)]
struct ProcessState {
    rings: Vec<usize>,
    /// When the latest gap in any of its rings ended.
    gap_ns: u64,
}

pub(super) struct Engine<'a, S> {
    open: OpenSpans,
    processes: ByKey<ProcessState>,
    out: Outlet<'a, S>,
}

/// All of the engine that is not the open spans, so that both can be borrowed at once.
struct Outlet<'a, S> {
    sink: &'a mut S,
    events: Events,
    pass: u64,
}

impl<'a, S: SpanSink> Engine<'a, S> {
    pub fn new(sink: &'a mut S, is_endless: bool) -> Self {
        let out = Outlet { sink, events: Events::new(is_endless), pass: 0 };
        Self { open: OpenSpans::default(), processes: ByKey::default(), out }
    }
}

impl<S: SpanSink> Sink for Engine<'_, S> {
    #[inline(always)]
    fn item(&mut self, item: &Item<'_>) -> Result {
        if item.time_ns() > self.out.sink.alarm_ns() {
            self.out.sink.alarm(item.time_ns(), &self.open)?;
        }
        let (thread, OpenSpans { rings, tasks }) = (item.thread(), &mut self.open);
        let ring = rings.get_or_insert_with(thread.ring, || {
            let process = self.processes.get_or_insert_with(thread.process, Default::default);
            process.rings.push(thread.ring);
            Nesting::new(thread, item.time_ns())
        });
        self.out.sink.item(item, &ring.stack)?;
        match item {
            Item::Record(record) => return self.out.record(record, ring, tasks),
            Item::Sync(sync) => return self.out.sync(sync, ring, tasks),
            Item::Sample(_) => {}
            Item::Gap(gap) => {
                ring.needs_rebuilding = true;
                let process = self.processes.get_or_insert_with(thread.process, Default::default);
                process.gap_ns = process.gap_ns.max(gap.time_ns);
            }
        }
        Ok(())
    }

    fn opened(&mut self, process: usize, reader: &mut Reader) -> Result {
        self.out.sink.opened(process, reader)
    }

    fn caught_up(&mut self) -> Result {
        let mut overdue = self.open.tasks.take_overdue(self.out.pass);
        self.out.pass += 1;
        overdue.iter_mut().try_for_each(|pending| self.out.hand_on(pending))?;
        self.out.sink.caught_up(&self.open)
    }

    fn tick(&mut self, reader: &mut Reader) -> Result<Flow> {
        self.out.sink.tick(reader, &self.open)
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result {
        let ProcessState { rings, gap_ns } = self.processes.remove(process).unwrap_or_default();
        let rings: Vec<_> = rings.iter().filter_map(|&it| self.open.rings.remove(it)).collect();
        let stacks = reader.stacks(process).unwrap_or_default();
        let status = reader.processes()[process].status();
        let known_ns = if status.alive { status.observed_ns } else { status.end_ns.unwrap_or(0) };
        let read_ns = rings.iter().map(|ring| ring.last_ns).max().unwrap_or(0);
        let mut end_ns = known_ns.max(read_ns);
        for mut ring in rings {
            let tasks = &mut self.open.tasks;
            if ring.needs_rebuilding {
                self.out.abandon(&mut ring, tasks, Outcome::Lost, |_| true)?;
                continue;
            }
            // A running process has gone on since its rings were read, however long ago that was.
            let now = stacks.iter().find(|stack| stack.thread.ring == ring.thread.ring);
            let has_left = |span: &Span| status.alive && !now.is_some_and(|it| holds(it, span));
            if ring.stack.iter().any(has_left) {
                end_ns = read_ns;
                ring.advance(read_ns);
                self.out.abandon(&mut ring, tasks, Outcome::Unfinished, has_left)?;
            }
            ring.advance(known_ns.max(read_ns));
            self.out.abandon(&mut ring, tasks, Outcome::Unfinished, |_| true)?;
        }
        for mut pending in self.open.tasks.take_of_process(process) {
            match &mut pending.span {
                span if span.outcome.is_measured() => {}
                // Rings wrap at their own pace, so its end may have been in another's gap.
                span if span.end_ns < gap_ns => {
                    (span.outcome, span.partial) = (Outcome::Lost, true)
                }
                span => span.end_ns = span.end_ns.max(end_ns),
            }
            self.out.hand_on(&mut pending)?;
        }
        self.out.sink.closed(process, reader)
    }
}

/// Whether a span may be on a stack, which names only its outermost ones.
fn holds(stack: &Stack, span: &Span) -> bool {
    let is_inside_all = stack.frames.last().is_some_and(|last| last.begin_ns <= span.begin_ns);
    stack.frames.iter().any(|frame| frame.begin_ns == span.begin_ns)
        || is_inside_all && stack.depth as usize > stack.frames.len()
}

impl<S: SpanSink> Outlet<'_, S> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>, ring: &mut Nesting, tasks: &mut Tasks) -> Result {
        ring.advance(record.time_ns());
        match record.kind() {
            RecordKind::Begin | RecordKind::Resume => self.begin(record, ring, tasks),
            RecordKind::End | RecordKind::Suspend => self.end(record, ring, tasks),
            RecordKind::Custom if S::DETAIL => {
                let pending =
                    record.instance().and_then(|it| tasks.get_mut(ring.thread.process, it));
                pending.into_iter().for_each(|pending| pending.span.add_fields(record));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn begin(&mut self, begin: &Record<'_>, ring: &mut Nesting, tasks: &mut Tasks) -> Result {
        if ring.is_overflowing() {
            self.abandon(ring, tasks, Outcome::Lost, |_| true)?;
        }
        let event = self.events.intern(begin.event());
        ring.push(event, begin.time_ns(), begin.instance(), &mut self.events);
        let (span, around) = ring.stack.split_last_mut().expect("it was just pushed");
        if S::DETAIL {
            span.add_fields(begin);
        }
        if span.task.is_some() {
            self.begin_poll(begin, span, &ring.thread, tasks)?;
        }
        self.sink.begin(&ring.thread, span, around)
    }

    #[inline(never)]
    fn begin_poll(
        &mut self,
        begin: &Record<'_>,
        poll: &mut Span,
        thread: &Rc<Thread>,
        tasks: &mut Tasks,
    ) -> Result {
        let task = poll.task.get_or_insert_default();
        task.scheduled_ns = begin.scheduled_ns();
        if begin.kind() == RecordKind::Begin {
            let instance = task.instance;
            tasks.entry(thread, instance, poll.event, poll.begin_ns).begin(poll, begin, S::DETAIL);
        }
        let forget = |pending: &Pending| self.sink.forgotten(&pending.thread, &pending.span);
        let Some(mut ended) = tasks.take_excess(forget) else { return Ok(()) };
        ended.iter_mut().try_for_each(|pending| self.hand_on(pending))
    }

    #[inline(always)]
    fn end(&mut self, end: &Record<'_>, ring: &mut Nesting, tasks: &mut Tasks) -> Result {
        let mut index = None;
        if let Some(duration_ns) = end.poll_ns() {
            let found = ring.find(end, end.time_ns().saturating_sub(duration_ns), &mut self.events);
            ring.stack[found].allocated_bytes = end.allocated_bytes();
            ring.settle(found, end.time_ns(), Outcome::of(end));
            index = Some(found);
        }
        match (end.instance(), index) {
            (Some(instance), _) => self.end_poll(end, instance, index, ring, tasks),
            (None, Some(index)) => self.pop(ring, index, None),
            (None, None) => Ok(()),
        }
    }

    /// Hands on an async span if this was its end, or the last poll that its end was waiting for.
    /// An end outside any poll has no `index`.
    #[inline(never)]
    fn end_poll(
        &mut self,
        end: &Record<'_>,
        instance: u64,
        index: Option<usize>,
        ring: &mut Nesting,
        tasks: &mut Tasks,
    ) -> Result {
        let event = self.events.intern(end.event());
        let pending = tasks.entry(&ring.thread, instance, event, end.time_ns());
        if let Some(index) = index {
            self.pop(ring, index, Some(pending))?;
        }
        let is_last = end.kind() == RecordKind::End;
        if is_last {
            pending.end(end, &ring.thread, self.pass);
        }
        if pending.has_ended() && (pending.is_whole() || S::ORDER != Order::ByBlock) {
            self.hand_on(pending)?;
            tasks.remove(ring.thread.process, instance);
        } else if is_last {
            tasks.wait_for_polls(ring.thread.process, instance);
        }
        Ok(())
    }

    /// Hands on a settled span, or a poll of `pending`, and takes it off the stack.
    #[inline(always)]
    fn pop(&mut self, ring: &mut Nesting, index: usize, pending: Option<&mut Pending>) -> Result {
        let (span, around) = (&ring.stack[index], &ring.stack[..index]);
        match pending {
            None => self.sink.span(&ring.thread, span, around)?,
            Some(pending) => {
                pending.add_poll(span, around, &ring.thread);
                self.sink.poll(&ring.thread, span, around)?;
            }
        }
        ring.remove(index);
        Ok(())
    }

    fn hand_on(&mut self, pending: &mut Pending) -> Result {
        pending.settle();
        self.sink.span(&pending.thread, &pending.span, &[])
    }

    #[inline(never)]
    fn sync(&mut self, sync: &SyncRecord<'_>, ring: &mut Nesting, tasks: &mut Tasks) -> Result {
        let has_new_owner = sync.thread.tid != ring.thread.tid;
        if ring.needs_rebuilding || has_new_owner {
            let outcome = if ring.needs_rebuilding { Outcome::Lost } else { Outcome::Unfinished };
            let is_gone = |span: &Span| sync.frames.iter().all(|it| it.begin_ns != span.begin_ns);
            self.abandon(ring, tasks, outcome, is_gone)?;
            ring.rebuild(sync, &mut self.events);
        } else {
            ring.confirm(sync);
        }
        if has_new_owner || sync.thread.name != ring.thread.name {
            ring.thread = Rc::new(sync.thread.clone());
        }
        Ok(())
    }

    /// Ends, innermost first, the open spans for which no end will come.
    #[cold]
    fn abandon(
        &mut self,
        ring: &mut Nesting,
        tasks: &mut Tasks,
        outcome: Outcome,
        is_gone: impl Fn(&Span) -> bool,
    ) -> Result {
        for index in (0..ring.stack.len()).rev() {
            if is_gone(&ring.stack[index]) {
                ring.settle(index, ring.last_ns, outcome);
                let span = &mut ring.stack[index];
                span.partial |= outcome == Outcome::Lost;
                let pending = span.task.map(|task| {
                    tasks.entry(&ring.thread, task.instance, span.event, span.begin_ns)
                });
                self.pop(ring, index, pending)?;
            }
        }
        Ok(())
    }
}
