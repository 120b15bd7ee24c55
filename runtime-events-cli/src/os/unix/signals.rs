//! Interrupts: the signals that ask `rte` to stop, such as Ctrl-C.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Arc, Once};
use std::{mem, ptr};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static INTERRUPTS: AtomicU32 = AtomicU32::new(0);
/// The last interrupt that did not come from the terminal and is not yet forwarded, or 0.
pub(super) static TO_FORWARD: AtomicI32 = AtomicI32::new(0);

/// Makes SIGINT, SIGTERM and SIGHUP count as [`interrupts`] instead of ending the process.
pub fn catch_interrupts() {
    // A handler that was registered twice would count each interrupt twice.
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // Under `nohup`, SIGHUP must stay ignored, both in `rte` and in a launched program.
            if signal != SIGHUP || !is_ignored(signal) {
                // SAFETY: `on_interrupt` uses only atomics and async-signal-safe calls.
                _ = unsafe { signal_hook_registry::register_sigaction(signal, on_interrupt) };
            }
        }
    });
}

/// Makes a write past `ulimit -f` fail as on a full disk, instead of ending the process.
pub fn survive_size_limit() {
    // A launched program would inherit an ignored signal, but does not inherit a handler.
    _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

/// How many times the user has asked `rte` to stop.
pub fn interrupts() -> u32 {
    INTERRUPTS.load(Relaxed)
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

fn on_interrupt(info: &libc::siginfo_t) {
    // SAFETY: the kernel sets `si_pid` for these signals: to the sender, or to 0 for a terminal.
    let is_from_terminal = info.si_signo == SIGINT && unsafe { info.si_pid() } == 0;
    if !is_from_terminal {
        TO_FORWARD.store(info.si_signo, Relaxed);
    }
    // A third interrupt means that `rte` is stuck, for example on a stalled output pipe.
    if INTERRUPTS.fetch_add(1, Relaxed) >= 2 {
        _ = signal_hook::low_level::emulate_default_handler(info.si_signo);
    }
}
