//! Scenarios for `record`, `snapshot` and `watch`.

use std::future::{Future, pending};
use std::hash::{BuildHasher, RandomState};
use std::process;
use std::task::{Context, Waker};

use runtime_events::{event, scope, spanned};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[("utc-steps", utc_steps), ("scripted", scripted)];

#[event("tick")]
struct Tick(u64);

/// Takes eight bytes in a recording, since it cannot be compressed.
#[event("noise")]
struct Noise(u64);

#[event("queue.depth")]
struct QueueDepth(i64);

#[event("alarm")]
struct Alarm;

/// Runs each argument, such as `ticks=100`, as one step of a script.
fn scripted() {
    let mut ticks = 0..;
    let mut held = Vec::new();
    drop(scope!("start-up"));
    for step in std::env::args().skip(2) {
        let (action, number) = step.split_once('=').unwrap_or((&step, "0"));
        let number: i64 = number.parse().unwrap();
        let sleep = || clock::sleep(number as u64);
        match action {
            "checkpoint" => checkpoint(),
            "ticks" => ticks.by_ref().take(number as usize).for_each(|tick| Tick(tick).emit()),
            "noise" => (0..number).for_each(|seed| Noise(RandomState::new().hash_one(seed)).emit()),
            "depth" => QueueDepth(number).emit(),
            "alarm" => Alarm.emit(),
            "sleep" => sleep(),
            "query" => {
                let _query = scope!("db.query");
                sleep();
            }
            "hang" => held.push(scope!("lock.wait")),
            "release" => held.clear(),
            "stall" => {
                let mut task = Box::pin(spanned!("task.stalled", pending::<()>()));
                _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                std::mem::forget(task);
            }
            "panic" => panic!("as scripted"),
            "exit" => process::exit(number as i32),
            _ => panic!("`{action}` is not an action"),
        }
    }
}

#[event("utc.mark")]
struct Mark(u64);

/// Writes a mark, then for each argument steps UTC by that many seconds and writes another.
fn utc_steps() {
    Mark(0).emit();
    checkpoint();
    for index in 1..std::env::args().len() - 1 {
        clock::step_utc(argument(index));
        // A thread checks UTC once a millisecond.
        clock::sleep(2);
        Mark(index as u64).emit();
        drop(scope!("utc.last"));
        clock::sleep(2);
        checkpoint();
    }
}
