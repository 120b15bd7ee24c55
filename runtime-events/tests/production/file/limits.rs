//! Running out of storage, address space, descriptors or catalog entries.

use std::sync::Barrier;
use std::{fs, thread};

use runtime_events::{ErrorKind, register, start};

#[cfg(target_os = "linux")]
use crate::support::{Call, interrupt};
use crate::support::{Dump, Number, TestDir, count_to, os, program, ring_folder};

#[test]
#[cfg(target_os = "linux")]
fn a_low_file_size_limit_is_an_error_and_not_a_signal() {
    let dir = TestDir::new();
    let main = || {
        os::set_limit(libc::RLIMIT_FSIZE, 1 << 20);
        count_to(3);
        assert!(start().unwrap_err().to_string().contains("ulimit -f"));
    };
    program(&dir, main).output().assert_start_failed(&["ulimit -f"]);
    assert!(dir.files().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_size_limit_set_after_the_start_is_harmless() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        os::set_limit(libc::RLIMIT_FSIZE, 0);
        count_to(10_000);
    };
    assert_eq!(program(&dir, main).run().dump().records.len(), 10_000);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
#[cfg(target_os = "linux")]
fn the_recorder_leaves_the_program_its_address_space() {
    let dir = TestDir::new();
    let main = || {
        os::set_limit(libc::RLIMIT_AS, 700 << 20);
        count_to(3);
        std::hint::black_box(Vec::<u8>::with_capacity(300 << 20));
    };
    program(&dir, main).set("MAX_BYTES", "1G").output().assert_start_failed(&["ulimit -v"]);
    assert!(dir.files().is_empty());
    assert_eq!(program(&dir, main).set("MAX_THREADS", "64").run().dump().numbers(), [0, 1, 2]);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
#[cfg(target_os = "linux")]
fn running_out_of_address_space_is_an_error() {
    let dir = TestDir::new();
    let main = || {
        os::set_limit(libc::RLIMIT_AS, 1200 << 20);
        let _taken = std::hint::black_box(Vec::<u8>::with_capacity(900 << 20));
        count_to(3);
    };
    program(&dir, main).output().assert_start_failed(&["cannot map", "ulimit -v"]);
    assert!(dir.files().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn running_out_of_descriptors_is_an_error() {
    let dir = TestDir::new();
    let main = || {
        os::set_limit(libc::RLIMIT_NOFILE, 3);
        count_to(3);
    };
    program(&dir, main).output().assert_start_failed(&["Too many open files"]);
}

/// Asserts that the only ring could not grow, and holds an unbroken run of the newest records.
#[track_caller]
fn assert_cut_short(dump: &Dump, written: u64) {
    assert_eq!((dump.status.rings_cut_short, dump.accounted()), (1, written));
    let numbers = dump.numbers();
    assert!(!numbers.is_empty());
    assert_eq!(numbers, Vec::from_iter(written - numbers.len() as u64..written));
}

#[test]
fn a_ring_that_cannot_grow_keeps_its_newest_records_and_counts_the_rest() {
    let dir = TestDir::new();
    let main = || {
        count_to(100_000);
        // Check before exiting: the exit record may wrap the ring, which would empty it.
        assert_cut_short(&Dump::current(), 100_000);
    };
    let ended = program(&dir, main).set("MAX_BYTES", "256K").run();
    assert_eq!(ended.dump().accounted(), 100_000);
    assert!(os::stored_bytes(&ended.file) <= (256 << 10) + os::ROUNDING_BYTES);
}

#[test]
#[cfg(target_os = "linux")]
fn busy_threads_leave_room_for_new_threads_and_events() {
    const THREADS: usize = 20;
    let dir = TestDir::new();
    let main = || {
        static BARRIER: Barrier = Barrier::new(THREADS);
        count_to(100_000);
        let late = register::<u64>("test.late").unwrap();
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    // All threads reserve the same ring header pages at once. Each must count once.
                    interrupt(Call::Reserve, || _ = BARRIER.wait(), || late.write(&1));
                });
            }
        });
    };
    let dump = program(&dir, main).set("MAX_BYTES", "1M").set("RING_SIZE", "1M").run().dump();
    assert_eq!((dump.status.rings_cut_short, dump.loss.dropped()), (1, 0));
    assert_eq!(dump.names().iter().filter(|name| **name == "test.late").count(), THREADS);
}

