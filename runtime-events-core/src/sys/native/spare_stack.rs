//! Runs a signal handler's work on a stack of its own, and abandons work that faults or hangs.
//!
//! Invariants:
//! 1. One thread at a time has the stack, and `OWNER` names it.
//! 2. That thread gets only the signals that its work unblocks, and only while it is on the stack.
//!    Its alternate stack is switched off meanwhile, or they would overwrite the handler's frames.

use std::arch::global_asm;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::{mem, ptr};

use crate::sys::{monotonic_ns, thread_id};

/// Enough to start the recorder in a debug build. Untouched pages cost nothing.
const STACK_WORDS: usize = 32 * 1024;
const MAX_WORK_SECONDS: i64 = 2;
const MAX_WAIT_NS: u64 = 3_000_000_000;
const NO_TIMER: c_int = -1;

static STACK: [AtomicU64; STACK_WORDS] = [const { AtomicU64::new(0) }; STACK_WORDS];
/// `pid << 32 | tid`, or 0.
static OWNER: AtomicU64 = AtomicU64::new(0);
/// The frame of `call_on_stack`, to which `leave_stack` returns.
static FRAME: AtomicUsize = AtomicUsize::new(0);
static TIMER: AtomicI32 = AtomicI32::new(NO_TIMER);

/// Two versions of this library may be linked into one program.
macro_rules! symbol {
    ($name:literal) => {
        concat!("rte_", $name, env!("LIBRARY_IDENTITY"))
    };
}

unsafe extern "C" {
    /// Calls `work(argument)` with the stack pointer at `top`. The unwinder can pass through it.
    #[link_name = symbol!("call_on_stack_")]
    fn call_on_stack(
        argument: *mut c_void,
        work: unsafe extern "C" fn(*mut c_void),
        top: usize,
        frame: *mut usize,
    );
    /// Returns from the `call_on_stack` that stored `frame`.
    #[link_name = symbol!("leave_stack_")]
    fn leave_stack(frame: usize) -> !;
}

/// Defines those two functions. The first runs on into the second.
macro_rules! define_switch {
    ([$($call:literal),+], [$($leave:literal),+]) => {
        global_asm!(
            ".pushsection .text.runtime_events_spare_stack, \"ax\"",
            ".p2align 4",
            concat!(".weak ", symbol!("call_on_stack_"), ", ", symbol!("leave_stack_")),
            concat!(".hidden ", symbol!("call_on_stack_"), ", ", symbol!("leave_stack_")),
            concat!(symbol!("call_on_stack_"), ":"),
            ".cfi_startproc",
            $($call,)+
            concat!(symbol!("leave_stack_"), ":"),
            $($leave,)+
            ".cfi_endproc",
            ".popsection",
        );
    };
}

#[cfg(target_arch = "x86_64")]
define_switch!(
    [
        "push rbp; mov rbp, rsp",
        ".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16",
        "push rbx; push r12; push r13; push r14; push r15",
        "mov [rcx], rbp; mov rsp, rdx; call rsi; mov rdi, rbp"
    ],
    ["lea rsp, [rdi - 40]", "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret"]
);

#[cfg(target_arch = "aarch64")]
define_switch!(
    [
        "stp x29, x30, [sp, -160]!; mov x29, sp",
        ".cfi_def_cfa x29, 160; .cfi_offset x29, -160; .cfi_offset x30, -152",
        "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]",
        "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]",
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]",
        "stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]",
        "str x29, [x3]; mov sp, x2; blr x1; mov x0, x29"
    ],
    [
        "mov sp, x0",
        "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]",
        "ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]",
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]",
        "ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]",
        "ldp x29, x30, [sp], 160; ret"
    ]
);

/// A signal's bit in the kernel's sets, which take less stack than the C library's.
pub(super) const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// Changes this thread's blocked signals, and returns those that were blocked.
pub(super) fn change_mask(how: c_int, signals: u64) -> u64 {
    let mut earlier = 0_u64;
    // SAFETY: both sets are valid, and have the size that is given.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const signals, &raw mut earlier, 8)
    };
    earlier
}

/// Sleeps briefly. Unlike the C library's call, this is no cancellation point.
pub(super) fn nap() {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: `time` is valid, and the remainder is not asked for.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, 0_usize) };
}

