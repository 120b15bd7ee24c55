//! A forked child has a file of its own, and leaves its parent's alone.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Duration;
use std::{future, thread};

use runtime_events::runtime::Lifecycle;
use runtime_events::{Config, is_active, path, pause, register, resume, spanned, start};

use crate::support::{
    Call, Log, Number, Scene, Work, count_to, interrupt, numbers_below, os, own_folder, program,
    say,
};

#[test]
fn both_sides_have_their_own_file_and_lifecycle_record() {
    let scene = Scene::new();
    let main = || {
        Config::new().dir(own_folder()).ring_size(64 << 10).preserve(true).start().unwrap();
        Number(1).emit();
        say(os::in_fork(|| Number(2).emit()));
        Number(3).emit();
    };
    let ended = program(&scene, main).unset("START").unset("DIR").unset("PRESERVE").run();
    let (parent, child) = (ended.log(), Log::read(&scene.file(ended.number() as u32)));
    assert_eq!((parent.numbers(), child.numbers()), (vec![1, 3], vec![2]));
    assert_eq!(parent.steps(Lifecycle::ForkParent).len(), 1);
    assert_eq!(child.steps(Lifecycle::ForkChild)[0].number, Some(ended.pid.into()));
    assert_eq!(
        (u64::from(child.records[0].tid), child.info.ring_bytes),
        (ended.number(), 64 << 10)
    );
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
        // SAFETY: this is a fork that runs no handlers, in a process with one thread.
        match unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } {
            0 => process::exit(0),
            pid => assert_eq!(os::wait(pid as u32), 0),
        }
        let log = Log::own();
        assert_eq!((log.accounted(), log.status.alive, log.status.paused), (10, true, false));
        assert!(log.steps(Lifecycle::RingStop).is_empty());
        assert_eq!(os::names_in(&own_folder()).len(), 1);
    };
    program(&Scene::new(), main).unset("PRESERVE").run();
}

#[test]
fn a_fork_and_an_exec_leave_nothing_behind() {
    let scene = Scene::new();
    let main = || {
        let _work = Work(1).enter();
        os::in_fork(|| panic!("{}", Command::new("true").exec()));
        assert!(Command::new("true").status().unwrap().success());
    };
    let ended = program(&scene, main).run();
    assert_eq!(scene.names(), [format!("{}.events", ended.pid)]);
}

#[test]
fn children_that_live_on_do_not_keep_a_dead_parent_alive() {
    let scene = Scene::new();
    let main = || {
        start().unwrap();
        os::fork(|| {
            say("forked");
            _ = std::io::read_to_string(std::io::stdin());
        });
        #[allow(clippy::zombie_processes, reason = "it has to outlive this process")]
        Command::new("sh").args(["-c", "echo spawned; read line"]).spawn().unwrap();
        os::raise(libc::SIGKILL);
    };
    let mut parent = program(&scene, main).spawn();
    parent.line();
    parent.line();
    assert_eq!(os::wait_without_reaping(parent.pid), libc::SIGKILL);
    assert!(!Log::read(&scene.file(parent.pid)).status.alive);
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
            assert_eq!(Log::own().open_spans(), 1);
            drop(own);
            let log = Log::own();
            return assert_eq!((log.names(), log.accounted()), (vec!["test.work"; 2], 2));
        };
        assert_eq!(os::wait(child), 0);
        drop((waiting, guard));
        assert_eq!((Log::own().records.len(), Log::own().open_spans()), (5, 0));
    };
    program(&Scene::new(), main).run();
}

