//! Async spans, which last over several polls on any threads. Each poll writes a begin and an end.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceRef;

use super::current;
use super::events::payload_parts;
use super::history::{Begin, Ending, release_without_lane};
use super::late_fields::Target;
use super::span::{EndRecord, allocated_since, end_quickly, is_refused, write_begin};
use super::thread::{ThreadState, this_thread};
use crate::format::history::SLOW_NS;
use crate::format::record::{Header, PREFIX_WORDS, flag, optional, ty};
use crate::format::ring::FrameLabel;
use crate::payload::Encoded;
use crate::producer::file::catalog::EventId;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;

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

/// One instance of an async span. It is packed so that an enum's tag fits before it, which keeps
/// every future a word smaller.
#[derive(Debug)]
#[repr(C, packed(4))]
pub(crate) struct AsyncSpan {
    pub(super) note: NoteId,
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

    #[inline(always)]
    fn new(thread: &ThreadState, begin_ns: u64) -> Self {
        Self { begin_ns, allocated: thread.allocated.get() }
    }
}

#[cfg(feature = "tokio")]
impl Poll {
    /// Call this right after the poll has ended.
    #[inline]
    pub(crate) fn end_ns(self) -> u64 {
        let thread = this_thread();
        if self.begin_ns == 0 { thread.peek_ns() } else { thread.last_record_ns() }
    }
}

/// The id of an instance that will begin later, so that a link can name it now.
#[cfg(feature = "tokio")]
pub(crate) struct ReservedSpan(u64);

#[cfg(feature = "tokio")]
impl ReservedSpan {
    pub(crate) fn new() -> Self {
        Self(next_instance(this_thread()))
    }

    pub(crate) fn instance(&self) -> u64 {
        self.0
    }

    /// Like [`AsyncSpan::begin`].
    pub(crate) fn begin(
        self,
        event: EventId,
        fields: Encoded<'_>,
        cause: Cause,
    ) -> (AsyncSpan, Poll) {
        match event {
            EventId::REFUSED => AsyncSpan::begin(event, None, cause),
            _ => AsyncSpan::begin_as(FrameLabel::new(event.0, self.0), Some(fields), cause),
        }
    }
}

