//! The program behaves as it would without a recorder.

use std::fs::{self, File};
use std::io::Write;
#[cfg(target_os = "linux")]
use std::os::fd::OwnedFd;
#[cfg(target_os = "linux")]
use std::os::unix::net::UnixStream;
use std::task::{Context, Waker};
use std::{future, pin::pin, thread};

use runtime_events::runtime::{self, Phase};
use runtime_events::{event, pause, register, resume, scope, span, spanned, start};

use crate::support::allocator::CALLS;
use crate::support::{Dump, Number, TestDir, count_to, numbers_below, os, program, ring_folder};

const RECORDS_OF_EVERY_PROBE: u64 = 10_013;

/// Runs every kind of probe, with enough records to grow the ring. Allocates nothing itself.
fn every_probe() {
    #[event("test.unit")]
    struct Unit;
    #[event("test.text")]
    struct Text<'a>(&'a str, [u32; 3]);
    #[span(fields(size, %label))]
    fn traced(size: usize, label: f32) {}

    let _scope = scope!("test.scope");
    Unit.emit();
    Text("short", [1, 2, 3]).emit();
    Text(std::str::from_utf8(&[b'x'; 5_000]).unwrap(), [1, 2, 3]).emit();
    traced(1, 0.5);
    let mut waiting = pin!(spanned!("test.future", future::pending::<()>()));
    _ = waiting.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    runtime::begin(Phase::Minor);
    runtime::alloc_flush();
    runtime::end(Phase::Minor);
    pause();
    resume();
    count_to(10_000);
}

/// Runs `main` with recording on, short of space, off, and failing to start.
fn run_in_every_configuration(main: fn()) {
    let dir = TestDir::new();
    let dump = program(&dir, main).run().dump();
    assert_eq!(dump.accounted(), 2 * RECORDS_OF_EVERY_PROBE);
    // The second file is the forked child's.
    assert_eq!(dir.files().len(), if cfg!(windows) { 1 } else { 2 });
    program(&dir, main).set("MAX_BYTES", "256K").set("MAX_THREADS", "1").run();
    program(&dir, main).unset("START").run();
    program(&dir, main).set("RING_SIZE", "bad").output().assert_start_failed(&["bad"]);
    fs::write(dir.root().join("file"), "").unwrap();
    program(&dir, main).set("DIR", "file/in").output().assert_start_failed(&["file"]);
}

/// Runs `check` where probes take their coldest paths: in a new process, thread and forked child.
fn on_cold_paths(check: fn()) {
    check();
    thread::spawn(check).join().unwrap();
    #[cfg(target_os = "linux")]
    os::in_fork(check);
}

#[test]
fn no_probe_allocates() {
    run_in_every_configuration(|| {
        on_cold_paths(|| {
            let before = CALLS.get();
            every_probe();
            assert_eq!(CALLS.get(), before);
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_registered_event_is_written_without_allocating() {
    let main = || {
        let late = register::<&str>("test.late").unwrap();
        os::in_fork(|| {
            let before = CALLS.get();
            late.write(&"in a new process");
            assert_eq!(CALLS.get(), before);
            assert_eq!(Dump::current().names(), ["test.late"]);
        });
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn no_probe_changes_errno() {
    run_in_every_configuration(|| {
        on_cold_paths(|| {
            os::set_last_error(33);
            every_probe();
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(33));
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn recording_starts_no_thread_and_handles_no_signal() {
    let main = || {
        let state = || {
            let status = fs::read_to_string("/proc/self/status").unwrap();
            let keys = ["Threads", "SigBlk", "SigIgn", "SigCgt"];
            let kept = status.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
            kept.map(String::from).collect::<Vec<_>>()
        };
        let before = state();
        every_probe();
        assert_eq!((before.len(), state()), (4, before));
    };
    program(&TestDir::new(), main).run();
}

#[test]
#[cfg(target_os = "linux")]
fn the_file_never_takes_the_descriptor_of_a_closed_standard_stream() {
    let dir = TestDir::new();
    let main = || {
        os::close(0..3);
        count_to(3);
        for stream in 0..3 {
            // SAFETY: the text is valid for the length given.
            assert_eq!(unsafe { libc::write(stream, c"garbage".as_ptr().cast(), 7) }, -1);
        }
    };
    assert_eq!(program(&dir, main).run().dump().numbers(), [0, 1, 2]);
    program(&dir, main).set("RING_SIZE", "bad").run();
}

#[test]
#[cfg(target_os = "linux")]
fn reporting_a_failed_start_neither_blocks_nor_raises_a_signal() {
    let dir = TestDir::new();
    let failing = |main| program(&dir, main).set("RING_SIZE", "bad");

    let (unread, _) = UnixStream::pair().unwrap();
    failing(|| count_to(1)).stderr(OwnedFd::from(unread)).run();

    let (mut full, _reader) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 512]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    failing(|| count_to(1)).stderr(OwnedFd::from(full)).run();

    let limited = || {
        os::set_limit(libc::RLIMIT_FSIZE, 0);
        count_to(1);
    };
    failing(limited).stderr(File::create(dir.root().join("errors")).unwrap()).run();
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_that_closes_all_descriptors_keeps_recording_and_looks_alive() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        os::close(3..256);
        // One of these files reuses the ring file's descriptor number.
        let files = [0, 1, 2].map(|index| File::create(format!("file-{index}")).unwrap());
        count_to(300);
        thread::spawn(|| Number(300).emit()).join().unwrap();
        let dump = Dump::current();
        assert!(dump.status.alive);
        assert_eq!(dump.numbers(), numbers_below(301));
        os::in_fork(|| files.iter().for_each(|mut file| file.write_all(b"!").unwrap()));
        assert!(files.iter().all(|file| file.metadata().unwrap().len() == 1));
        assert_eq!(os::names_in(&ring_folder()).len(), 1);
    };
    program(&dir, main).unset("PRESERVE").run();
    assert!(dir.files().is_empty());
}
