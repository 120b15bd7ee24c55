//! The trait through which items and spans are received. `E` is the caller's error type.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, OpenAsync, Reader, Sampling, StackSample, Thread};

use super::nesting::OpenSpans;
use super::picked::Picked;
use super::span::{KeptIncident, Span};
use crate::coverage::Coverage;
use crate::periods::ProcessWindow;

/// Whether to continue reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

/// Receives items and span instances. `around` is always the thread's open spans, outermost first.
/// Of a stack deeper than 260, it may lack the middle, but its last span is always the parent.
///
/// A tuple of sinks is a sink, so several analyses can share one pass.
#[allow(unused_variables)]
pub trait SpanSink<E> {
    /// Whether the engine should track spans. If not, the sink gets only items, which is faster.
    const NEEDS_SPANS: bool = true;
    /// Whether the engine should decode each span's [`fields`](Span::fields).
    const NEEDS_FIELDS: bool = false;
    /// Whether threads must be merged by time. Reading a block at a time is faster.
    const NEEDS_TIME_ORDER: bool = true;
    /// Whether the sink takes the incidents of each history, in [`kept`](Self::kept).
    const NEEDS_INCIDENTS: bool = false;
    /// Whether a sync span whose end was lost is to come only in [`kept`](Self::kept), if the
    /// history has it. If not, it comes late, when its slot is no longer its own.
    const PREFERS_KEPT: bool = false;
    /// Whether the sink applies the time window itself, and so also gets what is outside it. If one
    /// sink of a tuple does, all get everything.
    const APPLIES_WINDOW: bool = false;
    /// Whether the sink applies `--where` itself, from what [`picked`](Self::picked) gives it, and
    /// so also gets the other records. If one sink of a tuple does, all get everything.
    const APPLIES_WHERE: bool = false;
    /// Whether the sink saves its items, and so must get Eio's records as they were written.
    const SAVES_ITEMS: bool = false;
    /// Whether stack samples raise [`alarm`](Self::alarm) too, and those before an alarm come before
    /// it. A gap that is read later can then no longer put their spans in doubt.
    const NEEDS_TIMELY_SAMPLES: bool = false;

    /// The time window of a process, if there is one. Called before its first item, when a step of
    /// UTC moves the window, and before it is closed.
    fn window(&mut self, process: usize, window: ProcessWindow) {}

    /// Called first, if there is a `--where`. Without [`APPLIES_WHERE`](Self::APPLIES_WHERE),
    /// `picked` stays empty.
    fn picked(&mut self, picked: &Picked) {}

    /// Every item, before it takes effect: the place for counters, events, CPU samples and gaps.
    /// Stack samples come here only to a sink that needs no spans, or that saves its items.
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        Ok(())
    }

    /// A stack sample, before the thread's next item. `around` is `None` if records were lost, so
    /// that the thread's spans are not known. For a thread that has no ring, `thread.ring` is shared
    /// with other such threads, and no item has it.
    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        Ok(())
    }

    /// The thread spent this time in the innermost span of `around`, which may be empty.
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {}

    /// `record` began a span or a poll, whose durations are not filled in yet.
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {}

    /// `record` holds more fields for an open span.
    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {}

    /// A poll of an async span ended. Polls and sync spans together make a thread's timeline.
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        Ok(())
    }

    /// A span ended, or its end will never be read. For an async span, `around` is empty.
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        Ok(())
    }

    /// Takes the place of [`span`](Self::span) for a span that does not overlap the time window.
    fn outside_window(&mut self, thread: &Thread, span: &Span) {}

    /// The engine is about to turn to a process's history. It may have had no item of the process.
    fn recalling(&mut self, process: usize, reader: &Reader) -> Result<(), E> {
        Ok(())
    }

    /// The history has an open async span, of which the rings may have lost the begin. `note` has
    /// its fields, and when it was last polled.
    fn noted(&mut self, span: &Span, note: &OpenAsync<'_>) {}

    /// An incident from a process's history. Each comes once, at the latest before `closed`.
    fn kept(&mut self, incident: &KeptIncident) -> Result<(), E> {
        Ok(())
    }

    /// What has been read of a process that is about to be closed.
    fn covered(&mut self, process: usize, coverage: &Coverage) {}

    /// An unfinished span was evicted, because too many are open. If it has more records, it comes
    /// back as a partial span, and may be evicted again.
    fn evicted(&mut self, thread: &Thread, span: &Span, is_first_time: bool) {}

    /// [`alarm`](Self::alarm) is called before any item that is later than this time.
    fn alarm_ns(&self) -> u64 {
        u64::MAX
    }

    /// The next item is at `time_ns`, and `open` holds the spans that are open before it.
    fn alarm(&mut self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
        Ok(())
    }

    /// How a process's stacks are sampled, if they are. Comes before its items, and may come again.
    fn sampling(&mut self, process: usize, sampling: Option<Sampling>) {}

    /// Called once for each process, after its first items but before the next tick.
    fn opened(&mut self, process: usize, reader: &mut Reader) -> Result<(), E> {
        Ok(())
    }

    /// A pass over the rings is complete: all that they held at its start has been delivered.
    fn caught_up(&mut self, open: &OpenSpans) -> Result<(), E> {
        Ok(())
    }

    /// `rte` calls this at least some tens of times a second, whether or not there are items.
    fn tick(&mut self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow, E> {
        Ok(Flow::Continue)
    }

    /// A process has ended and been read, or reading has stopped. Its unfinished spans have just
    /// been emitted. This is the last chance to ask the reader for its catalog or stacks.
    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        Ok(())
    }
}

