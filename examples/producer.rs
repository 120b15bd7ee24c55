//! A simulated server that records every kind of event for the given number of seconds.
//!
//! ```text
//! cargo run --example producer -- 60
//! rte dump PID --follow    # in another terminal
//! ```

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use runtime_events::{event, span};

#[event("cache.miss")]
struct CacheMiss;

#[event("queue.depth")]
struct QueueDepth(u32);

#[event("http.done")]
struct Done<'a> {
    status: u16,
    path: &'a str,
}

#[event("db.query", span)]
struct Query<'a> {
    table: &'a str,
}

#[span("http.handle", fields(id))]
fn handle(id: u32) {
    if id.is_multiple_of(4) {
        CacheMiss.emit();
        let _query = Query { table: "users" }.enter();
        thread::sleep(Duration::from_millis(2));
    }
    thread::sleep(Duration::from_micros(200));
    Done { status: 200, path: "/users" }.emit();
}

fn main() -> Result<(), Box<dyn Error>> {
    let seconds = env::args().nth(1).map_or(Ok(1.0), |text| text.parse())?;
    let deadline = Instant::now() + Duration::try_from_secs_f64(seconds)?;
    runtime_events::start()?;
    eprintln!("recording as pid {} for {seconds} s", process::id());

    for id in (0..).take_while(|_| Instant::now() < deadline) {
        QueueDepth(id % 7).emit();
        handle(id);
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
