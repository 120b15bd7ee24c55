//! Probes in signal handlers, allocators and destructors, and during the exit.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::{process, ptr, thread};

use runtime_events::{RecordKind, event, start};

use crate::support::allocator::{HAS_PROBE, PROBES};
use crate::support::{Log, Number, Scene, Work, count_to, join_all, os, program, say};
use crate::writer::soak::Checked;

static SIGNALS: AtomicU64 = AtomicU64::new(0);

/// Writes three records.
extern "C" fn on_signal(_: c_int) {
    #[event("test.signal")]
    struct Signal<'a>(&'a str, u64);
    let _work = Work(1).enter();
    Signal("caught", SIGNALS.fetch_add(1, Relaxed)).emit();
}

#[test]
fn under_a_storm_of_signals_delivered_plus_lost_equals_written() {
    let main = || {
        const INTERVAL_US: i64 = if cfg!(target_arch = "x86_64") { 100 } else { 1_000 };
        // The storm begins first, so it also falls on the start and on the claim of a ring.
        os::handle(libc::SIGALRM, on_signal);
        let mut rounds = 0;
        let mut storm_shows_both = |signals| {
            os::set_timer(libc::ITIMER_REAL, INTERVAL_US);
            while SIGNALS.load(Relaxed) < signals {
                let _work = Work(0).enter();
                Checked::write(rounds, rounds as usize % 24);
                rounds += 1;
            }
            os::set_timer(libc::ITIMER_REAL, 0);
            let log = Log::own();
            log.loss.dropped_reentrant > 0 && log.names().contains(&"test.signal")
        };
        // On a fast machine the ring holds only the last few signals, which may all have been dropped.
        assert!((2_000..4_000).step_by(20).any(&mut storm_shows_both));
        say(3 * (rounds + SIGNALS.load(Relaxed)));
    };
    let scene = Scene::new();
    let ended = program(&scene, main).run();
    let log = ended.log();
    assert_eq!(log.accounted(), ended.number());
    assert_eq!(log.open_spans(), 0);
    assert!(Checked::verify_file(&ended.file) > 0);
}

#[test]
fn the_first_probe_of_all_may_be_in_a_signal_handler() {
    let scene = Scene::new();
    let main = || {
        os::handle(libc::SIGUSR1, on_signal);
        os::raise(libc::SIGUSR1);
    };
    let kinds = program(&scene, main).run().log().kinds();
    assert_eq!(kinds, [RecordKind::Begin, RecordKind::Custom, RecordKind::End]);
}

#[test]
fn an_allocator_may_record_from_a_threads_first_allocation_to_its_last() {
    let main = || {
        HAS_PROBE.store(true, Relaxed);
        let work = || {
            runtime_events::register::<u8>("test.allocates").unwrap();
            start().unwrap();
            std::hint::black_box(vec![String::from("text"); 100]);
        };
        join_all([(); 8].map(|()| thread::spawn(work)));
        HAS_PROBE.store(false, Relaxed);
        say(PROBES.load(Relaxed));
    };
    let scene = Scene::new();
    let ended = program(&scene, main).run();
    let log = ended.log();
    assert_eq!(log.accounted(), ended.number());
    assert!(log.records.len() > 1_600);
}

#[test]
fn thread_local_destructors_record() {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            Number(9).emit();
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });
    let main = || {
        let threads: [fn(); 3] = [
            || FAREWELL.with(|_| ()),
            || FAREWELL.with(|_| Number(1).emit()),
            || {
                Number(2).emit();
                FAREWELL.with(|_| ());
            },
        ];
        threads.into_iter().for_each(|work| thread::spawn(work).join().unwrap());
    };
    let scene = Scene::new();
    let log = program(&scene, main).run().log();
    assert_eq!((log.numbers(), log.status.rings_used), (vec![9, 1, 9, 2, 9], 1));
}

#[test]
fn a_destructor_that_outlasts_the_threads_ring_is_counted() {
    static KEY: AtomicU64 = AtomicU64::new(0);
    static CALLS: AtomicU64 = AtomicU64::new(0);
    fn arm() {
        // SAFETY: the key was made, and its value is never used as a pointer.
        unsafe { libc::pthread_setspecific(KEY.load(Relaxed) as _, ptr::dangling::<u8>().cast()) };
    }
    unsafe extern "C" fn every_round(_: *mut c_void) {
        Number(CALLS.fetch_add(1, Relaxed)).emit();
        arm();
    }
    let main = || {
        let mut key = 0;
        // SAFETY: `key` is valid for writes.
        unsafe { libc::pthread_key_create(&raw mut key, Some(every_round)) };
        KEY.store(key.into(), Relaxed);
        thread::spawn(arm).join().unwrap();
        say(CALLS.load(Relaxed));
    };
    let scene = Scene::new();
    let ended = program(&scene, main).run();
    let log = ended.log();
    assert_eq!((log.accounted(), log.status.rings_used), (ended.number(), 1));
    assert!(log.loss.dropped_no_ring > 0 && !log.records.is_empty());
}

#[test]
fn threads_may_write_while_another_exits_the_process() {
    let main = || {
        static WRITING: Barrier = Barrier::new(4);
        for _ in 0..3 {
            thread::spawn(|| {
                Checked::write(0, 0);
                WRITING.wait();
                (1..u64::MAX)
                    .for_each(|sequence| Checked::write(sequence, sequence as usize % 300));
            });
        }
        WRITING.wait();
        thread::spawn(|| process::exit(0)).join().unwrap()
    };
    for _ in 0..10 {
        let scene = Scene::new();
        program(&scene, main).unset("PRESERVE").run();
        assert_eq!(scene.names(), [""; 0]);
        assert!(Checked::verify_file(&program(&scene, main).run().file) >= 3);
    }
}

#[test]
fn the_process_may_exit_while_another_thread_starts_the_recorder() {
    let main = || {
        let (begun, has_begun) = mpsc::channel();
        thread::spawn(move || {
            begun.send(()).unwrap();
            count_to(u64::MAX);
        });
        has_begun.recv().unwrap();
        count_to(1);
    };
    for _ in 0..20 {
        let scene = Scene::new();
        program(&scene, main).unset("PRESERVE").run();
        // The loser of the race may be cut off before it has removed its temporary file.
        assert!(scene.names().iter().all(|name| name.starts_with('.')), "{:?}", scene.names());
    }
}

#[test]
fn exit_handlers_record_before_and_after_the_recorders_own() {
    extern "C" fn farewell() {
        Number(9).emit();
    }
    let main = || {
        for _ in 0..2 {
            // SAFETY: the handler lives as long as the process.
            unsafe { libc::atexit(farewell) };
            start().unwrap();
        }
    };
    let scene = Scene::new();
    assert_eq!(program(&scene, main).run().log().numbers(), [9, 9]);
}
