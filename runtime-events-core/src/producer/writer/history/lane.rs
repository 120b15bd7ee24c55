//! A lane: the private memory that the history has for one ring. It passes from thread to thread
//! with the ring, and is never freed.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::idle::IdleTimes;
use crate::format::file::word;
use crate::format::history::Area;
use crate::format::history::cpu::{CpuCounters, CpuSplit};
use crate::format::history::note::{Note, NoteWords, word as note_word};
use crate::format::history::totals::Row;
#[cfg(feature = "tokio")]
use crate::format::history::wake::WakeParts;
use crate::format::ring::{self, FRAME_WORDS, FrameLabel, HEADER_WORDS, STACK_FRAMES, StackState};
use crate::producer::file::history::details::{Path, Period};
use crate::producer::file::history::tallies::MAX_TALLIES;
use crate::producer::file::history::{History, NOTE_BATCH, NoteId};
use crate::producer::file::recorder::Recorder;
use crate::producer::writer::clock::FORKED_NS;
use crate::producer::writer::lease::Lease;
use crate::sys::try_lock::TryLock;
use crate::sys::{self, Zeroed};

pub(super) const ACTIVITIES: usize = 8;
pub(super) const ACTIVITY_WORDS: usize = 52;

/// The part of a thread's state that belongs to the history.
pub(crate) struct ThreadHistory {
    /// `None` if the thread has no ring, or the history is off.
    lane: Cell<Option<&'static Lane>>,
    /// The words of all notes, from the first one's `POLLED_NS` on.
    polled_ns: Cell<&'static [AtomicU64]>,
    note_ids: Cell<&'static [AtomicU32]>,
    /// An async span that began by this time resumes on the cold path: it is from before a fork, or
    /// the history wants to know what it has waited for.
    watched_ns: Cell<u64>,
}

/// This ring's part of one tally.
pub(super) struct Counter {
    /// `row`, if a short sync span may be counted without a look at the stack.
    pub(super) quick: Cell<Option<&'static Row>>,
    pub(super) row: Cell<Option<&'static Row>>,
    /// The row's count when the baseline last learnt from it.
    pub(super) observed: Cell<u32>,
    /// Whether the span has a key, or has been seen to recurse.
    pub(super) needs_stack: Cell<bool>,
}

/// What the CPU samples have shown of one open frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    /// Identifies the frame. A frame that no sample has found open has no stamp.
    pub(super) begin_ns: u64,
    /// The lane's total before the frame's first sample.
    pub(super) cpu_before: CpuSplit,
    pub(super) cpu_in_slow_children: CpuSplit,
    /// The sampled time for which it was the innermost frame.
    pub(super) innermost_ns: u64,
    /// The label of the child that leads a majority vote over the sampled time, and its lead.
    pub(super) commonest_child: (u64, u64),
    pub(super) silence: Period,
}

/// The wake that caused the poll in which the thread is, if it ended a long wait.
#[cfg(feature = "tokio")]
pub(super) struct Woken {
    /// Empty outside such a poll.
    pub(super) wait: Cell<Period>,
    /// The label, or 0, and the `NoteId` of each innermost span that has resumed in the poll.
    pub(super) spans: [Cell<(u64, u32)>; 8],
    pub(super) parts: TryLock<WakeParts>,
}

/// The part of a lane that only the ring's owner uses.
#[repr(C)]
pub(super) struct Own {
    watched_ns: Cell<Option<&'static Cell<u64>>>,
    pub(super) watch_until_ns: Cell<u64>,
    pub(super) free_note_count: Cell<usize>,
    pub(super) free_notes: [Cell<u32>; 2 * NOTE_BATCH],
    pub(super) freed_detail: Cell<u32>,
    /// The time is 0 before the owner's first sample.
    pub(super) last_sample: Cell<CpuCounters>,
    pub(super) cpu: Cell<CpuSplit>,
    /// The stack's state at the last sample, when it last changed, and `cpu` at that time.
    pub(super) unchanged_stack: Cell<(u64, u64, CpuSplit)>,
    pub(super) idle: IdleTimes,
    /// When a task's poll began long after its wake, and how long after.
    pub(super) late_poll: Cell<(u64, u64)>,
    /// The thread that held the lock which this thread has just got, or 0, and when it did.
    pub(super) lock_holder: Cell<(u32, Period)>,
    /// When a slow span last ended that was too deep to have a frame.
    pub(super) deep_end_ns: Cell<u64>,
    /// The shape and the begin of the last short span that failed by itself.
    pub(super) failure_source: Cell<(u64, u64)>,
    /// The tags of the short failures that were offered last.
    pub(super) offered_failures: [Cell<u64>; 16],
    /// The path of the span that is ending. A signal handler's stack may have no room for it.
    pub(super) path: TryLock<Path>,
    #[cfg(feature = "tokio")]
    pub(super) woken: Woken,
    /// The key of the task in which a slow span last ended, and when.
    #[cfg(feature = "tokio")]
    pub(super) last_slow_end: Cell<(u64, u64)>,
    /// By tally.
    pub(super) counters: [Counter; MAX_TALLIES],
}

