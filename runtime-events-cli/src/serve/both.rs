//! Metrics and traces from one reading.

use runtime_events::tools::{Item, Reader, Thread};

use super::metrics::Metrics;
use super::otlp::Traces;
use crate::analysis::spans::{OpenSpans, Span, SpanSink};
use crate::failure::Result;
use crate::source::Flow;

pub struct Both<'a>(pub Metrics, pub &'a mut Traces);

impl SpanSink for Both<'_> {
    const DETAIL: bool = true;

    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        self.0.item(item, around).and(self.1.item(item, around))
    }

    fn begin(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        self.1.begin(thread, span, around)
    }

    fn span(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        self.0.span(thread, span, around).and(self.1.span(thread, span, around))
    }

    fn tick(&mut self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow> {
        self.0.delivery = Some(self.1.delivery());
        self.0.tick(reader, open).and(self.1.tick(reader, open))
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result {
        self.0.closed(process, reader).and(self.1.closed(process, reader))
    }
}
