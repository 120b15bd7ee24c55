//! Wraps a task's waker, to learn when the task is woken and which wake ends a long wait.
//!
//! Invariants:
//! 1. Every wake of the wrapper wakes the task once, whatever else happens. The timestamps are
//!    relaxed, and a race can lose only a timestamp.
//! 2. Each clone of the wrapper owns one count of the `Arc`. The waker lent to a poll owns none.
//! 3. The wrapper stands for one waker for as long as any clone exists. A poll that brings another
//!    waker gets that one unwrapped.
//!
//! The loom models compile this file.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::atomics::{AtomicU64, Relaxed};
use crate::sys::try_lock::TryLock;

/// Waits that are nested deeper than this count as beginning with the last poll.
const LEVELS: usize = 4;
const POLLING: u64 = 0;
/// Set in a state that is the time of the first wake. Without it, a state is when the wait began.
const WOKEN: u64 = 1 << 63;

/// The wake that ends a long wait.
#[derive(Clone, Copy)]
pub(crate) struct LongWait {
    pub(crate) begin_ns: u64,
    pub(crate) woken_ns: u64,
    pub(crate) is_by_ref: bool,
    /// Whether something else could have woken the task too.
    pub(crate) is_one_of_several: bool,
}

/// What is told of long waits, on the waking thread.
pub(crate) trait Witness: Send + 'static {
    const LONG_WAIT_NS: u64;

    fn now_ns() -> u64;

    fn describe(&mut self, wait: LongWait);
}

struct Shared<W> {
    /// `None` while nothing holds the wrapper, so that the task does not keep itself alive.
    task: Option<Waker>,
    state: AtomicU64,
    /// The least number of clones since the last poll ended.
    fewest_clones: AtomicU64,
    witness: TryLock<W>,
}

pub(crate) struct TaskWaker<W> {
    shared: Arc<Shared<W>>,
    /// The wrapper's functions. `will_wake` compares this address, so every clone gets this copy.
    vtable: &'static RawWakerVTable,
    /// How many clones there were when the last poll ended.
    clones: u64,
    /// For each number of clones, since when there have been that many or more.
    since_ns: [u64; LEVELS],
    /// When the current or the last wait began.
    wait_begin_ns: u64,
    was_woken: bool,
}

/// Gives a witness the one table of functions that all of its wakers share.
pub(crate) trait HasVTable: Witness + Sized {
    /// A static that holds [`vtable`].
    fn vtable() -> &'static RawWakerVTable;
}

pub(crate) const fn vtable<W: HasVTable>() -> RawWakerVTable {
    RawWakerVTable::new(clone::<W>, wake::<W>, wake_by_ref::<W>, release::<W>)
}

impl<W: HasVTable> TaskWaker<W> {
    /// Call this inside a poll. It is the only allocation.
    #[inline]
    pub(crate) fn new(witness: W) -> Self {
        let (state, fewest_clones) = Default::default();
        let shared = Shared { task: None, state, fewest_clones, witness: TryLock::new(witness) };
        Self {
            shared: Arc::new(shared),
            vtable: W::vtable(),
            clones: 0,
            since_ns: [0; LEVELS],
            wait_begin_ns: 0,
            was_woken: false,
        }
    }

    pub(crate) fn is_wrapper(waker: &Waker) -> bool {
        std::ptr::eq(waker.vtable(), W::vtable())
    }

    /// Calls `poll` with the wrapper of `task`, or else with `task` itself.
    #[inline]
    pub(crate) fn lend<R>(&mut self, task: &Waker, poll: impl FnOnce(&Waker) -> R) -> R {
        let is_same = self.shared.task.as_ref().is_some_and(|known| known.will_wake(task));
        let can_wrap = is_same
            || Arc::get_mut(&mut self.shared).map(|own| own.task = Some(task.clone())).is_some();
        // SAFETY: the pointer is to a `Shared<W>` in an `Arc`, as the table's functions expect.
        // `self` keeps it alive during the call, and the waker is never dropped (invariant 2).
        let wrapper = unsafe { Waker::new(Arc::as_ptr(&self.shared).cast(), self.vtable) };
        let wrapper = ManuallyDrop::new(wrapper);
        poll(if can_wrap { &wrapper } else { task })
    }

    /// A poll begins. Returns the time of the wake that caused it, if that came through the wrapper.
    #[inline]
    pub(crate) fn resume(&mut self) -> Option<u64> {
        let state = self.shared.state.load(Relaxed);
        self.shared.state.store(POLLING, Relaxed);
        self.was_woken = state & WOKEN != 0;
        self.was_woken.then_some(state & !WOKEN)
    }

