//! Callbacks from the loader at thread exit, at process exit and when a DLL is unloaded.
//!
//! `atexit` would not serve, since `std::process::exit` bypasses the C library on Windows.

use std::cell::Cell;
use std::ffi::c_void;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceRef;
use windows_sys::Wdk::System::Threading::ThreadQuerySetWin32StartAddress;

use super::thread::{exported, of_this_thread};
use super::wine;
use crate::sys::{Callback, Exit, ProcessHooks};

/// The loader's reasons for a call.
const PROCESS_DETACH: u32 = 0;
const PROCESS_ATTACH: u32 = 1;
const THREAD_ATTACH: u32 = 2;
const THREAD_DETACH: u32 = 3;

/// Windows ends the other threads before it calls the exit hook.
pub(crate) const DO_THREADS_RUN_AT_EXIT: bool = false;

static AT_EXIT: OnceRef<'static, fn(Exit)> = OnceRef::new();

thread_local! {
    static AT_THREAD_EXIT: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// The loader calls the entries of `.CRT$XL*` in the order of their names. The standard library's,
/// which runs thread-local destructors, comes earlier, so those can still record.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static LOADER_CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_loader_call;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

extern "system" fn on_loader_call(module: *mut c_void, reason: u32, _: *mut c_void) {
    match reason {
        PROCESS_ATTACH => wine::call_at_process_exit::<EndOfProcess>(module),
        THREAD_ATTACH => wine::watch_thread(),
        THREAD_DETACH => AT_THREAD_EXIT.take().into_iter().for_each(|callback| callback()),
        PROCESS_DETACH if RtlDllShutdownInProgress() != 0 => EndOfProcess::call(),
        PROCESS_DETACH => exit(Exit::Unload),
        _ => {}
    }
}

struct EndOfProcess;

impl Callback for EndOfProcess {
    fn call() {
        // Unless the program handles it, Ctrl-C ends the process as a clean exit does. But the user
        // may be ending a hang, and wants the file as after a signal on Unix.
        if !is_interrupt_thread() {
            exit(Exit::Process(None));
        }
    }
}

fn exit(exit: Exit) {
    static HAS_EXITED: AtomicBool = AtomicBool::new(false);
    if let Some(at_exit) = AT_EXIT.get().filter(|_| !HAS_EXITED.swap(true, Relaxed)) {
        at_exit(exit);
    }
}

/// Whether Windows created this thread to deliver Ctrl-C, or the closing of the console. A handler
/// of our own would tell too, but adding one waits for any handler that is running.
fn is_interrupt_thread() -> bool {
    let start = of_this_thread(ThreadQuerySetWin32StartAddress, 8) as usize;
    [exported(c"kernelbase", c"CtrlRoutine"), exported(c"ntdll", c"__wine_ctrl_routine")]
        .into_iter()
        .any(|routine| routine.is_some_and(|routine| routine as usize == start))
}

/// Makes the linker include the callback, and the table through which the loader finds it.
fn link_callback() {
    unsafe extern "C" {
        static _tls_used: u8;
    }
    black_box((&LOADER_CALLBACK, &raw const _tls_used));
}

/// Calls `C` when this thread exits, after its thread-local destructors.
pub(crate) fn call_at_thread_exit<C: Callback>() {
    link_callback();
    AT_THREAD_EXIT.set(Some(C::call));
}

/// Registers `H`, which is called once at exit however often it is registered.
pub(crate) fn install_process_hooks<H: ProcessHooks>() {
    // There is no `fork`.
    let _ = (H::after_fork_in_parent, H::after_fork_in_child);
    link_callback();
    _ = AT_EXIT.set(const { &(H::at_exit as fn(Exit)) });
}
