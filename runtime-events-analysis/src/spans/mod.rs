//! Turns records into span instances. Every analysis and exporter gets its spans from here.
//!
//! Each span whose begin or end was read, or that a sync record names, reaches
//! [`SpanSink::span`] once: when it ends, or when it turns out that no end will come. There are two
//! exceptions, both after loss. An OCaml end without its begin has no duration, and is dropped.
//! A span that is nested too deeply for a sync record to name, and open across a gap, comes once
//! as [`Outcome::Lost`] and once more when it ends.

mod engine;
mod events;
mod fields;
mod nesting;
mod span;
mod tasks;

use runtime_events::tools::{Item, Order, Reader, Thread};

use self::engine::Engine;
pub use self::engine::OpenSpans;
pub use self::fields::{merged_fields, named_fields};
pub use self::span::{Outcome, Span, SpanId, Task};
use crate::failure::Result;
use crate::source::{Flow, Source};

/// A receiver of span instances. `around` is always the thread's open spans, outermost first.
pub trait SpanSink {
    /// Whether spans should carry their [`fields`](Span::fields).
    const DETAIL: bool = false;
    /// With the faster `ByBlock`, spans are the same but threads are only roughly in step.
    const ORDER: Order = Order::ByTime;

    /// Every item, before it takes effect: the place for counters, events, samples and gaps.
    fn item(&mut self, _item: &Item<'_>, _around: &[Span]) -> Result {
        Ok(())
    }

    /// A span or a poll has begun. Its figures are not yet filled in.
    fn begin(&mut self, _thread: &Thread, _span: &Span, _around: &[Span]) -> Result {
        Ok(())
    }

    /// A poll of an async span is over. Polls and sync spans together make a thread's timeline.
    fn poll(&mut self, _thread: &Thread, _poll: &Span, _around: &[Span]) -> Result {
        Ok(())
    }

    /// A span is over, however that came. An async one follows its polls, with nothing around it.
    fn span(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result;

    /// An unfinished async span is let go of, since there are too many. If it is met again, it
    /// comes to [`span`](Self::span) as a partial one.
    fn forgotten(&mut self, _thread: &Thread, _span: &Span) {}

    /// An item later than this time is preceded by a call of [`alarm`](Self::alarm).
    fn alarm_ns(&self) -> u64 {
        u64::MAX
    }

    /// The item at `time_ns` is next, and `open` is how things stand before it.
    fn alarm(&mut self, _time_ns: u64, _open: &OpenSpans) -> Result {
        Ok(())
    }

    /// See [`Sink::opened`](crate::source::Sink::opened).
    fn opened(&mut self, _process: usize, _reader: &mut Reader) -> Result {
        Ok(())
    }

    /// See [`Sink::caught_up`](crate::source::Sink::caught_up).
    fn caught_up(&mut self, _open: &OpenSpans) -> Result {
        Ok(())
    }

    /// See [`Sink::tick`](crate::source::Sink::tick).
    fn tick(&mut self, _reader: &mut Reader, _open: &OpenSpans) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    /// See [`Sink::closed`](crate::source::Sink::closed). Its unfinished spans came just before.
    fn closed(&mut self, _process: usize, _reader: &mut Reader) -> Result {
        Ok(())
    }
}

/// Runs `source` to its end, feeding `sink`.
pub fn read<S: SpanSink>(source: &mut Source, sink: &mut S) -> Result {
    source.run(S::ORDER, &mut Engine::new(sink, source.forgets_closed()))
}
