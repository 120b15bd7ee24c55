//! Wraps a task's waker, to learn when the task is woken and which wake ends a long wait.
//!
//! Invariants:
//! 1. Every wake of the wrapper wakes the task once, whatever else happens. The timestamps are
//!    relaxed, and a race can lose only a timestamp.
//! 2. Each clone of the wrapper owns one count of the `Arc`, and one clone of the task's waker. The
//!    waker lent to a poll owns neither. So the executor sees the clones and drops that it would
//!    see without the wrapper.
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

/// Describes the wake that ends a long wait. It is called on the waking thread.
pub(crate) trait Witness: Send + 'static {
    const LONG_WAIT_NS: u64;

    fn now_ns() -> u64;

    fn describe(&mut self, wait: LongWait);
}

struct Shared<W> {
    /// A copy of the bits of the task's waker. It owns nothing, and is used only through a wrapper,
    /// which has an equal waker at hand (invariant 2).
    task: ManuallyDrop<Waker>,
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
        let task = ManuallyDrop::new(Waker::noop().clone());
        let shared = Shared { task, state, fewest_clones, witness: TryLock::new(witness) };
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
        let own;
        if !self.shared.task.will_wake(task) {
            let Some(shared) = Arc::get_mut(&mut self.shared) else { return poll(task) };
            // An executor may lend a waker that differs from its clones.
            own = task.clone();
            // SAFETY: the copy is never dropped, and `own` outlives the wrapper that is lent below.
            shared.task = ManuallyDrop::new(unsafe { std::ptr::read(&own) });
        }
        // SAFETY: the pointer is to a `Shared<W>` in an `Arc`, as the table's functions expect.
        // `self` keeps that alive during the call, and `task` or `own` equals its copy. The wrapper
        // is never dropped (invariant 2).
        let wrapper = unsafe { Waker::new(Arc::as_ptr(&self.shared).cast(), self.vtable) };
        poll(&ManuallyDrop::new(wrapper))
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
        let is_long = woken_ns.saturating_sub(self.wait_begin_ns) >= W::LONG_WAIT_NS;
        if let Some(mut witness) = is_long.then(|| self.shared.witness.try_lock()).flatten() {
            read(&mut witness);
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
        for (level, since_ns) in (0..).zip(&mut self.since_ns) {
            *since_ns = if level < lasting { *since_ns } else { now_ns };
        }
        let innermost = (clones as usize).checked_sub(1).and_then(|level| self.since_ns.get(level));
        (self.wait_begin_ns, self.clones) = (innermost.copied().unwrap_or(now_ns), clones);
        self.shared.fewest_clones.store(clones, Relaxed);
        // If the task was woken during its own poll, its scheduling delay starts only now.
        if self.shared.state.load(Relaxed) & WOKEN != 0 {
            self.wait_begin_ns = now_ns;
            return self.shared.state.store(WOKEN | now_ns, Relaxed);
        }
        self.shared.state.store(self.wait_begin_ns, Relaxed);
    }
}

impl<W: Witness> Shared<W> {
    #[inline(always)]
    fn note_wake(self: &Arc<Self>, is_by_ref: bool) {
        let begin_ns = self.state.load(Relaxed);
        if begin_ns & WOKEN != 0 {
            return;
        }
        let woken_ns = W::now_ns();
        self.state.store(WOKEN | woken_ns, Relaxed);
        if begin_ns == POLLING || woken_ns.saturating_sub(begin_ns) < W::LONG_WAIT_NS {
            return;
        }
        if let Some(mut witness) = self.witness.try_lock() {
            let is_one_of_several = Arc::strong_count(self) > 2;
            witness.describe(LongWait { begin_ns, woken_ns, is_by_ref, is_one_of_several });
        }
    }

    /// Gives up a clone's count, and returns the task's waker that it owned.
    ///
    /// # Safety
    ///
    /// `self` must be the count of a clone of the wrapper.
    #[inline(always)]
    unsafe fn into_task(self: Arc<Self>) -> Waker {
        let left = (Arc::strong_count(&self) as u64).saturating_sub(2);
        if left < self.fewest_clones.load(Relaxed) {
            self.fewest_clones.store(left, Relaxed);
        }
        // SAFETY: `clone` forgot a waker with these bits for this clone, and this takes it back.
        unsafe { std::ptr::read(&*self.task) }
    }
}

/// # Safety
///
/// For this and the next three functions, `data` must be that of a live wrapper of `W`.
unsafe fn clone<W: HasVTable>(data: *const ()) -> RawWaker {
    // SAFETY: `data` came from an `Arc` that is still alive. This one is never dropped.
    let shared = ManuallyDrop::new(unsafe { Arc::from_raw(data.cast::<Shared<W>>()) });
    let own = ManuallyDrop::new(Waker::clone(&shared.task));
    match own.will_wake(&shared.task) {
        true => RawWaker::new(Arc::into_raw(Arc::clone(&shared)).cast(), W::vtable()),
        // Each clone of this executor's wakers is different, so one copy cannot stand for them.
        false => RawWaker::new(own.data(), own.vtable()),
    }
}

unsafe fn wake<W: Witness>(data: *const ()) {
    // SAFETY: only a clone can be woken by value, and this takes over its count.
    let shared = unsafe { Arc::from_raw(data.cast::<Shared<W>>()) };
    shared.note_wake(false);
    // The woken poll counts the clones, so this one must be gone by then.
    // SAFETY: as above.
    unsafe { shared.into_task() }.wake();
}

unsafe fn wake_by_ref<W: Witness>(data: *const ()) {
    // SAFETY: as in `clone`.
    let shared = ManuallyDrop::new(unsafe { Arc::from_raw(data.cast::<Shared<W>>()) });
    shared.note_wake(true);
    shared.task.wake_by_ref();
}

unsafe fn release<W: Witness>(data: *const ()) {
    // SAFETY: only a clone is ever dropped, and this takes over its count.
    drop(unsafe { Arc::from_raw(data.cast::<Shared<W>>()).into_task() });
}
