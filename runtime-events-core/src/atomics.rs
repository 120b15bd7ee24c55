//! The atomics of the lock-free protocols. The loom models compile those modules against their own
//! version of this one, so they check the shipped code.

pub(crate) use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, fence};

/// Appends `words` to `copy`, like relaxed loads in any order. Another process may be writing them.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[cfg_attr(on_demand, inline)]
pub(crate) fn append_words(copy: &mut Vec<u64>, words: &[AtomicU64]) {
    copy.reserve(words.len());
    // SAFETY: this reads `words` and writes as many words to the capacity just reserved, which
    // initialises it. To the compiler it is a relaxed atomic load of each word, so a concurrent
    // writer causes no data race. The direction flag is clear on entry to any `asm!`.
    unsafe {
        std::arch::asm!(
            "rep movsq",
            inout("rcx") words.len() => _,
            inout("rsi") words.as_ptr() => _,
            inout("rdi") copy.spare_capacity_mut().as_mut_ptr() => _,
            options(nostack, preserves_flags),
        );
        copy.set_len(copy.len() + words.len());
    }
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
pub(crate) fn append_words(copy: &mut Vec<u64>, words: &[AtomicU64]) {
    copy.extend(words.iter().map(|word| word.load(Relaxed)));
}
