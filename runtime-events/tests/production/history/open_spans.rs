//! The open async spans: how many are kept, and the reuse of their room.

use std::sync::mpsc;
use std::thread;

use runtime_events::path;

use super::support::{
    OpenSpan, count_of, history_in, open_ids, open_span, own_history, poll_once, run_in_memory,
};
use crate::support::{TestDir, numbers_below, os, program};

const PROMISED: u64 = 131_072;

#[test]
fn the_promised_number_are_all_kept_after_a_kill() {
    const THREADS: u64 = 16;
    let dir = TestDir::new();
    let main = || {
        thread::scope(|scope| {
            for first in 0..THREADS {
                let ids = (first..PROMISED).step_by(THREADS as usize);
                scope.spawn(|| ids.map(open_span).for_each(std::mem::forget));
            }
        });
        os::kill_self();
    };
    let history = history_in(&program(&dir, main).set("MAX_BYTES", "1G").output().file);
    assert_eq!(history.refused.open_spans, 0);
    assert!(open_ids(&history) == numbers_below(PROMISED));
}

#[test]
fn those_beyond_the_area_are_refused_and_counted_until_there_is_room_again() {
    const BEGUN: u64 = 140_000;
    let main = || {
        let open = Vec::from_iter((0..BEGUN).map(open_span));
        let history = own_history();
        let kept = BEGUN - history.refused.open_spans;
        assert!((PROMISED..BEGUN).contains(&kept) && open_ids(&history) == numbers_below(kept));

        drop(open);
        let _later = open_span(BEGUN);
        let history = own_history();
        assert_eq!((open_ids(&history), count_of(&history, "test.open")), (vec![BEGUN], BEGUN));
        assert_eq!(history.refused.open_spans, BEGUN - kept);
    };
    program(&TestDir::new(), main).set("MAX_BYTES", "1G").run();
}

/// Fails unless the room of the spans that `end` receives is reused.
fn begin_many(end: impl Fn(Vec<OpenSpan>)) {
    // Far more in all than a history of 1 MiB has room for.
    (0..100).for_each(|_| end((0..200).map(open_span).collect()));
    let history = own_history();
    assert_eq!((history.open_spans().count(), history.refused.open_spans), (0, 0));
    assert_eq!(count_of(&history, "test.open") + history.refused.totals, 20_000);
}

fn finish(spans: Vec<OpenSpan>) {
    spans.into_iter().for_each(|mut span| assert!(poll_once(span.as_mut()).is_ready()));
}

#[test]
#[cfg(target_os = "linux")]
fn room_is_reused_when_spans_end_on_another_thread() {
    let main = || {
        let ((to_worker, batches), (to_main, done)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || batches.iter().map(finish).try_for_each(|()| to_main.send(())));
        begin_many(|spans| {
            to_worker.send(spans).unwrap();
            done.recv().unwrap();
        });
        // The rings take two of 64 KiB, and the whole area of open spans would take 340 KiB.
        assert!(os::stored_bytes(&path().unwrap()) < 320 << 10);
    };
    run_in_memory(program(&TestDir::new(), main).set("HISTORY_SIZE", "1M").set("RING_SIZE", "64K"));
}

#[test]
fn room_is_reused_when_spans_end_on_short_lived_threads_even_without_a_ring() {
    let finished = || begin_many(|spans| thread::spawn(|| finish(spans)).join().unwrap());
    let cancelled = || begin_many(|spans| thread::spawn(|| drop(spans)).join().unwrap());
    for main in [finished, cancelled] {
        for threads in ["1", "2"] {
            program(&TestDir::new(), main)
                .set("HISTORY_SIZE", "1M")
                .set("MAX_THREADS", threads)
                .run();
        }
    }
}
