//! A forked child records to its own file, and leaves its parent's file alone.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Duration;
use std::{future, thread};

use runtime_events::runtime::Lifecycle;
use runtime_events::{Config, is_active, path, pause, register, resume, spanned, start};

use crate::support::{
    Call, Dump, Number, TestDir, Work, count_to, interrupt, numbers_below, os, program,
    ring_folder, send,
};

#[test]
fn parent_and_child_each_have_a_file_and_a_lifecycle_record() {
    let dir = TestDir::new();
    let main = || {
        Config::new().dir(ring_folder()).ring_size(64 << 10).preserve(true).start().unwrap();
        Number(1).emit();
        send(os::in_fork(|| Number(2).emit()));
        Number(3).emit();
    };
    let ended = program(&dir, main).unset("START").unset("DIR").unset("PRESERVE").run();
    let (parent, child) = (ended.dump(), Dump::read(&dir.ring_file(ended.number() as u32)));
    assert_eq!((parent.numbers(), child.numbers()), (vec![1, 3], vec![2]));
    assert_eq!(parent.lifecycle(Lifecycle::ForkParent).len(), 1);
    assert_eq!(child.lifecycle(Lifecycle::ForkChild)[0].number, Some(ended.pid.into()));
    assert_eq!(u64::from(child.records[0].tid), ended.number());
    assert_eq!(child.info.ring_bytes, 64 << 10);
}

#[test]
fn a_childs_exit_leaves_the_parents_file_as_it_was() {
    let main = || {
        count_to(10);
        os::in_fork(|| ());
        os::in_fork(|| {
            count_to(50_000);
            pause();
        });
        // SAFETY: this raw fork skips the fork handlers, which is sound with only one thread.
        match unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } {
            0 => process::exit(0),
            pid => assert_eq!(os::wait(pid as u32), 0),
        }
        let dump = Dump::current();
        assert_eq!((dump.accounted(), dump.status.alive, dump.status.paused), (10, true, false));
        assert!(dump.lifecycle(Lifecycle::RingStop).is_empty());
        assert_eq!(os::names_in(&ring_folder()).len(), 1);
    };
    program(&TestDir::new(), main).unset("PRESERVE").run();
}

#[test]
fn a_fork_and_an_exec_leave_nothing_behind() {
    let dir = TestDir::new();
    let main = || {
        let _work = Work(1).enter();
        os::in_fork(|| panic!("{}", Command::new("true").exec()));
        assert!(Command::new("true").status().unwrap().success());
    };
    let ended = program(&dir, main).run();
    assert_eq!(dir.files(), [format!("{}.events", ended.pid)]);
}

#[test]
fn surviving_children_do_not_make_a_dead_parent_look_alive() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        os::fork(|| {
            send("forked");
            _ = std::io::read_to_string(std::io::stdin());
        });
        #[allow(clippy::zombie_processes, reason = "the shell must outlive this process")]
        Command::new("sh").args(["-c", "echo spawned; read line"]).spawn().unwrap();
        os::raise(libc::SIGKILL);
    };
    let mut parent = program(&dir, main).spawn();
    parent.read_line();
    parent.read_line();
    assert_eq!(os::wait_without_reaping(parent.pid), libc::SIGKILL);
    assert!(!Dump::read(&dir.ring_file(parent.pid)).status.alive);
    parent.kill();
}

#[test]
fn guards_and_futures_from_before_a_fork_do_nothing_in_the_child() {
    let main = || {
        let context = &mut Context::from_waker(Waker::noop());
        let guard = Work(1).enter();
        let mut waiting = Box::pin(spanned!("test.future", future::pending::<()>()));
        _ = waiting.as_mut().poll(context);
        let Some(child) = os::fork_here() else {
            let own = Work(2).enter();
            _ = waiting.as_mut().poll(context);
            drop((guard, waiting));
            assert_eq!(Dump::current().open_spans(), 1);
            drop(own);
            let dump = Dump::current();
            return assert_eq!((dump.names(), dump.accounted()), (vec!["test.work"; 2], 2));
        };
        assert_eq!(os::wait(child), 0);
        drop((waiting, guard));
        assert_eq!((Dump::current().records.len(), Dump::current().open_spans()), (5, 0));
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn a_daemon_records_the_pid_that_forked_it() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        os::in_fork(|| {
            let intermediate = process::id();
            os::fork(|| {
                Number(intermediate.into()).emit();
                send(path().unwrap().display());
            });
        });
    };
    let dump = Dump::read(program(&dir, main).run().stdout.trim().as_ref());
    assert_eq!(dump.lifecycle(Lifecycle::ForkChild)[0].number, Some(dump.numbers()[0]));
}

