//! The ways in which a process, a thread or a DLL ends on Windows.

use std::ffi::c_void;
use std::sync::{Barrier, mpsc};
use std::{mem, process, thread};

use runtime_events::tools::{Ending, files_of_pid};
use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress, LoadLibraryW};
use windows_sys::{s, w};

use crate::support::{
    Dump, Number, TestDir, Work, count_to, numbers_below, os, program, ring_folder, send,
    wait_for_test,
};

/// Presses Ctrl-C in this process's console.
fn interrupt() {
    // SAFETY: the calls take no pointers.
    unsafe {
        // A parent may have turned Ctrl-C off.
        SetConsoleCtrlHandler(None, 0);
        assert_ne!(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0), 0);
    }
}

#[test]
fn a_crash_a_kill_or_an_interrupt_keeps_every_completed_record_and_the_open_spans() {
    fn die(death: fn()) {
        let _work = Work(1).enter();
        count_to(5_000);
        death();
        loop {
            thread::park();
        }
    }
    fn access_violation() {
        // SAFETY: deliberately unsound. The test needs the fault, and runs in its own process.
        unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) };
    }
    let deaths: [(fn(), _); 4] = [
        (|| die(|| process::abort()), "abort"),
        (|| die(access_violation), "access violation"),
        (|| die(os::kill_self), "kill"),
        (|| die(interrupt), "interrupt"),
    ];
    for (main, death) in deaths {
        let dir = TestDir::new();
        let dump = program(&dir, main).unset("PRESERVE").with_own_console().output().dump();
        assert_eq!(dump.numbers(), numbers_below(5_000), "{death}");
        assert_eq!((dump.status.alive, dump.status.ending), (false, Ending::Unknown), "{death}");
        assert_eq!(dump.stacks[0].frames[0].event.name(), "test.work");
    }
}

#[test]
fn an_interrupt_that_the_program_handles_leads_to_a_clean_exit() {
    static HANDLED: Barrier = Barrier::new(2);
    extern "system" fn handler(_event: u32) -> i32 {
        HANDLED.wait();
        1
    }
    let main = || {
        // SAFETY: the handler has the right signature, and is never unloaded.
        unsafe { SetConsoleCtrlHandler(Some(handler), 1) };
        count_to(1);
        interrupt();
        HANDLED.wait();
    };
    let dir = TestDir::new();
    program(&dir, main).unset("PRESERVE").with_own_console().run();
    assert!(dir.files().is_empty());
}

#[test]
fn a_running_process_is_found_by_its_pid_in_any_folder() {
    let main = || {
        let (sender, receiver) = mpsc::channel();
        let worker = thread::Builder::new().name("a worker with a long nämé".into());
        let work = move || {
            count_to(1);
            sender.send(os::thread_id()).unwrap();
        };
        worker.spawn(work).unwrap().join().unwrap();
        send(receiver.recv().unwrap());
        wait_for_test();
    };
    let dir = TestDir::new();
    let mut child = program(&dir, main).spawn();
    child.read_line();
    let files = files_of_pid(child.pid).unwrap();
    assert_eq!(files.len(), 1);
    let dump = Dump::read(&files[0]);
    assert!(dump.status.alive && dump.info.program.starts_with("production-"));
    assert_eq!((dump.info.pid, dump.info.parent_pid), (child.pid, Some(process::id())));
    assert_eq!(dump.records[0].thread, "a worker with a long nämé");
    assert!(!child.kill().dump().status.alive);
}

#[test]
fn a_dll_records_in_a_file_of_its_own_and_its_threads_outlive_it() {
    let main = || {
        let name = w!("runtime_events_test_plugin.dll");
        let file = ring_folder().join(format!("{}.1.events", process::id()));
        Number(1).emit();
        // SAFETY: the names end with a NUL, and the plugin's function has this type.
        let (plugin, record) = unsafe {
            let plugin = LoadLibraryW(name);
            let found = GetProcAddress(plugin, s!("plugin_record")).unwrap() as *const c_void;
            (plugin, mem::transmute::<*const c_void, extern "C" fn(u64)>(found))
        };
        record(2);
        let barrier = Barrier::new(2);
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                record(3);
                barrier.wait();
                barrier.wait();
                Number(4).emit();
            });
            barrier.wait();
            assert!(Dump::read(&file).status.alive);
            // SAFETY: the handle is open, and no thread is in the plugin's code.
            assert!(unsafe { FreeLibrary(plugin) != 0 && GetModuleHandleW(name).is_null() });
            barrier.wait();
            worker.join().unwrap();
        });
        let dump = Dump::read(&file);
        assert_eq!(dump.numbers(), [2, 3]);
        assert_eq!((dump.status.alive, dump.status.ending), (false, Ending::Preserved));
    };
    assert_eq!(program(&TestDir::new(), main).run().dump().numbers(), [1, 4]);
}