/// The innermost async span that this thread is polling.
#[cfg(feature = "tokio")]
pub(crate) fn innermost_instance() -> Option<u64> {
    let open = this_thread().writer.open_frames();
    open.map(|(label, _)| label.instance()).rfind(|&instance| instance != 0)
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

/// Writes an instance's first record. Returns its timestamp, or 0, and the instance's note.
#[inline(always)]
fn write_first_begin(
    (header, label): (Header, FrameLabel),
    optional: &[u64],
    fields: &[u64],
    parent: Option<u64>,
) -> (u64, NoteId) {
    let (thread, mut note) = (this_thread(), NoteId::NONE);
    let begin_ns = write_begin(
        thread,
        header,
        label,
        optional,
        fields,
        #[inline(always)]
        |begin| {
            if let Some(lane) = thread.history.lane() {
                note = lane.begin_async(begin, parent);
            }
        },
    );
    (begin_ns, note)
}

#[inline(never)]
fn write_caused_begin(
    (mut header, label): (Header, FrameLabel),
    fields: &[u64],
    Cause { scheduled_ns, parent }: Cause,
) -> (u64, NoteId) {
    let (mut words, mut len) = ([label.instance(), 0, 0], 1);
    for (bit, value) in [(optional::SCHEDULED, scheduled_ns), (optional::PARENT, parent)] {
        if let Some(value) = value {
            (header, words[len]) = (header.with(bit), value);
            len += 1;
        }
    }
    write_first_begin((header, label), &words[..len], fields, parent)
}

impl AsyncSpan {
    /// Begins a new instance, and its first poll.
    pub(crate) fn begin(event: EventId, fields: Option<Encoded<'_>>, cause: Cause) -> (Self, Poll) {
        if is_refused(event) {
            return (Self::new(FrameLabel(0), NoteId::NONE, 0), Poll::UNWRITTEN);
        }
        Self::begin_as(FrameLabel::new(event.0, next_instance(this_thread())), fields, cause)
    }

    #[inline(always)]
    pub(super) fn new(label: FrameLabel, note: NoteId, first_ns: u64) -> Self {
        Self { note, label, first_ns, busy_ns: 0, polls: 1, allocated: 0 }
    }

    #[inline(always)]
    pub(super) fn begin_as(
        label: FrameLabel,
        fields: Option<Encoded<'_>>,
        cause: Cause,
    ) -> (Self, Poll) {
        let (mut span, thread) = (Self::new(label, NoteId::NONE, 0), this_thread());
        let (description, fields) = match fields {
            Some(fields) => payload_parts(fields),
            None => (0, &[][..]),
        };
        let header = span.header(ty::BEGIN).with(description | optional::INSTANCE);
        let (begin_ns, note) = match cause {
            Cause { scheduled_ns: None, parent: None } => {
                write_first_begin((header, label), &[label.instance()], fields, None)
            }
            _ => write_caused_begin((header, label), fields, cause),
        };
        span.note = note;
        let poll = Poll::new(thread, begin_ns);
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
        (!current::is_from_parent(poll.begin_ns))
            .then(|| Target::of_instance(self.instance(), self.note))
    }

    /// Begins a later poll. `woken_ns` is when the span's task was woken.
    #[inline]
    pub(crate) fn resume(&mut self, woken_ns: Option<u64>) -> Poll {
        match woken_ns {
            None => self.resume_unwoken(),
            Some(woken_ns) => self.resume_woken(woken_ns),
        }
    }

    #[inline(never)]
    fn resume_unwoken(&mut self) -> Poll {
        self.resume_quickly(None).unwrap_or_else(|| self.resume_slowly(None))
    }

    #[inline(never)]
    fn resume_woken(&mut self, woken_ns: u64) -> Poll {
        self.resume_quickly(Some(woken_ns)).unwrap_or_else(|| self.resume_slowly(Some(woken_ns)))
    }

    /// Begins a later poll on the hot path, or else does nothing.
    #[inline(always)]
    pub(super) fn resume_quickly(&mut self, woken_ns: Option<u64>) -> Option<Poll> {
        let thread = this_thread();
        if thread.history.is_watched(self.first_ns) {
            return None;
        }
        let words = PREFIX_WORDS + 1 + usize::from(woken_ns.is_some());
        let open = thread.open_quickly(words)?;
        let (begin_ns, mut bits) = (open.time_ns, flag::CONTINUED | optional::INSTANCE);
        if let Some(scheduled_ns) = woken_ns.map(|woken_ns| begin_ns.saturating_sub(woken_ns)) {
            if scheduled_ns >= SLOW_NS {
                open.abandon();
                return None;
            }
            bits |= optional::SCHEDULED;
            open.put(PREFIX_WORDS + 1, scheduled_ns);
        }
        self.polls += 1;
        open.put(PREFIX_WORDS, self.instance());
        open.push_after(self.label, begin_ns, |depth| thread.history.resume(self.note, depth));
        open.commit(self.header(ty::BEGIN).with(bits), words);
        Some(Poll::new(thread, begin_ns))
    }

    #[inline(never)]
    fn resume_slowly(&mut self, woken_ns: Option<u64>) -> Poll {
        if current::is_from_parent(self.first_ns) {
            return Poll::UNWRITTEN;
        }
        self.polls += 1;
        let (thread, span) = (this_thread(), (self.label, self.note));
        let scheduled_ns = woken_ns.map(|woken_ns| thread.peek_ns().saturating_sub(woken_ns));
        let resume = |Begin { time_ns, depth, .. }: Begin<'_>| {
            thread.history.lane().inspect(|lane| lane.resume(span, (time_ns, depth), scheduled_ns));
        };
        let header = self.header(ty::BEGIN).with(flag::CONTINUED | optional::INSTANCE);
        let begin_ns = match scheduled_ns {
            None => write_begin(thread, header, span.0, &[self.instance()], &[], resume),
            Some(ns) => {
                let header = header.with(optional::SCHEDULED);
                write_begin(thread, header, span.0, &[self.instance(), ns], &[], resume)
            }
        };
        Poll::new(thread, begin_ns)
    }

    /// Ends a poll that returned `Pending`.
    #[inline(never)]
    pub(crate) fn suspend(&mut self, poll: Poll) {
        if !self.suspend_quickly(poll) {
            self.suspend_slowly(poll);
        }
    }

    /// Like `suspend`, but does nothing and returns false unless the hot path can do it.
    #[inline(always)]
    pub(super) fn suspend_quickly(&mut self, poll: Poll) -> bool {
        let thread = this_thread();
        let header = self.header(ty::END).with(flag::CONTINUED | optional::INSTANCE);
        let suspend = |period: Period| {
            thread.history.suspend(self.note, period.end_ns);
            period.end_ns.wrapping_sub(period.begin_ns)
        };
        let ended = end_quickly(thread, header, poll.begin_ns, &[self.instance()], suspend);
        ended.map(|duration_ns| self.add_poll(thread, poll, duration_ns)).is_some()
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
        let thread = this_thread();
        if let Some(record) = self.end_poll(thread, poll, flag::CONTINUED | flags, 2) {
            // A poll that was left open ended at an unknown time, and its span may have since.
            if flags & flag::HELD == 0 {
                thread.history.suspend(self.note, record.time_ns());
            }
            record.commit();
        }
    }

    /// Ends the last poll, and with it the span.
    #[inline]
    pub(crate) fn finish(&mut self, poll: Poll, outcome: Outcome) {
        match outcome == Outcome::Done && poll.begin_ns.wrapping_sub(self.first_ns) <= SLOW_NS {
            true => self.finish_quickly(poll),
            false => self.finish_slowly(poll, outcome),
        }
    }

    #[inline(never)]
    fn finish_quickly(&mut self, poll: Poll) {
        let (thread, header) = (this_thread(), self.header(ty::END));
        let record = EndRecord::open_quickly(thread, header, LAST_RECORD_WORDS, poll.begin_ns);
        let Some(mut record) = record else { return self.finish_slowly(poll, Outcome::Done) };
        let wall_ns = record.time_ns().wrapping_sub(self.first_ns);
        let count = (record.lane.filter(|_| wall_ns <= SLOW_NS))
            .and_then(|lane| lane.end_async_quickly(self.note, self.label, record.depth() - 1));
        if count.is_none() && (record.lane.is_some() || { self.note } != NoteId::NONE) {
            record.abandon();
            return self.finish_slowly(poll, Outcome::Done);
        }
        record.add(optional::INSTANCE, self.instance());
        self.add_poll(thread, poll, record.pop_quickly(poll.begin_ns));
        self.add_totals(&mut record, wall_ns);
        match count {
            Some(count) => record.commit_and_count_quickly(count, wall_ns),
            None => record.commit(),
        }
    }

    #[inline(never)]
    fn finish_slowly(&mut self, poll: Poll, outcome: Outcome) {
        match self.end_poll(this_thread(), poll, outcome.flag(), LAST_RECORD_WORDS) {
            Some(record) => self.commit_totals(record, outcome, false),
            None => self.release_note(),
        }
    }

    /// Ends the span outside any poll.
    #[inline(never)]
    pub(crate) fn close(&mut self, outcome: Outcome) {
        if current::is_from_parent(self.first_ns) {
            return;
        }
        let header = self.header(ty::CLOSE).with(outcome.flag());
        let Some(mut record) = EndRecord::open(this_thread(), header, LAST_RECORD_WORDS) else {
            return self.release_note();
        };
        record.add(optional::INSTANCE, self.instance());
        self.commit_totals(record, outcome, true);
    }

    /// For a span whose end cannot be recorded. The note of one from before a fork is the parent's.
    #[cold]
    pub(super) fn release_note(&self) {
        let history = current::recorder().and_then(|recorder| recorder.history());
        if let Some(history) = history.filter(|_| !current::is_from_parent(self.first_ns)) {
            release_without_lane(history, self.note, self.label);
        }
    }

    #[inline(always)]
    fn header(&self, ty: u8) -> Header {
        Header::new(ty, self.label.id())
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
        self.add_poll(thread, poll, record.pop_poll(poll.begin_ns));
        Some(record)
    }

    #[inline(always)]
    fn add_poll(&mut self, thread: &ThreadState, poll: Poll, duration_ns: u64) {
        self.busy_ns = self.busy_ns.wrapping_add(duration_ns);
        self.allocated = self.allocated.wrapping_add(allocated_since(thread, poll.allocated));
    }

    #[inline(always)]
    fn add_totals(&self, record: &mut EndRecord<'_>, wall_ns: u64) {
        record.add(optional::WALL, wall_ns);
        record.add(optional::BUSY, self.busy_ns);
        record.add(optional::POLLS, self.polls);
        record.add_unless_zero(optional::ALLOCATED, self.allocated);
    }

    #[inline(always)]
    fn commit_totals(&self, mut record: EndRecord<'_>, outcome: Outcome, is_suspended: bool) {
        let period = Period { begin_ns: self.first_ns, end_ns: record.time_ns() };
        self.add_totals(&mut record, period.ns());
        let ending = Ending {
            label: self.label,
            period,
            now_ns: record.time_ns(),
            flags: outcome.flag(),
            busy_ns: Some(self.busy_ns),
            polls: self.polls,
            allocated: self.allocated,
            is_suspended,
        };
        self.commit_ending(record, ending);
    }

    /// Commits the span's last record, and ends the span in the history.
    #[inline(always)]
    pub(super) fn commit_ending(&self, record: EndRecord<'_>, ending: Ending) {
        let count = record.lane.map(|lane| lane.end_async(self.note, &ending));
        if count.is_none() && { self.note } != NoteId::NONE {
            self.release_note();
        }
        record.commit_and_count(count);
    }
}
