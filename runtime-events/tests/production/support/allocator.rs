//! The tests' global allocator. It counts calls, and can emit an event from each.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

#[runtime_events::event("test.heap")]
struct Heap(u64);

thread_local! {
    /// The number of allocations and frees on this thread.
    pub static CALLS: Cell<u64> = const { Cell::new(0) };
}
pub static LARGEST: AtomicUsize = AtomicUsize::new(0);
pub static HAS_PROBE: AtomicBool = AtomicBool::new(false);
pub static PROBES: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(layout: Layout) {
    CALLS.set(CALLS.get() + 1);
    LARGEST.fetch_max(layout.size(), Relaxed);
    if HAS_PROBE.load(Relaxed) {
        PROBES.fetch_add(1, Relaxed);
        Heap(layout.size() as u64).emit();
    }
}

// SAFETY: every call is forwarded to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout);
        // SAFETY: the caller upholds the same contract that `System` requires.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout);
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
