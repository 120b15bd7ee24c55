//! The system clock, the cycle counter, and a thread's CPU time.

use std::io::Read;

use once_cell::race::OnceBool;

use crate::text::FixedText;

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// The clock that timestamps use. OCaml uses the same one.
pub fn monotonic_ns() -> u64 {
    #[cfg(target_os = "linux")]
    return read(libc::CLOCK_MONOTONIC);
    #[cfg(target_os = "macos")]
    return read(libc::CLOCK_UPTIME_RAW);
}

/// What the time namespace of `process`, a pid or `self`, adds to the host's monotonic clock.
pub(crate) fn time_namespace_offset_ns(process: &str) -> Option<i64> {
    let path = FixedText::<48>::shortened(format_args!("/proc/{process}/timens_offsets"));
    let mut text = [0; 128];
    let len = std::fs::File::open(path.as_str()).ok()?.read(&mut text).ok()?;
    // The first line has that clock's name, then seconds and nanoseconds.
    let fields = std::str::from_utf8(&text[..len]).ok()?.split_ascii_whitespace();
    let mut numbers = fields.skip(1).map(|field| field.parse::<i64>().ok());
    numbers.next()??.checked_mul(1_000_000_000)?.checked_add(numbers.next()??)
}

/// The cycle counter, or 0 on other architectures.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: Linux and macOS let programs read the virtual counter, and it touches no memory.
        unsafe {
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags))
        };
        ticks
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    0
}

/// Whether the counter runs at a constant rate and is synchronised across all cores.
pub(crate) fn is_counter_trusted() -> bool {
    static TRUSTED: OnceBool = OnceBool::new();
    TRUSTED.get_or_init(|| super::uncancelled(kernel_trusts_counter))
}

/// Linux removes the counter from its list of clock sources if it finds it unstable.
fn kernel_trusts_counter() -> bool {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    }
    let mut sources = [0; 256];
    let list =
        std::fs::File::open("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    let len = list.and_then(|mut list| list.read(&mut sources)).unwrap_or(0);
    sources[..len].split(u8::is_ascii_whitespace).any(|source| source == b"tsc")
}

/// This thread's CPU time and, if available, its voluntary and involuntary context switches.
pub(crate) fn thread_usage() -> Option<(u64, Option<[u64; 2]>)> {
    #[cfg(target_os = "linux")]
    // SAFETY: zeros are a valid `rusage`, and it is valid for writes.
    let switches = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        let known = libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage) == 0;
        known.then_some([usage.ru_nvcsw as u64, usage.ru_nivcsw as u64])
    };
    #[cfg(target_os = "macos")]
    let switches = None;
    // The CPU time in `rusage` may be a scheduler tick old; this clock is exact.
    Some((read(libc::CLOCK_THREAD_CPUTIME_ID), switches))
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    #[test]
    fn the_counter_is_trusted_if_the_kernel_lists_it() {
        let list = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        let sources = std::fs::read_to_string(list).unwrap_or_default();
        let is_listed = sources.split_whitespace().any(|source| source == "tsc");
        assert_eq!(super::is_counter_trusted(), is_listed);
    }
}
