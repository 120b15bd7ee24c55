//! The history's storage: little for little, within every limit, and never at the rings' expense.

use std::sync::{Barrier, OnceLock};
use std::{fs, thread};

use runtime_events::{path, register_span, start};

use super::support::{
    SPANS_OF_EVERY_KIND, accounted, count_of, every_kind_of_span, fail, history_if_any, history_in,
    incident_ids, open_ids, open_span, own_history, run_in_memory,
};
use crate::support::{Dump, Ended, Program, TestDir, count_to, os, program, ring_folder, send};

/// Enough to fill a ring of 1 MiB.
const RECORDS_IN_RING: u64 = 45_000;

/// How much more storage `main` takes with the history than without.
fn cost_of_history(main: fn()) -> u64 {
    let dir = TestDir::new();
    let stored = |program: Program| os::stored_bytes(&run_in_memory(program).0.file);
    stored(program(&dir, main)).saturating_sub(stored(program(&dir, main).set("HISTORY_SIZE", "0")))
}

/// Runs `work` on threads that are all alive at once, so that each has a ring of its own.
fn on_threads(count: usize, work: impl Fn() + Sync) {
    let barrier = Barrier::new(count);
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                work();
                barrier.wait();
            });
        }
    });
}

#[test]
fn a_program_that_records_little_takes_little_storage() {
    assert_eq!(cost_of_history(|| count_to(10)), 0);
    assert!((1..=64 << 10).contains(&cost_of_history(|| every_kind_of_span(1))));
}

#[test]
fn a_hundred_span_names_on_64_threads_stay_within_the_target() {
    let main = || {
        let names = (0..100).map(|index| register_span::<()>(&format!("test.{index}")).unwrap());
        let spans = Vec::from_iter(names);
        on_threads(64, || spans.iter().for_each(|span| span.enter(&()).fail()));
    };
    assert!((1..=4608 << 10).contains(&cost_of_history(main)));
}

/// Gives each area of the history more than it can hold where room is short.
fn fill_history() {
    for index in 0..500 {
        let span = register_span::<()>(&format!("test.many.{index}")).unwrap();
        let _outer = span.enter(&());
        (0..6).for_each(|route| fail(&"/route"[..=route], 0));
        span.enter(&()).fail();
    }
    (0..6_000).map(open_span).for_each(std::mem::forget);
}

fn fill_rings() {
    on_threads(8, || count_to(RECORDS_IN_RING));
}

#[test]
fn the_file_never_takes_more_than_max_bytes() {
    let history_first = || {
        fill_history();
        fill_rings();
    };
    let rings_first = || {
        fill_rings();
        fill_history();
    };
    for (main, kib) in [(history_first as fn(), 512), (history_first, 3000), (rings_first, 3000)] {
        let dir = TestDir::new();
        let (ended, _folder) =
            run_in_memory(program(&dir, main).set("MAX_BYTES", format!("{kib}K")));
        let (history, stored) = (history_in(&ended.file), os::stored_bytes(&ended.file));
        assert!((kib << 9..=kib << 10).contains(&stored), "{stored} bytes for {kib} KiB");
        assert_eq!(history.open_spans().count() as u64 + history.refused.open_spans, 6_000);
        assert!(history.refused.open_spans > 0 && history.has_incidents());
    }
}

/// Sends the storage that the rings of 24 busy threads get after the history has taken its own.
fn send_storage_of_rings() {
    const THREADS: usize = 24;
    // Rings that are taken or that grow while the history does would blur the figure.
    count_to(RECORDS_IN_RING);
    fill_history();
    let (before, barrier) = (OnceLock::new(), Barrier::new(THREADS));
    on_threads(THREADS, || {
        count_to(1);
        barrier.wait();
        before.get_or_init(|| os::stored_bytes(&path().unwrap()));
        count_to(RECORDS_IN_RING);
    });
    assert!(Dump::current().status.rings_cut_short > 0);
    send(os::stored_bytes(&path().unwrap()) - before.get().unwrap());
}

#[track_caller]
fn assert_rings_lose_nothing(program: impl Fn() -> Program, run: fn(Program) -> Ended) {
    /// Rings grow by whole blocks.
    const SLACK: u64 = 8 << 10;
    let storage = |size| run(program().set("HISTORY_SIZE", size).set("RING_SIZE", "1M")).number();
    let (with, without) = (storage("40M"), storage("0"));
    assert!(with + SLACK >= without, "{with} bytes with the history, {without} without");
}

