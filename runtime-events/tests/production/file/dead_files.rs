//! A new process removes no other process's file, except those of dead processes over the size cap.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::process;
use std::time::{Duration, SystemTime};

use runtime_events::tools::{Reader, files_in};
use runtime_events::{path, start};

use crate::support::{
    Dump, Number, Program, TestDir, count_to, os, program, ring_folder, send, wait_for_test,
};
use crate::writer::soak::Checked;

/// Runs a program that finds `occupant` at `<pid>.events`. Reads that file and `<pid>.1.events`.
fn start_in_place_of(dir: &TestDir, occupant: &Path) -> (Dump, Dump) {
    let mut child = program(dir, || {
        wait_for_test();
        Number(2).emit();
    })
    .spawn();
    fs::rename(occupant, dir.ring_file(child.pid)).unwrap();
    child.release();
    (child.finish().dump(), Dump::read(&dir.ring_folder().join(format!("{}.1.events", child.pid))))
}

#[test]
fn a_dead_file_with_the_same_pid_is_moved_aside() {
    let dir = TestDir::new();
    let dead = program(&dir, || {
        Number(1).emit();
        os::kill_self();
    })
    .output();
    let (first, second) = start_in_place_of(&dir, &dead.file);
    assert_eq!((first.numbers(), second.numbers()), (vec![2], vec![1]));
}

#[test]
fn a_live_file_with_the_same_pid_is_left_in_place() {
    let dir = TestDir::new();
    let mut live = program(&dir, || {
        Number(1).emit();
        send("recording");
        wait_for_test();
    })
    .spawn();
    live.read_line();
    let (first, second) = start_in_place_of(&dir, &dir.ring_file(live.pid));
    assert_eq!((first.numbers(), second.numbers()), (vec![1], vec![2]));
    assert!(first.status.alive, "its owner still holds the file lock");
    assert!(!second.status.alive);
}

#[test]
#[ignore = "needs root, for pid namespaces"]
#[cfg(target_os = "linux")]
fn containers_that_share_a_folder_and_pid_1_all_keep_their_files() {
    let dir = TestDir::new();
    let main = || {
        let container = |number| {
            os::fork(move || {
                os::unshare(libc::CLONE_NEWPID);
                os::in_fork(|| {
                    Number(number).emit();
                    assert_eq!(process::id(), 1);
                    // SAFETY: `_exit` only ends the process. Like a crash, it runs no exit handler.
                    unsafe { libc::_exit(0) };
                });
            })
        };
        for round in 0..10 {
            let running: Vec<_> = (round * 8..round * 8 + 8).map(container).collect();
            assert!(running.into_iter().all(|pid| os::wait(pid) == 0));
        }
    };
    program(&dir, main).set("MAX_THREADS", "1").run();
    let dumps: Vec<_> =
        dir.files().iter().map(|name| Dump::read(&dir.ring_folder().join(name))).collect();
    let mut numbers: Vec<_> = dumps.iter().flat_map(Dump::numbers).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..80));
    // The host's own pid 1 is running, and must not make these files look alive.
    assert!(dumps.iter().all(|dump| dump.info.pid == 1 && !dump.status.alive));
}

/// Fills a ring of any size, using large records.
fn fill_ring() {
    start().unwrap();
    (0..Dump::current().info.ring_bytes / 3_000)
        .for_each(|sequence| Checked::write(sequence, 3_900));
}

fn large_program(dir: &TestDir, main: fn()) -> Program {
    program(dir, main).set("RING_SIZE", "16M").set("MAX_THREADS", "1").set("MAX_BYTES", "1G")
}

