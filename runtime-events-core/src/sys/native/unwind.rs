//! Takes the calling thread's return addresses with the unwinder that panics use.
//!
//! With glibc 2.35 and GCC 12 or later, the unwinder finds its tables without a lock. Older ones
//! briefly take the lock on the loader's list of binaries, which `fork` does not release. So a
//! child that was forked while a thread was in here takes no frames.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::binary::Segments;
use crate::sys::SavedOsError;

const CONTINUE: c_int = 0;
const STOP: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(context: *mut c_void, argument: *mut c_void) -> c_int,
        argument: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// `pid << 32 | count`: how many threads are in the unwinder, and of which process.
struct Unwinders(AtomicU64);

static UNWINDERS: Unwinders = Unwinders(AtomicU64::new(0));

impl Unwinders {
    /// Fails if the threads that are counted belong to an ancestor, and so will never leave.
    fn enter(&self, pid: u32) -> bool {
        let add = |state: u64| {
            let count = state & u64::from(u32::MAX);
            (count == 0 || state >> 32 == u64::from(pid))
                .then(|| u64::from(pid) << 32 | (count + 1))
        };
        // ORDERING: pairs with `leave`, so that the count covers all the time in the unwinder.
        self.0.fetch_update(Acquire, Relaxed, add).is_ok()
    }

    fn leave(&self) {
        // ORDERING: pairs with `enter`.
        self.0.fetch_sub(1, Release);
    }
}

struct Walk<'a> {
    segments: Segments,
    skip: usize,
    out: &'a mut [u32],
    len: usize,
}

/// Fills `out` with this thread's return addresses, innermost first, and returns how many. Each is
/// an address in the file of the binary that holds this library, or 0 for a frame elsewhere. With a
/// `skip` of 0, the first is in the caller. Does not allocate.
#[inline(never)]
pub fn native_frames(skip: usize, out: &mut [u32]) -> usize {
    let _os_error = SavedOsError::new();
    if out.is_empty() || !UNWINDERS.enter(std::process::id()) {
        return 0;
    }
    // The unwinder starts with this function's own frame.
    let mut walk = Walk { segments: Segments::own(), skip: skip.saturating_add(1), out, len: 0 };
    // SAFETY: `visit` is given the `Walk` that it expects, which outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    UNWINDERS.leave();
    walk.len
}

unsafe extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes its context, and the `Walk` of `native_frames`, which nothing
    // else uses meanwhile.
    let (address, walk) = unsafe { (_Unwind_GetIP(context), &mut *walk.cast::<Walk<'_>>()) };
    if walk.skip > 0 {
        walk.skip -= 1;
        return CONTINUE;
    }
    // The outermost frame returns to address 0.
    let Some(slot) = walk.out.get_mut(walk.len).filter(|_| address != 0) else { return STOP };
    *slot = walk.segments.code_offset(address as u64).unwrap_or(0);
    walk.len += 1;
    if walk.len == walk.out.len() { STOP } else { CONTINUE }
}

/// Bounds the walk of a damaged stack that leads in a circle.
const MAX_INTERRUPTED_FRAMES: usize = 1 << 22;

struct InterruptedWalk<'a> {
    segments: Segments,
    /// Until the walk has come through the signal handler's frames, the one that follows them.
    awaited: Option<u64>,
    found: &'a mut dyn FnMut(u32),
    steps: usize,
    is_complete: bool,
}

/// From a signal handler, passes on the frames of the code that it interrupted at `instruction`,
/// in the form of [`native_frames`]. Returns whether they reach the thread's start.
///
/// On a damaged stack this may fault, and with an older unwinder it may wait for a lock.
pub(crate) fn interrupted_frames(instruction: u64, found: &mut dyn FnMut(u32)) -> bool {
    let segments = Segments::own();
    // Readers look up the byte before a frame's address.
    found(segments.code_offset(instruction.wrapping_add(1)).unwrap_or(0));
    let mut walk = InterruptedWalk {
        segments,
        awaited: Some(instruction),
        found,
        steps: 0,
        is_complete: false,
    };
    // SAFETY: `visit_interrupted` is given the walk that it expects, which outlives the call.
    unsafe { _Unwind_Backtrace(visit_interrupted, (&raw mut walk).cast()) };
    walk.is_complete
}

unsafe extern "C" fn visit_interrupted(context: *mut c_void, walk: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes its context, and the walk of `interrupted_frames`, which nothing
    // else uses meanwhile.
    let (address, walk) =
        unsafe { (_Unwind_GetIP(context) as u64, &mut *walk.cast::<InterruptedWalk<'_>>()) };
    match walk.awaited {
        Some(awaited) => walk.awaited = Some(awaited).filter(|_| address != awaited),
        None if address == 0 => walk.is_complete = true,
        None => (walk.found)(walk.segments.code_offset(address).unwrap_or(0)),
    }
    walk.steps += 1;
    if address == 0 || walk.steps == MAX_INTERRUPTED_FRAMES { STOP } else { CONTINUE }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_unwinds_only_if_no_thread_was_unwinding_at_the_fork() {
        let (unwinders, parent, child) = (Unwinders(AtomicU64::new(0)), 7, 8);
        assert!(unwinders.enter(parent) && unwinders.enter(parent));
        unwinders.leave();
        assert!(!unwinders.enter(child));
        unwinders.leave();
        assert!(unwinders.enter(child));
    }
}
