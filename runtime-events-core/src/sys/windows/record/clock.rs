//! The system clock and the cycle counter.

use once_cell::race::{OnceBool, OnceNonZeroUsize};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};

/// The clock that timestamps use. OCaml uses the same one.
pub fn monotonic_ns() -> u64 {
    static FREQUENCY: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let read = |query: unsafe extern "system" fn(*mut i64) -> i32| {
        let mut value = 0;
        // SAFETY: `value` is valid for writes. Neither call can fail.
        unsafe { query(&raw mut value) };
        value as usize
    };
    let frequency = FREQUENCY.get_or_init(|| {
        read(QueryPerformanceFrequency).try_into().unwrap_or(std::num::NonZeroUsize::MIN)
    });
    let count = read(QueryPerformanceCounter);
    // Whole seconds first, since the count times a billion overflows within the hour.
    (count / frequency * 1_000_000_000 + count % frequency * 1_000_000_000 / frequency) as u64
}

pub(crate) fn time_namespace_offset_ns(_process: &str) -> Option<i64> {
    None
}

/// The cycle counter, or 0 on other architectures.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// Whether the processor says that the counter runs at a constant rate in every power state.
pub(crate) fn is_counter_trusted() -> bool {
    static TRUSTED: OnceBool = OnceBool::new();
    TRUSTED.get_or_init(|| {
        #[cfg(target_arch = "x86_64")]
        #[allow(unused_unsafe, reason = "only older versions of Rust need the block")]
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        return unsafe {
            use std::arch::x86_64::__cpuid;
            const POWER_LEAF: u32 = 0x8000_0007;
            const INVARIANT: u32 = 1 << 8;
            __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & INVARIANT != 0
        };
        #[cfg(not(target_arch = "x86_64"))]
        false
    })
}

/// Windows charges CPU time in scheduler ticks of 15.6 ms, by which a short computation would look
/// like a wait. Its exact count is in cycles, which it says not to convert to time.
pub(crate) fn thread_usage() -> Option<(u64, Option<[u64; 2]>)> {
    None
}
