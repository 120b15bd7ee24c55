//! Interrupts, which are the signals that ask `rte` to stop, and signals to a launched program.
//! A child that is signalled must not have been waited for, or its pid may be reused.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Once};
use std::{mem, ptr};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::os::interrupts::{count_interrupt, note_request_to_program, was_asked_to_end};

/// The last interrupt that did not come from the terminal and is not yet forwarded, or 0.
static TO_FORWARD: AtomicI32 = AtomicI32::new(0);
/// The pid that sent that interrupt.
static SENDER: AtomicI32 = AtomicI32::new(0);

/// Makes SIGINT, SIGTERM and SIGHUP count as interrupts instead of ending the process.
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
    let sender = unsafe { info.si_pid() };
    let is_from_terminal = info.si_signo == SIGINT && sender == 0;
    if !is_from_terminal {
        SENDER.store(sender, Relaxed);
        // ORDERING: pairs with the swap in `forward_interrupt`, which then sees the sender.
        TO_FORWARD.store(info.si_signo, Release);
    }
    if count_interrupt() {
        _ = signal_hook::low_level::emulate_default_handler(info.si_signo);
    }
}

/// Passes on an interrupt that only `rte` received. The terminal's Ctrl-C reaches both processes.
pub fn forward_interrupt(child: &Child) {
    // ORDERING: pairs with the store in `on_interrupt`.
    match TO_FORWARD.swap(0, Acquire) {
        0 => {}
        SIGINT if cfg!(target_os = "macos") && may_be_terminal(SENDER.load(Relaxed)) => {}
        signal => send(child, signal),
    }
}

/// macOS gives the terminal program as the sender of Ctrl-C. Unlike a `kill` command, that program
/// keeps running, is outside our session, and signals only the job in the foreground.
fn may_be_terminal(sender: libc::pid_t) -> bool {
    let Ok(terminal) = File::open("/dev/tty") else { return false };
    // SAFETY: none of these calls touches memory.
    unsafe {
        libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp()
            && ![-1, libc::getsid(0)].contains(&libc::getsid(sender))
    }
}

/// Returns whether the system has a way to ask.
pub fn ask_to_end(child: &Child) -> bool {
    send(child, libc::SIGTERM);
    true
}

pub fn kill(child: &Child) {
    send(child, libc::SIGKILL);
}

/// The exit status as a shell reports it: 128 + N for a process that signal N ended.
pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// The signal that ended a launched program, unless it is one by which that was asked to end.
pub fn unrequested_signal(status: ExitStatus) -> Option<i32> {
    let is_request = |signal: &c_int| [SIGINT, SIGTERM, SIGHUP, libc::SIGKILL].contains(signal);
    status.signal().filter(|signal| !(was_asked_to_end() && is_request(signal)))
}

fn send(child: &Child, signal: c_int) {
    note_request_to_program();
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}
