//! What each thread of a process is in, and what the process did last.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use runtime_events::tools::{Frame, Item, ProcessInfo, Reader, SavedRecord, Status, Thread};
use runtime_events::{Record, RecordKind, Value};

use super::ByKey;
use super::spans::{Outcome, Span, SpanSink};
use crate::failure::Result;

const DEFAULT_LAST_RECORDS: usize = 20;
const PANIC_EVENT: &str = "rust.panic";

pub struct Report {
    pub info: Arc<ProcessInfo>,
    pub status: Status,
    /// The time that ages run to.
    pub time_ns: u64,
    pub threads: Vec<ThreadStack>,
    /// Async spans between polls, oldest first.
    pub waiting: Vec<Waiting>,
    pub panic: Option<Panic>,
    pub last_records: VecDeque<SavedRecord>,
}

/// Unwinding ends a thread's spans, so they are noted as the panic begins.
pub struct Panic {
    pub record: SavedRecord,
    pub inside: Vec<&'static str>,
}

pub struct ThreadStack {
    pub thread: Thread,
    /// More than there are frames, if the stack is deeper than the ring's header holds.
    pub depth: u32,
    pub last_record_ns: Option<u64>,
    pub frames: Vec<(Frame, Vec<Value>)>,
}

pub struct Waiting {
    /// The thread that last polled it.
    pub thread: Thread,
    pub span: Span,
    pub last_poll_ns: u64,
}

#[derive(Default)]
struct Seen {
    last_records: VecDeque<SavedRecord>,
    panic: Option<Panic>,
    /// The fields of open spans, by ring and begin.
    fields: HashMap<(usize, u64), Vec<Value>>,
    last_polls: HashMap<u64, u64>,
    unfinished: Vec<Waiting>,
}

pub struct Stacks {
    last: Option<usize>,
    processes: ByKey<Seen>,
    last_record_ns: ByKey<u64>,
    pub reports: Vec<Report>,
}

impl Stacks {
    pub fn new(last: Option<usize>) -> Self {
        Self {
            last,
            processes: ByKey::default(),
            last_record_ns: ByKey::default(),
            reports: Vec::new(),
        }
    }

    fn seen(&mut self, thread: &Thread) -> &mut Seen {
        self.processes.get_or_insert_with(thread.process, Seen::default)
    }
}

impl Seen {
    fn remember(&mut self, record: &Record<'_>, around: &[Span], most: usize) {
        if record.kind() == RecordKind::Custom && record.name() == PANIC_EVENT {
            let inside = around.iter().map(Span::name).collect();
            self.panic = Some(Panic { record: SavedRecord::new(record), inside });
        }
        if self.last_records.len() < most {
            self.last_records.push_back(SavedRecord::new(record));
        } else if let Some(mut oldest) = self.last_records.pop_front() {
            oldest.replace(record);
            self.last_records.push_back(oldest);
        }
    }

    /// The fields of a frame's span. An async one that is in a poll is no longer waiting.
    fn take_fields(&mut self, ring: usize, frame: &Frame) -> Vec<Value> {
        let is_polled = |it: &Waiting| it.span.task.map(|task| task.instance) == frame.instance;
        match frame.instance.and_then(|_| self.unfinished.iter().position(is_polled)) {
            Some(index) => self.unfinished.swap_remove(index).span.fields().to_vec(),
            None => self.fields.remove(&(ring, frame.begin_ns)).unwrap_or_default(),
        }
    }
}

impl SpanSink for Stacks {
    const DETAIL: bool = true;

    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        if let Item::Record(record) = item {
            *self.last_record_ns.get_or_insert_with(record.thread().ring, u64::default) =
                record.time_ns();
            let most = self.last.unwrap_or(DEFAULT_LAST_RECORDS);
            self.seen(record.thread()).remember(record, around, most);
        }
        Ok(())
    }

    fn poll(&mut self, thread: &Thread, poll: &Span, _: &[Span]) -> Result {
        if let Some(task) = poll.task.filter(|_| poll.outcome == Outcome::Suspended) {
            self.seen(thread).last_polls.insert(task.instance, poll.end_ns);
        }
        Ok(())
    }

    fn span(&mut self, thread: &Thread, span: &Span, _: &[Span]) -> Result {
        let seen = self.seen(thread);
        let last_poll_ns =
            span.task.map(|task| seen.last_polls.remove(&task.instance).unwrap_or(span.begin_ns));
        match last_poll_ns {
            _ if span.outcome != Outcome::Unfinished => {}
            Some(last_poll_ns) => {
                seen.unfinished.push(Waiting {
                    thread: thread.clone(),
                    span: span.clone(),
                    last_poll_ns,
                });
            }
            None if span.fields().is_empty() => {}
            None => _ = seen.fields.insert((thread.ring, span.begin_ns), span.fields().to_vec()),
        }
        Ok(())
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result {
        let mut seen = self.processes.remove(process).unwrap_or_default();
        let stacks = reader.stacks(process)?.into_iter().map(|stack| {
            let ring = stack.thread.ring;
            // A running thread may have begun a span since its ring was read.
            let last_begin_ns = stack.frames.last().map(|frame| frame.begin_ns);
            let last_record_ns = self.last_record_ns.get(ring).copied().max(last_begin_ns);
            let frames = stack.frames.into_iter().map(|frame| {
                let fields = seen.take_fields(ring, &frame);
                (frame, fields)
            });
            let frames = frames.collect();
            ThreadStack { thread: stack.thread, depth: stack.depth, last_record_ns, frames }
        });
        let threads: Vec<_> = stacks.collect();
        let process = &reader.processes()[process];
        let status = process.status();
        let known_ns = if status.alive { Some(status.observed_ns) } else { status.end_ns };
        let last_ns = seen.last_records.back().map(|record| record.get().time_ns());
        let time_ns =
            threads.iter().map(|stack| stack.last_record_ns).chain([known_ns, last_ns]).max();
        if status.alive && self.last.is_none() {
            seen.last_records.clear();
        }
        seen.unfinished.sort_by_key(|waiting| waiting.span.begin_ns);
        self.reports.push(Report {
            info: process.info().clone(),
            status,
            time_ns: time_ns.flatten().unwrap_or(0),
            threads,
            waiting: seen.unfinished,
            panic: seen.panic,
            last_records: seen.last_records,
        });
        Ok(())
    }
}
