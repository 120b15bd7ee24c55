//! dial9, recording to a file, or disabled.

use std::hint::black_box;
use std::sync::OnceLock;
use std::time::Duration;

use dial9::core::clock_monotonic_ns as now;
use dial9::format::{Decoder, TraceEvent};
use dial9::{Dial9Handle, DiskBuffer};
use harness::{against_floor, batch_named};

#[derive(TraceEvent)]
struct BenchUnit {
    #[traceevent(timestamp)]
    time: u64,
}

#[derive(TraceEvent)]
struct BenchInt {
    #[traceevent(timestamp)]
    time: u64,
    value: u64,
}

#[derive(TraceEvent)]
struct BenchFour {
    #[traceevent(timestamp)]
    time: u64,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
}

/// Cached, so that no event pays for the lookup in `Dial9Handle::current`.
static HANDLE: OnceLock<Dial9Handle> = OnceLock::new();

#[inline(always)]
fn handle() -> &'static Dial9Handle {
    HANDLE.get().expect("set before the first call")
}

#[inline(never)]
fn unit(_: u64) {
    handle().record_event_with(|| BenchUnit { time: now() });
}

#[inline(never)]
fn int(value: u64) {
    handle().record_event_with(|| BenchInt { time: now(), value });
}

#[inline(never)]
fn four(a: u64) {
    handle().record_event_with(|| BenchFour { time: now(), a, b: a + 1, c: a + 2, d: a + 3 });
}

/// The cheapest span that dial9's events can make: only a timestamp at each end.
#[inline(never)]
fn span(value: u64) {
    handle().record_event_with(|| BenchUnit { time: now() });
    black_box(value);
    handle().record_event_with(|| BenchUnit { time: now() });
}

fn main() {
    let [mode, case] = harness::arguments()[..] else { panic!("usage: on|off CASE") };
    let recorder = dial9::recorder(DiskBuffer::single_file("dial9.bin").expect("a file")).build();
    HANDLE.get_or_init(|| recorder.handle().clone());
    let mut batch = batch_named!(case, [unit, int, four, span]);
    if mode == "off" {
        recorder.disable();
        against_floor(20, &mut batch);
        return assert!(!handle().is_enabled());
    }
    let calls = against_floor(10, &mut batch);
    recorder.graceful_shutdown(Duration::from_secs(30));

    let trace = std::fs::read("dial9.0.bin").expect("the trace");
    let mut decoder = Decoder::new(&trace).expect("a trace's header");
    let mut events = 0;
    decoder
        .for_each_event(|event| events += u64::from(event.name.starts_with("Bench")))
        .expect("a whole trace");
    assert_eq!(
        events,
        if case == "span" { 2 * calls } else { calls },
        "the trace does not hold every call"
    );
}
