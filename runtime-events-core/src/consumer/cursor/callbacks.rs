//! Callbacks that a cursor calls for each record.

use std::fmt;

use crate::model::{Record, RecordKind, Tag};
use crate::payload::{DecodeError, EventPayload};

type Callback<'f> = Box<dyn FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f>;
type MismatchCallback<'f> = Box<dyn FnMut(&Record<'_>, &DecodeError) + 'f>;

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

/// Callbacks for [`Cursor::read_poll`](crate::Cursor::read_poll). Each record is passed to every
/// matching callback, in the order in which they were added. Callbacks may borrow for `'f`.
#[derive(Default)]
#[must_use]
pub struct Callbacks<'f> {
    callbacks: Vec<Callback<'f>>,
    on_lost: Vec<Box<dyn FnMut(Lost) + 'f>>,
    on_mismatch: Vec<MismatchCallback<'f>>,
    pub(super) wants_lifecycle: bool,
}

impl<'f> Callbacks<'f> {
    /// Creates an empty set of callbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Listens for records that decode as `T`: an `#[events]` module's `Tag`, or one event type.
    pub fn on<T: Tag>(self, mut callback: impl for<'a> FnMut(&Record<'a>, T::Of<'a>) + 'f) -> Self {
        self.listen(move |record| {
            record.decode::<T>().map(|tag| tag.map_or((), |tag| callback(record, tag)))
        })
    }

    /// Listens for every event whose payload type has the same name as `P`.
    pub fn on_payload<P: EventPayload>(
        self,
        mut callback: impl for<'a> FnMut(&Record<'a>, P::Of<'a>) + 'f,
    ) -> Self {
        self.listen(move |record| {
            record.payload::<P>().map(|found| found.map_or((), |payload| callback(record, payload)))
        })
    }

    /// Listens for every record of one kind. Listening for [`RecordKind::Lifecycle`] also turns on
    /// delivery of lifecycle records.
    pub fn on_kind(mut self, kind: RecordKind, mut callback: impl FnMut(&Record<'_>) + 'f) -> Self {
        self.wants_lifecycle |= kind == RecordKind::Lifecycle;
        self.listen(move |record| {
            if record.kind() == kind {
                callback(record);
            }
            Ok(())
        })
    }

    /// Listens for lost records. A gap is reported before the records that follow it.
    pub fn on_lost(mut self, callback: impl FnMut(Lost) + 'f) -> Self {
        self.on_lost.push(Box::new(callback));
        self
    }

    /// Listens for records that match another callback by name but fail to decode as its type.
    /// Without this callback, such records are skipped silently.
    pub fn on_mismatch(mut self, callback: impl FnMut(&Record<'_>, &DecodeError) + 'f) -> Self {
        self.on_mismatch.push(Box::new(callback));
        self
    }

    fn listen(mut self, callback: impl FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    #[inline]
    pub(crate) fn dispatch(&mut self, record: &Record<'_>) {
        for callback in &mut self.callbacks {
            if let Err(error) = callback(record) {
                self.on_mismatch.iter_mut().for_each(|callback| callback(record, &error));
            }
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn report_lost(&mut self, lost: Lost) {
        self.on_lost.iter_mut().for_each(|callback| callback(lost));
    }
}

impl fmt::Debug for Callbacks<'_> {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").finish_non_exhaustive()
    }
}