fn this_thread() -> u64 {
    u64::from(std::process::id()) << 32 | u64::from(thread_id())
}

fn lock() -> bool {
    let (thread, start_ns) = (this_thread(), monotonic_ns());
    loop {
        let owner = OWNER.load(Relaxed);
        // An owner in another process is a thread of the one that this was forked from.
        let is_free = owner >> 32 != thread >> 32;
        // ORDERING: pairs with the store in `run`, which ends the last owner's use of the stack.
        if is_free && OWNER.compare_exchange(owner, thread, Acquire, Relaxed).is_ok() {
            return true;
        }
        if monotonic_ns() - start_ns > MAX_WAIT_NS {
            return false;
        }
        nap();
    }
}

struct Job<'a> {
    work: &'a mut dyn FnMut(),
    alternate: libc::stack_t,
}

/// Runs `work` on the spare stack, unless another thread keeps that for too long. If `work` is
/// abandoned, its destructors do not run.
pub(super) fn run(work: &mut dyn FnMut()) {
    let mask = change_mask(libc::SIG_SETMASK, u64::MAX);
    if lock() {
        let mut job = Job { work, alternate: NO_STACK };
        let top = STACK.as_ptr_range().end.expose_provenance() & !15;
        // SAFETY: the lock makes the stack ours, and `start` is given the `Job` that it expects.
        // The alternate stack is the one that this thread had, and the timer is our own.
        unsafe {
            call_on_stack((&raw mut job).cast(), start, top, FRAME.as_ptr());
            libc::sigaltstack(&raw const job.alternate, ptr::null_mut());
            if let timer @ 0.. = TIMER.swap(NO_TIMER, Relaxed) {
                libc::syscall(libc::SYS_timer_delete, timer);
            }
        }
        // ORDERING: pairs with the exchange in `lock`.
        OWNER.store(0, Release);
    }
    change_mask(libc::SIG_SETMASK, mask);
}

const NO_STACK: libc::stack_t =
    libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

unsafe extern "C" fn start(job: *mut c_void) {
    // SAFETY: `run` passes its `Job`, and does not use it meanwhile.
    let job = unsafe { &mut *job.cast::<Job<'_>>() };
    // SAFETY: both are valid, and this thread is not on its alternate stack now.
    unsafe { libc::sigaltstack(&NO_STACK, &raw mut job.alternate) };
    (job.work)();
    change_mask(libc::SIG_SETMASK, u64::MAX);
}

/// Has `signal` sent to this thread if its work takes too long. Call it from that work.
pub(super) fn limit_time(signal: c_int) {
    let mut timer = NO_TIMER;
    // SAFETY: zeros are a valid `sigevent` and `itimerspec`, and every pointer is valid.
    unsafe {
        let (mut event, mut time): (libc::sigevent, libc::itimerspec) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
        event.sigev_notify_thread_id = thread_id() as c_int;
        time.it_value.tv_sec = MAX_WORK_SECONDS;
        let clock = libc::CLOCK_MONOTONIC;
        if libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut timer) == 0 {
            TIMER.store(timer, Relaxed);
            libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const time, 0_usize);
        }
    }
}

/// If this signal handler has interrupted work on the spare stack, returns from that work's `run`.
pub(super) fn abandon_work() {
    if OWNER.load(Relaxed) == this_thread() {
        change_mask(libc::SIG_SETMASK, u64::MAX);
        // SAFETY: by invariant 2 this thread is inside `call_on_stack`, so the frame is live.
        unsafe { leave_stack(FRAME.load(Relaxed)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_hangs_is_abandoned_and_the_stack_can_be_used_again() {
        extern "C" fn on_timer(_: c_int) {
            abandon_work();
        }
        let mut steps = Vec::with_capacity(2);
        // SAFETY: the handler has the plain signature, and no other test uses this signal.
        unsafe { libc::signal(libc::SIGUSR2, on_timer as *const () as usize) };
        run(&mut || {
            steps.push("hangs");
            change_mask(libc::SIG_UNBLOCK, bit(libc::SIGUSR2));
            limit_time(libc::SIGUSR2);
            loop {
                nap();
            }
        });
        run(&mut || steps.push("returns"));
        assert_eq!((steps, change_mask(libc::SIG_BLOCK, 0)), (vec!["hangs", "returns"], 0));
    }
}
