//! Whole span instances, as an iterator.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::rc::Rc;

use runtime_events::tools::Thread;
use runtime_events::{Cursor, Error, Value};
use serde::Serialize;

use super::Pass;
use crate::records::{is_default, serialize_payload};
use crate::spans::{KeptIncident, Outcome, Span, SpanId, SpanSink, merged_fields};

/// One run of a span. An async span is one instance, however many threads polled it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpanInstance {
    /// The span's name.
    pub name: String,
    /// The span's fields, including those recorded after its begin.
    #[serde(serialize_with = "serialize_payload")]
    pub fields: Option<Value>,
    /// Identifies the instance within its process.
    pub id: SpanId,
    /// The span that this one began in, or that the program named as its parent.
    pub parent: Option<SpanId>,
    /// The process's id.
    pub pid: u32,
    /// The thread's id. For an async span, this is the thread on which it ended or was last polled.
    pub tid: u32,
    /// The thread's name.
    pub thread: String,
    /// When the span began, on the monotonic clock.
    pub begin_ns: u64,
    /// The time from begin to end. A lower bound unless [`Outcome::is_measured`].
    pub duration_ns: u64,
    /// The time for which the span was its thread's innermost.
    pub self_ns: u64,
    /// For an async span, the time inside its polls.
    pub busy_ns: Option<u64>,
    /// For an async span, how often it was polled. Not known for a `tracing` span.
    pub polls: Option<u64>,
    /// Bytes allocated inside the span, if the program counts them.
    pub allocated_bytes: Option<u64>,
    /// How the span ended.
    pub outcome: Outcome,
    /// Whether some of its records were lost, so that self time, fields or parent may be missing.
    pub partial: bool,
    /// Whether it is from the history, which keeps some slow and failed spans after the rings have
    /// lost them. Its `self_ns` then includes its short children.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
}

/// Yields the span instances in all that `cursor` can read now, in the order in which they ended.
///
/// If the process has a history, spans whose ends the rings have lost come next: marked
/// [`kept`](SpanInstance::kept) if it has them, and otherwise as [`Outcome::Lost`] if their begins
/// were read. Spans that are still open come last, as [`Outcome::Unfinished`]. The iterator does not
/// wait for a running process to write more, and stops after an error.
///
/// Pass a cursor that has not been read from: spans that it has seen begin are reported as partial
/// or lost.
///
/// Past 131,072 open spans, the oldest are kept and newer ones are yielded early, as unfinished and
/// partial. If such a span has more records, it is yielded again, an async one with the same id.
pub fn spans(cursor: Cursor) -> Spans {
    Spans { pass: Pass::new(cursor, Collector::default()), is_complete: false }
}

/// The iterator that [`spans`] returns. It is not `Send`, but its cursor and its items are.
#[must_use = "iterators do nothing unless consumed"]
pub struct Spans {
    pass: Pass<Collector>,
    is_complete: bool,
}

impl Spans {
    /// How many records have been lost so far, as [`Cursor::lost`] counts them.
    pub fn lost(&self) -> u64 {
        self.pass.cursor.lost()
    }

    /// The same for an OCaml program, which counts words: see [`Cursor::lost_words`].
    pub fn lost_words(&self) -> u64 {
        self.pass.cursor.lost_words()
    }
}

impl Iterator for Spans {
    type Item = Result<SpanInstance, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.pass.engine.sink.0.is_empty() && !self.is_complete {
            let step = self.pass.step();
            self.is_complete = !matches!(step, Ok(false));
            self.pass.engine.sink.0.extend(step.err().map(Err));
        }
        self.pass.engine.sink.0.pop_front()
    }
}

impl FusedIterator for Spans {}

impl fmt::Debug for Spans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spans").field("cursor", &self.pass.cursor).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Collector(VecDeque<Result<SpanInstance, Error>>);

impl SpanSink<Error> for Collector {
    const NEEDS_FIELDS: bool = true;
    const NEEDS_INCIDENTS: bool = true;
    const PREFERS_KEPT: bool = true;

    fn kept(&mut self, incident: &KeptIncident) -> Result<(), Error> {
        let new = incident.spans.iter().rev().filter(|kept| kept.is_new);
        self.0.extend(new.map(|kept| {
            Ok(SpanInstance { kept: true, ..SpanInstance::new(&kept.thread, &kept.span) })
        }));
        Ok(())
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result<(), Error> {
        self.0.push_back(Ok(SpanInstance::new(thread, span)));
        Ok(())
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, is_first_time: bool) {
        if is_first_time {
            self.0.push_back(Ok(SpanInstance { partial: true, ..SpanInstance::new(thread, span) }));
        }
    }
}

impl SpanInstance {
    fn new(thread: &Thread, span: &Span) -> Self {
        Self {
            name: span.name().into(),
            fields: merged_fields(span.fields()),
            id: span.id,
            parent: span.parent,
            pid: thread.pid,
            tid: thread.tid,
            thread: thread.name.clone(),
            begin_ns: span.begin_ns,
            duration_ns: span.duration_ns(),
            self_ns: span.self_ns,
            busy_ns: span.busy_ns(),
            polls: span.polls(),
            allocated_bytes: span.allocated_bytes,
            outcome: span.outcome,
            partial: span.partial,
            kept: false,
        }
    }
}
