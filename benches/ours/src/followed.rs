//! Writers for `rte` to follow. Each prints `ready`, and begins when standard input is closed.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use harness::{BATCH, batch, report, time};

use crate::probes::{RECORDS_PER_REQUEST, int, request};

/// Writes int events at full speed.
pub fn full_speed(records: u64) {
    time_on_signal(records, || (0..records).step_by(BATCH as usize).for_each(batch(int)));
}

/// Writes spans and ints at a steady rate, in bursts of a hundred requests.
pub fn paced(records: u64, per_second: u64) {
    const BURST: u64 = 100;
    assert_eq!(records % (BURST * RECORDS_PER_REQUEST), 0, "not a whole number of bursts");
    let per_request = Duration::from_secs(RECORDS_PER_REQUEST).div_f64(per_second as f64);
    time_on_signal(records, || {
        let mut due = Instant::now();
        for first in (0..records / RECORDS_PER_REQUEST).step_by(BURST as usize) {
            while Instant::now() < due {
                std::hint::spin_loop();
            }
            (first..first + BURST).for_each(request);
            due += per_request * BURST as u32;
        }
    });
}

fn time_on_signal(records: u64, write: impl FnOnce()) {
    runtime_events::start().expect("recording starts");
    println!("ready");
    io::stdin().read_to_end(&mut Vec::new()).expect("the signal to begin");
    report("record", time(write) / records as f64);
}
