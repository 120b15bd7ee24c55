//! Interrupts a thread at a chosen C library call, as preemption or a signal could.
//!
//! The recorder is linked into this executable, so the definitions here override the C library's.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::{io, process};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// `madvise`, which reserves storage for part of the file.
    Reserve,
    /// `getrusage`, for a CPU sample.
    CpuSample,
    /// `nanosleep` or `clock_nanosleep`, which `thread::sleep` calls.
    Sleep,
    /// `pthread_atfork`, as the recorder registers its handlers.
    #[cfg(target_env = "gnu")]
    Register,
}

type Interruption = (Call, fn());

thread_local!(static PENDING: Cell<Option<Interruption>> = const { Cell::new(None) });

/// Runs `code`, and runs `action` just before the first `call` that `code` makes on this thread.
pub fn interrupt(call: Call, action: fn(), code: impl FnOnce()) {
    PENDING.set(Some((call, action)));
    code();
    if PENDING.take().is_some() {
        // A panic would leave other threads waiting for `action`.
        eprintln!("the recorder never made the {call:?} call");
        process::exit(1);
    }
}

fn run_pending(call: Call) {
    if let Some((_, action)) = PENDING.get().filter(|(awaited, _)| *awaited == call) {
        PENDING.set(None);
        action();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int {
    run_pending(Call::Reserve);
    // SAFETY: the caller upholds the contract of the system call.
    unsafe { libc::syscall(libc::SYS_madvise, address, len, advice) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getrusage(who: c_int, usage: *mut libc::rusage) -> c_int {
    run_pending(Call::CpuSample);
    // SAFETY: as in `madvise`.
    unsafe { libc::syscall(libc::SYS_getrusage, who, usage) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nanosleep(time: usize, left: usize) -> c_int {
    run_pending(Call::Sleep);
    // SAFETY: as in `madvise`.
    unsafe { libc::syscall(libc::SYS_nanosleep, time, left) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(id: c_int, flags: c_int, time: usize, left: usize) -> c_int {
    run_pending(Call::Sleep);
    // SAFETY: as in `madvise`.
    let result = unsafe { libc::syscall(libc::SYS_clock_nanosleep, id, flags, time, left) };
    if result == 0 { 0 } else { io::Error::last_os_error().raw_os_error().unwrap() }
}

#[cfg(target_env = "gnu")]
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_atfork(before: usize, parent: usize, child: usize) -> c_int {
    unsafe extern "C" {
        fn __register_atfork(before: usize, parent: usize, child: usize, library: usize) -> c_int;
    }
    run_pending(Call::Register);
    // SAFETY: as in `madvise`. The library handle may be null, as an executable is never unloaded.
    unsafe { __register_atfork(before, parent, child, 0) }
}
