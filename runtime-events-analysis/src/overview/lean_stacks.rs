//! The analysis of `rte stack`, without the cost of decoding every span's fields.
//!
//! It needs the fields only of the spans that are open at the end. The trees have those encoded, and
//! decode them just before it gets the span.

use std::cell::Cell;
use std::rc::Rc;

use runtime_events::tools::{Item, OpenAsync, Reader, StackSample, Thread};
use runtime_events::{Error, Record, Value};

use crate::Stacks;
use crate::coverage::Coverage;
use crate::periods::ProcessWindow;
use crate::spans::{OpenSpans, Picked, Span, SpanId, SpanSink, forward};

/// The fields of the span that is being delivered, if it is open at the end.
pub type LentFields = Rc<Cell<Option<(SpanId, Vec<Value>)>>>;

pub struct LeanStacks {
    pub inner: Stacks,
    fields: LentFields,
    has_window: bool,
}

impl LeanStacks {
    pub fn new(fields: LentFields) -> Self {
        Self { inner: Stacks::new(), fields, has_window: false }
    }
}

impl<E: From<Error>> SpanSink<E> for LeanStacks {
    const APPLIES_WINDOW: bool = true;

    forward!(self to [self.inner]: picked, item, sampled, begin, noted, covered, closed);

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.has_window = true;
        SpanSink::<E>::window(&mut self.inner, process, window);
    }

    /// Other polls only tell how long a span has been idle, which the trees know too.
    #[inline]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        if poll.was_held || self.has_window {
            self.inner.poll(thread, poll, around)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        let Some((_, fields)) = self.fields.take().filter(|(id, _)| *id == span.id) else {
            return self.inner.span(thread, span, around);
        };
        let mut span = span.clone();
        span.add_earlier_fields(fields);
        self.inner.span(thread, &span, around)
    }
}
