//! The innermost loop of reading, which takes each item from the reader to the span engine.

use std::ops::ControlFlow::{Break, Continue};

use runtime_events::Cursor;
use runtime_events::tools::{Item, Order};
use runtime_events_analysis::spans::{Engine, SpanSink};

use super::filter::EventFilter;
use crate::failure::{Failure, Result};

/// How many items to read between checks of the clock and of interrupts.
pub const BATCH_ITEMS: usize = 1 << 14;

/// The number of items, and the error from reading a file, if there was one.
pub type Batch = (usize, Result<(), runtime_events::Error>);

/// Gives `take` up to [`BATCH_ITEMS`] items; fewer means that the pass is complete.
#[inline(always)]
pub fn read_batch(
    cursor: &mut Cursor,
    order: Order,
    mut take: impl FnMut(Item<'_>) -> Result,
) -> Result<Batch> {
    let (mut items, mut taken) = (0, Ok(()));
    let read = cursor.poll_items(
        order,
        #[inline(always)]
        |item| {
            items += 1;
            match take(item) {
                Ok(()) if items < BATCH_ITEMS => return Continue(()),
                Ok(()) => {}
                failed => taken = failed,
            }
            Break(())
        },
    );
    taken.map(|()| (items, read.map(drop)))
}

/// Only the usual item is delivered inline. The loop is then small enough to be fast.
#[inline(always)]
pub fn deliver<S: SpanSink<Failure>>(
    item: &Item<'_>,
    filter: &mut Option<EventFilter>,
    engine: &mut Engine<S, Failure>,
) -> Result {
    match item {
        Item::Record(_) if filter.is_none() && Engine::<S, Failure>::of_ocaml(item).is_none() => {
            engine.item(item)
        }
        _ => deliver_any(item, filter, engine),
    }
}

#[inline(never)]
pub fn deliver_any<S: SpanSink<Failure>>(
    item: &Item<'_>,
    filter: &mut Option<EventFilter>,
    engine: &mut Engine<S, Failure>,
) -> Result {
    if let Some(record) = Engine::<S, Failure>::of_ocaml(item) {
        return engine.ocaml_record(record, &mut |event| {
            filter.as_mut().is_none_or(|filter| filter.includes_of_ocaml(event))
        });
    }
    let filtered;
    let item = match filter {
        Some(filter) => {
            filtered = filter.apply(*item);
            filtered.as_ref()
        }
        None => Some(item),
    };
    if let Some(item) = item { engine.item(item) } else { Ok(()) }
}
