//! Programs that use `tracing` as services do. Their durations are for the simulated clock.

use std::sync::Barrier;
use std::thread;

use runtime_events::scope;
use runtime_events::sources::tracing::layer;
use runtime_events_tests::checkpoint;
use tracing::field::Empty;
use tracing::{Span, info_span};
use tracing_subscriber::prelude::*;

use crate::Scenario;
use crate::clock::sleep;

pub const SCENARIOS: &[Scenario] = &[
    ("tracing-shared", || traced(shared)),
    ("tracing-background", || traced(background)),
    ("tracing-daemon", || traced(daemon)),
    ("tracing-queued", || traced(queued)),
    ("tracing-left-entered", || traced(left_entered)),
    ("tracing-namesakes", || traced(namesakes)),
    ("tracing-routes", || traced(routes)),
    ("tracing-tree", || traced(tree)),
];

fn traced(code: fn()) {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer())).unwrap();
    code();
}

/// Three threads are in each request at once, for 10 ms, and in the last one for 200 ms.
fn shared() {
    for ms in [10; 19].into_iter().chain([200]) {
        let (request, all) = (info_span!("request"), Barrier::new(3));
        let work = || {
            let _entered = request.enter();
            if all.wait().is_leader() {
                sleep(ms);
            }
            all.wait();
        };
        thread::scope(|threads| [(); 3].map(|()| _ = threads.spawn(work)));
    }
}

/// Each request takes 2 ms. One starts a job that runs for 300 ms after it.
fn background() {
    for id in 0..20 {
        let job = info_span!("request", id).in_scope(|| {
            sleep(2);
            (id == 7).then(|| info_span!("job"))
        });
        job.inspect(|job| job.in_scope(|| sleep(300)));
    }
}

/// One request has ended, but its child runs on. Another is stuck, after its child has ended.
fn daemon() {
    let daemon = info_span!("request").in_scope(|| info_span!("daemon"));
    let stuck = info_span!("stuck");
    stuck.in_scope(|| info_span!("helper")).in_scope(|| {});
    sleep(500);
    daemon.in_scope(|| {});
    checkpoint();
}

/// Each job waits for 150 ms, then runs for 5 ms. Every other timer is never entered.
fn queued() {
    for number in 0..12 {
        let (job, timer) = (info_span!("job"), info_span!("timer"));
        sleep(150);
        job.in_scope(|| sleep(5));
        if number % 2 == 0 {
            timer.in_scope(|| sleep(155));
        }
    }
}

/// As when a task that holds a guard moves to another worker, and the first worker stays idle.
fn left_entered() {
    let read = info_span!("read");
    let guard = read.enter();
    sleep(20);
    thread::scope(|threads| _ = threads.spawn(|| drop(guard)));
    sleep(500);
    drop(scope!("afterwards"));
    checkpoint();
}

mod cache {
    #[tracing::instrument]
    pub fn get() {
        super::sleep(1);
    }
}

mod database {
    #[tracing::instrument]
    pub fn get() {
        super::sleep(20);
    }
}

fn namesakes() {
    for _ in 0..10 {
        (0..10).for_each(|_| cache::get());
        database::get();
    }
    drop(info_span!("twice"));
    drop(info_span!("twice"));
}

fn routes() {
    let named = |name: &str| info_span!("http", otel.name = name);
    for _ in 0..3 {
        named("GET /health").in_scope(|| sleep(1));
        named("POST /orders").in_scope(|| named("GET /stock").in_scope(|| sleep(30)));
        let late = info_span!("rpc", otel.name = Empty);
        late.record("otel.name", "Pay").in_scope(|| sleep(5));
    }
    (0..300).for_each(|id| drop(named(&format!("GET /item/{id}"))));
}

fn tree() {
    let work = |span: Span| span.in_scope(|| sleep(1));
    let batch = info_span!("batch");
    let item = info_span!(parent: &batch, "item");
    let spawned = info_span!("outer").in_scope(|| {
        sleep(1);
        work(info_span!(parent: None, "root"));
        work(item);
        info_span!("spawned")
    });
    thread::scope(|threads| _ = threads.spawn(|| work(spawned)));
}
