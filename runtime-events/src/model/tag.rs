//! The typed forms of records.

use std::ptr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::{Match, Record, RecordKind};
use crate::payload::{DecodeError, EventPayload, Plan};

/// What a record can be decoded as: an `#[event]` type, or the `Tag` of an `#[events]` module.
///
/// The macros implement it. Call it through [`Record::decode`] or
/// [`Callbacks::on`](crate::Callbacks::on).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an event nor the `Tag` of an `#[events]` module",
    note = "to select records by the type of their payload, use `payload` or `on_payload`"
)]
pub trait Tag {
    /// The decoded form, which may borrow from the record. For a span event it is a [`Span`].
    type Of<'a>;

    /// Decodes a record, or gives `None` if it is of another event.
    ///
    /// # Errors
    ///
    /// If the name matches but the payload does not.
    fn decode<'a>(record: &Record<'a>) -> Result<Option<Self::Of<'a>>, DecodeError>;
}

/// A record of a span whose fields are a `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span<T> {
    /// The span began.
    Begin(T),
    /// A poll of an async span returned `Pending`.
    Suspend,
    /// An async span is polled again, perhaps on another thread.
    Resume,
    /// The span ended. The record has its [duration](Record::duration_ns).
    End,
}

/// Stands, by its address, for one declaration: a name together with a type.
pub struct TagKey {
    name: &'static str,
    /// A linker may merge constants that are alike, but not what could change.
    _distinct: AtomicU8,
}

impl TagKey {
    /// For a `static` that is used with one type only.
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self { name, _distinct: AtomicU8::new(0) }
    }

    #[inline(always)]
    fn reads_plainly(&'static self, record: &Record<'_>) -> bool {
        record.event.plain_reader.load(Relaxed) == ptr::from_ref(self).addr()
    }

    /// Checks the name and the schema, and lets later records skip that if it can.
    fn admits<P: EventPayload>(
        &'static self,
        record: &Record<'_>,
        by: Match,
    ) -> Result<bool, DecodeError> {
        let Some(event) = Some(record.event).filter(|it| it.name() == self.name) else {
            return Ok(false);
        };
        if event.plan::<P>(by)?.is_some_and(Plan::is_plain) && event.plain_reader.load(Relaxed) == 0
        {
            event.plain_reader.store(ptr::from_ref(self).addr(), Relaxed);
        }
        Ok(true)
    }
}

/// Tells most names apart in one comparison. It is 32-bit FNV-1a.
#[must_use]
pub const fn name_hash(name: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, name.as_bytes());
    while let [byte, others @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), others);
    }
    hash
}

/// [`Tag::decode`] for a unit, int or custom event. `hash` is the [`name_hash`] of `key`'s name.
///
/// # Errors
///
/// If the record has this name and is no `P`.
#[inline(always)]
pub fn decode_event<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    hash: u32,
) -> Result<Option<P::Of<'a>>, DecodeError> {
    if record.event.name_hash == hash { read::<P>(record, key, Match::Event) } else { Ok(None) }
}

/// [`Tag::decode`] for a span.
///
/// # Errors
///
/// If the record has this name and is not of a span whose fields are a `P`.
#[inline(always)]
pub fn decode_span<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    hash: u32,
) -> Result<Option<Span<P::Of<'a>>>, DecodeError> {
    if record.event.name_hash != hash {
        return Ok(None);
    }
    let step = match record.kind() {
        RecordKind::Suspend => Span::Suspend,
        RecordKind::Resume => Span::Resume,
        RecordKind::End => Span::End,
        _ => return Ok(read::<P>(record, key, Match::Span)?.map(Span::Begin)),
    };
    // A span whose begin does not decode has no end either.
    Ok((key.reads_plainly(record) || admits_slowly::<P>(*record, key)?).then_some(step))
}

#[inline(always)]
fn read<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    by: Match,
) -> Result<Option<P::Of<'a>>, DecodeError> {
    if key.reads_plainly(record) {
        if let Some(bytes) = record.usual_bytes::<P>(by) {
            return Plan::decode_plain::<P>(bytes)
                .map(Some)
                .map_err(|it| it.in_event(record.name()));
        }
    }
    // Were the call to fill in our own result, the fast path's would have to pass through memory
    // too, in pieces that the processor is slow to put together again.
    let mut result = Ok(None);
    read_slowly::<P>(*record, key, by, &mut result);
    result
}

#[cold]
#[inline(never)]
fn read_slowly<'a, P: EventPayload>(
    record: Record<'a>,
    key: &'static TagKey,
    by: Match,
    result: &mut Result<Option<P::Of<'a>>, DecodeError>,
) {
    let admitted = key.admits::<P>(&record, by);
    *result =
        admitted.and_then(|admitted| if admitted { record.read_as::<P>(by) } else { Ok(None) });
}

#[cold]
#[inline(never)]
fn admits_slowly<P: EventPayload>(
    record: Record<'_>,
    key: &'static TagKey,
) -> Result<bool, DecodeError> {
    key.admits::<P>(&record, Match::Span)
}

/// What `Tag::decode` returns.
pub type Decoded<T> = Result<Option<T>, DecodeError>;

/// Finds the variant of an `#[events]` module's `Tag` for a record, by trying its events in turn.
/// Two of them may share a name, so a mismatch counts only if none fits.
#[derive(Default)]
pub struct TagSearch {
    mismatch: Option<DecodeError>,
}

impl TagSearch {
    /// The record as a `T`, if it is one.
    #[inline(always)]
    pub fn attempt<'a, T: Tag>(&mut self, record: &Record<'a>) -> Option<T::Of<'a>> {
        T::decode(record).unwrap_or_else(|mismatch| {
            self.mismatch.get_or_insert(mismatch);
            None
        })
    }

    /// The result when no attempt succeeded.
    #[inline]
    pub fn give_up<T>(self) -> Decoded<T> {
        self.mismatch.map_or(Ok(None), Err)
    }
}
