//! The tests' global allocator, which counts, and on request has a probe of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

#[runtime_events::event("test.heap")]
struct Heap(u64);

thread_local! {
    /// Calls to allocate and to free.
    pub static CALLS: Cell<u64> = const { Cell::new(0) };
}
pub static LARGEST: AtomicUsize = AtomicUsize::new(0);
pub static HAS_PROBE: AtomicBool = AtomicBool::new(false);
pub static PROBES: AtomicU64 = AtomicU64::new(0);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn note(layout: Layout) {
    CALLS.set(CALLS.get() + 1);
    LARGEST.fetch_max(layout.size(), Relaxed);
    if HAS_PROBE.load(Relaxed) {
        PROBES.fetch_add(1, Relaxed);
        Heap(layout.size() as u64).emit();
    }
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(layout);
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
