use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use runtime_events::testing::{self, Captured};
use runtime_events::{Config, Record, Value};

/// Records under `target/`, because a failed run leaves its ring file behind.
pub fn capture(run: impl FnOnce()) -> Captured {
    Config::new().dir(env!("CARGO_TARGET_TMPDIR")).start().unwrap();
    testing::capture(run)
}

/// One line for each record that `run` writes: `begin name {"field":1}`, `end name failed`.
/// Default span names are shown without the path of the test module.
pub fn trace(run: impl FnOnce()) -> Vec<String> {
    capture(run).records().map(|record| line(&record)).collect()
}

fn line(record: &Record<'_>) -> String {
    let name = match record.name().strip_prefix("macros::") {
        Some(path) => path.splitn(3, "::").nth(2).unwrap(),
        None => record.name(),
    };
    let mut line = format!("{} {name}", record.kind().name());
    match record.value().unwrap() {
        Value::Unit => {}
        value => line += &format!(" {}", value.json()),
    }
    let flags = [
        (record.failed(), " failed"),
        (record.cancelled(), " cancelled"),
        (record.panicked(), " panicked"),
    ];
    line.extend(flags.into_iter().filter_map(|(is_set, label)| is_set.then_some(label)));
    line
}

/// Asserts that `run` records only one begin and one end of the span `name`.
#[track_caller]
pub fn in_span<T>(name: &str, run: impl FnOnce() -> T) -> T {
    let mut result = None;
    assert_eq!(trace(|| result = Some(run())), [format!("begin {name}"), format!("end {name}")]);
    result.unwrap()
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = poll_once(future.as_mut()) {
            return output;
        }
    }
}

/// Returns `Pending` once, then completes.
pub async fn pause() {
    let mut has_paused = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

pub fn require_send<T: Send>(value: T) -> T {
    value
}
