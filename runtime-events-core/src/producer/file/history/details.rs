//! What open spans have gathered about their slow time, in a private pool of fixed size.
//!
//! A span takes a detail when its first slow child or poll ends, and keeps its index in its note.
//! When the pool is full, the detail that matters least is taken from its span.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::baseline::{CHILD_NAMES, ChildSum};
use crate::format::history::INCIDENT_WORDS;
use crate::format::history::cpu::{self, CpuSplit};
use crate::format::history::parts::PartList;
use crate::format::history::wake::WakeParts;
use crate::sys::try_lock::{Locked, TryLock};
use crate::sys::{self, Zeroed};

/// An entry also needs room for its sequence number, and for its thread's name.
pub(crate) const PATH_WORDS: usize = INCIDENT_WORDS - 12;
pub(crate) const CULPRIT_WORDS: usize = 48;
/// The pool has a detail for each this many bytes of history, up to a limit.
const BYTES_PER_DETAIL: usize = 16 << 10;
const MAX_DETAILS: usize = 1 << 14;
/// How many details a search looks at before it grows the pool or evicts one.
const PROBES: usize = 8;
/// A detail matters for this many times the duration that it last learnt of.
const PATIENCE: u64 = 16;

/// The steps from a span down to its cause.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) parts: PartList<PATH_WORDS>,
    /// A hash of the names, keys and outcomes, and of the cause.
    pub(crate) shape: u64,
}

/// A period in which a thread wrote no record, or in which an async span was not polled.
#[derive(Clone, Copy, Default)]
pub(crate) struct Period {
    pub(crate) begin_ns: u64,
    pub(crate) end_ns: u64,
}

impl Period {
    #[inline]
    pub(crate) fn ns(self) -> u64 {
        self.end_ns.saturating_sub(self.begin_ns)
    }

    #[inline]
    pub(crate) fn within(self, other: Self) -> Self {
        Self { begin_ns: self.begin_ns.max(other.begin_ns), end_ns: self.end_ns.min(other.end_ns) }
    }

    #[inline]
    pub(crate) fn middle_ns(self) -> u64 {
        self.begin_ns + self.ns() / 2
    }

    #[inline]
    pub(crate) fn contains(self, time_ns: u64) -> bool {
        (self.begin_ns..self.end_ns).contains(&time_ns)
    }
}

/// What the CPU samples show of a span's time outside its slow children.
#[derive(Clone, Copy, Default)]
pub(crate) struct OwnTime {
    pub(crate) cpu: CpuSplit,
    /// The part that was inside shorter calls, and the label of the commonest, if one stood out.
    pub(crate) short_calls_ns: u64,
    pub(crate) short_call: u64,
    /// The longest time between two records.
    pub(crate) silence: Period,
}

impl OwnTime {
    pub(crate) fn add(&mut self, more: &Self) {
        self.cpu = cpu::plus(self.cpu, more.cpu);
        if more.short_calls_ns >= self.short_calls_ns / 2 && more.short_call != 0 {
            self.short_call = more.short_call;
        }
        self.short_calls_ns += more.short_calls_ns;
        if more.silence.ns() > self.silence.ns() {
            self.silence = more.silence;
        }
    }
}

/// The figures of a [`Detail`], which are quick to reset.
#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    pub(crate) children: [ChildSum; CHILD_NAMES],
    /// The time of all the slow children that were counted here, and their time on a thread.
    pub(crate) children_ns: u64,
    pub(crate) children_busy_ns: u64,
    /// The child whose path is kept. Its duration is 0 if none is.
    pub(crate) chosen_event: u16,
    pub(crate) chosen_ns: u64,
    pub(crate) chosen_begin_ns: u64,
    pub(crate) own: OwnTime,
    pub(crate) runnable_ns: u64,
    /// The delay that the hog accounts for, or 0, and the middle of the wait that it was in.
    pub(crate) hog_ns: u64,
    pub(crate) hog_middle_ns: u64,
    /// The wait that the detail's `wake` ended. Empty if it has none.
    pub(crate) longest_wait: Period,
}

pub(crate) struct Detail {
    /// The label in its span's note, or 0.
    owner: u64,
    pub(crate) figures: Figures,
    pub(crate) path: Path,
    pub(crate) hog: PartList<CULPRIT_WORDS>,
    pub(crate) wake: WakeParts,
}

#[repr(align(64))]
struct Slot {
    /// Until when the detail matters, or 0 if it is free.
    matters_until_ns: AtomicU64,
    detail: TryLock<Detail>,
}

// SAFETY: a slot consists of integers and atomics.
unsafe impl Zeroed for Slot {}

pub(crate) struct Details {
    slots: &'static [Slot],
    used: AtomicUsize,
}

/// A detail that only this thread can use.
pub(crate) struct Taken {
    pub(crate) index: u32,
    pub(crate) detail: Locked<'static, Detail>,
    matters_until_ns: &'static AtomicU64,
}

impl Details {
    pub(super) fn new(history_bytes: usize) -> io::Result<Self> {
        let len = (history_bytes / BYTES_PER_DETAIL).clamp(PROBES, MAX_DETAILS);
        Ok(Self { slots: sys::leak_zeroed(len)?, used: AtomicUsize::new(0) })
    }

    fn lock(&self, index: usize) -> Option<Taken> {
        let Slot { matters_until_ns, detail } = self.slots.get(index)?;
        Some(Taken { index: index as u32, detail: detail.try_lock()?, matters_until_ns })
    }

    /// The detail at `index`, if it still belongs to the span with this label.
    pub(crate) fn of(&self, index: u32, owner: u64) -> Option<Taken> {
        self.lock(index as usize).filter(|taken| taken.detail.owner == owner)
    }

    /// An empty detail. The search starts at `hint`, the one that this thread freed last.
    pub(crate) fn take_new(&self, hint: u32, owner: u64) -> Option<Taken> {
        let used = self.used.load(Relaxed).min(self.slots.len());
        let worth = |index: &usize| self.slots[*index].matters_until_ns.load(Relaxed);
        let elsewhere = (owner >> 16).wrapping_mul(PROBES as u64) as usize;
        let probes = (0..PROBES.min(used)).map(|probe| match probe {
            0 if (hint as usize) < used => hint as usize,
            _ => elsewhere.wrapping_add(probe) % used,
        });
        let mut free = probes.clone().filter(|index| worth(index) == 0);
        let is_free = |taken: &Taken| taken.detail.owner == 0;
        let grow = || (used < self.slots.len()).then(|| self.used.fetch_add(1, Relaxed));
        let mut taken = (free.find_map(|index| self.lock(index).filter(is_free)))
            .or_else(|| self.lock(grow()?).filter(is_free))
            .or_else(|| self.lock(probes.min_by_key(worth)?))?;
        taken.matters_until_ns.store(1, Relaxed);
        taken.detail.owner = owner;
        taken.detail.figures = Figures::default();
        Some(taken)
    }
}

impl Taken {
    /// Notes that the detail has just learnt of something that took `duration_ns`.
    pub(crate) fn learnt(&self, now_ns: u64, duration_ns: u64) {
        let until_ns = now_ns.saturating_add(duration_ns.saturating_mul(PATIENCE));
        self.matters_until_ns.store(until_ns.max(self.matters_until_ns.load(Relaxed)), Relaxed);
    }

    pub(crate) fn free(mut self) {
        self.detail.owner = 0;
        self.matters_until_ns.store(0, Relaxed);
    }
}
