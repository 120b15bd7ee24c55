//! Makes a tuple of sinks, and a reference to one, a sink too.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, Reader, Thread};

use super::open::OpenSpans;
use super::sink::{Flow, SpanSink};
use super::span::Span;

/// Implements `SpanSink` for `$Whole` by calling each of its parts in turn.
macro_rules! forward_to_parts {
    ($self:ident: $Whole:ty => $($Part:ident = $part:expr),+) => {
        impl<E, $($Part: SpanSink<E>),+> SpanSink<E> for $Whole {
            const NEEDS_FIELDS: bool = $($Part::NEEDS_FIELDS)||+;
            const NEEDS_TIME_ORDER: bool = $($Part::NEEDS_TIME_ORDER)||+;

            #[inline(always)]
            fn item(&mut $self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
                $($part.item(item, around)?;)+
                Ok(())
            }

            #[inline(always)]
            fn elapsed(&mut $self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
                $($part.elapsed(thread, around, from_ns, to_ns);)+
            }

            #[inline(always)]
            fn begin(&mut $self, record: &Record, owner: &Rc<Thread>, span: &Span, outer: &[Span]) {
                $($part.begin(record, owner, span, outer);)+
            }

            fn late_fields(&mut $self, record: &Record<'_>, span: &Span) {
                $($part.late_fields(record, span);)+
            }

            #[inline(always)]
            fn poll(&mut $self, owner: &Rc<Thread>, poll: &Span, outer: &[Span]) -> Result<(), E> {
                $($part.poll(owner, poll, outer)?;)+
                Ok(())
            }

            #[inline(always)]
            fn span(&mut $self, owner: &Rc<Thread>, span: &Span, outer: &[Span]) -> Result<(), E> {
                $($part.span(owner, span, outer)?;)+
                Ok(())
            }

            fn evicted(&mut $self, thread: &Thread, span: &Span, begin_was_read: bool) {
                $($part.evicted(thread, span, begin_was_read);)+
            }

            #[inline(always)]
            fn alarm_ns(&$self) -> u64 {
                u64::MAX$(.min($part.alarm_ns()))+
            }

            fn alarm(&mut $self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
                $(if time_ns > $part.alarm_ns() { $part.alarm(time_ns, open)? })+
                Ok(())
            }

            fn opened(&mut $self, process: usize, reader: &mut Reader) -> Result<(), E> {
                $($part.opened(process, reader)?;)+
                Ok(())
            }

            fn caught_up(&mut $self, open: &OpenSpans) -> Result<(), E> {
                $($part.caught_up(open)?;)+
                Ok(())
            }

            fn tick(&mut $self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow, E> {
                let flows = [$($part.tick(reader, open)?),+];
                Ok(if flows.contains(&Flow::Stop) { Flow::Stop } else { Flow::Continue })
            }

            fn closed(&mut $self, id: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
                $($part.closed(id, reader, open)?;)+
                Ok(())
            }
        }
    };
}

forward_to_parts!(self: &mut A => A = **self);
forward_to_parts!(self: (A, B) => A = self.0, B = self.1);
forward_to_parts!(self: (A, B, C) => A = self.0, B = self.1, C = self.2);
