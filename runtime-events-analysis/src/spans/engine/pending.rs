//! Passes async spans to a sink when the engine stops tracking them.

use crate::spans::async_spans::Pending;
use crate::spans::sink::SpanSink;

impl Pending {
    pub(super) fn emit<E>(&mut self, sink: &mut impl SpanSink<E>) -> Result<(), E> {
        self.complete();
        sink.span(&self.thread, &self.span, &[])
    }

    /// For a span that has been evicted, which may still be open.
    pub(super) fn emit_evicted<E>(&mut self, sink: &mut impl SpanSink<E>) -> Result<(), E> {
        if self.has_ended() {
            return self.emit(sink);
        }
        sink.evicted(&self.thread, &self.span, !self.was_evicted);
        Ok(())
    }
}