/// In an `impl SpanSink<E>`, `forward!(self to [self.a, self.b]: begin, span)` defines each named
/// method as a call of the same method on each part in turn. The types in those methods' signatures
/// must be in scope.
macro_rules! forward {
    ($self:ident to $parts:tt: $($method:ident),+ $(,)?) => {
        $(forward!(@$method $self $parts);)+
    };
    (@window $self:ident [$($part:expr),+]) => {
        fn window(&mut $self, process: usize, window: ProcessWindow) {
            $(SpanSink::<E>::window(&mut $part, process, window);)+
        }
    };
    (@picked $self:ident [$($part:expr),+]) => {
        fn picked(&mut $self, picked: &Picked) {
            $(SpanSink::<E>::picked(&mut $part, picked);)+
        }
    };
    (@item $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn item(&mut $self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
            $($part.item(item, around)?;)+
            Ok(())
        }
    };
    (@sampled $self:ident [$($part:expr),+]) => {
        fn sampled(
            &mut $self,
            thread: &Rc<Thread>,
            sample: &StackSample,
            around: Option<&[Span]>,
        ) -> Result<(), E> {
            $($part.sampled(thread, sample, around)?;)+
            Ok(())
        }
    };
    (@elapsed $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn elapsed(&mut $self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
            $(SpanSink::<E>::elapsed(&mut $part, thread, around, from_ns, to_ns);)+
        }
    };
    (@begin $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn begin(&mut $self, record: &Record, owner: &Rc<Thread>, span: &Span, outer: &[Span]) {
            $(SpanSink::<E>::begin(&mut $part, record, owner, span, outer);)+
        }
    };
    (@late_fields $self:ident [$($part:expr),+]) => {
        fn late_fields(&mut $self, record: &Record<'_>, span: &Span) {
            $(SpanSink::<E>::late_fields(&mut $part, record, span);)+
        }
    };
    (@poll $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn poll(&mut $self, owner: &Rc<Thread>, poll: &Span, outer: &[Span]) -> Result<(), E> {
            $($part.poll(owner, poll, outer)?;)+
            Ok(())
        }
    };
    (@span $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn span(&mut $self, owner: &Rc<Thread>, span: &Span, outer: &[Span]) -> Result<(), E> {
            $($part.span(owner, span, outer)?;)+
            Ok(())
        }
    };
    (@outside_window $self:ident [$($part:expr),+]) => {
        fn outside_window(&mut $self, thread: &Thread, span: &Span) {
            $(SpanSink::<E>::outside_window(&mut $part, thread, span);)+
        }
    };
    (@recalling $self:ident [$($part:expr),+]) => {
        fn recalling(&mut $self, process: usize, reader: &Reader) -> Result<(), E> {
            $($part.recalling(process, reader)?;)+
            Ok(())
        }
    };
    (@noted $self:ident [$($part:expr),+]) => {
        fn noted(&mut $self, span: &Span, note: &OpenAsync<'_>) {
            $(SpanSink::<E>::noted(&mut $part, span, note);)+
        }
    };
    (@kept $self:ident [$($part:expr),+]) => {
        fn kept(&mut $self, incident: &KeptIncident) -> Result<(), E> {
            $($part.kept(incident)?;)+
            Ok(())
        }
    };
    (@covered $self:ident [$($part:expr),+]) => {
        fn covered(&mut $self, process: usize, coverage: &Coverage) {
            $(SpanSink::<E>::covered(&mut $part, process, coverage);)+
        }
    };
    (@evicted $self:ident [$($part:expr),+]) => {
        fn evicted(&mut $self, thread: &Thread, span: &Span, is_first_time: bool) {
            $(SpanSink::<E>::evicted(&mut $part, thread, span, is_first_time);)+
        }
    };
    (@alarm_ns $self:ident [$($part:expr),+]) => {
        #[inline(always)]
        fn alarm_ns(&$self) -> u64 {
            u64::MAX$(.min($part.alarm_ns()))+
        }
    };
    (@alarm $self:ident [$($part:expr),+]) => {
        fn alarm(&mut $self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
            $($part.alarm(time_ns, open)?;)+
            Ok(())
        }
    };
    (@sampling $self:ident [$($part:expr),+]) => {
        fn sampling(&mut $self, process: usize, sampling: Option<Sampling>) {
            $(SpanSink::<E>::sampling(&mut $part, process, sampling);)+
        }
    };
    (@opened $self:ident [$($part:expr),+]) => {
        fn opened(&mut $self, process: usize, reader: &mut Reader) -> Result<(), E> {
            $($part.opened(process, reader)?;)+
            Ok(())
        }
    };
    (@caught_up $self:ident [$($part:expr),+]) => {
        fn caught_up(&mut $self, open: &OpenSpans) -> Result<(), E> {
            $($part.caught_up(open)?;)+
            Ok(())
        }
    };
    (@tick $self:ident [$($part:expr),+]) => {
        fn tick(&mut $self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow, E> {
            let flows = [$($part.tick(reader, open)?),+];
            Ok(if flows.contains(&Flow::Stop) { Flow::Stop } else { Flow::Continue })
        }
    };
    (@closed $self:ident [$($part:expr),+]) => {
        fn closed(&mut $self, id: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
            $($part.closed(id, reader, open)?;)+
            Ok(())
        }
    };
}

pub(crate) use forward;

/// Implements `SpanSink` for `$Whole` by calling each of its parts in turn.
macro_rules! forward_to_parts {
    ($self:ident: $Whole:ty => $($Part:ident = $part:expr),+) => {
        impl<E, $($Part: SpanSink<E>),+> SpanSink<E> for $Whole {
            const NEEDS_SPANS: bool = $($Part::NEEDS_SPANS)||+;
            const NEEDS_FIELDS: bool = $($Part::NEEDS_FIELDS)||+;
            const NEEDS_TIME_ORDER: bool = $($Part::NEEDS_TIME_ORDER)||+;
            const NEEDS_INCIDENTS: bool = $($Part::NEEDS_INCIDENTS)||+;
            const PREFERS_KEPT: bool = $($Part::PREFERS_KEPT)||+;
            const APPLIES_WINDOW: bool = $($Part::APPLIES_WINDOW)||+;
            const APPLIES_WHERE: bool = $($Part::APPLIES_WHERE)||+;
            const SAVES_ITEMS: bool = $($Part::SAVES_ITEMS)||+;
            const NEEDS_TIMELY_SAMPLES: bool = $($Part::NEEDS_TIMELY_SAMPLES)||+;

            forward!($self to [$($part),+]:
                window, picked, item, sampled, elapsed, begin, late_fields, poll, span,
                outside_window, recalling, noted, kept, covered, evicted, alarm_ns, sampling,
                opened, caught_up, tick, closed,
            );

            fn alarm(&mut $self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
                $(if time_ns > $part.alarm_ns() { $part.alarm(time_ns, open)? })+
                Ok(())
            }
        }
    };
}

forward_to_parts!(self: &mut A => A = **self);
forward_to_parts!(self: (A, B) => A = self.0, B = self.1);
forward_to_parts!(self: (A, B, C) => A = self.0, B = self.1, C = self.2);
