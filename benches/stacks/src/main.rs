//! The programs that `rte --stacks` is measured on, and a count of the stacks in a recording.

mod stalls;

use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use runtime_events::scope;
use runtime_events::tools::{Item, Order, Reader, StackEnd};

/// Long enough for `rte` to find the process and attach to it.
const WARM_UP: Duration = Duration::from_millis(400);
const MEASURED: Duration = Duration::from_secs(2);
/// Two readings of the clock that are further apart than this had an interruption between them.
const INTERRUPTION: Duration = Duration::from_nanos(300);
/// A sleep this long, with the timer's slack, is sure to switch the thread out.
const NAP: Duration = Duration::from_micros(50);

fn main() {
    match harness::arguments()[..] {
        ["spin", naps] => spin(naps.parse().expect("naps a second")),
        ["stalls", ms] => stalls::run(Duration::from_millis(ms.parse().expect("a duration"))),
        ["count", recording] => count(recording),
        _ => panic!("usage: spin NAPS_PER_SECOND | stalls MS | count RECORDING"),
    }
}

/// Reads the clock in a loop, and reports the CPU time that went elsewhere: to interrupts and
/// context switches. Unlike the speed of a loop, that does not vary with the processor's own.
fn spin(naps_per_second: u32) {
    runtime_events::start().expect("the recorder starts");
    thread::sleep(WARM_UP);
    let _span = scope!("spin");
    let period = Duration::from_secs(1).checked_div(naps_per_second).unwrap_or(2 * MEASURED);
    let (start, start_cpu) = (Instant::now(), cpu_time());
    let (mut last, mut next_nap, mut useful, mut naps) = (start, start + period, Duration::ZERO, 0);
    while last - start < MEASURED {
        if last >= next_nap {
            thread::sleep(NAP);
            (next_nap, naps) = (next_nap + period, naps + 1);
        }
        let now = Instant::now();
        useful += Some(now - last).filter(|&step| step < INTERRUPTION).unwrap_or_default();
        last = now;
    }
    let lost_seconds = (cpu_time() - start_cpu).as_secs_f64() - useful.as_secs_f64();
    harness::report("percent", lost_seconds / MEASURED.as_secs_f64() * 100.0);
    harness::report("switches", f64::from(naps) / MEASURED.as_secs_f64());
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn count(recording: &str) {
    let mut reader = Reader::new();
    reader.add(recording.as_ref()).expect("the recording opens");
    // All and complete, for running and for blocked threads.
    let mut counts = [[0.0; 2]; 2];
    let read = reader.poll(Order::ByBlock, |item| {
        if let Item::Sample(_, sample) = item {
            let [all, complete] = &mut counts[usize::from(sample.blocked.is_some())];
            *all += 1.0;
            *complete += f64::from(sample.stack.end == StackEnd::Complete);
        }
        ControlFlow::Continue(())
    });
    read.expect("the recording is whole");
    for (state, [all, complete]) in ["running", "blocked"].into_iter().zip(counts) {
        harness::report(state, all);
        harness::report(&format!("{state}.complete"), complete);
    }
    let samplings = reader.processes().iter().filter_map(|process| process.status().sampling);
    harness::report("lost", samplings.map(|sampling| sampling.lost).sum::<u64>() as f64);
}
