//! What a [`Source`](super::Source) feeds.

use runtime_events::tools::{Item, Reader};

use crate::failure::Result;

/// Whether to go on reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

/// A receiver of items. To receive span instances instead, see [`crate::analysis::spans`].
pub trait Sink {
    /// A record, sync, sample or gap.
    fn item(&mut self, item: &Item<'_>) -> Result;

    /// A process has been found. It is called once for each, after its first items but before
    /// the next tick.
    fn opened(&mut self, _process: usize, _reader: &mut Reader) -> Result {
        Ok(())
    }

    /// All that the rings held a moment ago has been delivered.
    fn caught_up(&mut self) -> Result {
        Ok(())
    }

    /// Called some tens of times a second at least, busy or idle. See [`Every`](super::Every).
    fn tick(&mut self, _reader: &mut Reader) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    /// A process has ended and is read to its end, or reading is over. It is called once for each
    /// process, with or without records, and is the last chance to ask for its catalog or stacks.
    fn closed(&mut self, _process: usize, _reader: &mut Reader) -> Result {
        Ok(())
    }
}
