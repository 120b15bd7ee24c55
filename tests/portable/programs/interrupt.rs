//! `portable_interrupt PID`: interrupts a process as Ctrl-C would.

fn main() {
    interrupt(std::env::args().nth(1).unwrap().parse().unwrap());
}

#[cfg(unix)]
fn interrupt(pid: libc::pid_t) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(pid, libc::SIGINT) }, 0);
}

/// Ctrl-C goes to every process of a console, and only one of those can send it. So the target
/// must have a console of its own, which this program joins.
#[cfg(windows)]
fn interrupt(pid: u32) {
    use windows_sys::Win32::System::Console::{
        AttachConsole, CTRL_C_EVENT, FreeConsole, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
    };

    let check = |status| assert_ne!(status, 0, "{}", std::io::Error::last_os_error());
    // SAFETY: none of these calls touches memory.
    unsafe {
        FreeConsole();
        check(AttachConsole(pid));
        // Makes this process ignore the event.
        check(SetConsoleCtrlHandler(None, 1));
        check(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0));
    }
}
