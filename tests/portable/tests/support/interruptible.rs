//! Ctrl-C for one `rte`, which reaches neither the tests nor the terminal that they run in.

use std::process::Command;

use super::{Run, Running, Sandbox, rte_program};

/// Starts `rte ARGS`, so that [`interrupt`] can reach it.
pub fn start_interruptible(sandbox: &Sandbox, args: &[&str]) -> Running {
    let mut command = sandbox.command(rte_program());
    #[cfg(windows)]
    give_own_console(&mut command);
    Running::start(command.args(args))
}

#[track_caller]
pub fn interrupt(rte: &Running) {
    Run::of(Command::new(env!("CARGO_BIN_EXE_portable_interrupt")).arg(rte.pid())).text();
}

#[cfg(windows)]
fn give_own_console(command: &mut Command) {
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
    use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

    // Whatever started the tests may have made them ignore Ctrl-C, which children inherit.
    // SAFETY: the call touches no memory.
    unsafe { SetConsoleCtrlHandler(None, 0) };
    command.creation_flags(CREATE_NO_WINDOW);
}
