//! An async span that any number of threads may be in at once, as a `tracing` span can be.
//!
//! Each entry is a poll of the one instance. The totals are relaxed atomics, since the subscriber's
//! own count of references orders every exit before the close.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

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
    /// 0 until the first exit.
    last_exit_ns: AtomicU64,
    busy_ns: AtomicU64,
    /// How many polls followed the first.
    resumes: AtomicU64,
    allocated: AtomicU64,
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
        for word in [&self.first_ns, &self.last_exit_ns, &self.busy_ns, &self.resumes] {
            word.store(0, Relaxed);
        }
        self.allocated.store(0, Relaxed);
        self.note.store(NoteId::NONE.0, Relaxed);
        self.start_ns.store(this_thread().peek_ns(), Relaxed);
    }

    /// Makes the span's duration start with `entry` instead.
    #[inline]
    pub(crate) fn start_with(&self, entry: SharedPoll) {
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
        self.last_exit_ns.load(Relaxed) != 0
    }

    /// Writes the begin record, which opens the first poll. Only one thread may call this.
    #[inline]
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
    #[inline]
    pub(crate) fn resume(&self) -> SharedPoll {
        let first_ns = match self.first_ns.load(Relaxed) {
            0 => this_thread().peek_ns(),
            first_ns => first_ns,
        };
        self.resumes.fetch_add(1, Relaxed);
        let (label, note) = (self.label(), self.note());
        SharedPoll { label, note, poll: AsyncSpan::new(label, note, first_ns).resume(None) }
    }

    /// Ends a poll, and adds it to the totals.
    #[inline]
    pub(crate) fn exit(&self, entry: SharedPoll) {
        let AsyncSpan { busy_ns, allocated, .. } = entry.suspend();
        self.busy_ns.fetch_add(busy_ns, Relaxed);
        if allocated != 0 {
            self.allocated.fetch_add(allocated, Relaxed);
        }
        match entry.poll.begin_ns {
            0 => self.exit_without_poll(),
            begin_ns => self.exit_at(begin_ns + busy_ns),
        }
    }

    /// Notes an exit for which this thread has no open poll.
    pub(crate) fn exit_without_poll(&self) {
        self.exit_at(this_thread().peek_ns());
    }

    #[inline]
    fn exit_at(&self, time_ns: u64) {
        self.last_exit_ns.fetch_max(time_ns, Relaxed);
    }

    /// Writes the last record. Returns when the span ended: at its last exit, if it has had one.
    #[inline]
    pub(crate) fn close(&self, closing: &Closing) -> Option<u64> {
        if current::is_from_parent(self.first_ns.load(Relaxed)) {
            return None;
        }
        let (label, last_exit_ns) = (self.label(), self.last_exit_ns.load(Relaxed));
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
            busy_ns: closing.is_busy_time_known.then(|| self.busy_ns.load(Relaxed)),
            polls: self.resumes.load(Relaxed) + 1,
            allocated: self.allocated.load(Relaxed),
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
    #[inline]
    pub(crate) fn suspend(self) -> AsyncSpan {
        let mut span = AsyncSpan::new(self.label, self.note, self.poll.begin_ns);
        span.suspend(self.poll);
        span
    }

    /// Ends a poll whose code stopped running on this thread at some unknown earlier time.
    pub(crate) fn suspend_late(self) {
        AsyncSpan::new(self.label, self.note, self.poll.begin_ns)
            .suspend_with(self.poll, flag::HELD);
    }
}
