//! The timing method that every measured program shares.
//!
//! An operation is a function that is never inlined, timed in batches of [`BATCH`] calls. The
//! operations being compared, the contenders, take turns, so that changes in the machine's speed
//! affect them equally. A program prints `name value` lines, and panics if a check fails.

mod affinity;
pub mod floor;
mod samples;

use std::hint::black_box;
use std::time::Instant;

pub use affinity::{pin_to, two_cores};
pub use samples::Samples;

/// Calls in one timed batch.
pub const BATCH: u64 = 1000;
/// Batches that a contender runs before the next has its turn: several laps of a 512 KiB ring.
const BATCHES_PER_TURN: u64 = 100;
/// Calls that a contender makes in one turn.
pub const CALLS_PER_TURN: u64 = BATCH * BATCHES_PER_TURN;

/// Runs one batch, whose first call gets the given argument.
pub type Batch<'a> = &'a mut dyn FnMut(u64);

/// The program's arguments, for matching as a slice.
pub fn arguments() -> Vec<&'static str> {
    std::env::args().skip(1).map(|argument| &*argument.leak()).collect()
}

/// Prints one result for the driver.
pub fn report(name: &str, value: f64) {
    println!("{name} {value}");
}

/// Makes a batch of `operation`, which is called directly, not through a pointer.
pub fn batch(mut operation: impl FnMut(u64)) -> impl FnMut(u64) {
    move |first| (first..first + BATCH).for_each(|argument| operation(black_box(argument)))
}

/// The nanoseconds that `work` takes, including the cost of reading the timer once.
#[inline(always)]
pub fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

/// Adds the time per call of the batches numbered `batches` to `samples`.
pub fn time_batches(batches: std::ops::Range<u64>, batch: Batch<'_>, samples: &mut Samples) {
    samples.extend(batches.map(|number| time(|| batch(number * BATCH)) / BATCH as f64));
}

/// Times the contenders in turns and reports each by name. Returns the number of calls of each.
pub fn compare(turns: u64, contenders: &mut [(&str, Batch<'_>)]) -> u64 {
    let mut samples = vec![Samples::default(); contenders.len()];
    for turn in 0..turns {
        for ((_, batch), samples) in contenders.iter_mut().zip(&mut samples) {
            time_batches(turn * BATCHES_PER_TURN..(turn + 1) * BATCHES_PER_TURN, batch, samples);
        }
    }
    for ((name, _), samples) in contenders.iter().zip(samples) {
        samples.report(name);
    }
    turns * CALLS_PER_TURN
}

/// Times `case` in turns with `floor` and `empty`. Returns the number of calls of `case`.
pub fn against_floor(turns: u64, case: Batch<'_>) -> u64 {
    let (mut floor, mut empty) = (batch(floor::write::<0>), batch(floor::empty));
    compare(turns, &mut [("floor", &mut floor), ("empty", &mut empty), ("case", case)])
}

/// Reports as `case` the time to read one record, in turns with the floor.
///
/// `read` consumes what `write` has left in the ring and returns the sum of the values,
/// which must be that of the arguments that `write` was given.
pub fn time_reading(write: Batch<'_>, mut read: impl FnMut() -> u64) {
    /// Few enough batches that the largest records measured fit in a default ring.
    const BATCHES: u64 = 8;
    const RECORDS: u64 = BATCHES * BATCH;
    let (mut floor, mut case) = (Samples::default(), Samples::default());
    for turn in 0..500 {
        time_batches(0..BATCHES, &mut batch(floor::write::<0>), &mut floor);
        let arguments = turn * RECORDS..(turn + 1) * RECORDS;
        arguments.clone().step_by(BATCH as usize).for_each(&mut *write);
        let mut sum = 0;
        case.extend([time(|| sum = read()) / RECORDS as f64]);
        assert_eq!(sum, arguments.sum(), "the reader did not get the values that were written");
    }
    floor.report("floor");
    case.report("case");
}

/// Makes a batch of the function that `$case` names, out of those listed.
#[macro_export]
macro_rules! batch_named {
    ($case:expr, [$($operation:ident),+]) => {
        match $case {
            $(stringify!($operation) => Box::new($crate::batch($operation)) as Box<dyn FnMut(u64)>,)+
            other => panic!("there is no case `{other}`"),
        }
    };
}
