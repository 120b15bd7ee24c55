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

/// In the order in which they were lost, so children come before their parents.
#[derive(Default)]
pub struct LostEnds(Vec<LostEnd>);

impl LostEnds {
    /// Returns whether the span is now held.
    #[cold]
    pub fn hold(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> bool {
        let holds = thread.info.runtime == Runtime::Rust && self.0.len() < MAX_HELD;
        if holds {
            let (thread, outer) = (Rc::clone(thread), around.last().cloned());
            self.0.push(LostEnd { thread, span: span.clone(), outer });
        }
        holds
    }

    /// Takes what was read of a step, if it is held.
    pub fn take(&mut self, process: usize, step: &KeptStep) -> Option<Span> {
        let index = self.0.iter().position(|LostEnd { thread, span, .. }| {
            thread.process == process
                && KeptStep::identity_of(span.begin_ns, None, thread.tid) == step.identity()
        })?;
        Some(self.0.remove(index).span)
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
        if let Some(open) = open.filter(|_| !self.0.is_empty()) {
            let spans = open.spans().filter(|(thread, _)| thread.process == process);
            waiting.extend(spans.map(|(_, span)| span.id));
        }
        for LostEnd { thread, span, .. } in self.0.iter().rev() {
            if thread.process == process && span.parent.is_some_and(|id| waiting.contains(&id)) {
                waiting.insert(span.id);
            }
        }
        let is_due =
            |lost: &mut LostEnd| lost.thread.process == process && !waiting.contains(&lost.span.id);
        let mut due = self.0.extract_if(.., is_due);
        due.try_for_each(|lost| sink.span(&lost.thread, &lost.span, lost.outer.as_slice()))
    }
}
