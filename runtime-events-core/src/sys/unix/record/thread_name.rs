//! The name of the current thread.
//!
//! Linux keeps only 15 bytes of a name. The rest is in the standard library's handle for the
//! thread, but `thread::current()` allocates if the thread has no handle yet, and panics once the
//! handle is destroyed. A probe may do neither, so it first makes sure that the handle exists.

use super::process::until_nul;
use crate::format::ring::ThreadName;

pub(crate) fn thread_name() -> ThreadName {
    let mut buffer = [0_u8; 64];
    // SAFETY: the buffer is valid for the length given.
    unsafe {
        libc::pthread_getname_np(libc::pthread_self(), buffer.as_mut_ptr().cast(), buffer.len())
    };
    let name = until_nul(&buffer);
    #[cfg(target_os = "linux")]
    if name.len() == ThreadName::SHORT_BYTES && linux::has_std_handle() {
        let thread = std::thread::current();
        // If the names disagree, the program has renamed the thread.
        if let Some(whole) = thread.name().filter(|whole| whole.as_bytes().starts_with(name)) {
            return ThreadName::new(crate::text::prefix(whole, ThreadName::MAX_BYTES).as_bytes());
        }
    }
    ThreadName::new(name)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{mem, ptr, slice};

    use super::super::thread_id;

    #[cfg(target_pointer_width = "64")]
    type ProgramHeader = libc::Elf64_Phdr;
    #[cfg(target_pointer_width = "32")]
    type ProgramHeader = libc::Elf32_Phdr;

    /// The auxiliary vector's entry for the smallest usable signal stack.
    const AT_MINSIGSTKSZ: libc::c_ulong = 51;
    const SMALLEST_PAGE: usize = 4096;

    /// Whether this thread is running a closure that our copy of the standard library spawned.
    /// The standard library has no way to ask, so this goes by the traces that it leaves.
    pub(super) fn has_std_handle() -> bool {
        // The main thread has the same signal stack, but gets its handle only on demand.
        thread_id() != std::process::id()
            && has_std_signal_stack()
            // Older versions of Rust set up that stack a moment before the handle, and only a
            // signal handler can run in between.
            && !may_be_in_signal_handler()
            // A plugin has its own copy, which knows nothing of the host's threads.
            && is_in_executable()
    }

    /// To report stack overflows, the standard library maps a signal stack of this size for each
    /// thread that it spawns. It removes the stack before the thread's destructors run.
    fn has_std_signal_stack() -> bool {
        // SAFETY: zeros are a valid `stack_t`, and with no new stack the call only fills it in.
        let (stack, smallest) = unsafe {
            let mut stack: libc::stack_t = mem::zeroed();
            libc::sigaltstack(ptr::null(), &raw mut stack);
            (stack, libc::getauxval(AT_MINSIGSTKSZ) as usize)
        };
        stack.ss_flags == 0
            && stack.ss_size == libc::SIGSTKSZ.max(smallest)
            && stack.ss_sp.addr() % SMALLEST_PAGE == 0
    }

    /// A signal is blocked while its handler runs, unless the handler has `SA_NODEFER`.
    fn may_be_in_signal_handler() -> bool {
        // SAFETY: zeros are a valid `sigset_t`, and with no new mask the call only fills it in.
        unsafe {
            let mut blocked: libc::sigset_t = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &raw mut blocked);
            (1..=libc::SIGRTMAX()).any(|signal| libc::sigismember(&raw const blocked, signal) == 1)
        }
    }

    /// Whether this code is in the program itself. Unlike `dladdr`, this takes no lock.
    fn is_in_executable() -> bool {
        // SAFETY: the kernel maps the executable's program headers for the life of the process,
        // and these two entries give their address and number.
        let (address, headers) = unsafe {
            let [address, count] =
                [libc::AT_PHDR, libc::AT_PHNUM].map(|key| libc::getauxval(key) as usize);
            if address == 0 {
                return false;
            }
            (
                address,
                slice::from_raw_parts(
                    ptr::with_exposed_provenance::<ProgramHeader>(address),
                    count,
                ),
            )
        };
        let of_type = |ty| headers.iter().filter(move |header| header.p_type == ty);
        // A static executable may not list its own headers, but it cannot have a Rust host either.
        let Some(own) = of_type(libc::PT_PHDR).next() else {
            return of_type(libc::PT_INTERP).next().is_none();
        };
        let load_offset = address.wrapping_sub(own.p_vaddr as usize);
        let here = (is_in_executable as *const ()).addr().wrapping_sub(load_offset);
        of_type(libc::PT_LOAD)
            .any(|part| here.wrapping_sub(part.p_vaddr as usize) < part.p_memsz as usize)
    }
}
