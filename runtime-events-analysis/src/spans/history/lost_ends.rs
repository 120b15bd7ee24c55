//! Holds back the sync spans whose ends were lost, since the history may have them whole. Passing
//! one on at once would make it appear twice.

use std::rc::Rc;

use runtime_events::tools::{KeptStep, Runtime, Thread};
use rustc_hash::FxHashSet;

use crate::spans::{OpenSpans, Span, SpanId, SpanSink};

/// Past this many, a span is passed on at once.
const MAX_HELD: usize = 4096;

struct LostEnd {
    thread: Rc<Thread>,
    span: Span,
    /// The span around it on its thread.
    outer: Option<Span>,
}

#[derive(Default)]
pub struct LostEnds {
    /// In the order in which they were lost, so children come before their parents.
    held: Vec<LostEnd>,
    /// The processes that are known to keep no incidents. Their spans need not wait.
    pub without_history: FxHashSet<usize>,
}

impl LostEnds {
    /// Returns whether the span is now held.
    #[cold]
    pub fn hold(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> bool {
        let holds = thread.info.runtime == Runtime::Rust
            && !self.without_history.contains(&thread.process)
            && self.held.len() < MAX_HELD;
        if holds {
            let (thread, outer) = (Rc::clone(thread), around.last().cloned());
            self.held.push(LostEnd { thread, span: span.clone(), outer });
        }
        holds
    }

    /// Takes what was read of a step, if it is held.
    pub fn take(&mut self, process: usize, step: &KeptStep) -> Option<Span> {
        let index = self.held.iter().position(|LostEnd { thread, span, .. }| {
            thread.process == process
                && KeptStep::identity_of(span.begin_ns, None, thread.tid) == step.identity()
        })?;
        Some(self.held.remove(index).span)
    }

    /// Passes on the spans of a process that its history will never have. One inside a span that is
    /// still `open` may yet become part of that span's incident.
    pub fn pass_on<E>(
        &mut self,
        process: usize,
        open: Option<&OpenSpans>,
        sink: &mut impl SpanSink<E>,
    ) -> Result<(), E> {
        let mut waiting = FxHashSet::<SpanId>::default();
        if let Some(open) = open.filter(|_| !self.held.is_empty()) {
            let spans = open.spans().filter(|(thread, _)| thread.process == process);
            waiting.extend(spans.map(|(_, span)| span.id));
        }
        for LostEnd { thread, span, .. } in self.held.iter().rev() {
            if thread.process == process && span.parent.is_some_and(|id| waiting.contains(&id)) {
                waiting.insert(span.id);
            }
        }
        let is_due =
            |lost: &mut LostEnd| lost.thread.process == process && !waiting.contains(&lost.span.id);
        let mut due = self.held.extract_if(.., is_due);
        due.try_for_each(|lost| sink.span(&lost.thread, &lost.span, lost.outer.as_slice()))
    }
}
