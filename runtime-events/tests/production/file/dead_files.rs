//! A new process destroys no other's file, except the dead ones over the cap.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process;
use std::time::{Duration, SystemTime};

use runtime_events::{path, start};

use crate::support::{Log, Number, Program, Scene, count_to, hear, os, own_folder, program, say};
use crate::writer::soak::Checked;

/// Starts a program that finds `occupant` under its own pid's name.
fn start_in_place_of(scene: &Scene, occupant: &Path) -> (Log, Log) {
    let mut child = program(scene, || {
        hear();
        Number(2).emit();
    })
    .spawn();
    fs::rename(occupant, scene.file(child.pid)).unwrap();
    child.go_on();
    (child.finish().log(), Log::read(&scene.folder().join(format!("{}.1.events", child.pid))))
}

fn crash() {
    os::raise(libc::SIGKILL);
}

#[test]
fn a_dead_file_with_our_pid_is_moved_aside() {
    let scene = Scene::new();
    let dead = program(&scene, || {
        Number(1).emit();
        crash();
    })
    .outcome();
    let (plain, beside) = start_in_place_of(&scene, &dead.file);
    assert_eq!((plain.numbers(), beside.numbers()), (vec![2], vec![1]));
}

#[test]
fn a_live_file_with_our_pid_stays_where_it_is() {
    let scene = Scene::new();
    let mut live = program(&scene, || {
        Number(1).emit();
        say("recording");
        hear();
    })
    .spawn();
    live.line();
    let (plain, beside) = start_in_place_of(&scene, &scene.file(live.pid));
    assert_eq!((plain.numbers(), beside.numbers()), (vec![1], vec![2]));
    assert!(plain.status.alive, "by its lock");
    assert!(!beside.status.alive);
}

#[test]
#[ignore = "needs root, for pid namespaces"]
fn containers_that_share_a_folder_all_keep_their_pid_1() {
    let scene = Scene::new();
    let main = || {
        let container = |number| {
            os::fork(move || {
                os::unshare(libc::CLONE_NEWPID);
                os::in_fork(|| {
                    Number(number).emit();
                    assert_eq!(process::id(), 1);
                    // SAFETY: it ends the process, as a crash would, with no exit handler.
                    unsafe { libc::_exit(0) };
                });
            })
        };
        for round in 0..10 {
            let running: Vec<_> = (round * 8..round * 8 + 8).map(container).collect();
            assert!(running.into_iter().all(|pid| os::wait(pid) == 0));
        }
    };
    program(&scene, main).set("MAX_THREADS", "1").run();
    let logs: Vec<_> =
        scene.names().iter().map(|name| Log::read(&scene.folder().join(name))).collect();
    let mut numbers: Vec<_> = logs.iter().flat_map(Log::numbers).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..80));
    assert!(logs.iter().all(|log| log.info.pid == 1 && !log.status.alive), "though a pid 1 runs");
}

/// Fills a ring of any size, in few records.
fn fill_ring() {
    start().unwrap();
    (0..Log::own().info.ring_bytes / 3_000).for_each(|sequence| Checked::write(sequence, 3_900));
}

fn large(scene: &Scene, main: fn()) -> Program {
    program(scene, main).set("RING_SIZE", "16M").set("MAX_THREADS", "1").set("MAX_BYTES", "1G")
}

#[test]
fn a_crash_loop_keeps_the_newest_files_up_to_the_cap() {
    let scene = Scene::new();
    // Files are known by descriptor, since a later run may get the same pid and so the same name.
    let open = |path: &Path| File::open(path).unwrap();
    let is_kept = |file: File| file.metadata().unwrap().nlink() > 0;
    let preserved = open(&large(&scene, fill_ring).run().file);
    let mut service = large(&scene, || {
        fill_ring();
        say("full");
        hear();
    })
    .spawn();
    service.line();
    let foreign = scene.folder().join("1.events");
    fs::write(&foreign, vec![1; 4096]).unwrap();

    let crashes = [(); 5].map(|()| {
        let main = || {
            fill_ring();
            crash();
        };
        open(&large(&scene, main).outcome().file)
    });
    // The service is older than them all, but dies last.
    program(&scene, || count_to(1)).run();
    let service = open(&service.kill().file);
    program(&scene, || count_to(1)).run();

    // Three files of a little over 16 MiB fit in 64 MiB.
    assert_eq!(crashes.map(is_kept), [false, false, false, true, true]);
    assert!(is_kept(service) && is_kept(preserved) && foreign.exists());
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_crash_loop_cannot_starve_the_next_run_in_a_small_file_system() {
    let main = || {
        os::mount_private_tmpfs(&own_folder(), "size=6m", 0);
        let mut last = None;
        for _ in 0..12 {
            let run = os::fork(|| {
                fill_ring();
                assert!(os::stored_bytes(&path().unwrap()) > 1 << 20);
                crash();
            });
            // Until it is reaped, no later run gets its pid.
            assert_eq!(os::wait_without_reaping(run), libc::SIGKILL);
            let mut expected: Vec<_> = [last.replace(run), Some(run)]
                .into_iter()
                .flatten()
                .map(|pid| format!("{pid}.events"))
                .collect();
            expected.sort();
            assert_eq!(os::names_in(&own_folder()), expected);
        }
    };
    program(&Scene::new(), main).set("RING_SIZE", "4M").unset("PRESERVE").run();
}

#[test]
fn a_temporary_file_is_removed_only_once_it_is_old() {
    let scene = Scene::new();
    fs::create_dir(scene.folder()).unwrap();
    for (name, age) in [(".old.events-new", 3_600), (".young.events-new", 0)] {
        let file = File::create(scene.folder().join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    program(&scene, || count_to(1)).unset("PRESERVE").run();
    assert_eq!(scene.names(), [".young.events-new"]);
}