/// The part of a lane that other threads read, to see what its thread is doing.
#[repr(C)]
pub(super) struct Shared {
    /// The ring's latest owner, which may have ended.
    pub(super) tid: AtomicU32,
    /// By depth, the note of an async span whose poll is open.
    pub(super) note_ids: [AtomicU32; STACK_FRAMES],
    pub(super) activities: [[AtomicU64; ACTIVITY_WORDS]; ACTIVITIES],
    /// By depth, the note of a sync span that has needed one.
    pub(super) notes: [NoteWords; STACK_FRAMES],
}

/// Large, but a thread touches only the start of each array.
#[repr(C)]
pub(crate) struct Lane {
    pub(super) history: &'static History,
    recorder: &'static Recorder,
    header: &'static [AtomicU64; HEADER_WORDS],
    pub(super) own: Own,
    /// By depth. Only the owner uses these.
    pub(super) stamps: [Cell<Stamp>; STACK_FRAMES],
    pub(super) shared: Shared,
}

struct LaneMemory(UnsafeCell<MaybeUninit<Lane>>);

// SAFETY: any bits are a valid `MaybeUninit`.
unsafe impl Zeroed for LaneMemory {}

/// A thread's open spans, as any thread can see them.
#[derive(Clone, Copy)]
pub(super) struct StackView {
    pub(super) history: &'static History,
    pub(super) header: &'static [AtomicU64; HEADER_WORDS],
    pub(super) shared: &'static Shared,
}

/// An open sync span or poll.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) depth: usize,
    pub(super) label: FrameLabel,
    pub(super) begin_ns: u64,
}

impl ThreadHistory {
    pub(crate) const fn new() -> Self {
        Self {
            lane: Cell::new(None),
            polled_ns: Cell::new(&[]),
            note_ids: Cell::new(&[]),
            watched_ns: Cell::new(u64::MAX),
        }
    }

    #[inline(always)]
    pub(crate) fn lane(&self) -> Option<&'static Lane> {
        self.lane.get()
    }

    /// Whether an async span that began at this time must resume on the cold path.
    #[inline(always)]
    pub(crate) fn is_watched(&self, begin_ns: u64) -> bool {
        begin_ns <= self.watched_ns.get()
    }

    /// Like [`Lane::enter_poll`], with fewer loads.
    #[inline(always)]
    pub(crate) fn resume(&self, note: NoteId, depth: usize) {
        if let Some(id) = self.note_ids.get().get(depth) {
            id.store(note.0, Relaxed);
        }
    }

    /// Notes when an async span's poll ended.
    #[inline(always)]
    pub(crate) fn suspend(&self, note: NoteId, time_ns: u64) {
        if let Some(word) = self.polled_ns.get().get(note.0 as usize) {
            word.store(time_ns, Relaxed);
        }
    }

    /// Takes over the lane of a ring that this thread has just claimed.
    pub(in crate::producer::writer) fn attach(&'static self, lease: Lease, tid: u32) {
        self.watched_ns.set(FORKED_NS.load(Relaxed));
        let Some(history) = lease.recorder.history() else { return };
        let Some(lane) = Lane::of(lease, history) else { return history.refuse(Area::Totals) };
        lane.own.watched_ns.set(Some(&self.watched_ns));
        lane.own.last_sample.take();
        lane.own.idle.clear();
        lane.shared.tid.store(tid, Relaxed);
        self.polled_ns.set(history.notes.as_flattened().get(note_word::POLLED_NS..).unwrap_or(&[]));
        self.note_ids.set(&lane.shared.note_ids);
        self.lane.set(Some(lane));
    }

    pub(crate) fn detach(&self) {
        self.lane.set(None);
        self.polled_ns.set(&[]);
        self.note_ids.set(&[]);
        self.watched_ns.set(u64::MAX);
    }
}

