//! The floor: the least work that any recorder must do. Timings are reported as multiples of it.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

const WORDS: usize = 512 * 1024 / 8;

#[repr(C, align(128))]
struct Ring {
    words: [AtomicU64; WORDS],
    tail: AtomicU64,
}

static RINGS: [Ring; 2] =
    [const { Ring { words: [const { AtomicU64::new(0) }; WORDS], tail: AtomicU64::new(0) } }; 2];

/// Reads the cycle counter, stores two words in one of two 512 KiB rings and publishes them.
#[inline(never)]
pub fn write<const RING: usize>(value: u64) {
    let ring = &RINGS[RING];
    let tail = ring.tail.load(Relaxed);
    let index = tail as usize & (WORDS - 2);
    ring.words[index].store(cycles(), Relaxed);
    ring.words[index + 1].store(value, Relaxed);
    // ORDERING: pairs with nothing, as there is no reader. A real writer pays for this Release.
    ring.tail.store(tail + 2, Release);
}

/// A call that does nothing, which is the least that a probe can cost when it is off.
#[inline(never)]
pub fn empty(value: u64) {
    black_box(value);
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn cycles() -> u64 {
    let count;
    // SAFETY: Linux lets every process read the virtual counter, and the read touches no memory.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack)) };
    count
}
