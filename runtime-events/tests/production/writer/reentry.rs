//! Probes in signal handlers, allocators and destructors, and while the process exits.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::{process, ptr, thread};

use runtime_events::{RecordKind, event, start};

use crate::support::allocator::{HAS_PROBE, PROBES};
use crate::support::{Number, TestDir, Work, count_to, join_all, os, program, send};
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
#[cfg(target_os = "linux")]
fn under_a_storm_of_signals_delivered_plus_lost_equals_written() {
    let main = || {
        const INTERVAL_US: i64 = if cfg!(target_arch = "x86_64") { 100 } else { 1_000 };
        // Start the signals first, so that they also interrupt the start and the ring's claim.
        os::set_handler(libc::SIGALRM, on_signal);
        os::set_timer(libc::ITIMER_REAL, INTERVAL_US);
        let mut rounds = 0;
        while SIGNALS.load(Relaxed) < 2_000 {
            let _work = Work(0).enter();
            Checked::write(rounds, rounds as usize % 24);
            rounds += 1;
        }
        os::set_timer(libc::ITIMER_REAL, 0);
        // The last few signals may all have interrupted a probe, so send one that cannot.
        os::raise(libc::SIGALRM);
        send(3 * (rounds + SIGNALS.load(Relaxed)));
    };
    let dir = TestDir::new();
    let ended = program(&dir, main).run();
    let dump = ended.dump();
    assert_eq!(dump.accounted(), ended.number());
    assert!(dump.loss.dropped_reentrant > 0 && dump.names().contains(&"test.signal"));
    assert_eq!(dump.open_spans(), 0);
    assert!(Checked::verify_file(&ended.file) > 0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_very_first_probe_may_be_in_a_signal_handler() {
    let dir = TestDir::new();
    let main = || {
        os::set_handler(libc::SIGUSR1, on_signal);
        os::raise(libc::SIGUSR1);
    };
    let kinds = program(&dir, main).run().dump().kinds();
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
        send(PROBES.load(Relaxed));
    };
    let dir = TestDir::new();
    let ended = program(&dir, main).run();
    let dump = ended.dump();
    assert_eq!(dump.accounted(), ended.number());
    assert!(dump.records.len() > 1_600);
}

#[test]
fn thread_local_destructors_record() {
    struct EmitOnDrop;
    impl Drop for EmitOnDrop {
        fn drop(&mut self) {
            Number(9).emit();
        }
    }
    thread_local!(static LOCAL: EmitOnDrop = const { EmitOnDrop });
    let main = || {
        let threads: [fn(); 3] = [
            || LOCAL.with(|_| ()),
            || LOCAL.with(|_| Number(1).emit()),
            || {
                Number(2).emit();
                LOCAL.with(|_| ());
            },
        ];
        threads.into_iter().for_each(|work| thread::spawn(work).join().unwrap());
    };
    let dir = TestDir::new();
    let dump = program(&dir, main).run().dump();
    assert_eq!((dump.numbers(), dump.status.rings_used), (vec![9, 1, 9, 2, 9], 1));
}

#[test]
#[cfg(target_os = "linux")]
fn records_from_a_destructor_that_runs_after_the_ring_is_released_are_counted() {
    static KEY: AtomicU64 = AtomicU64::new(0);
    static CALLS: AtomicU64 = AtomicU64::new(0);
    fn arm() {
        // SAFETY: the key exists, and its value is never dereferenced.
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
        send(CALLS.load(Relaxed));
    };
    let dir = TestDir::new();
    let ended = program(&dir, main).run();
    let dump = ended.dump();
    assert_eq!((dump.accounted(), dump.status.rings_used), (ended.number(), 1));
    assert!(dump.loss.dropped_no_ring > 0 && !dump.records.is_empty());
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
        let dir = TestDir::new();
        program(&dir, main).unset("PRESERVE").run();
        assert_eq!(dir.files(), [""; 0]);
        assert!(Checked::verify_file(&program(&dir, main).run().file) >= 3);
    }
}

#[test]
#[cfg_attr(
    windows,
    ignore = "Wine 8 fails an assertion if an exit ends a thread that is opening a file"
)]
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
        let dir = TestDir::new();
        program(&dir, main).unset("PRESERVE").run();
        // The thread that loses the race may be killed before it removes its temporary file.
        assert!(dir.files().iter().all(|name| name.starts_with('.')), "{:?}", dir.files());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn exit_handlers_record_before_and_after_the_recorders_handler() {
    extern "C" fn on_exit() {
        Number(9).emit();
    }
    let main = || {
        for _ in 0..2 {
            // SAFETY: the handler lives as long as the process.
            unsafe { libc::atexit(on_exit) };
            start().unwrap();
        }
    };
    let dir = TestDir::new();
    assert_eq!(program(&dir, main).run().dump().numbers(), [9, 9]);
}
