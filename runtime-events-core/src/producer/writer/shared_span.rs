//! An async span that any number of threads may be in at once, as a `tracing` span can be.
//!
//! Each entry is a poll of the one instance. The totals are relaxed atomics, since the subscriber's
//! own count of references orders every exit before the close.

use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::async_span::{AsyncSpan, Cause, Outcome, Poll, next_instance};
use super::current;
use super::history::Ending;
use super::late_fields::Target;
use super::span::EndRecord;
use super::thread::this_thread;
use crate::format::history::SLOW_NS;
use crate::format::record::{Header, flag, optional, ty};
use crate::format::ring::FrameLabel;
use crate::payload::Encoded;
use crate::producer::file::catalog::EventId;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;

/// The most optional words on the close record.
const CLOSE_WORDS: usize = 6;

#[derive(Default)]
pub(crate) struct SharedSpan {
    /// Chosen before the span begins, so that no thread waits for the one that writes the begin.
    label: AtomicU64,
    /// A `NoteId`.
    note: AtomicU32,
    /// 0 until the begin record is written.
    first_ns: AtomicU64,
    /// When the span's duration starts, which may be before or after its begin record.
    start_ns: AtomicU64,
    /// The address of the state of the thread that created the span.
    creator: AtomicUsize,
    /// Only the creator writes these, and so needs no read-modify-write, which would wait for its
    /// stores to the ring.
    of_creator: Totals,
    of_others: Totals,
}

#[derive(Default)]
struct Totals {
    /// 0 until the first exit.
    last_exit_ns: AtomicU64,
    busy_ns: AtomicU64,
    /// How many polls followed the first.
    resumes: AtomicU64,
    allocated: AtomicU64,
}

impl Totals {
    #[inline(always)]
    fn clear(&self) {
        for word in [&self.last_exit_ns, &self.busy_ns, &self.resumes, &self.allocated] {
            word.store(0, Relaxed);
        }
    }
}

/// One thread's entry into a [`SharedSpan`].
#[derive(Clone, Copy)]
pub(crate) struct SharedPoll {
    label: FrameLabel,
    note: NoteId,
    poll: Poll,
}

/// What the close record reports, besides the totals.
pub(crate) struct Closing {
    pub(crate) outcome: Outcome,
    /// The span's guard was held across an await.
    pub(crate) was_held: bool,
    pub(crate) is_busy_time_known: bool,
    /// When its last child ended, or 0.
    pub(crate) children_end_ns: u64,
}

impl SharedSpan {
    /// Makes this a new instance that starts now, but has no begin record yet.
    #[inline]
    pub(crate) fn reset(&self, event: EventId) {
        self.label.store(FrameLabel::new(event.0, next_instance(this_thread())).0, Relaxed);
        self.first_ns.store(0, Relaxed);
        self.creator.store(ptr::from_ref(this_thread()).addr(), Relaxed);
        self.of_creator.clear();
        self.of_others.clear();
        self.note.store(NoteId::NONE.0, Relaxed);
        self.start_ns.store(this_thread().peek_ns(), Relaxed);
    }

    /// Makes the span's duration start with `entry` instead.
    #[inline]
    pub(crate) fn start_with(&self, entry: &SharedPoll) {
        if entry.poll.begin_ns != 0 {
            self.start_ns.store(entry.poll.begin_ns, Relaxed);
        }
    }

