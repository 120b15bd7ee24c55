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

    /// The bytes that the process has allocated and not freed, as of the [`Totals`] before it.
    #[event("alloc.live-bytes", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct LiveBytes(pub u64);

    /// What the process has allocated since it began. Recorded at most every 100 ms, and when a
    /// thread or the process ends.
    ///
    /// Threads that have ended are counted exactly. Each other may hold back up to 1,024 calls or
    /// 1 MiB. A reallocation counts as a free and an allocation.
    #[event("alloc.totals", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Totals {
        /// Allocations that succeeded.
        pub allocations: u64,
        /// Allocations that were freed.
        pub frees: u64,
        /// The sum of the sizes asked for.
        pub allocated_bytes: u64,
        /// The sum of the sizes freed.
        pub freed_bytes: u64,
        /// At `n`, the allocations of 2ⁿ bytes or more, and fewer than 2ⁿ⁺¹. The last has no upper bound.
        pub sizes: [u64; super::SIZE_CLASSES],
    }

    /// The bytes of one allocation of 1 MiB or more.
    ///
    /// A thread records at most 64 in 100 ms. [`Totals::sizes`] counts them all.
    #[event("alloc.large", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Large(pub u64);
}

/// An allocator that passes every call on to `A`, and counts it.
///
/// It records [`Totals`], [`LiveBytes`] and [`Large`], and makes the end of every span carry the
/// bytes allocated inside it. All values of this type add to the same totals.
#[derive(Debug, Default)]
pub struct Traced<A>(A);

impl<A> Traced<A> {
    /// Wraps `allocator`.
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }
}

/// Counting may start the recorder, so it comes after the inner allocator has let go of its locks.
#[inline(always)]
fn counted(block: *mut u8, bytes: usize) -> *mut u8 {
    if IS_COMPILED_IN && !block.is_null() {
        counts::allocated(bytes as u64);
    }
    block
}

// SAFETY: each method has the inner allocator do the work, with the same arguments and result.
// Counting neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Traced<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: our caller's promises are those that `A` needs.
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
