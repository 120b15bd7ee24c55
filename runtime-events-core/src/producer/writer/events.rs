//! Writes the records of unit, int and custom events.

use super::thread::{OpenRecord, this_thread};
use crate::format::WORD_BYTES;
use crate::format::record::{
    Header, MAX_OCAML_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES, PREFIX_WORDS, custom_length_mark, flag, ty,
};
use crate::payload::{Encoded, Fit};
use crate::producer::file::catalog::EventId;

/// Returns the header bits that describe a payload, and the words to write.
#[inline(always)]
pub(crate) fn payload_parts(payload: Encoded<'_>) -> (u64, &[u64]) {
    let words = payload.words.get(..payload.len.div_ceil(WORD_BYTES));
    match words.filter(|_| payload.len <= MAX_PAYLOAD_BYTES && !matches!(payload.fit, Fit::Omitted))
    {
        Some(words) => (Header(truncation(payload.fit)).with_small(payload.len as u64).0, words),
        None => (flag::OMITTED, &[]),
    }
}

#[inline(always)]
fn truncation(fit: Fit) -> u64 {
    if matches!(fit, Fit::Truncated) { flag::TRUNCATED } else { 0 }
}

/// Writes a record with `payload` after the timestamp, followed by `last` if there is one.
#[inline(always)]
pub(crate) fn write(header: Header, payload: &[u64], last: Option<u64>) {
    match this_thread().open_quickly(PREFIX_WORDS + payload.len() + last.as_slice().len()) {
        Some(open) => fill(open, header, payload, last.as_slice()),
        None => write_slowly(header, payload, last),
    }
}

#[cold]
#[inline(never)]
fn write_slowly(header: Header, payload: &[u64], last: Option<u64>) {
    let last = last.as_slice();
    if let Some(open) = this_thread().open_slowly(PREFIX_WORDS + payload.len() + last.len()) {
        fill(open, header, payload, last);
    }
}

#[inline(always)]
pub(super) fn fill(open: OpenRecord<'_>, header: Header, first: &[u64], second: &[u64]) {
    open.put_all(PREFIX_WORDS, first);
    open.put_all(PREFIX_WORDS + first.len(), second);
    open.commit(header, PREFIX_WORDS + first.len() + second.len());
}

#[inline]
pub(crate) fn unit(event: EventId) {
    write(Header::new(ty::UNIT, event.0), &[], None);
}

#[inline]
pub(crate) fn int(event: EventId, value: u64) {
    write(Header::new(ty::INT, event.0), &[], Some(value));
}

/// Records a custom event. Inlined, so that a fixed-size payload compiles to a few plain stores.
#[inline(always)]
pub fn custom(event: EventId, payload: Encoded<'_>) {
    let fits_ocaml = payload.len <= MAX_OCAML_PAYLOAD_BYTES && !matches!(payload.fit, Fit::Omitted);
    let words = payload.words.get(..payload.len / WORD_BYTES + 1).filter(|_| fits_ocaml);
    let Some((last, whole)) = words.and_then(<[u64]>::split_last) else {
        return extended(event, payload);
    };
    let header = Header::new(ty::CUSTOM, event.0).with(truncation(payload.fit));
    write(header, whole, Some(last | custom_length_mark(payload.len)));
}

#[inline(never)]
fn extended(event: EventId, payload: Encoded<'_>) {
    let (description, payload) = payload_parts(payload);
    let header = Header::new(ty::EXTENDED_CUSTOM, event.0).with(description);
    if let Some(open) = this_thread().open(PREFIX_WORDS + payload.len(), 1) {
        fill(open, header, payload, &[]);
    }
}

/// The timestamp that a record written now would have, in `CLOCK_MONOTONIC` nanoseconds.
#[cfg(any(feature = "alloc", feature = "sync", feature = "tokio"))]
#[inline]
pub(crate) fn now_ns() -> u64 {
    this_thread().peek_ns()
}

/// The timestamp of this thread's last record, which is cheaper than the time now.
#[cfg(feature = "tokio")]
#[inline]
pub(crate) fn last_record_ns() -> u64 {
    this_thread().last_record_ns()
}

/// Tells the history which thread held the lock that this one has waited for, and when.
#[cfg(feature = "sync")]
pub(crate) fn note_lock_holder(tid: u32, begin_ns: u64, end_ns: u64) {
    let hold = crate::producer::file::history::details::Period { begin_ns, end_ns };
    this_thread().history.lane().inspect(|lane| lane.set_lock_holder(tid, hold));
}