#[test]
fn a_crash_loop_keeps_the_newest_files_up_to_the_cap() {
    let dir = TestDir::new();
    // Track files by start time, since a later run may get the same pid and so the same name.
    let started = |path: &Path| {
        let mut reader = Reader::new();
        reader.add(path).ok().and_then(|()| reader.processes()[0].info().start_ns)
    };
    let is_kept = |time: Option<u64>| {
        let files = files_in(&dir.ring_folder()).unwrap();
        files.iter().any(|file| started(file) == Some(time.unwrap()))
    };
    let preserved = started(&large_program(&dir, fill_ring).run().file);
    let mut service = large_program(&dir, || {
        fill_ring();
        send("full");
        wait_for_test();
    })
    .spawn();
    service.read_line();
    let foreign = dir.ring_folder().join("1.events");
    fs::write(&foreign, vec![1; 4096]).unwrap();

    let crashes = [(); 5].map(|()| {
        let main = || {
            fill_ring();
            os::kill_self();
        };
        started(&large_program(&dir, main).output().file)
    });
    // The service started before all the crashed processes, but dies last.
    program(&dir, || count_to(1)).run();
    let service = started(&service.kill().file);
    program(&dir, || count_to(1)).run();

    // Three files of a little over 16 MiB fit in 64 MiB.
    assert_eq!(crashes.map(is_kept), [false, false, false, true, true]);
    assert!(is_kept(service) && is_kept(preserved) && foreign.exists());
}

#[test]
#[ignore = "needs root, for a mount namespace"]
#[cfg(target_os = "linux")]
fn a_crash_loop_cannot_starve_the_next_run_in_a_small_file_system() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=6m", 0);
        let mut last = None;
        for _ in 0..12 {
            let run = os::fork(|| {
                fill_ring();
                assert!(os::stored_bytes(&path().unwrap()) > 1 << 20);
                os::kill_self();
            });
            // Leave the process unreaped, so that no later run gets its pid.
            assert_eq!(os::wait_without_reaping(run), libc::SIGKILL);
            let pids = last.replace(run).into_iter().chain([run]);
            let mut expected: Vec<_> = pids.map(|pid| format!("{pid}.events")).collect();
            expected.sort();
            assert_eq!(os::names_in(&ring_folder()), expected);
        }
    };
    program(&TestDir::new(), main).set("RING_SIZE", "4M").unset("PRESERVE").run();
}

#[test]
fn a_temporary_file_is_removed_only_once_it_is_old() {
    let dir = TestDir::new();
    fs::create_dir(dir.ring_folder()).unwrap();
    for (name, age) in [(".old.events-new", 3_600), (".young.events-new", 0)] {
        let file = File::create(dir.ring_folder().join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    program(&dir, || count_to(1)).unset("PRESERVE").run();
    assert_eq!(dir.files(), [".young.events-new"]);
}

#[test]
fn a_crowded_folder_is_cleaned_a_little_at_each_start() {
    const FILE_BYTES: usize = 128 << 10;
    let dir = TestDir::new();
    let run = || _ = program(&dir, || count_to(1)).unset("PRESERVE").run();
    let crashed = program(&dir, || {
        count_to(1);
        os::kill_self();
    })
    .output()
    .file;
    let mut bytes = vec![1; FILE_BYTES];
    File::open(&crashed).unwrap().read_exact(&mut bytes[..4096]).unwrap();
    // Pids stay below 2^22. Higher numbers have died later, and the newest 512 fit in 64 MiB.
    let path = |number: u32| dir.ring_file((1 << 22) + number);
    let now = SystemTime::now();
    for number in 0..1000 {
        fs::write(path(number), &bytes).unwrap();
        let died = now + Duration::from_secs(number.into());
        File::open(path(number)).unwrap().set_modified(died).unwrap();
    }
    let kept = |numbers: Range<u32>| numbers.filter(|&number| path(number).exists()).count();
    run();
    assert!((968..1000).contains(&kept(0..1000)));
    (0..30).for_each(|_| run());
    assert!(kept(0..1000) < 640, "{}", kept(0..1000));
    assert_eq!(kept(850..1000), 150);
}

#[test]
fn a_pid_with_thousands_of_files_still_gets_a_name() {
    let dir = TestDir::new();
    fs::create_dir(dir.ring_folder()).unwrap();
    let main = || {
        File::create(ring_folder().join(format!("{}.events", process::id()))).unwrap();
        for copy in 1..10_000 {
            File::create(ring_folder().join(format!("{}.{copy}.events", process::id()))).unwrap();
        }
        start().unwrap();
        assert_eq!(path().unwrap().extension().unwrap(), "events");
    };
    program(&dir, main).run();
}
