//! A simulated clock that the scheduler cannot affect, for tests that assert on durations.
//!
//! This module defines `clock_gettime` and `getrusage`, which the recorder calls, and the linker
//! prefers them to the C library's. They forward to the C library until [`simulate`] is called.
//! After that, time advances only in [`sleep`] and [`compute`], and when the monotonic clock is read. UTC advances
//! with it, and [`step_utc`] makes UTC jump, for this process only.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};
use std::{mem, thread};

/// How far each reading advances the clock. This is so slow that the recorder discards every
/// calibration as interrupted, and never switches to the cycle counter. The number is not round, so
/// that timestamps use all their digits.
const READING_NS: u64 = 3_137;
const SECOND_NS: u64 = 1_000_000_000;

static IS_SIMULATED: AtomicBool = AtomicBool::new(false);
/// Starts just after boot, so that a reader sees every record as old.
static NOW_NS: AtomicU64 = AtomicU64::new(SECOND_NS);
/// The simulated UTC at which the simulated monotonic clock was 0.
static BOOT_UTC_NS: AtomicU64 = AtomicU64::new(0);
static UTC_STEPS_SECS: AtomicI64 = AtomicI64::new(0);

thread_local! {
    static CPU_NS: Cell<u64> = const { Cell::new(0) };
    static SLEEPS: Cell<libc::c_long> = const { Cell::new(0) };
}

/// Switches to the simulated clock. Call this before the first probe.
pub fn simulate() {
    BOOT_UTC_NS.store(UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64 - SECOND_NS, Relaxed);
    IS_SIMULATED.store(true, Relaxed);
}

/// Moves UTC, real or simulated, as setting the clock or waking from sleep does.
pub fn step_utc(secs: i64) {
    UTC_STEPS_SECS.fetch_add(secs, Relaxed);
}

/// Sleeps on the simulated clock if it is in use, and otherwise on the real one.
pub fn sleep(ms: u64) {
    if !IS_SIMULATED.load(Relaxed) {
        return thread::sleep(Duration::from_millis(ms));
    }
    NOW_NS.fetch_add(ms * 1_000_000, Relaxed);
    SLEEPS.set(SLEEPS.get() + libc::c_long::from(ms > 0));
}

/// Uses CPU time on the simulated clock.
pub fn compute(ms: u64) {
    NOW_NS.fetch_add(ms * 1_000_000, Relaxed);
    CPU_NS.set(CPU_NS.get() + ms * 1_000_000);
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    type Real = extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;
    // SAFETY: `Real` is the function's signature.
    static REAL: LazyLock<Real> = LazyLock::new(|| unsafe { real(c"clock_gettime") });
    let steps_secs = if clock == libc::CLOCK_REALTIME { UTC_STEPS_SECS.load(Relaxed) } else { 0 };
    if !IS_SIMULATED.load(Relaxed) {
        let status = REAL(clock, time);
        // SAFETY: the caller passes a pointer that is valid for writing a `timespec`.
        unsafe { (*time).tv_sec += steps_secs };
        return status;
    }
    let ns = match clock {
        libc::CLOCK_REALTIME => BOOT_UTC_NS.load(Relaxed) + NOW_NS.load(Relaxed),
        libc::CLOCK_THREAD_CPUTIME_ID => CPU_NS.get(),
        _ => {
            CPU_NS.set(CPU_NS.get() + READING_NS);
            NOW_NS.fetch_add(READING_NS, Relaxed)
        }
    };
    // SAFETY: the caller passes a pointer that is valid for writing a `timespec`.
    unsafe {
        (*time).tv_sec = (ns / SECOND_NS) as i64 + steps_secs;
        (*time).tv_nsec = (ns % SECOND_NS) as _;
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn getrusage(who: c_int, usage: *mut libc::rusage) -> c_int {
    type Real = extern "C" fn(c_int, *mut libc::rusage) -> c_int;
    // SAFETY: `Real` is the function's signature.
    static REAL: LazyLock<Real> = LazyLock::new(|| unsafe { real(c"getrusage") });
    let status = REAL(who, usage);
    if status == 0 && IS_SIMULATED.load(Relaxed) {
        // SAFETY: the call has just initialised `*usage`.
        let usage = unsafe { &mut *usage };
        usage.ru_nvcsw = SLEEPS.get();
        usage.ru_nivcsw = 0;
    }
    status
}

/// The C library's function of this name.
///
/// # Safety
///
/// `F` must be a function pointer type with that function's signature.
unsafe fn real<F>(name: &CStr) -> F {
    // SAFETY: `name` is NUL-terminated.
    let address: *mut c_void = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    assert!(!address.is_null(), "the C library has no {name:?}");
    // SAFETY: the caller guarantees that `F` is the function's type.
    unsafe { mem::transmute_copy(&address) }
}
