//! The recorder that this process's threads write to. `lifecycle` installs and removes it.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use once_cell::race::OnceRef;

pub(crate) use super::clock::FORKED_NS;
use super::thread::this_thread;
use crate::format::file::word;
use crate::producer::file::recorder::Recorder;
use crate::sys;

/// False if probes are compiled away.
pub(crate) const IS_COMPILED_IN: bool = sys::CAN_RECORD && !cfg!(feature = "off");

/// Starts the recorder in a forked child, which has none until its first record.
type Restart = fn() -> Option<&'static Recorder>;

static RESTART: OnceRef<'static, Restart> = OnceRef::new();
/// Null, or a leaked recorder.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(ptr::null_mut());
/// Records that were dropped before there was a file to count them in.
static DROPPED_WHILE_STARTING: AtomicU64 = AtomicU64::new(0);

pub(crate) fn recorder() -> Option<&'static Recorder> {
    // ORDERING: pairs with the exchange in `set`, so that the recorder is seen fully initialised.
    // SAFETY: the pointer is null or came from a `&'static Recorder`.
    unsafe { RECORDER.load(Acquire).as_ref() }
}

/// Like `recorder`, but first starts one if this is a forked child that has none yet.
pub(crate) fn recorder_or_restart() -> Option<&'static Recorder> {
    recorder().or_else(|| RESTART.get()?())
}

/// Installs `recorder` and returns true, unless there is one already.
pub(crate) fn set(recorder: &'static Recorder, restart: &'static Restart) -> bool {
    _ = RESTART.set(restart);
    let recorder = ptr::from_ref(recorder).cast_mut();
    // ORDERING: pairs with the loads in `recorder` and `is_set`.
    RECORDER.compare_exchange(ptr::null_mut(), recorder, SeqCst, SeqCst).is_ok()
}

pub(crate) fn is_set() -> bool {
    // ORDERING: in one total order with the exchange in `set`, for `startup::disable_probes`.
    !RECORDER.load(SeqCst).is_null()
}

/// Removes the recorder that a forked child has inherited.
pub(crate) fn take() -> Option<&'static Recorder> {
    // ORDERING: pairs with the load in `recorder`, in threads that the child spawns later.
    // SAFETY: as in `recorder`.
    unsafe { RECORDER.swap(ptr::null_mut(), AcqRel).as_ref() }
}

/// Whether a span began before the fork, so that this process must not end it. True for time 0.
#[inline(always)]
pub(crate) fn is_from_parent(begin_ns: u64) -> bool {
    begin_ns <= FORKED_NS.load(Relaxed)
}

/// The header's slots for threads that wait for a lock. Empty if nothing is being recorded.
#[cfg(feature = "sync")]
pub(crate) fn lock_slots() -> &'static [AtomicU64] {
    recorder().map_or(&[], |recorder| &recorder.header()[word::LOCK_SLOTS])
}

/// Adds to one of the counters in the file's header.
pub(crate) fn count(counter: usize, amount: u64) {
    match recorder() {
        Some(recorder) => recorder.count(counter, amount),
        None => count_if_starting(amount),
    }
}

/// Counts `records` as dropped, if their probe ran while this thread was starting the recorder.
pub(crate) fn count_if_starting(records: u64) {
    if this_thread().is_starting.get() {
        DROPPED_WHILE_STARTING.fetch_add(records, Relaxed);
    }
}

/// Moves the total from `count_if_starting` into the file, if there is one.
pub(crate) fn count_dropped_while_starting() {
    if let Some(recorder) = recorder() {
        recorder.count(word::DROPPED_REENTRANT, DROPPED_WHILE_STARTING.swap(0, Relaxed));
    }
}