    /// Passes `read` the witness, if the wake at `woken_ns` ended a long wait.
    #[inline]
    pub(crate) fn after_long_wait(&self, woken_ns: u64, read: impl FnOnce(&mut W)) {
        if woken_ns.saturating_sub(self.wait_begin_ns) >= W::LONG_WAIT_NS {
            if let Some(mut witness) = self.shared.witness.try_lock() {
                read(&mut witness);
            }
        }
    }

    /// A poll has returned `Pending`.
    ///
    /// Each thing that the task awaits holds a clone. If the poll made no new one, as when one
    /// branch of a `join!` has finished, the task goes on with a wait that began earlier.
    #[inline]
    pub(crate) fn suspend(&mut self, now_ns: u64) {
        let clones = Arc::strong_count(&self.shared) as u64 - 1;
        let mut lasting = self.shared.fewest_clones.load(Relaxed).min(clones);
        // Whatever woke the task has kept its clone, and uses it for the next wait.
        if self.was_woken && lasting >= self.clones {
            lasting = lasting.saturating_sub(1);
        }
        self.since_ns.iter_mut().skip(lasting as usize).for_each(|since_ns| *since_ns = now_ns);
        let innermost = (clones as usize).checked_sub(1).and_then(|level| self.since_ns.get(level));
        (self.wait_begin_ns, self.clones) = (innermost.copied().unwrap_or(now_ns), clones);
        self.shared.fewest_clones.store(clones, Relaxed);
        // If the task was woken during its own poll, its scheduling delay starts only now.
        if self.shared.state.load(Relaxed) & WOKEN != 0 {
            self.wait_begin_ns = now_ns;
            return self.shared.state.store(WOKEN | now_ns, Relaxed);
        }
        self.shared.state.store(self.wait_begin_ns, Relaxed);
        if clones == 0 {
            Arc::get_mut(&mut self.shared).map(|own| own.task.take());
        }
    }
}

impl<W: Witness> Shared<W> {
    /// Returns whether the wake ends a long wait.
    #[inline(always)]
    fn note_wake(self: &Arc<Self>, is_by_ref: bool) -> bool {
        let begin_ns = self.state.load(Relaxed);
        if begin_ns & WOKEN != 0 {
            return false;
        }
        let woken_ns = W::now_ns();
        self.state.store(WOKEN | woken_ns, Relaxed);
        let is_long = begin_ns != POLLING && woken_ns.saturating_sub(begin_ns) >= W::LONG_WAIT_NS;
        if is_long {
            if let Some(mut witness) = self.witness.try_lock() {
                let is_one_of_several = Arc::strong_count(self) > 2;
                witness.describe(LongWait { begin_ns, woken_ns, is_by_ref, is_one_of_several });
            }
        }
        is_long
    }

    /// Call this before a clone is dropped.
    #[inline(always)]
    fn note_release(self: &Arc<Self>) {
        let left = (Arc::strong_count(self) as u64).saturating_sub(2);
        if left < self.fewest_clones.load(Relaxed) {
            self.fewest_clones.store(left, Relaxed);
        }
    }
}

/// # Safety
///
/// For this and the next three functions, `data` must be that of a live wrapper of `W`.
unsafe fn clone<W: HasVTable>(data: *const ()) -> RawWaker {
    // SAFETY: `data` came from an `Arc` that is still alive. The new clone owns the new count.
    unsafe { Arc::increment_strong_count(data.cast::<Shared<W>>()) };
    RawWaker::new(data, W::vtable())
}

unsafe fn wake<W: Witness>(data: *const ()) {
    // SAFETY: only a clone can be woken by value, and this takes over its count.
    let shared = unsafe { Arc::from_raw(data.cast::<Shared<W>>()) };
    let is_long = shared.note_wake(false);
    shared.note_release();
    if is_long {
        // The woken poll counts the clones, so this one must be gone by then.
        let task = shared.task.clone();
        drop(shared);
        task.into_iter().for_each(Waker::wake);
    } else {
        shared.task.iter().for_each(Waker::wake_by_ref);
    }
}

unsafe fn wake_by_ref<W: Witness>(data: *const ()) {
    // SAFETY: `data` came from an `Arc` that is still alive. This one is never dropped.
    let shared = ManuallyDrop::new(unsafe { Arc::from_raw(data.cast::<Shared<W>>()) });
    shared.note_wake(true);
    shared.task.iter().for_each(Waker::wake_by_ref);
}

unsafe fn release<W: Witness>(data: *const ()) {
    // SAFETY: only a clone is ever dropped, and this takes over its count.
    unsafe { Arc::from_raw(data.cast::<Shared<W>>()) }.note_release();
}
