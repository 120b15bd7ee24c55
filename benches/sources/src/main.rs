//! Times each of `runtime_events::sources` (`case`) in turns with the operation it wraps (`plain`).

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::time::Duration;
use std::{sync, thread};

use bench_ours::RecordCounter;
use harness::{Batch, batch, compare};
use runtime_events::sources::{self, alloc::Traced};
use tracing::Dispatch;
use tracing::dispatcher::with_default;
use tracing_subscriber::prelude::*;

fn main() {
    let counter = &mut RecordCounter::start();
    // Takes and releases a lock, in a function that is not inlined.
    macro_rules! compare_locks {
        ($lock:ident . $take:ident, held by $hold:ident) => {{
            #[inline(never)]
            fn plain(lock: &sync::$lock<u64>) {
                black_box(*lock.$take().expect("not poisoned"));
            }
            #[inline(never)]
            fn ours(lock: &sources::sync::$lock<u64>) {
                black_box(*lock.$take().expect("not poisoned"));
            }
            let (plain_lock, our_lock) = (sync::$lock::new(0), sources::sync::$lock::new(0));
            against_plain(&mut batch(|_| plain(&plain_lock)), &mut batch(|_| ours(&our_lock)));
            counter.expect(0);
            check_wait_is_recorded(counter, our_lock.$hold(), || ours(&our_lock));
        }};
    }
    match harness::arguments()[..] {
        ["alloc"] => allocator(counter),
        ["mutex"] => compare_locks!(Mutex.lock, held by lock),
        ["read"] => compare_locks!(RwLock.read, held by write),
        ["write"] => compare_locks!(RwLock.write, held by write),
        ["layer"] => layer(counter),
        _ => panic!("usage: alloc|mutex|read|write|layer"),
    }
}

fn against_plain(plain: Batch<'_>, case: Batch<'_>) -> u64 {
    compare(50, &mut [("plain", plain), ("case", case)])
}

/// Not the global allocator, which would leave no untraced pair to compare with.
static TRACED: Traced<System> = Traced::new(System);

#[inline(never)]
fn allocate_and_free(allocator: &impl GlobalAlloc, number: u64) {
    let layout = Layout::from_size_align(16 + number as usize % 256, 8).expect("a small size");
    // SAFETY: the size is not zero, and the block goes back to its allocator with its layout.
    unsafe {
        let block = black_box(allocator.alloc(layout));
        assert!(!block.is_null());
        allocator.dealloc(block, layout);
    }
}

fn allocator(counter: &mut RecordCounter) {
    against_plain(
        &mut batch(|number| allocate_and_free(&System, number)),
        &mut batch(|number| allocate_and_free(&TRACED, number)),
    );
    assert!(counter.take().delivered > 0, "the allocator recorded nothing");
}

fn check_wait_is_recorded<Guard>(
    counter: &mut RecordCounter,
    held: Guard,
    contend: impl FnOnce() + Send,
) {
    thread::scope(|scope| {
        scope.spawn(contend);
        let recorded = (0..1000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            counter.take().delivered > 0
        });
        drop(held);
        assert!(recorded, "a contended wait was not recorded");
    });
}

struct EmptyLayer;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for EmptyLayer {}

#[inline(never)]
#[tracing::instrument(skip_all)]
fn instrumented(value: u64) {
    black_box(value);
}

fn layer(counter: &mut RecordCounter) {
    let spans_under = |subscriber: Dispatch| {
        move |first| with_default(&subscriber, || batch(instrumented)(first))
    };
    let spans = against_plain(
        &mut spans_under(tracing_subscriber::registry().with(EmptyLayer).into()),
        &mut spans_under(tracing_subscriber::registry().with(sources::tracing::layer()).into()),
    );
    let written = counter.take();
    assert!(
        written.delivered > 0 && written.delivered + written.lost >= 2 * spans,
        "spans went unrecorded"
    );
}
