//! Compares two threads writing at once with each thread writing alone.
//!
//! The floor is measured in the same way, with a ring for each thread, to show how much of any
//! slowdown is due to the machine.

use std::sync::Barrier;
use std::thread;

use bench_ours::RecordCounter;
use harness::{BATCH, Batch, Samples, batch, floor, pin_to, time_batches, two_cores};

use crate::probes::int;
use crate::write::warm_up;

const TURNS: u64 = 20;
/// Long enough that the threads overlap for nearly all of a turn, even if one wakes late.
const BATCHES_PER_TURN: u64 = 1000;

#[derive(Default)]
struct Times {
    alone: Samples,
    together: Samples,
}

pub fn measure() {
    let mut counter = RecordCounter::start();
    let (turns, counting) = (&Barrier::new(2), &Barrier::new(3));
    let cores = two_cores();
    thread::scope(|scope| {
        scope.spawn(move || writer(0, cores[0], &mut batch(floor::write::<0>), turns, counting));
        scope.spawn(move || writer(1, cores[1], &mut batch(floor::write::<1>), turns, counting));
        let mut count_written = || {
            counting.wait();
            let written = counter.take();
            counting.wait();
            written.delivered + written.lost
        };
        count_written();
        let (threads, settings) = (2, 2);
        let written = threads * settings * TURNS * BATCHES_PER_TURN * BATCH;
        assert_eq!(count_written(), written, "delivered plus lost differs from the number written");
    });
}

fn writer(index: usize, core: usize, floor: Batch<'_>, turns: &Barrier, counting: &Barrier) {
    let wait_for_count = || (0..2).for_each(|_| _ = counting.wait());
    pin_to(core).expect("a core of its own");
    let mut case = batch(int);
    warm_up(&mut case);
    wait_for_count();
    let (mut floor_times, mut case_times) = (Times::default(), Times::default());
    for _ in 0..TURNS {
        take_turn(index, floor, turns, &mut floor_times);
        take_turn(index, &mut case, turns, &mut case_times);
    }
    wait_for_count();
    for (name, times) in [("floor", floor_times), ("case", case_times)] {
        times.alone.report(&format!("{name}.{index}.alone"));
        times.together.report(&format!("{name}.{index}.together"));
    }
}

fn take_turn(index: usize, batch: Batch<'_>, turns: &Barrier, times: &mut Times) {
    for running_alone in 0..2 {
        if running_alone == index {
            time_batches(0..BATCHES_PER_TURN, batch, &mut times.alone);
        }
        turns.wait();
    }
    time_batches(0..BATCHES_PER_TURN, batch, &mut times.together);
    turns.wait();
}
