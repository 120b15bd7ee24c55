//! Too little space, address space or catalog.

use std::sync::Barrier;
use std::{fs, thread};

use runtime_events::{ErrorKind, register, start};

use crate::support::{Call, Log, Number, Scene, count_to, interrupt, os, own_folder, program};

#[test]
fn a_low_file_size_limit_is_an_error_and_not_a_signal() {
    let scene = Scene::new();
    let main = || {
        os::set_limit(libc::RLIMIT_FSIZE, 1 << 20);
        count_to(3);
        assert!(start().unwrap_err().to_string().contains("ulimit -f"));
    };
    program(&scene, main).outcome().assert_complained(&["ulimit -f"]);
    assert!(scene.names().is_empty());
}

#[test]
fn a_file_size_limit_that_comes_later_does_no_harm() {
    let scene = Scene::new();
    let main = || {
        start().unwrap();
        os::set_limit(libc::RLIMIT_FSIZE, 0);
        count_to(10_000);
    };
    assert_eq!(program(&scene, main).run().log().records.len(), 10_000);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn the_recorder_leaves_the_program_its_address_space() {
    let scene = Scene::new();
    let main = || {
        os::set_limit(libc::RLIMIT_AS, 700 << 20);
        count_to(3);
        std::hint::black_box(Vec::<u8>::with_capacity(300 << 20));
    };
    program(&scene, main).set("MAX_BYTES", "1G").outcome().assert_complained(&["ulimit -v"]);
    assert!(scene.names().is_empty());
    assert_eq!(program(&scene, main).set("MAX_THREADS", "64").run().log().numbers(), [0, 1, 2]);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn address_space_that_has_run_out_is_an_error() {
    let scene = Scene::new();
    let main = || {
        os::set_limit(libc::RLIMIT_AS, 1200 << 20);
        let _taken = std::hint::black_box(Vec::<u8>::with_capacity(900 << 20));
        count_to(3);
    };
    program(&scene, main).outcome().assert_complained(&["cannot map", "ulimit -v"]);
    assert!(scene.names().is_empty());
}

#[test]
fn running_out_of_descriptors_is_an_error() {
    let scene = Scene::new();
    let main = || {
        os::set_limit(libc::RLIMIT_NOFILE, 3);
        count_to(3);
    };
    program(&scene, main).outcome().assert_complained(&["Too many open files"]);
}

/// Checks that a single thread's log ends with its last records, none missing in between.
#[track_caller]
fn assert_cut_short(log: &Log, written: u64) {
    assert_eq!((log.status.rings_cut_short, log.accounted()), (1, written));
    let numbers = log.numbers();
    assert!(
        !numbers.is_empty() && numbers.iter().copied().eq(written - numbers.len() as u64..written)
    );
}

#[test]
fn a_ring_that_cannot_grow_keeps_its_newest_records_and_counts_the_rest() {
    let scene = Scene::new();
    let main = || {
        count_to(100_000);
        // The exit's own record may be the one that starts a lap, which leaves no other.
        assert_cut_short(&Log::own(), 100_000);
    };
    let ended = program(&scene, main).set("MAX_BYTES", "256K").run();
    assert_eq!(ended.log().accounted(), 100_000);
    assert!(os::stored_bytes(&ended.file) <= 256 << 10);
}

#[test]
fn busy_threads_leave_room_for_new_threads_and_events() {
    const THREADS: usize = 20;
    let scene = Scene::new();
    let main = || {
        static ALL: Barrier = Barrier::new(THREADS);
        count_to(100_000);
        let late = register::<u64>("test.late").unwrap();
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    // They ask for the same pages of ring headers at once, which must count once.
                    interrupt(Call::Reserve, || _ = ALL.wait(), || late.write(&1));
                });
            }
        });
    };
    let log = program(&scene, main).set("MAX_BYTES", "1M").set("RING_SIZE", "1M").run().log();
    assert_eq!((log.status.rings_cut_short, log.loss.dropped()), (1, 0));
    assert_eq!(log.names().iter().filter(|name| **name == "test.late").count(), THREADS);
}

