//! Times single events. `timer` is an empty call timed in the same way.

use std::hint::black_box;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use bench_ours::RecordCounter;
use harness::{Samples, batch, floor, report, time};

use crate::probes::int;
use crate::write::warm_up;

pub fn full_speed() {
    in_turns(warmed_up_counter(), 50, 100_000, || ());
}

/// About a thousand events a second, so that each event resynchronises the clock, with cold caches.
pub fn sparse() {
    once_a_millisecond(warmed_up_counter());
}

/// Inside a span, each event also takes a CPU sample.
pub fn sparse_in_span() {
    let mut counter = warmed_up_counter();
    let _span = runtime_events::scope!("around");
    counter.expect(1);
    once_a_millisecond(counter);
}

fn once_a_millisecond(counter: RecordCounter) {
    in_turns(counter, 20, 100, || thread::sleep(Duration::from_millis(1)));
}

fn in_turns(
    mut counter: RecordCounter,
    turns: usize,
    events_per_turn: usize,
    before_each: impl Fn(),
) {
    // Filled in advance, so that no page fault occurs between the events.
    let [mut timer, mut case] = [(); 2].map(|()| vec![f64::NAN; turns * events_per_turn]);
    let time_each = |operation: fn(u64), times: &mut [f64]| {
        for (value, nanoseconds) in (0..).zip(times) {
            before_each();
            *nanoseconds = time(|| operation(black_box(value)));
        }
    };
    for (timer, case) in timer.chunks_mut(events_per_turn).zip(case.chunks_mut(events_per_turn)) {
        time_each(floor::empty, timer);
        time_each(int, case);
    }
    counter.expect(case.len() as u64);
    Samples::from(timer).report("timer");
    Samples::from(case).report("case");
}

/// Times a thread's first event, both on an unused ring and on the ring of a thread that exited.
pub fn first_events() {
    const THREADS: usize = 200;
    let mut counter = warmed_up_counter();
    let first_event = || time(|| int(0));

    let all_have_rings = Barrier::new(THREADS + 1);
    let (sender, times) = mpsc::channel();
    let mut fresh = Samples::default();
    thread::scope(|scope| {
        let mut holders = Vec::new();
        for _ in 0..THREADS {
            holders.push(scope.spawn(|| {
                sender.send(first_event()).expect("the main thread listens");
                all_have_rings.wait();
            }));
            fresh.extend(times.recv());
        }
        all_have_rings.wait();
        // Only a join waits for thread-local destructors, which release the rings.
        holders.into_iter().for_each(|holder| holder.join().expect("no panic"));
    });
    let reused: Samples =
        (0..THREADS).map(|_| thread::spawn(first_event).join().expect("no panic")).collect();

    counter.expect(2 * THREADS as u64);
    fresh.report("fresh");
    reused.report("reused");
}

pub fn start() {
    report("start", time(|| runtime_events::start().expect("recording starts")));
    let mut counter = RecordCounter::start();
    int(0);
    counter.expect(1);
}

fn warmed_up_counter() -> RecordCounter {
    let mut counter = RecordCounter::start();
    warm_up(&mut batch(int));
    counter.take();
    counter
}
