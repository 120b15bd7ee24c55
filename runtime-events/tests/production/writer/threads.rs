//! Rings pass from thread to thread, and records stay with the thread that wrote them.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::thread;

use runtime_events::runtime::Lifecycle;
use runtime_events::start;

use crate::support::{
    Log, Number, Scene, Work, count_to, join_all, numbers_below, os, own_folder, program,
};

/// Runs `work` on so many threads, which begin together and all live until the last has finished.
fn together(threads: u64, work: impl Fn(u64) + Sync) {
    let (work, barrier) = (&work, &Barrier::new(threads as usize));
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                barrier.wait();
                work(index);
                barrier.wait();
            })
        };
        // Only a join waits until the thread has given up its ring.
        (0..threads).map(spawn).collect::<Vec<_>>().into_iter().for_each(|it| it.join().unwrap());
    });
}

#[test]
fn records_keep_their_thread_when_a_ring_is_reused_and_wraps() {
    let scene = Scene::new();
    let main = || {
        for index in 0..60 {
            let write = move || {
                let number = index << 32 | u64::from(os::thread_id());
                (0..1 + index * 7 % 400).for_each(|_| Number(number).emit());
            };
            thread::Builder::new()
                .name(format!("worker-{index}"))
                .spawn(write)
                .unwrap()
                .join()
                .unwrap();
        }
    };
    let log = program(&scene, main).set("RING_SIZE", "64K").run().log();
    assert_eq!(log.status.rings_used, 1);
    assert!(log.loss.before_attach > 0);
    assert_eq!(log.accounted(), (0..60).map(|index| 1 + index * 7 % 400).sum());
    for record in &log.records {
        let number = record.number.unwrap();
        assert_eq!(
            (record.tid, &record.thread),
            (number as u32, &format!("worker-{}", number >> 32))
        );
    }
    assert!(log.numbers().iter().collect::<BTreeSet<_>>().len() > 5);
}

#[test]
fn spawn_and_terminate_surround_a_threads_records() {
    let scene = Scene::new();
    let main = || {
        start().unwrap();
        together(1, |_| {
            std::mem::forget(Work(1).enter());
        });
        together(1, |_| {
            Number(2).emit();
            assert_eq!(Log::own().open_spans(), 0, "a ring's next owner has an empty stack");
        });
    };
    let log = program(&scene, main).run().log();
    assert_eq!(log.records.len(), 2);
    // Threads go by their order, since the second may get the first one's id.
    for (index, record) in log.records.iter().rev().enumerate() {
        let time_of = |step| {
            let own = log.steps(step).into_iter().nth_back(index).unwrap();
            assert_eq!((own.tid, own.number), (record.tid, Some(record.tid.into())));
            own.time_ns
        };
        assert!(
            (time_of(Lifecycle::DomainSpawn)..time_of(Lifecycle::DomainTerminate))
                .contains(&record.time_ns)
        );
    }
}

#[test]
fn short_threads_need_no_more_room_than_the_most_alive_at_once() {
    // An emulator takes milliseconds to make a thread.
    const THREADS: u64 = if cfg!(target_arch = "x86_64") { 100_000 } else { 2_000 };
    let scene = Scene::new();
    let main = || {
        for _ in 0..THREADS / 8 {
            join_all([(); 8].map(|()| thread::spawn(|| Number(1).emit())));
        }
    };
    let ended = program(&scene, main).set("RING_SIZE", "64K").run();
    let log = ended.log();
    assert_eq!((log.accounted(), log.loss.dropped()), (THREADS, 0));
    assert!(log.status.rings_used <= 8);
    assert!(os::stored_bytes(&ended.file) < 700 << 10);
}

#[test]
fn an_idle_thread_costs_about_ten_kibibytes() {
    let scene = Scene::new();
    let ended = program(&scene, || together(200, |index| Number(index).emit())).run();
    assert_eq!(ended.log().status.rings_used, 200);
    // SAFETY: it touches no memory.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    assert!(os::stored_bytes(&ended.file) < 220 * (page.max(8 << 10) + (2 << 10)));
}

#[test]
fn a_thread_that_gets_no_ring_is_counted_with_its_records() {
    let scene = Scene::new();
    let main = || {
        together(5, |_| {
            let _work = Work(0).enter();
            count_to(10);
        });
    };
    let log = program(&scene, main).set("MAX_THREADS", "2").run().log();
    assert_eq!((log.status.threads_without_ring, log.loss.dropped_no_ring), (3, 36));
    assert_eq!(log.records.len(), 24);
}

#[test]
fn a_thread_without_a_ring_gets_one_that_comes_free() {
    let scene = Scene::new();
    let main = || {
        let step = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                Number(1).emit();
                step.wait();
                step.wait();
            });
            step.wait();
            Number(2).emit();
            step.wait();
        });
        while !Log::own().numbers().contains(&3) {
            Number(3).emit();
        }
    };
    assert_eq!(program(&scene, main).set("MAX_THREADS", "1").run().log().numbers(), [1, 3]);
}

#[test]
fn threads_that_race_to_the_first_probe_make_one_file_and_lose_nothing() {
    let main = || {
        together(24, |index| (0..50).for_each(|count| Number(index * 50 + count).emit()));
        assert_eq!(os::names_in(&own_folder()).len(), 1);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains(".events-new (deleted)"), "{maps}");
    };
    for _ in 0..20 {
        let scene = Scene::new();
        let log = program(&scene, main).set("MAX_THREADS", "32").run().log();
        let mut numbers = log.numbers();
        numbers.sort_unstable();
        assert_eq!(numbers, numbers_below(24 * 50));
        assert_eq!(log.steps(Lifecycle::RingStart).len(), 1);
    }
}

#[test]
fn a_probe_after_start_records_whatever_other_threads_do() {
    let main = || {
        together(8, |index| match index % 2 {
            0 => (0..100).for_each(|_| drop(Work(0).enter())),
            _ => {
                start().unwrap();
                Number(index).emit();
            }
        });
    };
    for _ in 0..20 {
        let scene = Scene::new();
        let ended = program(&scene, main).unset("START").set("MAX_THREADS", "16").run();
        assert_eq!((ended.log().numbers().len(), scene.names().len()), (4, 1));
    }
}

#[test]
fn processes_that_start_together_in_one_folder_all_record() {
    let scene = Scene::new();
    let main = || {
        let children = [(); 32].map(|()| os::fork(|| count_to(1)));
        assert_eq!(children.map(os::wait), [0; 32]);
    };
    program(&scene, main).set("MAX_THREADS", "2").run();
    assert_eq!(scene.names().len(), 32);
}
