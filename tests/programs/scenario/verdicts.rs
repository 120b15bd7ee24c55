//! Services whose incidents are easy to misjudge or to miss. All are for the simulated clock.

use std::future::pending;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::mpsc;
use std::{mem, thread};

use runtime_events::sources;
use runtime_events::{event, scope, spanned};
use tracing::field::Empty;
use tracing::info_span;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::basics::{poll, yield_once};
use crate::clock::{compute, sleep};
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("shop", || shop(&argument::<String>(1))),
    ("profiles", profiles),
    ("many-routes", many_routes),
    ("steady-jobs", || (0..argument(1)).for_each(|id| job(id, argument(2)))),
    ("worker-is-held", || worker_is_held(&argument::<String>(1))),
    ("two-incidents", two_incidents),
    ("slower-calls", slower_calls),
    ("sleeper-computes", sleeper_computes),
    ("global-filter", global_filter),
    ("long-open", || long_open(argument(1))),
];

fn install_layer() {
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
}

fn query(ms: u64) {
    let _query = scope!("query");
    sleep(ms);
}

fn job(id: u32, ms: u64) {
    let _job = scope!("job", fields(id));
    query(ms);
}

/// A word without digits, different for each number.
fn slug(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

/// Reports always take 400 ms and orders 10 ms, but order 201 takes 200 ms. `style` says how the
/// spans tell the routes apart.
fn shop(style: &str) {
    install_layer();
    for id in 0..400_u32 {
        let (route, ms) = match id % 10 {
            0 => ("report", 400),
            1 | 2 => ("order", if id == 201 { 200 } else { 10 }),
            _ => ("health", 1),
        };
        let _connection = scope!("connection");
        let (uri, token) = (format!("/{route}/{id}?from={}", slug(id)), slug(id));
        let request = match style {
            "uri" => info_span!("request", id, method = "GET", uri),
            "late" => info_span!("request", id, http.route = Empty),
            "field" => info_span!("request", id, token, page = route),
            _ => info_span!("request", id, token),
        };
        request.in_scope(|| {
            let _handler = match (style, route) {
                ("calls", "report") => scope!("report"),
                ("calls", "order") => scope!("order"),
                _ => scope!("handle"),
            };
            query(ms);
            request.record("http.route", format!("/{route}"));
        });
    }
}

/// Each user's page is requested once, and page 150 is slow. There is also a single export.
fn profiles() {
    for id in 0..200_u32 {
        let uri = if id == 99 { "/export".into() } else { format!("/users/{}/page", slug(id)) };
        let _request = scope!("request", fields(id, uri));
        query(if id == 99 {
            900
        } else if id == 150 {
            100
        } else {
            2
        });
    }
}

/// Forty routes in turn, of which the last is always slow.
fn many_routes() {
    for id in 0..400_u32 {
        let uri = format!("/{}", slug(id % 40));
        let _request = scope!("request", fields(uri));
        query(if id % 40 == 39 { 400 } else { 2 });
    }
}

/// Records what `sources::tokio::instrument` does when a worker is idle.
fn park(ms: u64) {
    let _park = scope!("tokio.park");
    sleep(ms);
}

/// While job 6 is suspended, its worker spends 400 ms in the way that `how` names.
fn worker_is_held(how: &str) {
    for id in 0..9_u32 {
        let mut job = pin!(spanned!("job", spanned!("reply", yield_once())));
        poll(job.as_mut());
        match how {
            _ if id != 6 => {}
            "computing" | "computing-without-parks" => compute(400),
            "blocked" | "blocked-without-parks" => sleep(400),
            "computing-then-idle" => {
                compute(340);
                park(60);
            }
            _ => park(400),
        }
        if !how.ends_with("without-parks") {
            park(0);
        }
        poll(job);
    }
}

/// Many bad delays with six causes, and a minute later a far smaller one with the first cause.
fn two_incidents() {
    macro_rules! steps {
        ($slow:expr, $($name:literal)*) => { $({
            let _step = scope!($name);
            sleep($slow($name));
        })* };
    }
    let job = |id: u32, slow_step: &str, ms: u64| {
        let _job = scope!("job", fields(id));
        steps!(|name| if name == slow_step { ms } else { 1 }, "a" "b" "c" "d" "e" "f");
    };
    (0..100).for_each(|id| job(id, "", 0));
    for id in 100..130 {
        job(id, ["a", "b", "c", "d", "e", "f"][id as usize % 6], 5000 + u64::from(id));
    }
    sleep(60_000);
    job(777, "a", 100);
    sleep(3000);
    // Later jitter must not displace it.
    (1000..1100).for_each(|id| job(id, "a", if id % 10 == 0 { 9 } else { 1 }));
}

/// Job 6 makes three calls instead of one, and each is a hundred times as slow.
fn slower_calls() {
    for id in 0..9_u32 {
        let _job = scope!("job", fields(id));
        if id == 6 { (0..3).for_each(|_| query(100)) } else { query(1) }
    }
}

/// Every job sleeps for 100 ms. Job 6 also computes for 90 ms.
fn sleeper_computes() {
    for id in 0..9_u32 {
        let _job = scope!("job", fields(id));
        sleep(100);
        compute(if id == 6 { 90 } else { 0 });
    }
}

fn global_filter() {
    runtime_events::start().unwrap();
    tracing_subscriber::registry().with(LevelFilter::WARN).with(sources::tracing::layer()).init();
    info_span!("request").in_scope(|| park(1));
}

#[event("alarm")]
struct Alarm(u32);

/// Takes eight bytes in a recording, since it cannot be compressed.
#[event("noise")]
struct Noise(u64);

/// Spans stay open through ten rounds of a second: the sync `serve`, `quiet` on a thread that
/// records nothing else, the async `stuck`, and `idle` further ones. The async `passing` ends in
/// round 5. Rounds 3 and 8 raise an alarm.
fn long_open(idle: u32) {
    install_layer();
    let serve = scope!("serve", fields(port = 80_u16));
    let stuck = info_span!("stuck", id = 7, peer = Empty);
    stuck.in_scope(|| query(1));
    stuck.record("peer", "db");
    let mut passing = pin!(spanned!("passing", yield_once()));
    poll(passing.as_mut());
    for _ in 0..idle {
        let mut open = Box::pin(spanned!("idle", pending::<()>()));
        poll(open.as_mut());
        mem::forget(open);
    }
    let (began, has_begun) = mpsc::channel();
    thread::spawn(move || {
        let _quiet = scope!("quiet");
        began.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    has_begun.recv().unwrap();
    for round in 0..10 {
        sleep(1000);
        match round {
            3 | 8 => Alarm(round).emit(),
            5 => poll(passing.as_mut()),
            _ => {}
        }
        sleep(50);
        // This ring has earlier records, and its next ones come late in each file.
        thread::spawn(move || job(round, 1)).join().unwrap();
        (0..1500).for_each(|seed| Noise(RandomState::new().hash_one(seed)).emit());
    }
    mem::forget((serve, stuck));
}
