//! Wine tells DLLs that the process is exiting, but unlike Windows does not tell the program itself.
//! It does call the destructors of fiber-local storage then, so those stand in.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use windows_sys::Wdk::System::Threading::ThreadAmILastThread;
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::System::Threading::{FLS_OUT_OF_INDEXES, FlsAlloc, FlsSetValue};

use super::thread::{exported, of_this_thread};
use crate::sys::Callback;

/// Set before the program has a second thread.
static KEY: AtomicU32 = AtomicU32::new(FLS_OUT_OF_INDEXES);

/// If `module` is a program under Wine, calls `C` when a watched thread exits the process.
pub(super) fn call_at_process_exit<C: Callback>(module: *mut c_void) {
    extern "system" fn destructor<C: Callback>(_: *const c_void) {
        // An exit ends the other threads first.
        if of_this_thread(ThreadAmILastThread, 4) != 0 {
            C::call();
        }
    }
    // SAFETY: null names the program, whose code is never unloaded.
    unsafe {
        let is_wine = || exported(c"ntdll", c"wine_get_version").is_some();
        if module == GetModuleHandleW(ptr::null()) && is_wine() {
            KEY.store(FlsAlloc(Some(destructor::<C>)), Relaxed);
        }
    }
    watch_thread();
}

pub(super) fn watch_thread() {
    let key = KEY.load(Relaxed);
    if key != FLS_OUT_OF_INDEXES {
        // SAFETY: the key is ours, and the value is never used as a pointer.
        unsafe { FlsSetValue(key, ptr::dangling()) };
    }
}