    /// Makes this no instance at all.
    #[inline]
    pub(crate) fn clear(&self) {
        self.label.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn instance(&self) -> Option<u64> {
        Some(self.label().instance()).filter(|&instance| instance != 0)
    }

    /// The target of late fields for `instance`, which is this span or one that was closed early.
    pub(crate) fn target(&self, instance: u64) -> Target {
        let is_inherited = current::is_from_parent(self.first_ns.load(Relaxed));
        Target::of_instance(instance, if is_inherited { NoteId::NONE } else { self.note() })
    }

    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.first_ns.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn has_exited(&self) -> bool {
        self.last_exit_ns() != 0
    }

    /// Writes the begin record, which opens the first poll. Only one thread may call this.
    #[inline(always)]
    pub(crate) fn begin(
        &self,
        event: EventId,
        fields: Option<Encoded<'_>>,
        parent: Option<u64>,
    ) -> SharedPoll {
        let label = FrameLabel::new(event.0, self.label().instance());
        let (span, poll) = AsyncSpan::begin_as(label, fields, Cause { scheduled_ns: None, parent });
        self.label.store(label.0, Relaxed);
        self.note.store(span.note.0, Relaxed);
        self.first_ns.store(span.first_ns, Relaxed);
        SharedPoll { label, note: span.note, poll }
    }

    /// Opens another poll. Another thread may still be writing the begin record.
    #[inline(never)]
    pub(crate) fn resume(&self) -> SharedPoll {
        let first_ns = match self.first_ns.load(Relaxed) {
            0 => this_thread().peek_ns(),
            first_ns => first_ns,
        };
        self.add(self.is_creator(), |totals| &totals.resumes, 1);
        let (label, note) = (self.label(), self.note());
        SharedPoll { label, note, poll: AsyncSpan::new(label, note, first_ns).resume(None) }
    }

    /// Like `resume`, but does nothing unless the span has begun and the hot path can do it.
    #[inline(always)]
    pub(crate) fn resume_quickly(&self) -> Option<SharedPoll> {
        let (label, note) = (self.label(), self.note());
        // The time 0 counts as before a fork, and so never takes the hot path.
        let poll = AsyncSpan::new(label, note, self.first_ns.load(Relaxed)).resume_quickly(None)?;
        self.add(self.is_creator(), |totals| &totals.resumes, 1);
        Some(SharedPoll { label, note, poll })
    }

    /// Ends a poll, and adds it to the totals.
    #[inline(always)]
    pub(crate) fn exit(&self, entry: &SharedPoll) {
        let mut span = AsyncSpan::new(entry.label, entry.note, entry.poll.begin_ns);
        match span.suspend_quickly(entry.poll) {
            true => self.add_exit(entry.poll.begin_ns + span.busy_ns, span.busy_ns, span.allocated),
            false => self.exit_slowly(entry),
        }
    }

    #[inline(never)]
    fn exit_slowly(&self, entry: &SharedPoll) {
        let AsyncSpan { busy_ns, allocated, .. } = entry.suspend();
        match entry.poll.begin_ns {
            0 => self.exit_without_poll(),
            begin_ns => self.add_exit(begin_ns + busy_ns, busy_ns, allocated),
        }
    }

    /// Notes an exit for which this thread has no open poll.
    pub(crate) fn exit_without_poll(&self) {
        self.add_exit(this_thread().peek_ns(), 0, 0);
    }

    #[inline(always)]
    fn add_exit(&self, time_ns: u64, busy_ns: u64, allocated: u64) {
        let (is_creator, own_ns) = (self.is_creator(), &self.of_creator.last_exit_ns);
        self.add(is_creator, |totals| &totals.busy_ns, busy_ns);
        self.add(is_creator, |totals| &totals.allocated, allocated);
        match is_creator {
            true => own_ns.store(own_ns.load(Relaxed).max(time_ns), Relaxed),
            false => _ = self.of_others.last_exit_ns.fetch_max(time_ns, Relaxed),
        }
    }

    /// Writes the last record. Returns when the span ended: at its last exit, if it has had one.
    #[inline]
    pub(crate) fn close(&self, closing: &Closing) -> Option<u64> {
        if current::is_from_parent(self.first_ns.load(Relaxed)) {
            return None;
        }
        let (label, last_exit_ns) = (self.label(), self.last_exit_ns());
        let is_outlived = last_exit_ns != 0 && closing.children_end_ns > last_exit_ns;
        let flags = closing.outcome.flag()
            | if is_outlived { flag::OUTLIVED } else { 0 }
            | if closing.was_held { flag::HELD } else { 0 };
        let header = Header::new(ty::CLOSE, label.id()).with(flags);
        let span = AsyncSpan::new(label, self.note(), self.first_ns.load(Relaxed));
        let Some(mut record) = EndRecord::open(this_thread(), header, CLOSE_WORDS) else {
            span.release_note();
            return None;
        };
        let now_ns = record.time_ns();
        let end_ns = if last_exit_ns == 0 { now_ns } else { last_exit_ns.min(now_ns) };
        let ending = Ending {
            label,
            period: Period { begin_ns: self.start_ns.load(Relaxed).min(end_ns), end_ns },
            now_ns,
            flags,
            busy_ns: closing.is_busy_time_known.then(|| self.total(|totals| &totals.busy_ns)),
            polls: self.total(|totals| &totals.resumes) + 1,
            allocated: self.total(|totals| &totals.allocated),
            is_suspended: true,
        };
        record.add(optional::INSTANCE, label.instance());
        record.add(optional::WALL, ending.period.ns());
        if let Some(busy_ns) = ending.busy_ns {
            record.add(optional::BUSY, busy_ns);
        }
        record.add(optional::POLLS, ending.polls);
        record.add_unless_zero(optional::ALLOCATED, ending.allocated);
        record.add_unless_zero(optional::CLOSE_DELAY, now_ns - end_ns);
        let (duration_ns, depth) = (ending.period.ns(), record.depth());
        let lane = record.lane.filter(|_| duration_ns <= SLOW_NS && flags == 0);
        match lane.and_then(|lane| lane.end_async_quickly(span.note, label, depth)) {
            Some(count) => record.commit_and_count_quickly(count, duration_ns),
            None => span.commit_ending(record, ending),
        }
        Some(end_ns)
    }

    #[inline(always)]
    fn is_creator(&self) -> bool {
        self.creator.load(Relaxed) == ptr::from_ref(this_thread()).addr()
    }

    #[inline(always)]
    fn add(&self, is_creator: bool, word: impl Fn(&Totals) -> &AtomicU64, amount: u64) {
        let own = word(&self.of_creator);
        match is_creator {
            true => own.store(own.load(Relaxed).wrapping_add(amount), Relaxed),
            false => _ = word(&self.of_others).fetch_add(amount, Relaxed),
        }
    }

    #[inline(always)]
    fn total(&self, word: impl Fn(&Totals) -> &AtomicU64) -> u64 {
        word(&self.of_creator).load(Relaxed).wrapping_add(word(&self.of_others).load(Relaxed))
    }

    #[inline(always)]
    fn last_exit_ns(&self) -> u64 {
        self.of_creator.last_exit_ns.load(Relaxed).max(self.of_others.last_exit_ns.load(Relaxed))
    }

    #[inline]
    fn label(&self) -> FrameLabel {
        FrameLabel(self.label.load(Relaxed))
    }

    #[inline]
    fn note(&self) -> NoteId {
        NoteId(self.note.load(Relaxed))
    }
}

impl SharedPoll {
    #[inline]
    pub(crate) fn instance(self) -> u64 {
        self.label.instance()
    }

    pub(crate) fn begin_ns(self) -> u64 {
        self.poll.begin_ns
    }

    /// Ends the poll without counting it as an exit. Returns a span with the totals of this poll.
    #[inline(never)]
    pub(crate) fn suspend(&self) -> AsyncSpan {
        let mut span = AsyncSpan::new(self.label, self.note, self.poll.begin_ns);
        span.suspend(self.poll);
        span
    }

    /// Ends a poll whose code stopped running on this thread at some unknown earlier time.
    #[cold]
    pub(crate) fn suspend_late(&self) {
        AsyncSpan::new(self.label, self.note, self.poll.begin_ns)
            .suspend_with(self.poll, flag::HELD);
    }
}
