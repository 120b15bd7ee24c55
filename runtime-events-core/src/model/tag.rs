//! Decodes records as the types that the macros generate.

use std::ptr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::{Match, Record, RecordKind};
use crate::payload::{DecodeError, EventPayload, Plan};

/// A type that records can be decoded as: an `#[event]` type, or an `#[events]` module's `Tag`.
///
/// The macros implement this trait. Use it through [`Record::decode`] or
/// [`Callbacks::on`](crate::Callbacks::on).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an event nor the `Tag` of an `#[events]` module",
    note = "to select records by the type of their payload, use `payload` or `on_payload`"
)]
pub trait Tag {
    /// The decoded form, which may borrow from the record. For a span, this is a [`Span`].
    type Of<'a>;

    /// Decodes a record. Returns `None` if the record belongs to another event.
    ///
    /// # Errors
    ///
    /// Fails if the name matches but the payload does not.
    fn decode<'a>(record: &Record<'a>) -> Result<Option<Self::Of<'a>>, DecodeError>;
}

/// A decoded record of a span whose fields have type `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span<T> {
    /// The span began.
    Begin(T),
    /// A poll of an async span returned `Pending`.
    Suspend,
    /// An async span is being polled again, possibly on another thread.
    Resume,
    /// The span ended. The record has its [duration](Record::duration_ns).
    End,
}

/// Identifies one declaration, a name and a type, by its address in memory.
pub struct TagKey {
    name: &'static str,
    /// Prevents merging: a linker may merge identical constants, but not mutable data.
    _distinct: AtomicU8,
}

impl TagKey {
    /// The key must be stored in a `static` and used with only one type.
    pub const fn new(name: &'static str) -> Self {
        Self { name, _distinct: AtomicU8::new(0) }
    }

    #[inline(always)]
    fn is_cached_for(&'static self, record: &Record<'_>) -> bool {
        record.event.cached_tag.load(Relaxed) == ptr::from_ref(self).addr()
    }

    /// Checks the name and the schema. If possible, caches the result for later records.
    fn matches<P: EventPayload>(
        &'static self,
        record: &Record<'_>,
        by: Match,
    ) -> Result<bool, DecodeError> {
        let event = record.event;
        if event.name() != self.name {
            return Ok(false);
        }
        let is_plain = event.plan::<P>(by)?.is_some_and(Plan::is_plain);
        if is_plain && event.cached_tag.load(Relaxed) == 0 {
            event.cached_tag.store(ptr::from_ref(self).addr(), Relaxed);
        }
        Ok(true)
    }
}

/// The 32-bit FNV-1a hash, which distinguishes most names in one comparison.
#[cfg_attr(on_demand, inline)]
pub const fn name_hash(name: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, name.as_bytes());
    while let [byte, others @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), others);
    }
    hash
}

/// [`Tag::decode`] for a unit, int or custom event. `hash` is the [`name_hash`] of `key`'s name.
#[inline(always)]
pub fn decode_event<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    hash: u32,
) -> Decoded<P::Of<'a>> {
    if record.event.name_hash == hash { read::<P>(record, key, Match::Event) } else { Ok(None) }
}

/// [`Tag::decode`] for a span whose fields have type `P`.
#[inline(always)]
pub fn decode_span<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    hash: u32,
) -> Decoded<Span<P::Of<'a>>> {
    if record.event.name_hash != hash {
        return Ok(None);
    }
    let step = match record.kind() {
        RecordKind::Suspend => Span::Suspend,
        RecordKind::Resume => Span::Resume,
        RecordKind::End => Span::End,
        _ => return Ok(read::<P>(record, key, Match::Span)?.map(Span::Begin)),
    };
    // If the span's begin would not decode, its other records must not decode either.
    Ok((key.is_cached_for(record) || matches_span_slowly::<P>(*record, key)?).then_some(step))
}

#[inline(always)]
fn read<'a, P: EventPayload>(
    record: &Record<'a>,
    key: &'static TagKey,
    by: Match,
) -> Decoded<P::Of<'a>> {
    if key.is_cached_for(record) {
        if let Some(bytes) = record.usual_bytes::<P>(by) {
            return Plan::decode_plain::<P>(bytes)
                .map(Some)
                .map_err(|error| error.in_event(record.name()));
        }
    }
    // If the call wrote directly to our return value, the fast path's result would also have to
    // pass through memory, in pieces that the processor is slow to recombine.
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
    result: &mut Decoded<P::Of<'a>>,
) {
    let matched = key.matches::<P>(&record, by);
    *result = matched.and_then(|matched| if matched { record.read_as::<P>(by) } else { Ok(None) });
}

#[cold]
#[inline(never)]
fn matches_span_slowly<P: EventPayload>(
    record: Record<'_>,
    key: &'static TagKey,
) -> Result<bool, DecodeError> {
    key.matches::<P>(&record, Match::Span)
}

/// What `Tag::decode` returns.
pub type Decoded<T> = Result<Option<T>, DecodeError>;

/// Finds the variant of an `#[events]` module's `Tag` for a record, by trying its events in turn.
/// Two events may share a name, so a mismatch is an error only if no event matches.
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