#[test]
fn events_past_the_limit_are_refused_and_the_others_still_record() {
    let dir = TestDir::new();
    let main = || {
        let name = |index: usize| format!("test.many.{index}");
        let first = register::<u64>(&name(0)).unwrap();
        let error = (1..=8192).find_map(|index| register::<u64>(&name(index)).err()).unwrap();
        assert_eq!(error.kind(), ErrorKind::LimitReached);
        // The names are now exhausted. Giving each a second schema exhausts the events too.
        assert!((0..8192).any(|index| register::<u8>(&name(index)).is_err()));
        register::<u64>(&name(0)).unwrap().write(&1);
        first.write(&2);
        Number(3).emit();
        drop(runtime_events::scope!("test.unlisted", fields(late = 1_u8)));
    };
    let dump = program(&dir, main).run().dump();
    assert_eq!((dump.numbers(), dump.loss.dropped_no_event), (vec![1, 2, 3], 2));
    assert!(dump.status.events_refused > 0);
}

/// Fills the private tmpfs.
fn fill() {
    let error = fs::write(ring_folder().join("filler"), vec![1; 4 << 20]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

#[test]
#[ignore = "needs root, for a mount namespace"]
#[cfg(target_os = "linux")]
fn a_file_system_that_is_read_only_or_full_at_the_start_is_an_error() {
    let read_only = || {
        os::mount_private_tmpfs(&ring_folder(), "size=2m", libc::MS_RDONLY);
        count_to(3);
    };
    program(&TestDir::new(), read_only).output().assert_start_failed(&["Read-only file system"]);
    let full = || {
        os::mount_private_tmpfs(&ring_folder(), "size=2m", 0);
        fill();
        count_to(3);
        assert_eq!(os::names_in(&ring_folder()), ["filler"]);
    };
    program(&TestDir::new(), full).output().assert_start_failed(&["No space left", "rte clean"]);
}

#[test]
#[ignore = "needs root, for a mount namespace"]
#[cfg(target_os = "linux")]
fn a_file_system_that_fills_later_raises_no_sigbus() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=3m", 0);
        start().unwrap();
        fill();
        count_to(100_000);
        assert_cut_short(&Dump::current(), 100_000);
        thread::spawn(|| count_to(10)).join().unwrap();
        let refused = (0..2_000).filter(|index| register::<u8>(&format!("e{index}")).is_err());
        assert!(refused.count() > 1_000);
        let dump = Dump::current();
        assert_eq!((dump.status.threads_without_ring, dump.loss.dropped_no_ring), (1, 10));

        fs::remove_file(ring_folder().join("filler")).unwrap();
        count_to(100_000);
        assert!(Dump::current().records.len() > 15_000, "the ring grows once there is room again");
    };
    program(&TestDir::new(), main).run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
#[cfg(target_os = "linux")]
fn events_refused_by_a_full_file_system_use_up_no_ids() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=3m", 0);
        start().unwrap();
        fill();
        assert!((0..2_000).any(|index| register::<u8>(&format!("e{index}")).is_err()));
        let long_name = "n".repeat(127);
        assert!((0..10_000).all(|_| register::<u8>(&long_name).is_err()));

        fs::remove_file(ring_folder().join("filler")).unwrap();
        register::<u8>(&long_name).unwrap().write(&1);
        assert_eq!(Dump::current().numbers(), [1]);
    };
    program(&TestDir::new(), main).run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
#[cfg(target_os = "linux")]
fn no_amount_of_free_space_raises_sigbus() {
    let main = || {
        for pages in 1..48 {
            os::in_fork(|| {
                os::mount_private_tmpfs(&ring_folder(), &format!("size={}k", pages * 4), 0);
                let started = start();
                count_to(2_000);
                match started {
                    Ok(()) => assert_eq!(Dump::current().accounted(), 2_000),
                    Err(error) => assert!(error.to_string().contains("No space left"), "{error}"),
                }
            });
        }
    };
    program(&TestDir::new(), main).unset("START").set("MAX_BYTES", "1G").run();
}
