//! Applies the records of OCaml programs, and the spans that those of Eio stand for.
//!
//! A sink gets one item for each record that the program wrote. The derived records reach it only
//! as begins, late fields, polls and spans, unless a filter leaves out the record that they replace.

use std::marker::PhantomData;

use runtime_events::tools::{DerivedRecord, Event, Frame, Gap, Item, Runtime};
use runtime_events::{Error, Record};

use super::{Emitter, Engine};
use crate::eio::{Apply, Change, Eio, Message};
use crate::spans::sink::SpanSink;
use crate::spans::span::{Outcome, Span};

impl<E: From<Error>, S: SpanSink<E>> Engine<S, E> {
    /// The record in `item`, if it must go to [`ocaml_record`](Self::ocaml_record) and not to
    /// [`item`](Self::item).
    #[inline(always)]
    pub fn of_ocaml<'a>(item: &Item<'a>) -> Option<Record<'a>> {
        let Item::Record(record) = *item else { return None };
        (S::NEEDS_SPANS && record.thread().info.runtime == Runtime::Ocaml).then_some(record)
    }

    /// Takes every record of an OCaml program, since one that `includes` leaves out may still begin
    /// or end a span that it does not.
    #[inline(never)]
    pub fn ocaml_record(
        &mut self,
        record: Record<'_>,
        includes: &mut dyn FnMut(&Event) -> bool,
    ) -> Result<(), E> {
        let is_included = includes(record.event());
        let Some(message) = &Message::of(&record) else {
            return if is_included { self.item(&Item::Record(record)) } else { Ok(()) };
        };
        let mut translate = |engine: &mut Self| {
            engine.with_eio(record.thread().process, !is_included, |eio, apply| {
                eio.translate((&record, message), includes, apply);
            })
        };
        // No fiber is around the domain's sleep.
        let is_sleep = matches!(message, Message::SuspendDomain);
        if is_sleep {
            translate(self)?;
        }
        if is_included {
            let mut decoded = DerivedRecord::default();
            let eio = self.eio.as_mut().filter(|_| !S::SAVES_ITEMS);
            let event = eio.and_then(|eio| eio.decode((&record, message), &mut decoded));
            let shown = event.as_ref().map(|event| decoded.record(event, record.thread()));
            self.item(&Item::Record(shown.unwrap_or(record)))?;
        }
        if is_sleep { Ok(()) } else { translate(self) }
    }

    #[cold]
    pub(super) fn ocaml_gap(&mut self, gap: &Gap<'_>) -> Result<(), E> {
        self.with_eio(gap.thread.process, false, |eio, apply| eio.gap(gap, apply))
    }

    /// Returns the polls of the fibers that are running, each with its ring.
    pub(super) fn close_fibers(&mut self, process: usize) -> Result<Vec<(usize, Frame)>, E> {
        self.with_eio(process, false, |eio, apply| eio.close(process, apply))
    }

    /// Applies the changes that `run` makes. With `as_items`, the sink gets their records too.
    fn with_eio<T: Default>(
        &mut self,
        process: usize,
        as_items: bool,
        run: impl FnOnce(&mut Eio, Apply<'_>) -> T,
    ) -> Result<T, E> {
        let Some(mut eio) = self.eio.take() else { return Ok(T::default()) };
        let mut result = Ok(());
        let value = run(&mut eio, &mut |change| {
            if result.is_ok() {
                result = match change {
                    Change::Record(record) if as_items && !S::SAVES_ITEMS => {
                        self.item(&Item::Record(record))
                    }
                    change => self.apply(process, change),
                };
            }
        });
        self.eio = Some(eio);
        result.map(|()| value)
    }

    fn apply(&mut self, process: usize, change: Change<'_>) -> Result<(), E> {
        match change {
            Change::Record(record) => {
                if let Some(mut emitter) = self.emitter(record.thread().ring) {
                    emitter.record(&record)?;
                }
                if let Some(instance) = self.factory.incomplete.take() {
                    self.emit_incomplete((process, instance))?;
                }
            }
            Change::Interrupt { ring } => {
                if let Some(mut emitter) = self.emitter(ring) {
                    emitter.abandon(Outcome::Lost, Span::is_async)?;
                }
            }
            Change::Rename(instance, event) => {
                if let Some(pending) = self.open.async_spans.get_mut(process, instance) {
                    pending.rename(self.factory.rows.of_event(event));
                }
            }
            Change::Lose(instance) => {
                if let Some(mut pending) = self.open.async_spans.remove(process, instance) {
                    (pending.span.outcome, pending.span.partial) = (Outcome::Lost, true);
                    pending.emit(&mut self.sink)?;
                }
            }
            Change::KeepOpen(instance) => {
                if let Some(pending) = self.open.async_spans.get_mut(process, instance) {
                    pending.is_known_open = true;
                }
            }
        }
        Ok(())
    }

    fn emitter(&mut self, ring: usize) -> Option<Emitter<'_, S, E>> {
        let Self { sink, open, factory, lost_ends, .. } = self;
        let (ring, async_spans) = (open.rings.get_mut(ring)?, &mut open.async_spans);
        Some(Emitter { ring, async_spans, factory, lost_ends, sink, error: PhantomData })
    }
}
