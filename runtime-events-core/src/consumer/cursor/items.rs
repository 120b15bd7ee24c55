//! What only `rte`, the analysis crate and the C library need of a cursor: the items between its
//! records, and its files.

use std::ops::ControlFlow;
use std::time::Duration;

use super::{Cursor, Schedule};
use crate::Error;
use crate::consumer::process::clock::ReaderClock;
use crate::consumer::reader::merge::Order;
use crate::consumer::reader::open_files::Reader;
use crate::model::Item;

/// For `tools`, with no promise of stability.
#[doc(hidden)]
impl Cursor {
    /// A cursor that has no files yet, and converts times to the clock of `tools::monotonic_ns`.
    pub fn for_tools() -> Self {
        Self::empty(ReaderClock::Tools)
    }

    /// Delivers a pass of records, sync records, CPU samples and gaps, as [`Reader::poll`] does.
    #[inline]
    pub fn poll_items(
        &mut self,
        order: Order,
        sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        self.deferred.take().map_or(Ok(()), Err)?;
        let items = self.reader_mut().poll(order, sink)?;
        if items > 0 {
            self.idle_sleep = Duration::ZERO;
        }
        Ok(items)
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// From here on, read only with [`poll_items`](Self::poll_items).
    pub fn reader_mut(&mut self) -> &mut Reader {
        if self.schedule != Schedule::Items {
            self.abandon_pass();
            self.schedule = Schedule::Items;
        }
        &mut self.reader
    }
}