#[test]
fn where_room_is_short_the_rings_get_as_much_as_without_the_history() {
    for threads in ["1024", "25"] {
        let dir = TestDir::new();
        let limited = || program(&dir, send_storage_of_rings).set("MAX_BYTES", "16M");
        assert_rings_lose_nothing(
            || limited().set("MAX_THREADS", threads),
            |program| run_in_memory(program).0,
        );
    }
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn in_a_file_system_of_64_mib_the_rings_get_as_much_as_without_the_history() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=64m", 0);
        send_storage_of_rings();
    };
    let dir = TestDir::new();
    assert_rings_lose_nothing(|| program(&dir, main), Program::run);
}

#[test]
fn a_file_size_limit_shrinks_the_history_and_then_removes_it_but_keeps_the_rings() {
    fn main() {
        os::set_limit(libc::RLIMIT_FSIZE, std::env::var("LIMIT").unwrap().parse().unwrap());
        every_kind_of_span(1);
    }
    let dir = TestDir::new();
    let limited = |limit: u64| program(&dir, main).env("LIMIT", limit.to_string());
    let rings_only = limited(1 << 40).set("HISTORY_SIZE", "0").run();
    let length = fs::metadata(&rings_only.file).unwrap().len();
    for (spare, counted) in [(0, None), (4096, None), (1 << 20, Some(1))] {
        let ended = limited(length + spare).run();
        assert_eq!(ended.dump().info.max_rings, rings_only.dump().info.max_rings);
        let history = history_if_any(&ended.file);
        assert_eq!(history.map(|history| count_of(&history, "test.query")), counted);
    }
    limited(length - 1).output().assert_start_failed(&["ulimit -f", &length.to_string()]);
}

/// Declares events until the catalog takes more storage, so that it has room for the next ones.
fn grow_catalog() {
    let stored = || os::stored_bytes(&path().unwrap());
    let before = stored();
    for number in (0..).take_while(|_| stored() == before) {
        register_span::<()>(&format!("test.{number:0100}")).unwrap();
    }
}

fn fill_file_system() {
    let error = fs::write(ring_folder().join("filler"), vec![1; 16 << 20]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn on_a_full_file_system_refusals_are_counted_until_there_is_room_again() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=12m", 0);
        count_to(1);
        grow_catalog();
        fill_file_system();
        every_kind_of_span(1);
        let _refused = open_span(2);
        let history = own_history();
        assert_eq!((history.refused.totals, history.refused.open_spans), (SPANS_OF_EVERY_KIND, 4));
        assert!(history.refused.incidents > 0 && !history.has_incidents());

        fs::remove_file(ring_folder().join("filler")).unwrap();
        // After a failure, an area asks for no storage for a tenth of a second.
        thread::sleep(std::time::Duration::from_millis(150));
        every_kind_of_span(3);
        let _kept = open_span(4);
        let history = own_history();
        assert_eq!((accounted(&history), open_ids(&history)), (2 * SPANS_OF_EVERY_KIND, vec![4]));
        assert_eq!(
            (count_of(&history, "test.query"), incident_ids(&history, "test.outer")),
            (1, vec![3])
        );
    };
    program(&TestDir::new(), main).run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn on_a_full_file_system_a_new_incident_replaces_an_old_one() {
    let main = || {
        os::mount_private_tmpfs(&ring_folder(), "size=12m", 0);
        let names = (0..30).map(|index| register_span::<()>(&format!("test.{index}")).unwrap());
        let spans = Vec::from_iter(names);
        // About ten of the sixteen entries that the smallest history has.
        spans[..10].iter().for_each(|span| span.enter(&()).fail());
        fill_file_system();
        for span in &spans[10..] {
            span.enter(&()).fail();
        }
        let incidents = own_history().incidents();
        assert_eq!(incidents.last().unwrap().steps[0].event.name(), "test.29");
    };
    program(&TestDir::new(), main).set("HISTORY_SIZE", "64K").run();
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn no_amount_of_free_space_makes_the_history_raise_sigbus() {
    let main = || {
        for pages in 1..48 {
            os::in_fork(|| {
                os::mount_private_tmpfs(&ring_folder(), &format!("size={}k", pages * 4), 0);
                let started = start();
                (0..3).for_each(every_kind_of_span);
                match started {
                    Ok(()) if Dump::current().loss.dropped() > 0 => {}
                    Ok(()) => assert_eq!(accounted(&own_history()), 3 * SPANS_OF_EVERY_KIND),
                    Err(error) => assert!(error.to_string().contains("No space left"), "{error}"),
                }
            });
        }
    };
    program(&TestDir::new(), main).unset("START").set("MAX_BYTES", "1G").run();
}