#[test]
fn events_past_the_limit_are_refused_and_the_others_go_on() {
    let scene = Scene::new();
    let main = || {
        let name = |index: usize| format!("test.many.{index}");
        let first = register::<u64>(&name(0)).unwrap();
        let error = (1..=8192).find_map(|index| register::<u64>(&name(index)).err()).unwrap();
        assert_eq!(error.kind(), ErrorKind::LimitReached);
        // That used up the names. Second schemas for them use up the events.
        assert!((0..8192).any(|index| register::<u8>(&name(index)).is_err()));
        register::<u64>(&name(0)).unwrap().write(&1);
        first.write(&2);
        Number(3).emit();
        drop(runtime_events::scope!("test.unlisted", fields(late = 1_u8)));
    };
    let log = program(&scene, main).run().log();
    assert_eq!((log.numbers(), log.loss.dropped_no_event), (vec![1, 2, 3], 2));
    assert!(log.status.events_refused > 0);
}

/// Takes all the space in the private tmpfs.
fn fill() {
    let error = fs::write(own_folder().join("filler"), vec![1; 4 << 20]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_file_system_that_is_read_only_or_full_at_the_start_is_an_error() {
    let read_only = || {
        os::mount_private_tmpfs(&own_folder(), "size=2m", libc::MS_RDONLY);
        count_to(3);
    };
    program(&Scene::new(), read_only).outcome().assert_complained(&["Read-only file system"]);
    let full = || {
        os::mount_private_tmpfs(&own_folder(), "size=2m", 0);
        fill();
        count_to(3);
        assert_eq!(os::names_in(&own_folder()), ["filler"]);
    };
    program(&Scene::new(), full).outcome().assert_complained(&["No space left", "rte clean"]);
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_file_system_that_fills_later_raises_no_sigbus() {
    let main = || {
        os::mount_private_tmpfs(&own_folder(), "size=3m", 0);
        start().unwrap();
        fill();
        count_to(100_000);
        assert_cut_short(&Log::own(), 100_000);
        thread::spawn(|| count_to(10)).join().unwrap();
        let refused = (0..2_000).filter(|index| register::<u8>(&format!("e{index}")).is_err());
        assert!(refused.count() > 1_000);
        let log = Log::own();
        assert_eq!((log.status.threads_without_ring, log.loss.dropped_no_ring), (1, 10));

        fs::remove_file(own_folder().join("filler")).unwrap();
        count_to(100_000);
        assert!(Log::own().records.len() > 15_000, "the ring grows once there is room again");
    };
    program(&Scene::new(), main).run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn events_that_find_the_file_system_full_use_up_no_ids() {
    let main = || {
        os::mount_private_tmpfs(&own_folder(), "size=3m", 0);
        start().unwrap();
        fill();
        assert!((0..2_000).any(|index| register::<u8>(&format!("e{index}")).is_err()));
        let long_name = "n".repeat(127);
        assert!((0..10_000).all(|_| register::<u8>(&long_name).is_err()));

        fs::remove_file(own_folder().join("filler")).unwrap();
        register::<u8>(&long_name).unwrap().write(&1);
        assert_eq!(Log::own().numbers(), [1]);
    };
    program(&Scene::new(), main).run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn no_amount_of_free_space_raises_sigbus() {
    let main = || {
        for pages in 1..48 {
            os::in_fork(|| {
                os::mount_private_tmpfs(&own_folder(), &format!("size={}k", pages * 4), 0);
                let started = start();
                count_to(2_000);
                match started {
                    Ok(()) => assert_eq!(Log::own().accounted(), 2_000),
                    Err(error) => assert!(error.to_string().contains("No space left"), "{error}"),
                }
            });
        }
    };
    program(&Scene::new(), main).unset("START").set("MAX_BYTES", "1G").run();
}
