//! A clock that no scheduler can disturb, for the tests that judge durations.
//!
//! This program defines the two functions from which the recorder learns the time and a thread's
//! usage, so the linker prefers them to the C library's. Until [`simulate`] they only pass calls on.
//! After it, time passes only in [`sleep`] and by being read.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, thread};

/// So slow that the recorder takes each pair of readings for interrupted, and never turns to the
/// cycle counter. It is not round, so that every digit of a time is put to use.
const READING_NS: u64 = 3_137;
const SECOND_NS: u64 = 1_000_000_000;

static IS_SIMULATED: AtomicBool = AtomicBool::new(false);
/// From just after boot, so that to a reader every record is long past.
static NOW_NS: AtomicU64 = AtomicU64::new(SECOND_NS);

thread_local! {
    static CPU_NS: Cell<u64> = const { Cell::new(0) };
    static SLEEPS: Cell<libc::c_long> = const { Cell::new(0) };
}

/// Comes before the first probe.
pub fn simulate() {
    IS_SIMULATED.store(true, Relaxed);
}

/// Sleeps by whichever clock is in use.
pub fn sleep(ms: u64) {
    if !IS_SIMULATED.load(Relaxed) {
        return thread::sleep(Duration::from_millis(ms));
    }
    NOW_NS.fetch_add(ms * 1_000_000, Relaxed);
    SLEEPS.set(SLEEPS.get() + libc::c_long::from(ms > 0));
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    type Real = extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;
    // SAFETY: that is the function's signature.
    static REAL: LazyLock<Real> = LazyLock::new(|| unsafe { real(c"clock_gettime") });
    let ns = match clock {
        _ if clock == libc::CLOCK_REALTIME || !IS_SIMULATED.load(Relaxed) => {
            return REAL(clock, time);
        }
        libc::CLOCK_THREAD_CPUTIME_ID => CPU_NS.get(),
        _ => {
            CPU_NS.set(CPU_NS.get() + READING_NS);
            NOW_NS.fetch_add(READING_NS, Relaxed)
        }
    };
    // SAFETY: the caller passes room for a `timespec`.
    unsafe { ((*time).tv_sec, (*time).tv_nsec) = ((ns / SECOND_NS) as _, (ns % SECOND_NS) as _) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn getrusage(who: c_int, usage: *mut libc::rusage) -> c_int {
    type Real = extern "C" fn(c_int, *mut libc::rusage) -> c_int;
    // SAFETY: that is the function's signature.
    static REAL: LazyLock<Real> = LazyLock::new(|| unsafe { real(c"getrusage") });
    let status = REAL(who, usage);
    if status == 0 && IS_SIMULATED.load(Relaxed) {
        // SAFETY: the call has just filled it in.
        unsafe { ((*usage).ru_nvcsw, (*usage).ru_nivcsw) = (SLEEPS.get(), 0) };
    }
    status
}

/// The C library's function of this name.
///
/// # Safety
///
/// `F` is a pointer to a function of its signature.
unsafe fn real<F>(name: &CStr) -> F {
    // SAFETY: `name` ends in a zero.
    let address: *mut c_void = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    assert!(!address.is_null(), "the C library has no {name:?}");
    // SAFETY: the caller's promise.
    unsafe { mem::transmute_copy(&address) }
}
