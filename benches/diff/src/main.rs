//! A small service with spans of many kinds. `bench-diff SPAN` gives that span 50% more to do.

use std::alloc::System;
use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use runtime_events::sources::alloc::Traced;
use runtime_events::sources::sync::Mutex;
use runtime_events::sources::tokio::{instrument, spawn};
use runtime_events::{scope, sources, span};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: Traced<System> = Traced::new(System);

static SLOWED: LazyLock<String> = LazyLock::new(|| env::args().nth(1).unwrap_or_default());
static JOURNAL: Mutex<()> = Mutex::new(());

/// How much work `span` is to do.
fn amount(span: &str, usual: u64) -> u64 {
    if *SLOWED == span { usual * 3 / 2 } else { usual }
}

/// A fixed amount of work. Spinning until a deadline would hide the machine's noise.
fn compute(steps: u64) {
    let (mut state, mut step) = (1u64, 0);
    // An unoptimised step is slower.
    while step < steps / if cfg!(debug_assertions) { 3 } else { 1 } {
        state = black_box(state.wrapping_mul(6_364_136_223_846_793_005) ^ state >> 29);
        step += 1;
    }
}

#[span("request")]
async fn request() {
    parse();
    // An unoptimised probe would take as long as the work.
    let steps = amount("lookup", if cfg!(debug_assertions) { 4000 } else { 300 });
    for _ in 0..20 {
        let _lookup = scope!("lookup");
        compute(steps);
    }
    query().await;
    render();
    drop(JOURNAL.lock());
}

#[span("parse")]
fn parse() {
    compute(amount("parse", 40_000));
}

/// tokio's timer adds about a millisecond.
#[span("query")]
async fn query() {
    tokio::time::sleep(Duration::from_millis(amount("query", 10) - 1)).await;
}

fn render() {
    let _render = tracing::info_span!("render").entered();
    for _ in 0..amount("render", 4) {
        black_box(Vec::from_iter((0..250).map(|row| format!("<li>{row}</li>"))));
    }
}

fn write_journal() {
    for batch in 0..200 {
        let _batch = scope!("batch");
        compress();
        flush();
        if batch % 10 == 0 {
            checkpoint();
        }
    }
}

#[span("compress")]
fn compress() {
    compute(amount("compress", 400_000));
}

#[span("flush")]
fn flush() {
    let _journal = JOURNAL.lock();
    thread::sleep(Duration::from_micros(amount("flush", 2000)));
}

#[span("checkpoint")]
fn checkpoint() {
    compute(amount("checkpoint", 100_000));
}

fn main() {
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    let startup = scope!("startup");
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = instrument(builder.worker_threads(2).enable_time()).build().unwrap();
    drop(startup);
    let journal = thread::spawn(write_journal);
    let client = || async {
        for _ in 0..80 {
            spawn(request()).await.unwrap();
        }
    };
    for client in [(); 4].map(|()| runtime.spawn(client())) {
        runtime.block_on(client).unwrap();
    }
    journal.join().unwrap();
}
