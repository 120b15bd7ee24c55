//! Two threads writing at once, against each alone.
//!
//! The floor goes through the same turns, each thread with a ring of its own, which shows
//! how much of a slowdown is the machine's.

use std::sync::Barrier;
use std::thread;

use bench_ours::Ledger;
use harness::{BATCH, Batch, Samples, batch, floor, pin_to, time_batches, two_cores};

use crate::probes::int;
use crate::write::warm_up;

const TURNS: u64 = 20;
/// So long that the threads overlap for nearly all of it, however late one wakes.
const BATCHES_PER_TURN: u64 = 1000;

#[derive(Default)]
struct Times {
    alone: Samples,
    together: Samples,
}

pub fn measure() {
    let mut ledger = Ledger::start();
    let (turns, audit) = (&Barrier::new(2), &Barrier::new(3));
    let cores = two_cores();
    thread::scope(|scope| {
        scope.spawn(move || writer(0, cores[0], &mut batch(floor::write::<0>), turns, audit));
        scope.spawn(move || writer(1, cores[1], &mut batch(floor::write::<1>), turns, audit));
        let mut while_writers_wait = || {
            audit.wait();
            let written = ledger.take();
            audit.wait();
            written.delivered + written.lost
        };
        while_writers_wait();
        let (threads, settings) = (2, 2);
        let written = threads * settings * TURNS * BATCHES_PER_TURN * BATCH;
        assert_eq!(while_writers_wait(), written, "delivered plus lost is not written");
    });
}

fn writer(me: usize, core: usize, floor: Batch<'_>, turns: &Barrier, audit: &Barrier) {
    let be_audited = || (0..2).for_each(|_| _ = audit.wait());
    pin_to(core).expect("a core of its own");
    let mut case = batch(int);
    warm_up(&mut case);
    be_audited();
    let (mut floor_times, mut case_times) = (Times::default(), Times::default());
    for _ in 0..TURNS {
        take_turn(me, floor, turns, &mut floor_times);
        take_turn(me, &mut case, turns, &mut case_times);
    }
    be_audited();
    for (name, times) in [("floor", floor_times), ("case", case_times)] {
        times.alone.report(&format!("{name}.{me}.alone"));
        times.together.report(&format!("{name}.{me}.together"));
    }
}

fn take_turn(me: usize, batch: Batch<'_>, turns: &Barrier, times: &mut Times) {
    for soloist in 0..2 {
        if soloist == me {
            time_batches(0..BATCHES_PER_TURN, batch, &mut times.alone);
        }
        turns.wait();
    }
    time_batches(0..BATCHES_PER_TURN, batch, &mut times.together);
    turns.wait();
}
