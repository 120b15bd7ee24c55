//! Async spans, which last over several polls on any threads. Each poll writes a begin and an end.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceRef;

use super::current;
use super::events::payload_parts;
use super::late_fields::Target;
use super::span::{EndRecord, allocated_since, end_quickly, is_refused, write_begin};
use super::thread::{ThreadState, this_thread};
use crate::format::record::{Header, flag, optional, ty};
use crate::format::ring::FrameLabel;
use crate::payload::Encoded;
use crate::producer::file::catalog::EventId;

/// Each thread reserves instance ids in batches of this size.
const INSTANCE_BATCH: u64 = 1024;
/// The most optional words on an async span's last record.
const LAST_RECORD_WORDS: usize = 6;

/// The `tracing` layer's callback, which ends the entries of the code that has been suspended.
pub(crate) static ON_SUSPENSION: OnceRef<'static, fn(Suspension)> = OnceRef::new();

/// The code on this thread that is now suspended.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only the sources for `tracing` and tokio use all of this")]
pub(crate) enum Suspension {
    /// The poll that began at this time.
    Poll(u64),
    /// Every task, since the worker is about to park.
    AllTasks,
}

/// Any `tracing` span that the suspended code has left entered has its guard held across an await.
pub(crate) fn note_suspension(suspension: Suspension) {
    if let Some(callback) = ON_SUSPENSION.get() {
        callback(suspension);
    }
}

/// One instance of an async span.
#[derive(Debug)]
pub(crate) struct AsyncSpan {
    pub(super) label: FrameLabel,
    /// 0 if the span records nothing.
    pub(super) first_ns: u64,
    pub(super) busy_ns: u64,
    polls: u64,
    pub(super) allocated: u64,
}

/// A poll that has begun, and must end on the same thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Poll {
    /// 0 if no begin was written.
    pub(super) begin_ns: u64,
    allocated: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// The future returned `Err`.
    Failed,
    /// The future was dropped unfinished.
    Cancelled,
    Panicked,
}

/// What led to an async span's first poll.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cause {
    /// The time since the span's task was woken.
    pub(crate) scheduled_ns: Option<u64>,
    /// The parent instance, or 0 for no parent, if nesting does not imply it.
    pub(crate) parent: Option<u64>,
}

impl Poll {
    const UNWRITTEN: Self = Self { begin_ns: 0, allocated: 0 };
}

impl Outcome {
    pub(super) fn flag(self) -> u64 {
        match self {
            Self::Done => 0,
            Self::Failed => flag::FAILED,
            Self::Cancelled => flag::CANCELLED,
            Self::Panicked => flag::PANICKED,
        }
    }
}

pub(super) fn next_instance(thread: &ThreadState) -> u64 {
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    let last = match thread.last_instance.get() {
        last if last % INSTANCE_BATCH == 0 => TAKEN.fetch_add(INSTANCE_BATCH, Relaxed),
        last => last,
    };
    thread.last_instance.set(last + 1);
    last + 1
}

impl AsyncSpan {
    /// Begins a new instance, and its first poll.
    pub(crate) fn begin(event: EventId, fields: Option<Encoded<'_>>, cause: Cause) -> (Self, Poll) {
        if is_refused(event) {
            return (Self::new(FrameLabel(0), 0), Poll::UNWRITTEN);
        }
        Self::begin_as(FrameLabel::new(event.0, next_instance(this_thread())), fields, cause)
    }

    #[inline(always)]
    pub(super) fn new(label: FrameLabel, first_ns: u64) -> Self {
        Self { label, first_ns, busy_ns: 0, polls: 1, allocated: 0 }
    }

    #[inline(always)]
    pub(super) fn begin_as(
        label: FrameLabel,
        fields: Option<Encoded<'_>>,
        cause: Cause,
    ) -> (Self, Poll) {
        let (mut span, thread) = (Self::new(label, 0), this_thread());
        let (description, fields) = fields.map_or((0, &[][..]), payload_parts);
        let mut header = span.header(ty::BEGIN).with(description | optional::INSTANCE);
        let (mut words, mut len) = ([span.instance(), 0, 0], 1);
        for (bit, value) in
            [(optional::SCHEDULED, cause.scheduled_ns), (optional::PARENT, cause.parent)]
        {
            if let Some(value) = value {
                (header, words[len]) = (header.with(bit), value);
                len += 1;
            }
        }
        let poll = span.begin_poll(thread, header, &words[..len], fields);
        span.first_ns = if poll.begin_ns == 0 { thread.peek_ns() } else { poll.begin_ns };
        (span, poll)
    }

    #[inline]
    pub(crate) fn instance(&self) -> u64 {
        self.label.instance()
    }

