//! Scenarios in which one instance of `job` is slow, each for a different reason.
//!
//! All except `job-deadlocks` are meant for the simulated clock.

use std::future::pending;
use std::pin::pin;
use std::thread;
use std::time::{Duration, Instant};

use runtime_events::sources::sync::Mutex;
use runtime_events::{Cursor, event, scope, span, spanned};
use runtime_events_tests::checkpoint;

use crate::basics::{flood, poll, yield_once};
use crate::clock::sleep;
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("job-makes-many-calls", makes_many_calls),
    ("job-grows-in-its-lesser-part", grows_in_its_lesser_part),
    ("job-recurses", || jobs(|is_slow| descend(500, is_slow))),
    ("job-among-many-names", among_many_names),
    ("job-long-ago", long_ago),
    ("job-wraps-its-ring", wraps_its_ring),
    ("job-queues-for-a-lock", queues_for_a_lock),
    ("job-deadlocks", deadlocks),
    ("job-is-suspended", || is_suspended(argument(1), argument(2))),
    ("job-among-unfinished", among_unfinished),
];

const DELAY_MS: u64 = 500;

#[event("retry")]
struct Retry(u32);

/// Nine jobs, of which number 6 is the slow one.
fn jobs(work: impl Fn(bool)) {
    for id in 0..9_u32 {
        let _job = scope!("job", fields(id));
        work(id == 6);
    }
}

#[span("nap")]
fn nap(is_slow: bool) {
    sleep(if is_slow { DELAY_MS } else { 0 });
}

fn makes_many_calls() {
    jobs(|is_slow| {
        for attempt in 0..if is_slow { 500 } else { 3 } {
            let _fetch = scope!("fetch");
            Retry(attempt).emit();
            sleep(1);
        }
    });
}

/// The child with the most time is not the one with the extra time.
fn grows_in_its_lesser_part() {
    for is_slow in [false, true, false] {
        let _job = scope!("job");
        {
            let _always_long = scope!("always-long");
            sleep(DELAY_MS + 200);
        }
        nap(is_slow);
    }
}

#[span("descend")]
fn descend(depth: u32, is_slow: bool) {
    if depth == 0 { nap(is_slow) } else { descend(depth - 1, is_slow) }
}

fn among_many_names() {
    macro_rules! spans {
        ($($name:literal)*) => { $(drop(scope!($name));)* };
    }
    jobs(|is_slow| {
        spans!("a" "b" "c" "d" "e" "f" "g" "h" "i" "j" "k" "l" "m" "n" "o" "p" "q" "r");
        nap(is_slow);
        spans!("s" "t" "u" "v" "w" "x" "y" "z");
    });
}

/// The job waits for another thread. Far more spans follow than `explain` keeps in memory.
fn long_ago() {
    jobs(|is_slow| thread::spawn(move || nap(is_slow)).join().unwrap());
    for _ in 0..20_000 {
        let (_chore, began) = (scope!("chore"), Instant::now());
        while began.elapsed() < Duration::from_micros(25) {}
    }
}

fn wraps_its_ring() {
    let _job = scope!("job");
    nap(true);
    flood(20_000);
}

static LOCK: Mutex<()> = Mutex::new(());

/// Two jobs wait for a lock that `main` holds. The second to get it waits much longer, for the
/// first.
fn queues_for_a_lock() {
    runtime_events::start().unwrap();
    let held = LOCK.lock();
    thread::scope(|threads| {
        for name in ["left", "right"] {
            let job = || {
                let held = {
                    let _job = scope!("job");
                    LOCK.lock()
                };
                nap(true);
                drop(held);
            };
            thread::Builder::new().name(name.into()).spawn_scoped(threads, job).unwrap();
        }
        let (mut cursor, mut waiting) = (Cursor::current().unwrap(), 0);
        while waiting < 2 {
            match cursor.read().unwrap() {
                Some(record) => waiting += u32::from(record.name() == "sync.wait"),
                None => thread::sleep(Duration::from_millis(5)),
            }
        }
        sleep(20);
        drop(held);
    });
}

fn deadlocks() {
    let _hoard = scope!("hoard", fields(reason = "none"));
    let _held = LOCK.lock();
    thread::spawn(|| {
        poll(pin!(spanned!("job", spanned!("inner", async { drop(LOCK.lock()) }))));
    });
    checkpoint();
}

/// While the job is suspended, its thread polls another future and is then idle.
fn is_suspended(busy_ms: u64, idle_ms: u64) {
    for id in 0..9 {
        let mut job = pin!(spanned!("job", spanned!("reply", yield_once())));
        poll(job.as_mut());
        if id == 6 {
            poll(pin!(spanned!("other", async { sleep(busy_ms) })));
            sleep(idle_ms);
        }
        poll(job);
    }
}

/// Leaves more async spans open than `explain` keeps in memory.
fn among_unfinished() {
    for _ in 0..150_000 {
        let mut open = Box::pin(spanned!("connection", pending::<()>()));
        poll(open.as_mut());
        std::mem::forget(open);
    }
    is_suspended(DELAY_MS, 0);
}
