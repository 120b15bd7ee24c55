//! Callbacks from libc at thread exit, at process exit and around `fork`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sys::{Callback, Exit, ProcessHooks};

pub(crate) const DO_THREADS_RUN_AT_EXIT: bool = true;

/// Calls `C` when this thread exits, after its thread-local destructors.
#[cfg(target_os = "linux")]
pub(crate) fn call_at_thread_exit<C: Callback>() {
    unsafe extern "C" fn destructor<C: Callback>(round: *mut c_void) {
        // Waiting for the second round of destructors lets those of other keys record too.
        if round.addr() > 1 || !thread_key::set(destructor::<C>, 2) {
            C::call();
        }
    }
    thread_key::set(destructor::<C>, 1);
}

/// Calls `C` when this thread exits, before the destructors of the thread-locals that it already
/// has. A pthread key's destructor would run later, but after macOS has freed the thread-locals.
#[cfg(target_os = "macos")]
pub(crate) fn call_at_thread_exit<C: Callback>() {
    unsafe extern "C" {
        fn _tlv_atexit(destructor: unsafe extern "C" fn(*mut u8), argument: *mut u8);
    }
    unsafe extern "C" fn destructor<C: Callback>(_: *mut u8) {
        C::call();
    }
    // SAFETY: the first call has no arguments, and the destructor ignores its own.
    unsafe {
        // `exit` runs these destructors before its handlers, which must still be able to record.
        if libc::pthread_main_np() == 0 {
            _tlv_atexit(destructor::<C>, ptr::null_mut());
        }
    }
}

#[cfg(target_os = "linux")]
mod thread_key {
    use std::ffi::c_void;
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::{AcqRel, Acquire};

    const NOT_CREATED: u32 = u32::MAX;
    const DELETED: u32 = u32::MAX - 1;
    // ORDERING: every access pairs with the exchange in `set`, so a key is used only once created.
    static KEY: AtomicU32 = AtomicU32::new(NOT_CREATED);

    pub(super) fn set(destructor: unsafe extern "C" fn(*mut c_void), value: usize) -> bool {
        let mut key = 0;
        // SAFETY: `key` is valid for writes, and only a key that was just created is deleted. The
        // value is never used as a pointer.
        unsafe {
            if KEY.load(Acquire) == NOT_CREATED
                && libc::pthread_key_create(&raw mut key, Some(destructor)) == 0
                && KEY.compare_exchange(NOT_CREATED, key, AcqRel, Acquire).is_err()
            {
                libc::pthread_key_delete(key);
            }
            key = KEY.load(Acquire);
            key < DELETED
                && libc::pthread_setspecific(key, std::ptr::without_provenance(value)) == 0
        }
    }

    /// Stops exiting threads from calling into a library that has been unloaded.
    pub(super) fn delete() {
        let key = KEY.swap(DELETED, AcqRel);
        if key < DELETED {
            // SAFETY: the key is ours, and the swap lets it be deleted only once.
            unsafe { libc::pthread_key_delete(key) };
        }
    }
}

static IS_UNLOADING: AtomicBool = AtomicBool::new(false);

/// Distinguishes unloading from exiting: a library's destructors run before its exit handlers when
/// it is unloaded, and after them when the process exits.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destructor() {
        IS_UNLOADING.store(true, Relaxed);
    }
    destructor
};

/// Registers `H`. If the code that contains `H` is unloaded, libc drops the registration.
///
/// However often `H` is registered, it is called once per fork and once at exit.
pub(crate) fn install_process_hooks<H: ProcessHooks>() {
    static HAS_EXITED: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_FORKING: Cell<bool> = const { Cell::new(false) });
    unsafe extern "C" {
        static __dso_handle: c_void;
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void, c_int),
            argument: *mut c_void,
            library: *const c_void,
        ) -> c_int;
    }
    extern "C" fn at_exit<H: ProcessHooks>(_: *mut c_void, status: c_int) {
        if HAS_EXITED.swap(true, Relaxed) {
            return;
        }
        // Only glibc passes the status; elsewhere this is whatever the register held.
        let status = cfg!(target_env = "gnu").then_some(status as u8);
        let exit = if IS_UNLOADING.load(Relaxed) { Exit::Unload } else { Exit::Process(status) };
        super::uncancelled(|| H::at_exit(exit));
        #[cfg(target_os = "linux")]
        thread_key::delete();
    }
    extern "C" fn before_fork() {
        IS_FORKING.set(true);
    }
    extern "C" fn in_parent<H: ProcessHooks>() {
        if IS_FORKING.take() {
            H::after_fork_in_parent();
        }
    }
    extern "C" fn in_child<H: ProcessHooks>() {
        if IS_FORKING.take() {
            super::uncancelled(H::after_fork_in_child);
        }
    }
    // SAFETY: the handlers ignore their pointer, and `__dso_handle` identifies their library.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent::<H>), Some(in_child::<H>));
        __cxa_atexit(at_exit::<H>, ptr::null_mut(), &raw const __dso_handle);
    }
}
