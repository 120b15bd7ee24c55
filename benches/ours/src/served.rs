//! Processes for `rte serve` to follow.

use std::io::{self, Read};
use std::time::Duration;
use std::{process, thread};

use crate::probes::request;

/// Prints `ready`, and serves a request a second on each of four threads until stdin is closed.
pub fn mostly_idle() {
    runtime_events::start().expect("recording starts");
    for _ in 0..4 {
        thread::spawn(|| {
            for number in 0.. {
                request(number);
                thread::sleep(Duration::from_secs(1));
            }
        });
    }
    println!("ready");
    io::stdin().read_to_end(&mut Vec::new()).expect("the signal to end");
}

/// Serves some requests, writes an event whose name no other process has, and exits.
pub fn short_lived(requests: u64) {
    runtime_events::start().expect("recording starts");
    (0..requests).for_each(request);
    let own = runtime_events::register::<i64>(&format!("bench.own.{}", process::id()));
    own.expect("the name is acceptable").write(&1);
}
