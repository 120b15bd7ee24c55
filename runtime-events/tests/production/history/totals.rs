//! The totals agree exactly with the records, however threads come and go.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::{panic, thread};

use runtime_events::tools::{Item, Order, Reader, Totals, bucket_middle_ns};
use runtime_events::{scope, span};

use super::support::{
    SPANS_OF_EVERY_KIND, accounted, be_slow, count_of, every_kind_of_span, history_in, open_span,
    poll_once, totals_of,
};
use crate::support::{Dump, Random, TestDir, Work, join_all, os, program};

/// What the rings have of one span.
#[derive(Default)]
struct Ends {
    /// In the order in which the instances ended.
    durations: Vec<u64>,
    /// Failed, cancelled and panicked.
    outcomes: [u64; 3],
}

fn ends_in_rings(path: &Path) -> BTreeMap<String, Ends> {
    let (mut reader, mut all) = (Reader::new(), BTreeMap::<_, Ends>::new());
    reader.add(path).unwrap();
    let add = |item: Item<'_>| {
        let Item::Record(record) = item else { return ControlFlow::Continue(()) };
        if record.kind() == runtime_events::RecordKind::End {
            let ends = all.entry(record.name().to_owned()).or_default();
            ends.durations.push(record.duration_ns().unwrap());
            let flags =
                [record.failed() && !record.panicked(), record.cancelled(), record.panicked()];
            ends.outcomes.iter_mut().zip(flags).for_each(|(count, flag)| *count += u64::from(flag));
        }
        ControlFlow::Continue(())
    };
    reader.poll(Order::ByTime, add).unwrap();
    assert_eq!(reader.processes()[0].loss().records(), 0);
    all
}

/// Asserts that the totals of all of a span's keys add up to `ends`.
#[track_caller]
fn assert_agree(name: &str, totals: &[&Totals], ends: &Ends) {
    let sum = |part: fn(&Totals) -> u64| totals.iter().map(|totals| part(totals)).sum::<u64>();
    let mut durations = ends.durations.clone();
    durations.sort();
    assert_eq!(sum(|totals| totals.count), durations.len() as u64, "{name}");
    assert_eq!(sum(|totals| totals.sum_ns as u64), durations.iter().sum::<u64>(), "{name}");
    assert_eq!(totals.iter().map(|totals| &totals.max_ns).max(), durations.last(), "{name}");
    let outcomes = [
        sum(|totals| totals.failed),
        sum(|totals| totals.cancelled),
        sum(|totals| totals.panicked),
    ];
    assert_eq!(outcomes, ends.outcomes, "{name}");

    let buckets = totals.iter().flat_map(|totals| &totals.buckets);
    let mut estimates = Vec::from_iter(buckets.flat_map(|&(bucket, count)| {
        std::iter::repeat_n(bucket_middle_ns(bucket.into()), count as usize)
    }));
    estimates.sort();
    assert_eq!(estimates.len(), durations.len(), "{name}");
    // Comparing every rank covers every percentile.
    for (estimate, exact) in estimates.into_iter().zip(durations) {
        assert!(estimate.abs_diff(exact) * 10 <= exact, "{name}: {estimate} for {exact}");
    }
}

const WAVES: u64 = 12;
const THREADS_IN_WAVE: u64 = 8;
const HOT_SPANS: u64 = 1_000;

fn varied_work(seed: u64) {
    let mut random = Random(seed);
    for turn in 0..HOT_SPANS {
        let mut span = scope!("test.hot");
        (0..random.below(4) << random.below(6)).for_each(|step| _ = std::hint::black_box(step));
        if turn % 100 == 0 {
            span.fail();
        }
    }
    every_kind_of_span(seed);
    let unwind = || {
        let mut span = Work(seed).enter();
        span.fail();
        panic::resume_unwind(Box::new(()))
    };
    assert!(panic::catch_unwind::<_, ()>(unwind).is_err());
}

fn waves_of_threads() {
    for wave in 0..WAVES {
        join_all(Vec::from_iter((0..THREADS_IN_WAVE).map(|index| {
            let mut moved = open_span(index);
            thread::spawn(move || {
                varied_work(wave * THREADS_IN_WAVE + index);
                assert!(poll_once(moved.as_mut()).is_ready());
            })
        })));
    }
}

#[test]
fn totals_equal_the_records_of_threads_that_come_and_go() {
    let dir = TestDir::new();
    let ended =
        program(&dir, waves_of_threads).set("RING_SIZE", "8M").set("MAX_THREADS", "16").run();
    let (history, ends) = (history_in(&ended.file), ends_in_rings(&ended.file));
    ends.iter().for_each(|(name, ends)| assert_agree(name, &totals_of(&history, name), ends));
    let threads = WAVES * THREADS_IN_WAVE;
    assert_eq!(accounted(&history), threads * (HOT_SPANS + SPANS_OF_EVERY_KIND + 2));
    assert_eq!(ends["test.hot"].outcomes, [threads * HOT_SPANS / 100, 0, 0]);
    assert_eq!(ends["test.cancelled"].outcomes, [0, threads, 0]);
    assert_eq!(ends["test.work"].outcomes, [0, 0, threads]);
}

#[test]
fn totals_outlast_the_rings_and_a_kill() {
    let dir = TestDir::new();
    let main = || {
        waves_of_threads();
        os::kill_self();
    };
    let ended = program(&dir, main).set("RING_SIZE", "64K").output();
    let (history, count) = (history_in(&ended.file), WAVES * THREADS_IN_WAVE * HOT_SPANS);
    assert!(Dump::read(&ended.file).records.len() < count as usize);
    #[cfg(target_os = "linux")]
    assert_eq!(ended.signal(), Some(libc::SIGKILL));
    assert_eq!(count_of(&history, "test.hot"), count);
}

#[test]
fn the_time_of_a_recursive_span_is_counted_once() {
    const LEVELS: usize = 5;
    #[span("test.recursive")]
    fn descend(levels: usize, at_bottom: fn()) {
        if levels > 1 { descend(levels - 1, at_bottom) } else { at_bottom() }
    }
    let short = || (0..200).for_each(|_| descend(LEVELS, || ()));
    // By its first recursion, this span is counted on the hot path.
    let late_and_slow = || {
        (0..200 * LEVELS).for_each(|_| descend(1, || ()));
        descend(LEVELS, be_slow);
    };
    for (main, flat) in [(short as fn(), 0), (late_and_slow, 200 * LEVELS)] {
        let dir = TestDir::new();
        let ended = program(&dir, main).run();
        let (history, ends) = (history_in(&ended.file), ends_in_rings(&ended.file));
        let (totals, ends) = (totals_of(&history, "test.recursive"), &ends["test.recursive"]);
        assert_agree("test.recursive", &totals, ends);
        let inner = ends.durations[flat..].chunks(LEVELS).flat_map(|levels| &levels[..LEVELS - 1]);
        assert_eq!(totals[0].repeated_ns, inner.sum::<u64>());
    }
}
