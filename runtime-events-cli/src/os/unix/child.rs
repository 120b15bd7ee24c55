//! Stops a launched program. The child must not have been waited for, or its pid may be reused.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::signals::{TO_FORWARD, interrupts};

static HAS_SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Passes on an interrupt that only `rte` received. The terminal's Ctrl-C reaches both processes.
pub fn forward_interrupt(child: &Child) {
    if let signal @ 1.. = TO_FORWARD.swap(0, Relaxed) {
        send(child, signal);
    }
}

pub fn ask_to_end(child: &Child) {
    send(child, libc::SIGTERM);
}

pub fn kill(child: &Child) {
    send(child, libc::SIGKILL);
}

/// Whether the launched program has been asked to end, by the user or by `rte`.
pub fn has_told_program_to_end() -> bool {
    interrupts() > 0 || HAS_SIGNALLED.load(Relaxed)
}

/// The exit status as a shell reports it: 128 + N for a process that signal N ended.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn send(child: &Child, signal: libc::c_int) {
    HAS_SIGNALLED.store(true, Relaxed);
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}
