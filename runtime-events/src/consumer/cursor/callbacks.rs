//! Reading in subscription form.

use std::fmt;

use crate::model::{Record, RecordKind, Tag};
use crate::payload::{DecodeError, EventPayload};

type Listener<'f> = Box<dyn FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f>;
type MismatchListener<'f> = Box<dyn FnMut(&Record<'_>, &DecodeError) + 'f>;

/// Records that a cursor will not deliver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lost {
    /// The thread whose records follow the gap. `None` for records that never reached a ring.
    pub tid: Option<u32>,
    /// How many records. These add up to [`Cursor::lost`](crate::Cursor::lost).
    pub records: u64,
    /// How many words, for an OCaml program, which keeps no count of records.
    pub words: u64,
}

/// Listeners for [`Cursor::read_poll`](crate::Cursor::read_poll). A record goes to each one that
/// it matches, in the order in which they were added. They may borrow for `'f`.
#[derive(Default)]
#[must_use]
pub struct Callbacks<'f> {
    listeners: Vec<Listener<'f>>,
    on_lost: Vec<Box<dyn FnMut(Lost) + 'f>>,
    on_mismatch: Vec<MismatchListener<'f>>,
    wants_lifecycle: bool,
}

impl<'f> Callbacks<'f> {
    /// No listeners yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Listens for a tag: an `#[events]` module's `Tag`, or one event type.
    pub fn on<T: Tag>(self, mut listener: impl for<'a> FnMut(&Record<'a>, T::Of<'a>) + 'f) -> Self {
        self.listen(move |record| {
            record.decode::<T>().map(|tag| tag.map_or((), |tag| listener(record, tag)))
        })
    }

    /// Listens for every event whose payload is of a type that was declared under `P`'s name.
    pub fn on_payload<P: EventPayload>(
        self,
        mut listener: impl for<'a> FnMut(&Record<'a>, P::Of<'a>) + 'f,
    ) -> Self {
        self.listen(move |record| {
            record.payload::<P>().map(|it| it.map_or((), |payload| listener(record, payload)))
        })
    }

    /// Listens for every record of one kind. Listening for [`RecordKind::Lifecycle`] has those
    /// records delivered.
    pub fn on_kind(mut self, kind: RecordKind, mut listener: impl FnMut(&Record<'_>) + 'f) -> Self {
        self.wants_lifecycle |= kind == RecordKind::Lifecycle;
        self.listen(move |record| {
            if record.kind() == kind {
                listener(record);
            }
            Ok(())
        })
    }

    /// Listens for loss. A gap is told of before the records that follow it.
    pub fn on_lost(mut self, listener: impl FnMut(Lost) + 'f) -> Self {
        self.on_lost.push(Box::new(listener));
        self
    }

    /// Listens for records that another listener's name matched and its type did not. Without this
    /// they are passed over.
    pub fn on_mismatch(mut self, listener: impl FnMut(&Record<'_>, &DecodeError) + 'f) -> Self {
        self.on_mismatch.push(Box::new(listener));
        self
    }

    fn listen(mut self, listener: impl FnMut(&Record<'_>) -> Result<(), DecodeError> + 'f) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    pub(crate) fn wants_lifecycle(&self) -> bool {
        self.wants_lifecycle
    }

    #[inline]
    pub(crate) fn dispatch(&mut self, record: &Record<'_>) {
        for listener in &mut self.listeners {
            if let Err(error) = listener(record) {
                self.on_mismatch.iter_mut().for_each(|listener| listener(record, &error));
            }
        }
    }

    pub(crate) fn tell_of(&mut self, lost: Lost) {
        self.on_lost.iter_mut().for_each(|listener| listener(lost));
    }
}

impl fmt::Debug for Callbacks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").finish_non_exhaustive()
    }
}
