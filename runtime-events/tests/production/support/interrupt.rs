//! Stops a thread at a chosen call into the C library, as a scheduler or a signal could.
//!
//! The recorder is linked into this executable, so its calls come to the definitions here.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::process;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// `madvise`, which gives a part of the file its storage.
    Reserve,
    /// `getrusage`, for a CPU sample.
    Sample,
    /// `pthread_atfork`, as the recorder registers its handlers.
    #[cfg(target_env = "gnu")]
    Register,
}

type Interruption = (Call, fn());

thread_local!(static PENDING: Cell<Option<Interruption>> = const { Cell::new(None) });

/// Runs `code`, and `action` just before the first such call that it makes on this thread.
pub fn interrupt(call: Call, action: fn(), code: impl FnOnce()) {
    PENDING.set(Some((call, action)));
    code();
    if PENDING.take().is_some() {
        // A panic would leave other threads waiting for `action`.
        eprintln!("the recorder never came to {call:?}");
        process::exit(1);
    }
}

fn come_to(call: Call) {
    if let Some((_, action)) = PENDING.get().filter(|(awaited, _)| *awaited == call) {
        PENDING.set(None);
        action();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int {
    come_to(Call::Reserve);
    // SAFETY: the caller's promises are the same.
    unsafe { libc::syscall(libc::SYS_madvise, address, len, advice) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getrusage(who: c_int, usage: *mut libc::rusage) -> c_int {
    come_to(Call::Sample);
    // SAFETY: as in `madvise`.
    unsafe { libc::syscall(libc::SYS_getrusage, who, usage) as c_int }
}

#[cfg(target_env = "gnu")]
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_atfork(before: usize, parent: usize, child: usize) -> c_int {
    unsafe extern "C" {
        fn __register_atfork(before: usize, parent: usize, child: usize, library: usize) -> c_int;
    }
    come_to(Call::Register);
    // SAFETY: as in `madvise`. An executable's handlers need no library to be unloaded with.
    unsafe { __register_atfork(before, parent, child, 0) }
}
