//! Stalls in functions that have no probes. Each has a span name of its own, `FUNCTION.NUMBER`, so
//! that `explain` gives each a finding.

use std::hint::black_box;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const STALLS_PER_FUNCTION: u64 = 50;
const FUNCTIONS: [&str; 5] =
    ["sort_numbers", "format_text", "sleep_a_while", "read_a_socket", "wait_for_notice"];

pub fn run(length: Duration) {
    runtime_events::start().expect("the recorder starts");
    thread::sleep(crate::WARM_UP);
    for number in 0..STALLS_PER_FUNCTION {
        for name in FUNCTIONS {
            let span = runtime_events::register_span::<()>(&format!("{name}.{number}"));
            let span = span.expect("the catalog has room");
            for length in [Duration::ZERO; 20].into_iter().chain([length]) {
                let _guard = span.enter(&());
                if !length.is_zero() {
                    stall(name, length);
                }
            }
            // Work outside any span, of a length that keeps the stalls out of step with the samples.
            repeat_for(Duration::from_micros(number * 397 % 5000), || {});
        }
    }
}

/// Calls by name, as most code does. `sleep_a_while` ends in a tail call, so through a pointer it
/// would leave no trace.
#[inline(never)]
fn stall(name: &str, length: Duration) {
    match name {
        "sort_numbers" => sort_numbers(length),
        "format_text" => format_text(length),
        "sleep_a_while" => sleep_a_while(length),
        "read_a_socket" => read_a_socket(length),
        _ => wait_for_notice(length),
    }
    black_box(());
}

#[inline(always)]
fn repeat_for(length: Duration, mut work: impl FnMut()) {
    let start = Instant::now();
    while start.elapsed() < length {
        work();
    }
}

#[inline(never)]
fn sort_numbers(length: Duration) {
    repeat_for(length, || {
        black_box(Vec::from_iter((0..1000_u32).map(|n| n.wrapping_mul(2_654_435_761)))).sort();
    });
}

#[inline(never)]
fn format_text(length: Duration) {
    repeat_for(length, || drop(black_box(format!("{:?}", black_box([0.1_f64; 8])))));
}

#[inline(never)]
fn sleep_a_while(length: Duration) {
    thread::sleep(length);
}

#[inline(never)]
fn read_a_socket(length: Duration) {
    let (mut ours, _silent) = UnixStream::pair().expect("a socket pair");
    ours.set_read_timeout(Some(length)).expect("a timeout");
    assert!(ours.read(&mut [0]).is_err());
}

#[inline(never)]
fn wait_for_notice(length: Duration) {
    let (lock, notice) = (Mutex::new(()), Condvar::new());
    drop(notice.wait_timeout_while(lock.lock().expect("a new lock"), length, |()| true));
}
