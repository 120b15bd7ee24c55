//! A service that is sometimes slow, for three different reasons. Find them:
//!
//! ```sh
//! cargo build --example slow
//! rte explain -- target/debug/examples/slow
//! ```
//!
//! With the argument `hang` or `crash`, the program hangs or crashes after the last request.

use std::hint::black_box;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, process, thread};

use runtime_events::{event, span};

#[event("cache.miss")]
struct CacheMiss;

#[event("db.reconnect")]
struct Reconnect<'a> {
    host: &'a str,
}

/// A request to the indexer thread: whether the index is stale, and the channel for the reply.
type Search = (bool, Sender<u32>);

#[span("request", fields(id))]
fn request(id: u32, indexer: &Sender<Search>) {
    load_user(id);
    search(id == 150, indexer);
    render(if id == 100 { 4_000_000 } else { 2_000 });
}

#[span("load_user")]
fn load_user(id: u32) {
    if id.is_multiple_of(10) {
        CacheMiss.emit();
    }
    query("users", id == 50);
}

#[span("db.query", fields(table))]
fn query(table: &str, connection_dropped: bool) {
    connect(connection_dropped);
    compute(2_000);
}

/// The first cause: a sleep, deep in the call tree.
#[span("db.connect")]
fn connect(connection_dropped: bool) {
    if connection_dropped {
        Reconnect { host: "db-2" }.emit();
        thread::sleep(Duration::from_millis(300));
    }
}

/// The second cause: one page is far larger than the rest.
#[span("render", fields(rows))]
fn render(rows: u32) {
    compute(rows);
}

/// The third cause: a wait for another thread.
#[span("search")]
fn search(is_stale: bool, indexer: &Sender<Search>) {
    let (reply, answer) = mpsc::channel();
    indexer.send((is_stale, reply)).expect("the indexer is running");
    answer.recv().expect("the indexer answers");
}

fn serve_searches(searches: Receiver<Search>) {
    for (is_stale, reply) in searches {
        if is_stale {
            rebuild_index();
        }
        reply.send(7).expect("the request is waiting");
    }
}

#[span("rebuild_index")]
fn rebuild_index() {
    thread::sleep(Duration::from_millis(400));
}

fn compute(steps: u32) {
    black_box((0..steps).fold(1.0_f64, |x, _| (x + 1.0).sqrt().sin()));
}

/// Waits for an answer that never comes.
#[span("flush", fields(pending))]
fn flush(pending: u32) {
    let (_reply, answer) = mpsc::channel::<()>();
    answer.recv().expect("the sender is still open");
}

/// Aborts without unwinding, like a crash in C code.
#[span("compress", fields(level))]
fn compress(level: u32) {
    process::abort();
}

#[span("shutdown")]
fn shut_down(how: &str) {
    match how {
        "hang" => flush(3),
        "crash" => compress(9),
        _ => {}
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    runtime_events::start()?;
    let (indexer, searches) = mpsc::channel();
    thread::Builder::new().name("indexer".into()).spawn(|| serve_searches(searches))?;
    for id in 0..200 {
        request(id, &indexer);
    }
    shut_down(&env::args().nth(1).unwrap_or_default());
    Ok(())
}