    /// The span as the target of late fields, unless `poll` is not being recorded.
    #[inline]
    pub(crate) fn target(&self, poll: &Poll) -> Option<Target> {
        (!current::is_from_parent(poll.begin_ns)).then(|| Target::of_instance(self.instance()))
    }

    /// Begins a later poll. `scheduled_ns` is the time since the span's task was woken.
    #[inline]
    pub(crate) fn resume(&mut self, scheduled_ns: Option<u64>) -> Poll {
        match scheduled_ns {
            None => self.resume_with::<0, 1>([self.instance()]),
            Some(ns) => self.resume_with::<{ optional::SCHEDULED }, 2>([self.instance(), ns]),
        }
    }

    #[inline(never)]
    fn resume_with<const BITS: u64, const WORDS: usize>(&mut self, words: [u64; WORDS]) -> Poll {
        if current::is_from_parent(self.first_ns) {
            return Poll::UNWRITTEN;
        }
        self.polls += 1;
        let header = self.header(ty::BEGIN).with(flag::CONTINUED | optional::INSTANCE | BITS);
        self.begin_poll(this_thread(), header, &words, &[])
    }

    /// Ends a poll that returned `Pending`.
    #[inline(never)]
    pub(crate) fn suspend(&mut self, poll: Poll) {
        let thread = this_thread();
        let header = self.header(ty::END).with(flag::CONTINUED | optional::INSTANCE);
        let Some(duration_ns) = end_quickly(thread, header, poll.begin_ns, &[self.instance()])
        else {
            return self.suspend_slowly(poll);
        };
        self.add_poll(thread, poll, duration_ns);
    }

    #[cold]
    #[inline(never)]
    fn suspend_slowly(&mut self, poll: Poll) {
        // A poll in which a span is still entered is not the innermost, and so comes this way.
        if poll.begin_ns != 0 {
            note_suspension(Suspension::Poll(poll.begin_ns));
        }
        self.suspend_with(poll, 0);
    }

    pub(super) fn suspend_with(&mut self, poll: Poll, flags: u64) {
        if let Some(record) = self.end_poll(this_thread(), poll, flag::CONTINUED | flags, 2) {
            record.commit();
        }
    }

    /// Ends the last poll, and with it the span.
    pub(crate) fn finish(&mut self, poll: Poll, outcome: Outcome) {
        let thread = this_thread();
        if let Some(record) = self.end_poll(thread, poll, outcome.flag(), LAST_RECORD_WORDS) {
            self.commit_totals(record);
        }
    }

    /// Ends the span outside any poll.
    pub(crate) fn close(&mut self, outcome: Outcome) {
        if current::is_from_parent(self.first_ns) {
            return;
        }
        let header = self.header(ty::CLOSE).with(outcome.flag());
        let thread = this_thread();
        if let Some(mut record) = EndRecord::open(thread, header, LAST_RECORD_WORDS) {
            record.add(optional::INSTANCE, self.instance());
            self.commit_totals(record);
        }
    }

    #[inline(always)]
    fn header(&self, ty: u8) -> Header {
        Header::new(ty, self.label.id())
    }

    #[inline(always)]
    fn begin_poll(
        &self,
        thread: &ThreadState,
        header: Header,
        optional: &[u64],
        fields: &[u64],
    ) -> Poll {
        let begin_ns = write_begin(thread, header, self.label, optional, fields);
        Poll { begin_ns, allocated: thread.allocated.get() }
    }

    #[inline(always)]
    fn end_poll<'a>(
        &mut self,
        thread: &'a ThreadState,
        poll: Poll,
        flags: u64,
        optional_words: usize,
    ) -> Option<EndRecord<'a>> {
        if current::is_from_parent(poll.begin_ns) {
            return None;
        }
        let mut record = EndRecord::open(thread, self.header(ty::END).with(flags), optional_words)?;
        record.add(optional::INSTANCE, self.instance());
        self.add_poll(thread, poll, record.pop(poll.begin_ns));
        Some(record)
    }

    #[inline(always)]
    fn add_poll(&mut self, thread: &ThreadState, poll: Poll, duration_ns: u64) {
        self.busy_ns = self.busy_ns.wrapping_add(duration_ns);
        self.allocated = self.allocated.wrapping_add(allocated_since(thread, poll.allocated));
    }

    #[inline(always)]
    fn commit_totals(&self, mut record: EndRecord<'_>) {
        record.add(optional::WALL, record.time_ns().saturating_sub(self.first_ns));
        record.add(optional::BUSY, self.busy_ns);
        record.add(optional::POLLS, self.polls);
        record.add_unless_zero(optional::ALLOCATED, self.allocated);
        record.commit();
    }
}
