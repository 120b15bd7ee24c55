//! Scenarios for events' options and doc comments, and for floats, durations and histograms.

use std::thread;
use std::time::Duration;

use runtime_events::event;
use runtime_events::payload::Histogram;
use runtime_events_tests::checkpoint;

use crate::Scenario;

pub const SCENARIOS: &[Scenario] =
    &[("meanings", meanings), ("histograms", histograms), ("optional-rows", optional_rows)];

#[event("fiber.switch", id)]
struct Switch(u64);

#[event("gauge.id", id)]
struct FloatId(f64);

/// Share of
/// one core.
///
/// Left out.
#[event("gauge.load", unit = "ratio")]
struct Load(f32);

#[event("gauge.pause")]
#[doc = include_str!("doc.md")]
struct Pause(Duration);

#[event("gauge.huge")]
struct Huge(f64);

#[doc = "A \"quote\", a \\, an \u{1b}[2J and a \0.\nThe end."]
#[cfg_attr(any(), doc = include_str!("no such file"))]
#[event("gauge.size", unit = "\"B\"")]
struct Size(u32);

/// One step.
#[event("gauge.step", span)]
struct Step;

fn meanings() {
    let _step = Step.enter();
    [700, 900].into_iter().for_each(|fiber| Switch(fiber).emit());
    FloatId(1.5).emit();
    for load in [f32::NAN, 0.1, 0.75, f32::NAN, 0.8, f32::NEG_INFINITY, 0.35] {
        Load(load).emit();
    }
    [5, 25].into_iter().for_each(|ms| Pause(Duration::from_millis(ms)).emit());
    [f64::MAX; 2].into_iter().for_each(|value| Huge(value).emit());
    Size(4096).emit();
}

#[event("summary.latency", unit = "ns")]
struct Latency(Histogram);

#[event("summary.batch")]
struct Batch<'a> {
    source: &'a str,
    rows: &'a Histogram,
    retries: Option<&'a Histogram>,
}

/// Has no room for a histogram.
#[event("summary.crowded")]
struct Crowded(Option<[u8; 3950]>, Histogram);

/// Two threads record 1 to 10,000 µs between them, in five records each.
fn histograms() {
    for first in [1, 5001] {
        let work = move || {
            let mut latency = Latency(Histogram::new());
            for micros in first..first + 5000 {
                latency.0.record_duration(Duration::from_micros(micros));
                if micros % 1000 == 0 {
                    latency.emit();
                    latency.0.clear();
                }
            }
        };
        thread::spawn(work).join().unwrap();
    }
    let mut rows = Histogram::new();
    (1..=10).for_each(|count| rows.record(count));
    Batch { source: "a", rows: &rows, retries: None }.emit();
    Batch { source: "b", rows: &rows, retries: Some(&rows) }.emit();
    Crowded(None, rows.clone()).emit();
    Crowded(Some([0; 3950]), rows).emit();
}

#[event("optional.row", disabled)]
struct Row;

/// The same event again, without the option.
#[event("optional.row")]
struct SameRow;

#[event("optional.usual")]
struct Usual;

/// Runs no probe of `optional.row` before the first checkpoint.
fn optional_rows() {
    Usual.emit();
    checkpoint();
    Row.emit();
    SameRow.emit();
    checkpoint();
}
