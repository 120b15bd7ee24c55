//! Programs that could mislead `rte explain`. They are meant for the simulated clock.

use std::sync::Barrier;
use std::thread;

use runtime_events::{scope, span};

use crate::Scenario;
use crate::clock::sleep;

pub const SCENARIOS: &[Scenario] =
    &[("branches", || branch(6)), ("stall-together", stall_together)];

#[span("branch")]
fn branch(depth: u32) {
    match depth {
        0 | 1 => sleep(10),
        _ => [depth - 1, depth - 2].into_iter().for_each(branch),
    }
}

#[span("job")]
fn job(work: impl FnOnce()) {
    let _query = scope!("query");
    work();
}

/// After some quick jobs, two threads are in `query` for the same long time.
fn stall_together() {
    (0..9).for_each(|_| job(|| sleep(1)));
    let both_in = Barrier::new(2);
    thread::scope(|threads| {
        let other = threads.spawn(|| {
            job(|| {
                both_in.wait();
                sleep(500);
            });
        });
        job(|| {
            both_in.wait();
            other.join().unwrap();
            sleep(1);
        });
    });
}
