//! Listeners that a cursor calls for each record.

use std::fmt;

use crate::model::{Record, RecordKind, Tag};
use crate::payload::{DecodeError, EventPayload};

type Listener<'f> = Box<dyn FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f>;
type MismatchListener<'f> = Box<dyn FnMut(&Record<'_>, &DecodeError) + 'f>;

/// Records that a cursor will not deliver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lost {
    /// The thread whose records follow the gap, or `None` for records that never reached a ring.
    pub tid: Option<u32>,
    /// The number of lost records. These add up to [`Cursor::lost`](crate::Cursor::lost).
    pub records: u64,
    /// The number of lost 8-byte words, for an OCaml program, which does not count records.
    pub words: u64,
}

/// Listeners for [`Cursor::read_poll`](crate::Cursor::read_poll). Each record is passed to every
/// matching listener, in the order in which they were added. Listeners may borrow for `'f`.
#[derive(Default)]
#[must_use]
pub struct Callbacks<'f> {
    listeners: Vec<Listener<'f>>,
    on_lost: Vec<Box<dyn FnMut(Lost) + 'f>>,
    on_mismatch: Vec<MismatchListener<'f>>,
    pub(super) wants_lifecycle: bool,
}

impl<'f> Callbacks<'f> {
    /// Creates an empty set of listeners.
    pub fn new() -> Self {
        Self::default()
    }

    /// Listens for records that decode as `T`: an `#[events]` module's `Tag`, or one event type.
    pub fn on<T: Tag>(self, mut listener: impl for<'a> FnMut(&Record<'a>, T::Of<'a>) + 'f) -> Self {
        self.listen(move |record| {
            record.decode::<T>().map(|tag| tag.map_or((), |tag| listener(record, tag)))
        })
    }

    /// Listens for every event whose payload type has the same name as `P`.
    pub fn on_payload<P: EventPayload>(
        self,
        mut listener: impl for<'a> FnMut(&Record<'a>, P::Of<'a>) + 'f,
    ) -> Self {
        self.listen(move |record| {
            record.payload::<P>().map(|found| found.map_or((), |payload| listener(record, payload)))
        })
    }

    /// Listens for every record of one kind. Listening for [`RecordKind::Lifecycle`] also turns on
    /// delivery of lifecycle records.
    pub fn on_kind(mut self, kind: RecordKind, mut listener: impl FnMut(&Record<'_>) + 'f) -> Self {
        self.wants_lifecycle |= kind == RecordKind::Lifecycle;
        self.listen(move |record| {
            if record.kind() == kind {
                listener(record);
            }
            Ok(())
        })
    }

    /// Listens for lost records. A gap is reported before the records that follow it.
    pub fn on_lost(mut self, listener: impl FnMut(Lost) + 'f) -> Self {
        self.on_lost.push(Box::new(listener));
        self
    }

    /// Listens for records that match another listener by name but fail to decode as its type.
    /// Without this listener, such records are skipped silently.
    pub fn on_mismatch(mut self, listener: impl FnMut(&Record<'_>, &DecodeError) + 'f) -> Self {
        self.on_mismatch.push(Box::new(listener));
        self
    }

    fn listen(mut self, listener: impl FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    #[inline]
    pub(crate) fn dispatch(&mut self, record: &Record<'_>) {
        for listener in &mut self.listeners {
            if let Err(error) = listener(record) {
                self.on_mismatch.iter_mut().for_each(|listener| listener(record, &error));
            }
        }
    }

    pub(crate) fn report_lost(&mut self, lost: Lost) {
        self.on_lost.iter_mut().for_each(|listener| listener(lost));
    }
}

impl fmt::Debug for Callbacks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").finish_non_exhaustive()
    }
}
