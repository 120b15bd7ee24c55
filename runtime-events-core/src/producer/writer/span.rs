//! Spans that begin and end on one thread, and the begin and end records that all spans share.

use std::marker::PhantomData;
use std::thread::panicking;

use super::current::{self, IS_COMPILED_IN};
use super::events::payload_parts;
use super::history::{Begin, Count, Ending, Lane, QuickCount};
use super::thread::{OpenRecord, ThreadState, this_thread};
use crate::format::file::word;
use crate::format::history::SLOW_NS;
use crate::format::record::{Header, PREFIX_WORDS, flag, optional, ty};
use crate::format::ring::FrameLabel;
use crate::payload::Encoded;
use crate::producer::file::catalog::EventId;
use crate::producer::file::history::details::Period;
use crate::producer::file::history::tallies::{KeyId, TallyId};

/// A dropped begin counts as two lost records, since its end is not written either.
const BEGIN_WEIGHT: u64 = 2;
/// A guard's `state` holds the event id, these two bits, and above them the allocated byte count.
const FAILED: u64 = 1 << 13;
const BEGAN_UNWINDING: u64 = 1 << 14;
const ALLOCATED_SHIFT: u32 = 16;

/// An open span. Dropping it records the span's end.
///
/// The guard cannot leave the thread that created it. To time a future, wrap the future instead.
#[must_use = "the span ends when its guard is dropped; bind it, as in `let _span = ...`"]
#[derive(Debug)]
pub struct SpanGuard {
    /// 0 if no begin was written.
    pub(super) begin_ns: u64,
    state: u64,
    not_send: PhantomData<*const ()>,
}

impl SpanGuard {
    /// A guard that records nothing.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn inert() -> Self {
        Self { begin_ns: 0, state: 0, not_send: PhantomData }
    }

    /// Flags the span's end as a failure, as `#[span(err)]` does for an `Err`.
    #[inline]
    pub fn fail(&mut self) {
        self.state |= FAILED;
    }
}

impl Drop for SpanGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if IS_COMPILED_IN && self.begin_ns != 0 {
            end(self.begin_ns, self.state);
        }
    }
}

/// Adds to this thread's count of allocated bytes, from which end records get each span's share.
#[cfg(feature = "alloc")]
#[inline(always)]
pub(crate) fn count_allocated(bytes: u64) {
    let thread = this_thread();
    thread.allocated.set(thread.allocated.get().wrapping_add(bytes << ALLOCATED_SHIFT));
}

/// The bytes that this thread has allocated since its `allocated` count was `then`.
#[inline(always)]
pub(crate) fn allocated_since(thread: &ThreadState, then: u64) -> u64 {
    thread.allocated.get().wrapping_sub(then >> ALLOCATED_SHIFT << ALLOCATED_SHIFT)
        >> ALLOCATED_SHIFT
}

/// Begins a span that has no fields.
#[inline(never)]
pub fn begin(event: EventId) -> SpanGuard {
    let thread = this_thread();
    if !panicking() {
        if let Some(open) = thread.open_quickly(PREFIX_WORDS) {
            let (header, label) = (Header::new(ty::BEGIN, event.0), FrameLabel::new(event.0, 0));
            let begin_ns = fill_begin(open, header, label, &[], &[], |_| {});
            return SpanGuard {
                begin_ns,
                state: thread.allocated.get() | label.0,
                not_send: PhantomData,
            };
        }
    }
    begin_slowly(event)
}

#[cold]
#[inline(never)]
fn begin_slowly(event: EventId) -> SpanGuard {
    guard(event, 0, &[])
}

/// Begins a span with fields.
#[inline(never)]
pub fn begin_with(event: EventId, fields: Encoded<'_>) -> SpanGuard {
    if is_refused(event) {
        return SpanGuard::inert();
    }
    let (description, fields) = payload_parts(fields);
    guard(event, description, fields)
}

#[inline(always)]
fn guard(event: EventId, description: u64, fields: &[u64]) -> SpanGuard {
    let thread = this_thread();
    let header = Header::new(ty::BEGIN, event.0).with(description);
    let begin_ns = write_begin(thread, header, FrameLabel::new(event.0, 0), &[], fields, |begin| {
        if let Some(lane) = thread.history.lane().filter(|_| !fields.is_empty()) {
            lane.begin_sync(begin);
        }
    });
    let unwinding = if panicking() { BEGAN_UNWINDING } else { 0 };
    let state = thread.allocated.get() | u64::from(event.0) | unwinding;
    SpanGuard { begin_ns, state, not_send: PhantomData }
}

