//! Scenarios for the simulated clock, to which tests add stack samples of their own.

use std::pin::pin;
use std::sync::Barrier;
use std::time::Duration;
use std::{mem, thread};

use runtime_events::sources::sync::Mutex;
use runtime_events::{Cursor, event, scope, spanned};

use crate::basics::{poll, yield_once};
use crate::clock::{compute, sleep};
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("some-jobs-compute", || some_jobs(compute, argument(1), argument(2))),
    ("some-jobs-sleep", || some_jobs(sleep, argument(1), argument(2))),
    ("job-computes-in-two-polls", computes_in_two_polls),
    ("job-stays-open", stays_open),
    ("job-waits-for-a-silent-holder", waits_for_a_silent_holder),
];

#[event("tick")]
struct Tick;

/// Sixty jobs, of which the first `count` take `ms`, and a millisecond more for each later one.
fn some_jobs(work: fn(u64), count: u64, ms: u64) {
    for id in 0..60_u64 {
        let _job = scope!("job", fields(id));
        work(if id < count { ms + count - 1 - id } else { 1 });
    }
}

/// Job 6 computes for 100 ms on each of two threads, beside a child and another job of 30 ms each.
fn computes_in_two_polls() {
    for id in 0..9_u32 {
        let work = move |ms| compute(if id == 6 { ms } else { 1 });
        let mut job = pin!(spanned!("job", fields(id), async move {
            work(100);
            spanned!("child", async { work(30) }).await;
            yield_once().await;
            work(100);
        }));
        poll(job.as_mut());
        if id == 6 {
            poll(pin!(spanned!("job", fields(id = 99_u32), async { work(30) })));
        }
        thread::scope(|threads| _ = threads.spawn(|| poll(job)));
    }
}

/// The job's thread records nothing more, so that no CPU counters cover the job.
fn stays_open() {
    drop(scope!("start"));
    mem::forget(scope!("job"));
    sleep(500);
    thread::spawn(|| Tick.emit()).join().unwrap();
}

/// A thread that records nothing holds a lock for 400 ms of the job's wait.
fn waits_for_a_silent_holder() {
    let (lock, taken) = (Mutex::new(()), Barrier::new(2));
    runtime_events::start().unwrap();
    thread::scope(|threads| {
        threads.spawn(|| {
            let _held = lock.lock();
            taken.wait();
            let mut cursor = Cursor::current().unwrap();
            while cursor.read().unwrap().is_none_or(|record| record.name() != "sync.wait") {
                thread::sleep(Duration::from_millis(1));
            }
            sleep(400);
        });
        taken.wait();
        let _job = scope!("job");
        drop(lock.lock());
    });
}
