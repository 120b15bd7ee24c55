//! The costs of the history that a batch of short calls does not show: slow ends, and memory.

use std::os::unix::fs::MetadataExt;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bench_ours::RecordCounter;
use harness::{Samples, batch, report, time};
use runtime_events::tools::{self, EventKind, SLOW_NS, Site};
use runtime_events::{scope, spanned};

use crate::probes::{int, polled_once};
use crate::write::warm_up;

fn compute(ns: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_nanos(ns) {}
}

/// Times the ends of a slow query and of the request around it. Every tenth takes four times as
/// long, and so is offered to retention as unusual.
pub fn slow_ends() {
    const REQUESTS: u64 = 3000;
    let mut counter = RecordCounter::start();
    warm_up(&mut batch(int));
    counter.take();
    let mut samples: [[Samples; 2]; 2] = Default::default();
    for id in 0..REQUESTS {
        let is_unusual = id % 10 == 9;
        let request = scope!("request", fields(id, method = "GET", uri = "/orders/12345"));
        let query = scope!("query", fields(table = "orders"));
        compute(if is_unusual { 5 * SLOW_NS } else { SLOW_NS * 5 / 4 });
        // This takes the CPU sample that is due, which would otherwise fall to one of the ends.
        int(id);
        let [inner, outer] = &mut samples[usize::from(is_unusual)];
        inner.extend([time(|| drop(query))]);
        outer.extend([time(|| drop(request))]);
    }
    counter.expect(5 * REQUESTS);
    for (how, [inner, outer]) in ["usual", "unusual"].into_iter().zip(samples) {
        inner.report(&format!("{how}.inner"));
        outer.report(&format!("{how}.outer"));
    }
}

/// Reports the memory in use while `threads` threads have each ended short and slow spans of
/// `names` names, and `open` async spans are open.
pub fn memory(names: u64, threads: u64, open: u64) {
    let mut counter = RecordCounter::start();
    let site = |number| Site::dynamic(&format!("span.{number}"), EventKind::Span, &[], "", 0);
    let sites = Vec::from_iter((0..names).map(|number| site(number).expect("a valid name")));
    let futures = (0..open).map(|id| spanned!("open", fields(id), std::future::pending::<()>()));
    let _futures = Vec::from_iter(futures.map(polled_once));
    let all = Barrier::new(threads as usize + 1);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let _worker = scope!("worker", fields(id = 1_u64));
                for (&site, turn) in sites.iter().flat_map(|site| (0..20).map(move |n| (site, n))) {
                    let _span = tools::enter(site, &());
                    thread::sleep(Duration::from_nanos(if turn == 19 { SLOW_NS } else { 0 }));
                }
                (0..2).for_each(|_| _ = all.wait());
            });
        }
        all.wait();
        report("file", file_bytes() as f64);
        report("private", private_bytes() as f64);
        all.wait();
    });
    assert!(counter.take().delivered > 0, "nothing was recorded");
}

fn file_bytes() -> u64 {
    let folder = env::var("RUNTIME_EVENTS_DIR").expect("the driver names a folder");
    let file = fs::metadata(format!("{folder}/{}.events", std::process::id()));
    file.expect("the ring file").blocks() * 512
}

fn private_bytes() -> u64 {
    let memory = fs::read_to_string("/proc/self/smaps_rollup").expect("Linux");
    let kib = memory.lines().find_map(|line| line.strip_prefix("Anonymous:")?.strip_suffix("kB"));
    kib.and_then(|kib| kib.trim().parse::<u64>().ok()).expect("a size in KiB") * 1024
}
