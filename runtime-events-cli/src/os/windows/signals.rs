//! Interrupts, which are the console events that ask `rte` to stop, and the end of a launched program.

use std::os::windows::io::AsRawHandle;
use std::process::{Child, ExitStatus};
use std::sync::Once;
use std::thread;

use windows_sys::Win32::Foundation::{FALSE, STATUS_CONTROL_C_EXIT, TRUE};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_SHUTDOWN_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::TerminateProcess;
use windows_sys::core::BOOL;

use crate::os::interrupts::{count_interrupt, note_request_to_program, was_asked_to_end};

/// Makes Ctrl-C, Ctrl-Break and the closing of the console count as interrupts instead of ending
/// the process.
pub fn catch_interrupts() {
    static REGISTERED: Once = Once::new();
    // SAFETY: `on_event` has the signature of a handler, and may run on any thread.
    REGISTERED.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(on_event), TRUE) });
}

/// Runs on a new thread for each event. `FALSE` passes the event to the default handler, which exits.
extern "system" fn on_event(event: u32) -> BOOL {
    match event {
        CTRL_C_EVENT | CTRL_BREAK_EVENT => BOOL::from(!count_interrupt()),
        CTRL_CLOSE_EVENT | CTRL_SHUTDOWN_EVENT => {
            count_interrupt();
            // Windows ends the process when this returns, or else after five seconds.
            loop {
                thread::park();
            }
        }
        _ => FALSE,
    }
}

/// Windows does not limit the size of a process's files.
pub fn survive_size_limit() {}

/// A console event reaches the launched program too, so there is nothing to pass on.
pub fn forward_interrupt(_child: &Child) {}

/// Returns `false`: Windows cannot ask one process to end. Ctrl-Break could be sent to a program in
/// a process group of its own, but the user's Ctrl-C would then not reach it.
pub fn ask_to_end(_child: &Child) -> bool {
    false
}

pub fn kill(child: &Child) {
    note_request_to_program();
    // SAFETY: `child` keeps its handle open.
    unsafe { TerminateProcess(child.as_raw_handle(), STATUS_CONTROL_C_EXIT as u32) };
}

/// The exit status as a shell reports it, with all of its 32 bits.
pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// The exception code that ended a launched program, unless that was asked to end. It stands in for
/// a signal. Windows reports it as the exit status, so only its range tells it from one.
pub fn unrequested_signal(status: ExitStatus) -> Option<i32> {
    const CPP_EXCEPTION: u32 = 0xE06D_7363;
    let code = status.code()?;
    let is_exception = matches!(
        code as u32,
        0x8000_0001..=0x8000_0004 | 0xC000_0001..=0xC000_FFFF | CPP_EXCEPTION
    );
    let is_requested = was_asked_to_end() && code == STATUS_CONTROL_C_EXIT;
    (is_exception && !is_requested).then_some(code)
}

#[cfg(test)]
mod tests {
    use std::os::windows::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_an_exception_code_stands_for_a_signal() {
        let signal = |code| unrequested_signal(ExitStatus::from_raw(code));
        assert_eq!(signal(0xC000_0005), Some(0xC000_0005_u32 as i32));
        assert_eq!([0, 3, 256, u32::MAX].map(signal), [None; 4]);
    }
}
