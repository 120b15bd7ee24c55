//! Ctrl-C and its kin.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::{mem, ptr};

static INTERRUPTS: AtomicU32 = AtomicU32::new(0);
/// The last interrupt that was sent to this process alone, or 0.
static TO_PASS_ON: AtomicI32 = AtomicI32::new(0);
static HAS_SENT: AtomicBool = AtomicBool::new(false);

/// Makes SIGINT, SIGTERM and SIGHUP count as [`interrupts`] instead of ending the process.
pub fn catch_interrupts() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // `nohup` asks that a hang-up change nothing, for us and for a program that we launch.
        if signal != libc::SIGHUP || !is_ignored(signal) {
            catch(signal);
        }
    }
}

/// Makes a write past `ulimit -f` fail as on a full disk, instead of ending the process. A launched
/// program would inherit an ignored signal, but does not inherit a handler.
pub fn survive_size_limit() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: the handler has the signature that `signal` calls for, and touches nothing.
    unsafe { libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize) };
}

/// How often the user has asked to stop.
pub fn interrupts() -> u32 {
    INTERRUPTS.load(Relaxed)
}

/// An interrupt that a launched program has not had, since it did not come from the terminal.
pub fn take_unshared_interrupt() -> Option<c_int> {
    Some(TO_PASS_ON.swap(0, Relaxed)).filter(|&signal| signal != 0)
}

/// Sends a signal to a child that has not been waited for, so that its pid is still its own.
pub fn send(child: &std::process::Child, signal: c_int) {
    HAS_SENT.store(true, Relaxed);
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}

/// Whether a launched program has been asked to end, by the user or because time was up.
pub fn has_told_program_to_end() -> bool {
    interrupts() > 0 || HAS_SENT.load(Relaxed)
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

fn catch(signal: c_int) {
    // SAFETY: zeros are a valid `sigaction`. The handler has the signature that `SA_SIGINFO`
    // calls for, and uses only atomics and plain system calls.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_interrupt as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

extern "C" fn on_interrupt(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`. A terminal's signals have no sender.
    if unsafe { (*info).si_pid() } != 0 || signal != libc::SIGINT {
        TO_PASS_ON.store(signal, Relaxed);
    }
    // Someone who asks a third time is not being heard, as when the output is a stalled pipe.
    if INTERRUPTS.fetch_add(1, Relaxed) >= 2 {
        // SAFETY: both calls are safe in a signal handler and touch no memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
