//! The operations that are measured, written as a user writes them.

use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use runtime_events::{event, events, scope, span};

#[events]
pub mod bench {
    use runtime_events::event;

    #[event("bench.unit")]
    pub struct Unit;

    #[event("bench.int")]
    pub struct Int(pub u64);

    #[event("bench.four")]
    pub struct Four {
        pub a: u64,
        pub b: u64,
        pub c: u64,
        pub d: u64,
    }
}

#[event("bench.size")]
struct Size(u64);

#[inline(never)]
pub fn unit(_: u64) {
    bench::Unit.emit();
}

#[inline(never)]
pub fn int(value: u64) {
    bench::Int(value).emit();
}

#[inline(never)]
pub fn four(a: u64) {
    bench::Four { a, b: a + 1, c: a + 2, d: a + 3 }.emit();
}

#[inline(never)]
#[span("bench.span")]
pub fn span(value: u64) {
    black_box(value);
}

#[inline(never)]
#[span("bench.fields", fields(id))]
pub fn fields(id: u64) {
    black_box(id);
}

#[span("bench.failed", err)]
fn fail(value: u64) -> Result<(), u64> {
    Err(value)
}

#[inline(never)]
pub fn failed(value: u64) {
    black_box(fail(value)).ok();
}

#[span("bench.ready")]
async fn at_once() {}

/// A whole async span, with one poll.
#[inline(never)]
pub fn ready(_: u64) {
    assert!(pin!(at_once()).poll(&mut Context::from_waker(Waker::noop())).is_ready());
}

#[span("bench.async")]
async fn never_ready() {
    std::future::pending::<()>().await;
}

#[inline(never)]
fn poll(future: Pin<&mut impl Future>) {
    assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

pub fn polled_once<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    poll(future.as_mut());
    future
}

/// Makes an async span, and the operation that polls it.
pub fn polling() -> impl FnMut(u64) {
    let mut future = Box::pin(never_ready());
    move |_| poll(future.as_mut())
}

/// Like [`polling`], on a worker that has been idle since the span began. The history then looks
/// at the length of each wait.
pub fn polling_after_park() -> impl FnMut(u64) {
    let mut poll = polling();
    poll(0);
    drop(scope!("tokio.park"));
    poll
}

/// The number of records that one call of [`request`] writes.
pub const RECORDS_PER_REQUEST: u64 = 5;

/// A workload for `rte` to follow: two nested spans, and an int that is hard to compress.
#[inline(never)]
#[span("bench.request")]
pub fn request(number: u64) {
    span(number);
    Size(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48).emit();
}
