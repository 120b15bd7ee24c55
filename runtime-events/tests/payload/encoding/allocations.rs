//! Writing a payload or a schema allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use proptest::prelude::*;
use runtime_events::__private::{describe, with_encoded};
use runtime_events::EventPayload;
use runtime_events::payload::{Debugged, Displayed};

use crate::support::sample::sample;
use crate::support::seeded;
use crate::types::hand_written::Blob;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is forwarded to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller upholds the same contract that `System` requires.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn bytes_allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

pub fn bytes_allocated_writing<T: EventPayload>(value: &T) -> usize {
    bytes_allocated_by(|| {
        with_encoded(value, |encoded| black_box(encoded.len));
        describe::<T>(&mut [0; 8192]).unwrap();
    })
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn whole_truncated_and_omitted_payloads_allocate_nothing(value in sample()) {
        let many = vec![value.clone(); 100];
        prop_assert_eq!(bytes_allocated_writing(&value), 0);
        prop_assert_eq!(bytes_allocated_writing(&(&many, Debugged(&many), Displayed(1.5))), 0);
        prop_assert_eq!(bytes_allocated_writing(&Blob(vec![0; 5000])), 0);
        prop_assert!(bytes_allocated_by(|| drop(black_box(many.clone()))) > 0);
    }
}
