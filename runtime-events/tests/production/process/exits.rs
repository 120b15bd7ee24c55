//! Clean exits, panics and fatal signals.

use std::{panic, process, thread};

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::Ending;
use runtime_events::{Cursor, RecordKind, start};

use crate::support::{
    Dump, TestDir, Work, count_to, numbers_below, os, program, send, wait_for_test,
};

fn messages(dump: &Dump) -> Vec<&str> {
    let panics = dump.records.iter().filter(|record| record.name == "rust.panic");
    panics.map(|record| record.value.get("message").unwrap().as_str().unwrap()).collect()
}

#[test]
fn a_clean_exit_writes_ring_stop_and_removes_the_file() {
    let dir = TestDir::new();
    let main = || {
        count_to(1);
        send("recording");
        wait_for_test();
    };
    let mut child = program(&dir, main).set("PRESERVE", "no").spawn();
    child.read_line();
    let mut cursor = Cursor::open(dir.ring_file(child.pid)).unwrap();
    cursor.include_lifecycle(true);
    assert!(!cursor.is_finished());
    child.release();
    child.finish();
    // Windows may keep the name while a reader has the file open.
    assert!(dir.files().is_empty() || cfg!(windows));
    let names =
        std::iter::from_fn(|| cursor.read().unwrap().map(|record| record.name().to_owned()));
    assert_eq!(names.last().unwrap(), Lifecycle::RingStop.name());
    assert!(cursor.is_finished());
    drop(cursor);
    assert!(dir.files().is_empty());
}

#[test]
fn a_non_zero_exit_status_is_still_a_clean_exit() {
    let dir = TestDir::new();
    let main = || {
        count_to(1);
        process::exit(3);
    };
    program(&dir, main).unset("PRESERVE").output();
    assert!(dir.files().is_empty());
    let status = program(&dir, main).output().dump().status;
    assert_eq!((status.ending, status.alive), (Ending::Preserved, false));
    assert_eq!(status.exit_status, cfg!(target_env = "gnu").then_some(3));
}

#[test]
fn a_fatal_panic_is_recorded_with_its_location_and_keeps_the_file() {
    let dir = TestDir::new();
    let main = || {
        let _work = Work(1).enter();
        send(line!() + 1);
        panic!("out of {}", std::hint::black_box("tea"));
    };
    let ended = program(&dir, main).unset("PRESERVE").set("FILTER", "-*,test.*").output();
    assert!(ended.status.code() == Some(101) && ended.stderr.contains("out of tea"));
    let dump = ended.dump();
    assert_eq!((messages(&dump), dump.status.ending), (vec!["out of tea"], Ending::Panicked));
    let field = |name| dump.records[1].value.get(name).unwrap();
    assert_eq!(field("file").as_str(), Some(file!()));
    assert_eq!(field("line").as_i128(), Some(ended.number().into()));
    assert!(dump.records[2].kind == RecordKind::End && dump.records[2].panicked);
    assert!(dump.lifecycle(Lifecycle::RingStop).is_empty());
}

#[test]
fn a_panic_with_a_huge_message_keeps_its_location() {
    let dir = TestDir::new();
    let main = || {
        count_to(1);
        panic!("{}", "long ".repeat(5_000));
    };
    let dump = program(&dir, main).output().dump();
    assert!(messages(&dump)[0].starts_with("long long "));
    assert_eq!(dump.records[1].value.get("file").unwrap().as_str(), Some(file!()));
}

#[test]
#[cfg(target_env = "gnu")]
fn a_panic_that_the_program_survives_is_recorded_and_keeps_no_file() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        thread::spawn(|| panic!("in a worker")).join().unwrap_err();
        panic::catch_unwind(|| panic::panic_any(7)).unwrap_err();
        assert_eq!(messages(&Dump::current()), ["in a worker", "(not text)"]);
    };
    let ended = program(&dir, main).unset("PRESERVE").output();
    assert!(ended.status.success() && dir.files().is_empty(), "{ended:?}");
}

fn replace_hook() {
    panic::set_hook(Box::new(|_| send("own hook")));
}

fn chain_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        send("own hook");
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
fn the_programs_panic_hook_runs_once_and_the_panic_is_recorded_once() {
    macro_rules! panic_after {
        ($($step:ident),*) => {|| {
            $($step();)*
            panic!("boom")
        }};
    }
    let orders: [fn(); 6] = [
        panic_after!(replace_hook, call_start),
        panic_after!(replace_hook, probe),
        panic_after!(probe, replace_hook, call_start),
        panic_after!(probe, chain_hook),
        panic_after!(probe, chain_hook, call_start),
        panic_after!(call_start, chain_hook, call_start),
    ];
    for (index, main) in orders.into_iter().enumerate() {
        let dir = TestDir::new();
        let ended = program(&dir, main).output();
        assert_eq!(ended.stdout, "own hook\n", "order {index}");
        assert_eq!(messages(&ended.dump()), ["boom"], "order {index}");
    }
}

#[test]
#[cfg(target_env = "gnu")]
fn replacing_the_recorders_hook_loses_the_message_but_keeps_the_file() {
    let dir = TestDir::new();
    let main = || {
        let _work = Work(1).enter();
        replace_hook();
        panic!("boom");
    };
    let dump = program(&dir, main).unset("PRESERVE").output().dump();
    assert_eq!(dump.kinds(), [RecordKind::Begin, RecordKind::End]);
    assert_eq!(dump.status.ending, Ending::Panicked);
    assert!(dump.records[1].panicked);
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
        let dir = TestDir::new();
        let ended = program(&dir, main).unset("PRESERVE").output();
        assert_eq!((ended.status.code(), ended.dump().numbers()), (Some(1), vec![0]));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_fatal_signal_keeps_every_completed_record_and_the_open_spans() {
    fn die(death: fn()) {
        let _work = Work(1).enter();
        count_to(5_000);
        death();
    }
    fn segfault() {
        // SAFETY: deliberately unsound. The test needs the fault, and runs in its own process.
        unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) };
    }
    let deaths: [(fn(), _); 4] = [
        (|| die(|| process::abort()), libc::SIGABRT),
        (|| die(segfault), libc::SIGSEGV),
        (|| die(|| os::raise(libc::SIGKILL)), libc::SIGKILL),
        (|| die(|| os::raise(libc::SIGTERM)), libc::SIGTERM),
    ];
    for (main, signal) in deaths {
        let dir = TestDir::new();
        let ended = program(&dir, main).unset("PRESERVE").output();
        let dump = ended.dump();
        assert_eq!((ended.signal(), dump.numbers()), (Some(signal), numbers_below(5_000)));
        assert_eq!((dump.status.alive, dump.status.ending), (false, Ending::Unknown));
        assert_eq!(dump.stacks[0].frames[0].event.name(), "test.work");
    }
}
