//! The recorder saves system calls only where no span's CPU time depends on them.

use std::ops::ControlFlow;

use runtime_events::Cursor;
use runtime_events::tools::{Item, Order};

use crate::support::Sandbox;

const MS: u64 = 1_000_000;

/// A record, and the last CPU sample before it.
struct Sampled {
    name: String,
    sample_age_ns: u64,
    cpu_ns: u64,
}

fn records_of(scenario: &str) -> Vec<Sampled> {
    let sandbox = Sandbox::new().with_simulated_clock();
    let mut cursor = Cursor::open(sandbox.record(scenario)).unwrap();
    let (mut records, mut sample) = (Vec::new(), (0, 0));
    let mut take = |item: Item<'_>| {
        match item {
            Item::CpuSample(taken) => sample = (taken.time_ns, taken.cpu_ns),
            Item::Record(record) if ["tick", "busy", "work"].contains(&record.name()) => {
                let (name, sample_age_ns) = (record.name().into(), item.time_ns() - sample.0);
                records.push(Sampled { name, sample_age_ns, cpu_ns: sample.1 });
            }
            _ => {}
        }
        ControlFlow::Continue(())
    };
    while cursor.poll_items(Order::ByTime, &mut take).unwrap() > 0 {}
    records
}

#[test]
fn lone_events_share_a_sample_but_a_span_and_its_events_do_not() {
    let records = records_of("lone-events");
    let (lone, in_span) = records.split_at(98);
    let is_fresh = |record: &&Sampled| record.sample_age_ns < MS;
    assert_eq!(lone.iter().filter(is_fresh).count(), 10);
    assert!(lone.iter().all(|tick| tick.sample_age_ns < 10 * MS) && !is_fresh(&&lone[97]));
    assert_eq!((&*in_span[0].name, in_span.iter().filter(is_fresh).count()), ("busy", 22));
}

/// The CPU time at the begin and at the end of each `work`.
fn cpu_of_work(scenario: &str) -> Vec<[u64; 2]> {
    let records = records_of(scenario);
    let work: Vec<_> = records.chunks(2).map(|pair| [pair[0].cpu_ns, pair[1].cpu_ns]).collect();
    assert_eq!(work.len(), 40);
    for [begin_ns, end_ns] in &work {
        assert!((3 * MS..3 * MS + MS / 10).contains(&(end_ns - begin_ns)), "{work:?}");
    }
    work
}

/// Only the accounted CPU time is in whole microseconds.
fn accounted(work: &[[u64; 2]]) -> usize {
    work.iter().filter(|[begin_ns, _]| begin_ns % 1_000 == 0).count()
}

#[test]
fn a_worker_that_has_just_woken_mostly_uses_the_accounted_cpu_time() {
    assert_eq!(accounted(&cpu_of_work("parking-worker 0")), 37);
}

#[test]
fn a_worker_that_computes_in_its_parks_always_reads_the_exact_clock() {
    assert_eq!(accounted(&cpu_of_work("parking-worker 2")), 0);
}
