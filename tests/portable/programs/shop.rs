//! The program that the tests record.
//!
//! It serves a round of ten requests on a new thread, prints `checkpoint`, and waits inside the span
//! `wait`. A line on standard input starts another round. At the end of the input it ends as its
//! argument says: `return`, `abort`, or a number to exit with.

use std::time::Duration;
use std::{env, io, process, thread};

use runtime_events::{event, scope, span};

#[event("cache.miss")]
struct CacheMiss;

#[event("queue.depth")]
struct QueueDepth(u64);

#[span("request", fields(id))]
fn request(id: u64) {
    QueueDepth(id).emit();
    query("größe");
    if id % 10 == 7 {
        CacheMiss.emit();
        let _fetch = scope!("fetch");
        thread::sleep(Duration::from_millis(30));
    }
}

#[span("db.query", fields(table))]
fn query(table: &str) {}

/// Returns whether to go on.
#[span("wait", fields(round))]
fn wait(round: u64) -> bool {
    println!("checkpoint");
    io::stdin().read_line(&mut String::new()).unwrap() > 0
}

fn main() {
    for round in 0.. {
        let worker = thread::Builder::new().name("worker".into());
        let serve = move || (round * 10..round * 10 + 10).for_each(request);
        worker.spawn(serve).unwrap().join().unwrap();
        if !wait(round) {
            break;
        }
    }
    match &*env::args().nth(1).unwrap() {
        "return" => {}
        "abort" => {
            let _shutdown = scope!("shutdown");
            process::abort()
        }
        status => process::exit(status.parse().unwrap()),
    }
}
