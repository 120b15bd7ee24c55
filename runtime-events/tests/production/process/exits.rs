//! Clean exits, panics and deaths.

use std::{panic, process, thread};

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::Ending;
use runtime_events::{Cursor, RecordKind, start};

use crate::support::{Log, Scene, Work, count_to, hear, numbers_below, os, program, say};

fn messages(log: &Log) -> Vec<&str> {
    let panics = log.records.iter().filter(|record| record.name == "rust.panic");
    panics.map(|record| record.value.get("message").unwrap().as_str().unwrap()).collect()
}

#[test]
fn a_clean_exit_writes_ring_stop_and_removes_the_file() {
    let scene = Scene::new();
    let main = || {
        count_to(1);
        say("recording");
        hear();
    };
    let mut child = program(&scene, main).set("PRESERVE", "no").spawn();
    child.line();
    let mut cursor = Cursor::open(scene.file(child.pid)).unwrap();
    cursor.include_lifecycle(true);
    assert!(!cursor.is_finished());
    child.go_on();
    child.finish();
    assert!(scene.names().is_empty());
    let names =
        std::iter::from_fn(|| cursor.read().unwrap().map(|record| record.name().to_owned()));
    assert_eq!(names.last().unwrap(), Lifecycle::RingStop.name());
    assert!(cursor.is_finished());
}

#[test]
fn a_failing_status_is_a_clean_exit_too() {
    let scene = Scene::new();
    let main = || {
        count_to(1);
        process::exit(3);
    };
    program(&scene, main).unset("PRESERVE").outcome();
    assert!(scene.names().is_empty());
    let status = program(&scene, main).outcome().log().status;
    assert_eq!((status.ending, status.alive), (Ending::Preserved, false));
    assert_eq!(status.exit_status, cfg!(target_env = "gnu").then_some(3));
}

#[test]
fn a_fatal_panic_is_recorded_with_its_place_and_keeps_the_file() {
    let scene = Scene::new();
    let main = || {
        let _work = Work(1).enter();
        say(line!() + 1);
        panic!("out of {}", std::hint::black_box("tea"));
    };
    let ended = program(&scene, main).unset("PRESERVE").set("FILTER", "-*,test.*").outcome();
    assert!(ended.status.code() == Some(101) && ended.stderr.contains("out of tea"));
    let log = ended.log();
    assert_eq!((messages(&log), log.status.ending), (vec!["out of tea"], Ending::Panicked));
    let field = |name| log.records[1].value.get(name).unwrap();
    assert_eq!(field("file").as_str(), Some(file!()));
    assert_eq!(field("line").as_i128(), Some(ended.number().into()));
    assert!(log.records[2].kind == RecordKind::End && log.records[2].panicked);
    assert!(log.steps(Lifecycle::RingStop).is_empty());
}

#[test]
fn a_panic_with_a_huge_message_keeps_its_place() {
    let scene = Scene::new();
    let log = program(&scene, || {
        count_to(1);
        panic!("{}", "long ".repeat(5_000));
    })
    .outcome()
    .log();
    assert!(messages(&log)[0].starts_with("long long "));
    assert_eq!(log.records[1].value.get("file").unwrap().as_str(), Some(file!()));
}

#[test]
#[cfg(target_env = "gnu")]
fn a_panic_that_the_program_survives_is_recorded_and_keeps_no_file() {
    let scene = Scene::new();
    let main = || {
        start().unwrap();
        thread::spawn(|| panic!("in a worker")).join().unwrap_err();
        panic::catch_unwind(|| panic::panic_any(7)).unwrap_err();
        assert_eq!(messages(&Log::own()), ["in a worker", "(not text)"]);
    };
    let ended = program(&scene, main).unset("PRESERVE").outcome();
    assert!(ended.status.success() && scene.names().is_empty(), "{ended:?}");
}

fn replace_hook() {
    panic::set_hook(Box::new(|_| say("own hook")));
}

fn chain_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        say("own hook");
        previous(info);
    }));
}

fn probe() {
    count_to(1);
}

fn call_start() {
    start().unwrap();
}

#[test]
fn the_programs_hook_runs_once_and_the_panic_is_recorded_once() {
    let orders: [fn(); 6] = [
        || {
            replace_hook();
            call_start();
            panic!("boom");
        },
        || {
            replace_hook();
            probe();
            panic!("boom");
        },
        || {
            probe();
            replace_hook();
            call_start();
            panic!("boom");
        },
        || {
            probe();
            chain_hook();
            panic!("boom");
        },
        || {
            probe();
            chain_hook();
            call_start();
            panic!("boom");
        },
        || {
            call_start();
            chain_hook();
            call_start();
            panic!("boom");
        },
    ];
    for (index, main) in orders.into_iter().enumerate() {
        let scene = Scene::new();
        let ended = program(&scene, main).outcome();
        assert_eq!(
            (&*ended.stdout, messages(&ended.log())),
            ("own hook\n", vec!["boom"]),
            "{index}"
        );
    }
}

#[test]
#[cfg(target_env = "gnu")]
fn a_hook_that_replaces_ours_costs_the_message_but_not_the_file() {
    let scene = Scene::new();
    let main = || {
        let _work = Work(1).enter();
        replace_hook();
        panic!("boom");
    };
    let log = program(&scene, main).unset("PRESERVE").outcome().log();
    assert_eq!(
        (log.kinds(), log.status.ending),
        (vec![RecordKind::Begin, RecordKind::End], Ending::Panicked)
    );
    assert!(log.records[1].panicked);
}

#[test]
fn a_hook_that_exits_or_starts_the_recorder_keeps_the_file() {
    let programs: [fn(); 2] = [
        || {
            panic::set_hook(Box::new(|_| process::exit(1)));
            probe();
            panic!();
        },
        || {
            panic::set_hook(Box::new(|_| {
                probe();
                process::exit(1);
            }));
            panic!();
        },
    ];
    for main in programs {
        let scene = Scene::new();
        let ended = program(&scene, main).unset("PRESERVE").outcome();
        assert_eq!((ended.status.code(), ended.log().numbers()), (Some(1), vec![0]));
    }
}

#[test]
fn every_death_keeps_every_completed_record_and_the_open_spans() {
    fn die(death: fn()) {
        let _work = Work(1).enter();
        count_to(5_000);
        death();
    }
    fn write_to_nowhere() {
        // SAFETY: none; the fault is what is being tested, in a process of its own.
        unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) };
    }
    let deaths: [(fn(), _); 4] = [
        (|| die(|| process::abort()), libc::SIGABRT),
        (|| die(write_to_nowhere), libc::SIGSEGV),
        (|| die(|| os::raise(libc::SIGKILL)), libc::SIGKILL),
        (|| die(|| os::raise(libc::SIGTERM)), libc::SIGTERM),
    ];
    for (main, signal) in deaths {
        let scene = Scene::new();
        let ended = program(&scene, main).unset("PRESERVE").outcome();
        let log = ended.log();
        assert_eq!((ended.signal(), log.numbers()), (Some(signal), numbers_below(5_000)));
        assert_eq!((log.status.alive, log.status.ending), (false, Ending::Unknown));
        assert_eq!(log.stacks[0].frames[0].event.name(), "test.work");
    }
}