#[test]
fn a_child_inherits_the_pause() {
    let main = || {
        pause();
        os::in_fork(|| {
            Number(1).emit();
            assert!(!is_active());
            resume();
            Number(2).emit();
            assert_eq!(Dump::current().numbers(), [2]);
        });
        assert!(!is_active());
    };
    program(&TestDir::new(), main).run();
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn a_child_can_record_whatever_the_parents_other_threads_were_doing() {
    let main = || {
        start().unwrap();
        thread::spawn(|| count_to(u64::MAX));
        thread::spawn(|| (0..u64::MAX).for_each(|_| _ = register::<u8>("test.contended")));
        for _ in 0..30 {
            os::in_fork(|| {
                register::<u8>("test.own").unwrap().write(&1);
                thread::spawn(|| Number(2).emit()).join().unwrap();
                assert_eq!(Dump::current().numbers(), [1, 2]);
            });
        }
    };
    program(&TestDir::new(), main).unset("PRESERVE").run();
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn a_fork_does_not_use_up_the_childs_data_limit() {
    let main = || {
        os::set_limit(libc::RLIMIT_DATA, 200 << 20);
        let _work = Work(1).enter();
        os::in_fork(|| {
            assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains(".events"));
            std::hint::black_box(Vec::<u8>::with_capacity(100 << 20));
            count_to(1);
            assert_eq!(Dump::current().numbers(), [0]);
        });
        assert_eq!(Dump::current().open_spans(), 1);
    };
    program(&TestDir::new(), main).run();
    program(&TestDir::new(), main).set("RING_SIZE", "256M").set("MAX_THREADS", "2").run();
}

#[test]
fn a_signal_handler_may_fork_in_the_middle_of_a_probe() {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    extern "C" fn fork_now(_: i32) {
        match os::fork_here() {
            Some(child) => {
                assert_eq!(os::wait(child), 0);
                FORKS.fetch_add(1, Relaxed);
            }
            None => IS_CHILD.store(true, Relaxed),
        }
    }
    let main = || {
        Number(0).emit();
        os::set_handler(libc::SIGVTALRM, fork_now);
        os::set_timer(libc::ITIMER_VIRTUAL, 1_000);
        let mut written = 1;
        while FORKS.load(Relaxed) < 30 && !IS_CHILD.load(Relaxed) {
            Number(written).emit();
            written += 1;
        }
        os::set_timer(libc::ITIMER_VIRTUAL, 0);
        if IS_CHILD.load(Relaxed) {
            count_to(1_000);
            assert!(Dump::current().numbers().ends_with(&numbers_below(1_000)));
        } else {
            let dump = Dump::current();
            assert_eq!(dump.accounted(), written);
            assert!(dump.numbers().windows(2).all(|pair| pair[0] + 1 == pair[1]));
        }
    };
    program(&TestDir::new(), main).unset("PRESERVE").run();
}

#[test]
fn a_child_forked_on_the_cold_path_stops_using_its_parents_ring() {
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    fn fork_now() {
        match os::fork_here() {
            Some(child) => assert_eq!(os::wait(child), 0),
            None => {
                IS_CHILD.store(true, Relaxed);
                // Start now, so that the child's next probe runs while the renewed clock anchor is
                // still valid, and therefore takes the hot path.
                start().unwrap();
            }
        }
    }
    fn sampled() {
        // A lone event is sampled only after 10 ms.
        thread::sleep(Duration::from_millis(11));
        Number(7).emit();
    }
    let main = || {
        (0..5).for_each(|_| sampled());
        interrupt(Call::CpuSample, fork_now, sampled);
        count_to(3);
        let before = vec![7; if IS_CHILD.load(Relaxed) { 0 } else { 6 }];
        assert_eq!(Dump::current().numbers(), [before, numbers_below(3)].concat());
    };
    program(&TestDir::new(), main).unset("PRESERVE").run();
}

#[test]
#[cfg(target_env = "gnu")]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn fork_and_exit_handlers_run_once_even_if_a_thread_stalls_while_starting() {
    static BARRIER: std::sync::Barrier = std::sync::Barrier::new(2);
    fn stall_a_start() -> thread::JoinHandle<()> {
        let stall = || (0..2).for_each(|_| _ = BARRIER.wait());
        let stalled = thread::spawn(move || interrupt(Call::Register, stall, || count_to(1)));
        BARRIER.wait();
        count_to(1);
        stalled
    }
    fn fork_and_record() {
        let parent = process::id();
        os::in_fork(|| {
            Number(7).emit();
            let dump = Dump::current();
            assert_eq!(dump.numbers(), [7]);
            assert_eq!(dump.lifecycle(Lifecycle::ForkChild)[0].number, Some(parent.into()));
        });
    }
    let dir = TestDir::new();
    program(&dir, || drop(stall_a_start())).unset("PRESERVE").run();
    assert!(dir.files().iter().all(|name| name.starts_with('.')), "{:?}", dir.files());

    let main = || {
        let stalled = stall_a_start();
        fork_and_record();
        BARRIER.wait();
        stalled.join().unwrap();
        fork_and_record();
    };
    let dump = program(&dir, main).run().dump();
    let counts =
        [Lifecycle::ForkParent, Lifecycle::RingStop].map(|kind| dump.lifecycle(kind).len());
    assert_eq!((dump.numbers(), counts), (vec![0, 0], [2, 1]));
}
