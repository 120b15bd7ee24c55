//! Passes what a reader yields through its [`Redaction`].

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::merge::Order;
use super::open_files::Reader;
use crate::Error;
use crate::consumer::redact::{Buffers, Events, Redaction};
use crate::model::{History, Item, Record};

impl Reader {
    /// From now on, no item, history, stack or catalog has the values of the fields that `globs`
    /// select. Call it before the first pass.
    pub fn redact(&mut self, globs: &str) {
        self.redaction = Some(Box::new(Redaction::new(globs)));
    }

    pub fn redaction(&self) -> Option<&Redaction> {
        self.redaction.as_deref()
    }

    /// Runs `work` if there is a redaction. Meanwhile the reader yields what was recorded.
    fn with_redaction<T: Default>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Redaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(mut redaction) = self.redaction.take() else { return Ok(T::default()) };
        let result = work(self, &mut redaction);
        self.redaction = Some(redaction);
        result
    }

    /// Takes `sink` by value, so that a pass without redaction need not keep it in memory.
    #[cold]
    #[inline(never)]
    pub(super) fn poll_redacted(
        &mut self,
        order: Order,
        mut sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        self.with_redaction(|reader, redaction| reader.poll_through(redaction, order, &mut sink))
    }

    fn poll_through(
        &mut self,
        redaction: &mut Redaction,
        order: Order,
        sink: &mut dyn FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        let (mut buffers, mut items, mut held) = (Buffers::default(), 0, None);
        loop {
            items +=
                self.poll_recorded(order, |item| match redaction.item(item, &mut buffers) {
                    Ok(item) => sink(item),
                    // The record borrows from the reader, so the pass stops while it is prepared.
                    Err(Record { words, event, thread, .. }) => {
                        held = Some((words.to_vec(), Arc::clone(event), thread.clone()));
                        ControlFlow::Break(())
                    }
                })?;
            let Some((words, event, thread)) = &mem::take(&mut held) else { return Ok(items) };
            let record = Record::new(words, event, thread);
            let events = self.events_for(redaction, &record)?;
            if sink(Item::Record(redaction.record(record, &events, &mut buffers))).is_break() {
                return Ok(items);
            }
        }
    }

    /// Finds what `redaction` needs for a record, and returns the events that it has copies of.
    fn events_for(
        &mut self,
        redaction: &mut Redaction,
        record: &Record<'_>,
    ) -> Result<Events, Error> {
        let (index, mut events) = (record.thread.process, Events::new());
        let mut needs_catalog = redaction.needs_catalog(record.event);
        if !needs_catalog {
            let process = &mut self.processes[index];
            for address in redaction.copied_events(record) {
                let event = match process.reader {
                    Some(_) => Some(process.event(address, &mut self.context)?),
                    None => process.events.get(address).cloned(),
                };
                needs_catalog |= event.as_ref().is_some_and(|event| redaction.needs_catalog(event));
                events.extend(event.map(|event| (address, event)));
            }
        }
        if needs_catalog {
            redaction.note_spans(&self.catalog(index)?);
        }
        Ok(events)
    }

    pub(super) fn redact_history(
        &mut self,
        process: usize,
        history: &mut History,
    ) -> Result<(), Error> {
        self.with_redaction(|reader, redaction| {
            let needs_catalog = history.totals.iter().any(|totals| !totals.key.is_empty())
                || history.events.values().any(|event| redaction.needs_catalog(event));
            let catalog = if needs_catalog { reader.catalog(process)? } else { Vec::new() };
            redaction.note_spans(&catalog);
            redaction.history(history, &catalog);
            Ok(())
        })
    }
}
