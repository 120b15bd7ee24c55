//! The typed forms of records.

use super::event::Match;
use super::record::{Record, RecordKind};
use crate::payload::{DecodeError, EventPayload};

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

/// [`Tag::decode`] for a unit, int or custom event.
///
/// # Errors
///
/// If the record has this name and is no `P`.
#[inline]
pub fn decode_event<'a, P: EventPayload>(
    record: &Record<'a>,
    name: &str,
) -> Result<Option<P::Of<'a>>, DecodeError> {
    if record.name() == name { record.read_as::<P>(Match::Event) } else { Ok(None) }
}

/// [`Tag::decode`] for a span.
///
/// # Errors
///
/// If the record has this name and is not of a span whose fields are a `P`.
#[inline]
pub fn decode_span<'a, P: EventPayload>(
    record: &Record<'a>,
    name: &str,
) -> Result<Option<Span<P::Of<'a>>>, DecodeError> {
    if record.name() != name {
        return Ok(None);
    }
    let step = match record.kind() {
        RecordKind::Suspend => Span::Suspend,
        RecordKind::Resume => Span::Resume,
        RecordKind::End => Span::End,
        _ => return Ok(record.read_as::<P>(Match::Span)?.map(Span::Begin)),
    };
    // A span whose begin does not decode has no end either.
    Ok(record.event.plan::<P>(Match::Span)?.map(|_| step))
}