impl Lane {
    /// The lane of a ring, which is created if the ring has none.
    fn of(lease: Lease, history: &'static History) -> Option<&'static Self> {
        let address = Lease::lane_address(lease.recorder, lease.index)?;
        if address.load(Relaxed) == 0 {
            let lane = sys::leak_zeroed::<LaneMemory>(1).ok()?[0].0.get().cast::<Self>();
            // SAFETY: the memory is ours alone, and has room for a lane.
            unsafe {
                (&raw mut (*lane).history).write(history);
                (&raw mut (*lane).recorder).write(lease.recorder);
                (&raw mut (*lane).header).write(lease.ring().header);
            }
            // ORDERING: pairs with the load in `other_threads`, which then sees the fields above.
            address.store(lane.expose_provenance() as u64, Release);
        }
        // SAFETY: the address is a leaked lane's. Its references have been written, and zeros are
        // valid for all else. The lease makes this the only thread that uses its cells.
        unsafe {
            std::ptr::with_exposed_provenance::<Self>(address.load(Relaxed) as usize).as_ref()
        }
    }

    #[inline(always)]
    pub(super) fn stack(&'static self) -> StackView {
        StackView { history: self.history, header: self.header, shared: &self.shared }
    }

    pub(super) fn other_threads(&'static self) -> impl Iterator<Item = StackView> {
        let rings = self.recorder.header()[word::RINGS_USED].load(Relaxed) as usize;
        let addresses = (0..rings).map_while(|ring| Lease::lane_address(self.recorder, ring));
        addresses.filter_map(move |address| {
            // ORDERING: pairs with the store in `of`.
            let lane = std::ptr::with_exposed_provenance::<Self>(address.load(Acquire) as usize);
            (!lane.is_null() && !std::ptr::eq(lane, self)).then(|| {
                // SAFETY: the lane is leaked. Its header never changes, and `Shared` has only atomics.
                let (header, shared) = unsafe { ((*lane).header, &(*lane).shared) };
                StackView { history: self.history, header, shared }
            })
        })
    }

    /// Sends the async spans that are open at `now_ns` to the cold path when they resume.
    pub(super) fn watch(&self, now_ns: u64, for_ns: u64) {
        self.own.watched_ns.get().inspect(|watched| watched.set(watched.get().max(now_ns)));
        self.own.watch_until_ns.set(self.own.watch_until_ns.get().max(now_ns + for_ns));
    }

    #[cfg(feature = "tokio")]
    #[inline(always)]
    pub(super) fn is_in_woken_poll(&self) -> bool {
        self.own.woken.wait.get().end_ns != 0
    }

    pub(super) fn stop_watching(&self) {
        #[cfg(feature = "tokio")]
        if self.is_in_woken_poll() {
            return;
        }
        self.own.watched_ns.get().inspect(|watched| watched.set(FORKED_NS.load(Relaxed)));
    }
}

impl StackView {
    #[inline(always)]
    pub(super) fn state(self) -> StackState {
        StackState(self.header[ring::word::STACK].load(Relaxed))
    }

    /// How many open spans have a frame.
    #[inline(always)]
    pub(super) fn depth(self) -> usize {
        self.state().stored().min(STACK_FRAMES)
    }

    /// `depth` must be below `STACK_FRAMES`.
    #[inline(always)]
    pub(super) fn frame(self, depth: usize) -> Frame {
        let word =
            |index| &self.header[ring::word::FRAMES + depth % STACK_FRAMES * FRAME_WORDS + index];
        Frame { depth, label: FrameLabel(word(0).load(Relaxed)), begin_ns: word(1).load(Relaxed) }
    }

    /// The outermost `count` frames, outermost first.
    #[inline(always)]
    pub(super) fn frames(self, count: usize) -> impl DoubleEndedIterator<Item = Frame> + Clone {
        (0..count.min(STACK_FRAMES)).map(move |depth| self.frame(depth))
    }

    /// The open frame that began at this time.
    #[inline(always)]
    pub(super) fn find(self, begin_ns: u64) -> Option<Frame> {
        self.frames(self.depth()).rfind(|frame| frame.begin_ns == begin_ns)
    }

    #[inline(always)]
    pub(super) fn note_id(self, depth: usize) -> NoteId {
        self.shared.note_ids.get(depth).map_or(NoteId::NONE, |id| NoteId(id.load(Relaxed)))
    }

    /// The note of a frame's span, if it has one.
    #[inline]
    pub(super) fn note(self, frame: Frame) -> Option<Note<'static>> {
        let words = match frame.is_async() {
            true => self.history.notes.get(self.note_id(frame.depth).index()),
            false => self.shared.notes.get(frame.depth),
        };
        words.map(Note).filter(|note| note.has_label(frame.note_label()))
    }
}

impl Frame {
    #[inline(always)]
    pub(super) fn is_async(self) -> bool {
        self.label.instance() != 0
    }

    /// The label in the span's note. A sync span has no instance id, so its begin stands in.
    #[inline(always)]
    pub(super) fn note_label(self) -> u64 {
        const SYNC: u64 = 1 << 13;
        if self.is_async() { self.label.0 } else { self.label.0 | SYNC | self.begin_ns << 16 }
    }
}
