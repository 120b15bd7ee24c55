//! Two copies of the library in one process.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Barrier;
use std::{env, fs, process, ptr, thread};

use runtime_events::tools::{Ending, HAS_NATIVE_FRAMES, files_in};

use crate::support::{Dump, Number, TestDir, os, program, ring_folder};

const FILE_NAME: &str = "libruntime_events_test_plugin.so";

struct Plugin {
    handle: *mut c_void,
    record: extern "C" fn(u64),
}

impl Plugin {
    fn load() -> Self {
        let path = os::c_path(&env::current_exe().unwrap().with_file_name(FILE_NAME));
        // SAFETY: both names are C strings, and the plugin's function has this type.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!handle.is_null(), "cannot load {path:?}");
            let record = libc::dlsym(handle, c"plugin_record".as_ptr());
            Self { handle, record: std::mem::transmute::<*mut c_void, extern "C" fn(u64)>(record) }
        }
    }

    fn unload(self) {
        // SAFETY: the handle is open, and no thread is in the plugin's code.
        assert_eq!(unsafe { libc::dlclose(self.handle) }, 0);
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(FILE_NAME));
    }
}

fn second_file() -> PathBuf {
    ring_folder().join(format!("{}.1.events", process::id()))
}

#[test]
fn both_copies_record_and_the_plugins_threads_outlive_it() {
    let dir = TestDir::new();
    let main = || {
        Number(1).emit();
        let plugin = Plugin::load();
        let (record, barrier) = (plugin.record, Barrier::new(2));
        record(2);
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                record(3);
                barrier.wait();
                barrier.wait();
                Number(4).emit();
            });
            barrier.wait();
            assert!(Dump::read(&second_file()).status.alive);
            plugin.unload();
            barrier.wait();
            worker.join().unwrap();
        });
        let dump = Dump::read(&second_file());
        assert_eq!((dump.names(), dump.numbers()), (vec!["plugin.call"; 2], vec![2, 3]));
        assert_eq!((dump.status.alive, dump.status.ending), (false, Ending::Preserved));
        let binary = dump.info.binary.as_ref().map(|binary| binary.path.ends_with(FILE_NAME));
        assert_eq!(binary, HAS_NATIVE_FRAMES.then_some(true));
        // A fork and a panic would crash if the unloaded plugin had left a hook installed.
        os::in_fork(|| ());
        std::panic::catch_unwind(|| panic!("after the plugin")).unwrap_err();
    };
    let ended = program(&dir, main).output();
    assert!(ended.status.success(), "{ended:?}");
    assert_eq!(ended.dump().numbers(), [1, 4]);
}

/// A handle from the plugin's own standard library would have a destructor in the unloaded code.
#[test]
fn a_plugin_does_not_ask_its_standard_library_for_the_name_of_a_host_thread() {
    let main = || {
        let work = || {
            // This runs before the Rust runtime, so give the thread the signal stack that it would.
            // SAFETY: the mapping is new, and is never unmapped.
            unsafe {
                const AT_MINSIGSTKSZ: libc::c_ulong = 51;
                let ss_size = libc::SIGSTKSZ.max(libc::getauxval(AT_MINSIGSTKSZ) as usize);
                let access = libc::PROT_READ | libc::PROT_WRITE;
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                let ss_sp = libc::mmap(ptr::null_mut(), ss_size, access, flags, -1, 0);
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size }, ptr::null_mut());
            }
            Number(1).emit();
            let plugin = Plugin::load();
            (plugin.record)(2);
            plugin.unload();
        };
        let builder = thread::Builder::new().name("a-thread-of-the-host".into());
        builder.spawn(work).unwrap().join().unwrap();
        assert_eq!(Dump::read(&second_file()).records[0].thread, "a-thread-of-the");
    };
    let dir = TestDir::new();
    assert_eq!(program(&dir, main).run().dump().records[0].thread, "a-thread-of-the-host");
}

#[test]
fn reloading_a_plugin_leaves_no_file_descriptor_or_storage() {
    let main = || {
        let descriptors = || os::names_in("/proc/self/fd".as_ref()).len();
        let before = descriptors();
        for round in 0..10 {
            let plugin = Plugin::load();
            (plugin.record)(round);
            assert_eq!(Dump::read(&files_in(&ring_folder()).unwrap()[0]).numbers(), [round]);
            plugin.unload();
        }
        assert_eq!((descriptors(), os::names_in(&ring_folder()).len()), (before, 0));
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(".events"));
    };
    program(&TestDir::new(), main).unset("PRESERVE").set("MAX_THREADS", "4").run();
}

#[test]
fn both_copies_handle_a_fork_and_keep_their_files_after_a_panic() {
    let dir = TestDir::new();
    let main = || {
        Number(1).emit();
        let plugin = Plugin::load();
        (plugin.record)(2);
        os::in_fork(|| {
            Number(3).emit();
            (plugin.record)(4);
            assert_eq!(Dump::read(&second_file()).numbers(), [4]);
        });
        panic!("in the host");
    };
    let ended = program(&dir, main).unset("PRESERVE").output();
    assert!(ended.stderr.contains("in the host") && dir.files().len() == 2, "{ended:?}");
    let plugin_file = dir.ring_folder().join(format!("{}.1.events", ended.pid));
    assert_eq!(Dump::read(&plugin_file).numbers(), [2]);
}
