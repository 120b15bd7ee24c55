//! The view that sinks get of all open spans.

use std::rc::Rc;

use runtime_events::tools::Thread;

use super::async_spans::AsyncSpans;
use super::nesting::Nesting;
use super::span::Span;
use crate::collections::ByKey;

/// The spans that are open, as far as records have been read.
#[derive(Default)]
pub struct OpenSpans {
    pub(super) rings: ByKey<Nesting>,
    pub(super) async_spans: AsyncSpans,
}

impl OpenSpans {
    /// Each thread with its open sync spans and polls, outermost first.
    pub fn stacks(&self) -> impl Iterator<Item = (&Rc<Thread>, &[Span])> {
        self.rings.values().map(|ring| (&ring.thread, &ring.stack[..]))
    }

    /// Every open span: the sync ones, then the async ones with the thread that last polled each.
    pub fn spans(&self) -> impl Iterator<Item = (&Rc<Thread>, &Span)> {
        let on_stacks =
            self.stacks().flat_map(|(thread, stack)| stack.iter().map(move |span| (thread, span)));
        let pending = self.async_spans.values().filter(|pending| !pending.has_ended());
        on_stacks
            .filter(|(_, span)| !span.is_async())
            .chain(pending.map(|pending| (&pending.thread, &pending.span)))
    }
}
