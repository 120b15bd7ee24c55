//! Threads reuse rings, and each record stays attributed to the thread that wrote it.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use runtime_events::runtime::Lifecycle;
use runtime_events::start;

use crate::support::{
    Dump, Number, TestDir, Work, count_to, join_all, numbers_below, os, program, ring_folder,
};

/// Runs `work` on `threads` threads, which start together and stay alive until all have finished.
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
        // Join explicitly: the end of the scope does not wait for a thread to release its ring.
        let handles: Vec<_> = (0..threads).map(spawn).collect();
        handles.into_iter().for_each(|handle| handle.join().unwrap());
    });
}

#[test]
fn records_keep_their_thread_when_a_ring_is_reused_and_wraps() {
    let dir = TestDir::new();
    let main = || {
        for index in 0..60 {
            let write = move || {
                let number = index << 32 | u64::from(os::thread_id());
                (0..1 + index * 7 % 400).for_each(|_| Number(number).emit());
            };
            let builder = thread::Builder::new().name(format!("worker-{index}"));
            builder.spawn(write).unwrap().join().unwrap();
        }
    };
    let dump = program(&dir, main).set("RING_SIZE", "64K").run().dump();
    assert_eq!(dump.status.rings_used, 1);
    assert!(dump.loss.before_attach > 0);
    assert_eq!(dump.accounted(), (0..60).map(|index| 1 + index * 7 % 400).sum());
    for record in &dump.records {
        let number = record.number.unwrap();
        assert_eq!(record.tid, number as u32);
        assert_eq!(record.thread, format!("worker-{}", number >> 32));
    }
    assert!(dump.numbers().iter().collect::<BTreeSet<_>>().len() > 5);
}

#[test]
fn spawn_and_terminate_surround_a_threads_records() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        together(1, |_| std::mem::forget(Work(1).enter()));
        together(1, |_| {
            Number(2).emit();
            assert_eq!(Dump::current().open_spans(), 0, "a ring's next owner has an empty stack");
        });
    };
    let dump = program(&dir, main).run().dump();
    assert_eq!(dump.records.len(), 2);
    // Match threads by order, since the second may reuse the id of the first.
    for (index, record) in dump.records.iter().rev().enumerate() {
        let time_of = |kind| {
            let marker = dump.lifecycle(kind).into_iter().nth_back(index).unwrap();
            assert_eq!((marker.tid, marker.number), (record.tid, Some(record.tid.into())));
            marker.time_ns
        };
        let lifetime = time_of(Lifecycle::DomainSpawn)..time_of(Lifecycle::DomainTerminate);
        assert!(lifetime.contains(&record.time_ns));
    }
}

#[test]
fn short_threads_need_only_as_many_rings_as_run_at_once() {
    // An emulator takes milliseconds to create a thread.
    const THREADS: u64 =
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) { 100_000 } else { 2_000 };
    let dir = TestDir::new();
    let main = || {
        for _ in 0..THREADS / 8 {
            join_all([(); 8].map(|()| thread::spawn(|| Number(1).emit())));
        }
    };
    let ended = program(&dir, main).set("RING_SIZE", "64K").run();
    let dump = ended.dump();
    assert_eq!((dump.accounted(), dump.loss.dropped()), (THREADS, 0));
    assert!(dump.status.rings_used <= 8);
    assert!(os::stored_bytes(&ended.file) < (700 << 10) + os::ROUNDING_BYTES);
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_thread_costs_about_ten_kibibytes() {
    let dir = TestDir::new();
    let ended = program(&dir, || together(200, |index| Number(index).emit())).run();
    assert_eq!(ended.dump().status.rings_used, 200);
    // SAFETY: `sysconf` takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    assert!(os::stored_bytes(&ended.file) < 220 * (page.max(8 << 10) + (2 << 10)));
}

#[test]
fn a_thread_that_gets_no_ring_is_counted_with_its_records() {
    let dir = TestDir::new();
    let main = || {
        together(5, |_| {
            let _work = Work(0).enter();
            count_to(10);
        });
    };
    let dump = program(&dir, main).set("MAX_THREADS", "2").run().dump();
    assert_eq!((dump.status.threads_without_ring, dump.loss.dropped_no_ring), (3, 36));
    assert_eq!(dump.records.len(), 24);
}

#[test]
fn a_thread_without_a_ring_gets_one_that_becomes_free() {
    let dir = TestDir::new();
    let main = || {
        let barrier = Barrier::new(2);
        thread::scope(|scope| {
            let owner = scope.spawn(|| {
                Number(1).emit();
                barrier.wait();
                barrier.wait();
            });
            barrier.wait();
            Number(2).emit();
            barrier.wait();
            owner.join().unwrap();
        });
        // A thread that was refused a ring asks again only after 10 ms.
        thread::sleep(Duration::from_millis(50));
        Number(3).emit();
    };
    assert_eq!(program(&dir, main).set("MAX_THREADS", "1").run().dump().numbers(), [1, 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn threads_that_race_to_the_first_probe_make_one_file_and_lose_nothing() {
    let main = || {
        together(24, |index| (0..50).for_each(|count| Number(index * 50 + count).emit()));
        assert_eq!(os::names_in(&ring_folder()).len(), 1);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains(".events-new (deleted)"), "{maps}");
    };
    for _ in 0..20 {
        let dir = TestDir::new();
        let dump = program(&dir, main).set("MAX_THREADS", "32").run().dump();
        let mut numbers = dump.numbers();
        numbers.sort_unstable();
        assert_eq!(numbers, numbers_below(24 * 50));
        assert_eq!(dump.lifecycle(Lifecycle::RingStart).len(), 1);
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
        let dir = TestDir::new();
        let ended = program(&dir, main).unset("START").set("MAX_THREADS", "16").run();
        assert_eq!((ended.dump().numbers().len(), dir.files().len()), (4, 1));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn processes_that_start_together_in_one_folder_all_record() {
    let dir = TestDir::new();
    let main = || {
        let children = [(); 32].map(|()| os::fork(|| count_to(1)));
        assert_eq!(children.map(os::wait), [0; 32]);
    };
    program(&dir, main).set("MAX_THREADS", "2").run();
    assert_eq!(dir.files().len(), 32);
}