/// Whether the catalog had no room for `event`. If so, counts the span's records as dropped.
pub(crate) fn is_refused(event: EventId) -> bool {
    let is_refused = event == EventId::REFUSED;
    if is_refused {
        current::count(word::DROPPED_NO_EVENT, BEGIN_WEIGHT);
    }
    is_refused
}

/// Writes a begin record and pushes the span. Returns its timestamp, or 0 if it was dropped.
/// `note` tells the history, and is called under the busy mark.
#[inline(always)]
pub(crate) fn write_begin(
    thread: &ThreadState,
    header: Header,
    label: FrameLabel,
    optional: &[u64],
    fields: &[u64],
    note: impl FnOnce(Begin<'_>),
) -> u64 {
    let words = PREFIX_WORDS + optional.len() + fields.len();
    let Some(open) = thread.open(words, BEGIN_WEIGHT) else { return 0 };
    fill_begin(open, header, label, optional, fields, note)
}

#[inline(always)]
fn fill_begin(
    open: OpenRecord<'_>,
    header: Header,
    label: FrameLabel,
    optional: &[u64],
    fields: &[u64],
    note: impl FnOnce(Begin<'_>),
) -> u64 {
    let (begin_ns, words) = (open.time_ns, PREFIX_WORDS + optional.len() + fields.len());
    open.put_all(PREFIX_WORDS, optional);
    open.put_all(PREFIX_WORDS + optional.len(), fields);
    note(Begin { label, time_ns: begin_ns, depth: open.depth(), header, fields });
    open.push(label, begin_ns);
    open.commit(header, words);
    begin_ns
}

#[inline(never)]
fn end(begin_ns: u64, state: u64) {
    let thread = this_thread();
    // The XOR leaves only the event id, unless the span allocated or has a flag.
    let id = state ^ thread.allocated.get();
    if id >= FAILED || panicking() {
        return end_slowly(begin_ns, state);
    }
    let (event, lane) = (id as u16, thread.history.lane());
    let header = Header::new(ty::END, event);
    let Some(lane) = lane else {
        let ended = end_quickly(thread, header, begin_ns, &[], |_| {});
        return ended.unwrap_or_else(|| end_slowly(begin_ns, state));
    };
    let Some(row) = lane.quick_row(event) else { return end_slowly(begin_ns, state) };
    let count = |period: Period| row.add_short(period.end_ns.wrapping_sub(period.begin_ns));
    match end_quickly(thread, header, begin_ns, &[], count) {
        Some(None) => {}
        Some(Some(wrapped)) => lane.carry(TallyId::new(event, KeyId::NONE), wrapped),
        None => end_slowly(begin_ns, state),
    }
}

/// Ends a short, innermost span on the hot path and calls `then` under the busy mark, or else does
/// nothing. A span that began before a fork is never the innermost.
#[inline(always)]
pub(crate) fn end_quickly<R>(
    thread: &ThreadState,
    header: Header,
    begin_ns: u64,
    optional: &[u64],
    then: impl FnOnce(Period) -> R,
) -> Option<R> {
    let mut record = EndRecord::open_quickly(thread, header, optional.len(), begin_ns)?;
    let period = Period { begin_ns, end_ns: record.time_ns() };
    record.open.put_all(PREFIX_WORDS, optional);
    record.pop_quickly(begin_ns);
    Some(record.open.commit_then(record.header, PREFIX_WORDS + optional.len(), || then(period)))
}

#[inline(never)]
fn end_slowly(begin_ns: u64, state: u64) {
    if current::is_from_parent(begin_ns) {
        return;
    }
    let panicked = if panicking() && state & BEGAN_UNWINDING == 0 { flag::PANICKED } else { 0 };
    let flags = panicked | if state & FAILED == 0 { 0 } else { flag::FAILED };
    let (thread, label) = (this_thread(), FrameLabel::new(FrameLabel(state).id(), 0));
    let header = Header::new(ty::END, label.id()).with(flags);
    let Some(mut record) = EndRecord::open(thread, header, 2) else { return };
    let (now_ns, allocated) = (record.time_ns(), allocated_since(thread, state));
    let count = record.lane.map(|lane| {
        let period = Period { begin_ns, end_ns: now_ns };
        let (busy_ns, polls, is_suspended) = (Some(period.ns()), 0, false);
        lane.end_sync(&Ending {
            label,
            period,
            now_ns,
            flags,
            busy_ns,
            polls,
            allocated,
            is_suspended,
        })
    });
    record.pop(begin_ns);
    record.add_unless_zero(optional::ALLOCATED, allocated);
    record.commit_and_count(count);
}

/// An end record being written. Optional words must be added in the order of their header bits.
pub(crate) struct EndRecord<'a> {
    open: OpenRecord<'a>,
    header: Header,
    words: usize,
    pub(super) lane: Option<&'static Lane>,
}

impl<'a> EndRecord<'a> {
    /// `optional_words` is the room for optional words, and must include one for the duration.
    #[inline(always)]
    pub(crate) fn open(
        thread: &'a ThreadState,
        header: Header,
        optional_words: usize,
    ) -> Option<Self> {
        let open = thread.open_end(PREFIX_WORDS + optional_words)?;
        Some(Self { open, header, words: PREFIX_WORDS, lane: thread.history.lane() })
    }

    /// Like `open`, but `None` unless the hot path can write it and the span is the innermost.
    #[inline(always)]
    pub(super) fn open_quickly(
        thread: &'a ThreadState,
        header: Header,
        optional_words: usize,
        begin_ns: u64,
    ) -> Option<Self> {
        let open = thread.open_quickly(PREFIX_WORDS + optional_words)?;
        if open.time_ns.wrapping_sub(begin_ns) > Header::MAX_SMALL || !open.is_innermost(begin_ns) {
            open.abandon();
            return None;
        }
        Some(Self { open, header, words: PREFIX_WORDS, lane: thread.history.lane() })
    }

    /// Like `pop`, after `open_quickly`.
    #[inline(always)]
    pub(super) fn pop_quickly(&mut self, begin_ns: u64) -> u64 {
        self.open.pop_innermost();
        let duration_ns = self.open.time_ns.wrapping_sub(begin_ns);
        self.header = self.header.with_small(duration_ns);
        duration_ns
    }

    #[inline(always)]
    pub(super) fn abandon(self) {
        self.open.abandon();
    }

    #[inline(always)]
    pub(crate) fn time_ns(&self) -> u64 {
        self.open.time_ns
    }

    /// Like `pop`, for a poll or a phase.
    #[inline(always)]
    pub(crate) fn pop_poll(&mut self, begin_ns: u64) -> u64 {
        let poll = Period { begin_ns, end_ns: self.open.time_ns };
        match self.lane {
            Some(lane) if self.header.has(flag::HELD) => lane.end_unusual_poll(poll, false),
            Some(lane) if poll.ns() > SLOW_NS || !self.open.is_innermost(begin_ns) => {
                lane.end_unusual_poll(poll, true)
            }
            _ => {}
        }
        self.pop(begin_ns)
    }

    /// Pops the span, adds its duration to the record, and returns the duration.
    #[inline(always)]
    fn pop(&mut self, begin_ns: u64) -> u64 {
        self.open.pop(begin_ns);
        let duration_ns = self.open.time_ns.saturating_sub(begin_ns);
        if duration_ns <= Header::MAX_SMALL {
            self.header = self.header.with_small(duration_ns);
        } else {
            self.add(optional::DURATION, duration_ns);
        }
        duration_ns
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, bit: u64, value: u64) {
        self.open.put(self.words, value);
        self.header = self.header.with(bit);
        self.words += 1;
    }

    #[inline(always)]
    pub(crate) fn add_unless_zero(&mut self, bit: u64, value: u64) {
        if value != 0 {
            self.add(bit, value);
        }
    }

    #[inline(always)]
    pub(crate) fn commit(self) {
        self.open.commit(self.header, self.words);
    }

    /// How many spans are open on this thread.
    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.open.depth()
    }

    /// Counts a short, successful instance.
    #[inline(always)]
    pub(super) fn commit_and_count_quickly(self, count: QuickCount, duration_ns: u64) {
        let add = || count.row.add_short(duration_ns);
        if let Some(wrapped) = self.open.commit_then(self.header, self.words, add) {
            count.lane.carry(count.tally, wrapped);
        }
    }

    #[inline(always)]
    pub(super) fn commit_and_count(self, count: Option<Count>) {
        let now_ns = self.open.time_ns;
        self.open.commit_then(self.header, self.words, || count.map(|count| count.apply(now_ns)));
    }
}