#[test]
fn a_daemon_names_the_process_that_forked_it() {
    let scene = Scene::new();
    let main = || {
        start().unwrap();
        os::in_fork(|| {
            let between = process::id();
            os::fork(|| {
                Number(between.into()).emit();
                say(path().unwrap().display());
            });
        });
    };
    let log = Log::read(program(&scene, main).run().stdout.trim().as_ref());
    assert_eq!(log.steps(Lifecycle::ForkChild)[0].number, Some(log.numbers()[0]));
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
            assert_eq!(Log::own().numbers(), [2]);
        });
        assert!(!is_active());
    };
    program(&Scene::new(), main).run();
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
                assert_eq!(Log::own().numbers(), [1, 2]);
            });
        }
    };
    program(&Scene::new(), main).unset("PRESERVE").run();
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
            assert_eq!(Log::own().numbers(), [0]);
        });
        assert_eq!(Log::own().open_spans(), 1);
    };
    program(&Scene::new(), main).run();
    program(&Scene::new(), main).set("RING_SIZE", "256M").set("MAX_THREADS", "2").run();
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
        os::handle(libc::SIGVTALRM, fork_now);
        os::set_timer(libc::ITIMER_VIRTUAL, 1_000);
        let mut written = 1;
        while FORKS.load(Relaxed) < 30 && !IS_CHILD.load(Relaxed) {
            Number(written).emit();
            written += 1;
        }
        os::set_timer(libc::ITIMER_VIRTUAL, 0);
        if IS_CHILD.load(Relaxed) {
            count_to(1_000);
            assert!(Log::own().numbers().ends_with(&numbers_below(1_000)));
        } else {
            let log = Log::own();
            assert_eq!(log.accounted(), written);
            assert!(log.numbers().windows(2).all(|pair| pair[0] + 1 == pair[1]));
        }
    };
    program(&Scene::new(), main).unset("PRESERVE").run();
}

#[test]
fn a_child_that_was_forked_on_the_cold_path_leaves_its_parents_ring() {
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    fn fork_now() {
        match os::fork_here() {
            Some(child) => assert_eq!(os::wait(child), 0),
            None => {
                IS_CHILD.store(true, Relaxed);
                // With its start behind it, the child is quick enough to use the renewed anchor.
                start().unwrap();
            }
        }
    }
    fn sampled() {
        thread::sleep(Duration::from_millis(2));
        Number(7).emit();
    }
    let main = || {
        (0..5).for_each(|_| sampled());
        interrupt(Call::Sample, fork_now, sampled);
        count_to(3);
        let before = vec![7; if IS_CHILD.load(Relaxed) { 0 } else { 6 }];
        assert_eq!(Log::own().numbers(), [before, numbers_below(3)].concat());
    };
    program(&Scene::new(), main).unset("PRESERVE").run();
}

#[test]
#[cfg(target_env = "gnu")]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn forks_and_the_exit_are_handled_once_though_a_thread_stalls_in_its_start() {
    static STEP: std::sync::Barrier = std::sync::Barrier::new(2);
    fn stall_a_start() -> thread::JoinHandle<()> {
        let stall = || (0..2).for_each(|_| _ = STEP.wait());
        let stalled = thread::spawn(move || interrupt(Call::Register, stall, || count_to(1)));
        STEP.wait();
        count_to(1);
        stalled
    }
    fn fork_and_record() {
        let parent = process::id();
        os::in_fork(|| {
            Number(7).emit();
            let log = Log::own();
            assert_eq!(log.numbers(), [7]);
            assert_eq!(log.steps(Lifecycle::ForkChild)[0].number, Some(parent.into()));
        });
    }
    let scene = Scene::new();
    program(&scene, || drop(stall_a_start())).unset("PRESERVE").run();
    assert!(scene.names().iter().all(|name| name.starts_with('.')), "{:?}", scene.names());

    let main = || {
        let stalled = stall_a_start();
        fork_and_record();
        STEP.wait();
        stalled.join().unwrap();
        fork_and_record();
    };
    let log = program(&scene, main).run().log();
    let steps = [Lifecycle::ForkParent, Lifecycle::RingStop].map(|step| log.steps(step).len());
    assert_eq!((log.numbers(), steps), (vec![0, 0], [2, 1]));
}
