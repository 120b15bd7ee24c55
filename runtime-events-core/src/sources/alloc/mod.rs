//! Counts what a program allocates.
//!
//! ```
//! use runtime_events::sources::alloc::Traced;
//! use std::alloc::System;
//!
//! #[global_allocator]
//! static ALLOCATOR: Traced<System> = Traced::new(System);
//! # fn main() {}
//! ```

mod counts;

use std::alloc::{GlobalAlloc, Layout};

use crate::producer::IS_COMPILED_IN;
pub use events::{Large, LiveBytes, Tag, Totals};

const SIZE_CLASSES: usize = 24;

#[crate::events(crate = crate)]
mod events {
    use crate::event;

    /// The bytes that the process has allocated and not freed, as of the preceding [`Totals`].
    #[event("alloc.live-bytes", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct LiveBytes(pub u64);

    /// The process's cumulative allocation statistics. Recorded at most every 100 ms, and when a
    /// thread or the process exits.
    ///
    /// Threads that have exited are counted exactly. The counts of a running thread may lag by up
    /// to 1,024 calls or 1 MiB. A reallocation counts as a free and an allocation.
    #[event("alloc.totals", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Totals {
        /// Allocations that succeeded.
        pub allocations: u64,
        /// Allocations that were freed.
        pub frees: u64,
        /// The total bytes requested.
        pub allocated_bytes: u64,
        /// The total bytes freed.
        pub freed_bytes: u64,
        /// Element `n` counts allocations of 2ⁿ to 2ⁿ⁺¹ − 1 bytes. The last has no upper bound.
        pub sizes: [u64; super::SIZE_CLASSES],
    }

    /// The size in bytes of one allocation of 1 MiB or more.
    ///
    /// A thread records at most 64 of these per 100 ms. [`Totals::sizes`] counts them all.
    #[event("alloc.large", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Large(pub u64);
}

/// An allocator that forwards every call to `A` and counts it.
///
/// Records [`Totals`], [`LiveBytes`] and [`Large`], and adds to each span's end record the bytes
/// allocated inside the span. All instances of this type share the same totals.
#[derive(Debug, Default)]
pub struct Traced<A>(A);

impl<A> Traced<A> {
    /// Wraps `allocator`.
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }
}

/// Counting may start the recorder, so it runs after the inner allocator has released its locks.
#[inline(always)]
fn counted(block: *mut u8, bytes: usize) -> *mut u8 {
    if IS_COMPILED_IN && !block.is_null() {
        counts::allocated(bytes as u64);
    }
    block
}

// SAFETY: each method forwards its arguments to the inner allocator and returns its result.
// Counting neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Traced<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the `GlobalAlloc` contract, which is all that `A` requires.
        counted(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`; the block came from `A`.
        let moved = unsafe { self.0.realloc(block, layout, new_size) };
        if IS_COMPILED_IN && !moved.is_null() {
            counts::freed(layout.size() as u64);
        }
        counted(moved, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`; the block came from `A`.
        unsafe { self.0.dealloc(block, layout) };
        if IS_COMPILED_IN {
            counts::freed(layout.size() as u64);
        }
    }
}
