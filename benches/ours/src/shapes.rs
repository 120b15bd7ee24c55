//! Programs of unusual shapes, for measuring how `rte`'s time and memory grow with their size.

use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{mem, process, thread};

use runtime_events::tools::{self, EventKind, Site};
use runtime_events::{register, scope, span};

/// Writes `size` units of a shape, each with at least one span.
pub fn write(shape: &str, size: u64) {
    runtime_events::start().expect("recording starts");
    let write = match shape {
        "recursion" => walk,
        "async-recursion" => async_recursion,
        "first-in-first-out" => |size| drop(guards(size)),
        "shuffled" => shuffled,
        "open-futures" => |size| (0..size).for_each(|_| leave_open("")),
        "fat-futures" => |size| with_long_texts(size, leave_open),
        "fat-guards" => {
            |size| with_long_texts(size, |text| mem::forget(scope!("guard", fields(text))))
        }
        "names" => names,
        "threads" => threads,
        "processes" => processes,
        _ => panic!("there is no shape `{shape}`"),
    };
    let writer = thread::Builder::new().stack_size(1 << 30).spawn(move || write(size));
    writer.expect("a thread starts").join().expect("the shape is written");
}

#[span]
fn walk(levels: u64) {
    drop(scope!("visit"));
    if levels > 1 {
        walk(levels - 1);
    }
    black_box(levels);
}

#[span]
async fn descend(levels: u64) {
    if levels > 1 {
        return Box::pin(descend(levels - 1)).await;
    }
    let mut has_waited = false;
    poll_fn(|_| if mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

/// Half of the depth is of another name, so that the spans of one name are far apart.
fn async_recursion(size: u64) {
    let outer = guards(size / 2);
    let mut future = pin!(descend(size - size / 2));
    while poll(future.as_mut()).is_pending() {}
    outer.into_iter().rev().for_each(drop);
}

fn poll(future: Pin<&mut impl Future<Output = ()>>) -> Poll<()> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn guards(size: u64) -> Vec<impl Sized> {
    (0..size).map(|_| scope!("guard")).collect()
}

fn shuffled(size: u64) {
    let mut guards = guards(size);
    while let left @ 1.. = guards.len() {
        guards.swap_remove((left.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % left);
    }
}

fn leave_open(text: &str) {
    #[span(fields(text))]
    async fn connection(text: &str) {
        pending().await
    }
    let mut future = Box::pin(connection(text));
    _ = poll(future.as_mut());
    mem::forget(future);
}

/// Pauses now and then, so that `rte record` keeps up.
fn with_long_texts(size: u64, open: fn(&str)) {
    let text = "x".repeat(3900);
    for number in 0..size {
        open(&text);
        if number % 50 == 0 {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn names(size: u64) {
    for number in 0..size {
        let site = Site::dynamic(&format!("span.{number}"), EventKind::Span, &[], "", 0);
        let site = site.expect("the name is acceptable");
        (0..20).for_each(|_| drop(tools::enter(site, &())));
    }
}

fn threads(size: u64) {
    let all = Barrier::new(size as usize);
    thread::scope(|threads| {
        for _ in 0..size {
            threads.spawn(|| {
                let _worker = scope!("worker");
                walk(50);
                all.wait();
            });
        }
    });
}

/// Each process has an event of its own, a slow span and some open futures.
fn processes(size: u64) {
    for _ in 0..size {
        // SAFETY: the only other thread is waiting for this one, and holds no lock.
        if unsafe { libc::fork() } == 0 {
            let own = register::<i64>(&format!("own.{}", process::id()));
            own.expect("the name is acceptable").write(&1);
            walk(10);
            (0..10).for_each(|_| leave_open(""));
            let request = scope!("request");
            thread::sleep(Duration::from_millis(1));
            drop(request);
            process::exit(0);
        }
        // SAFETY: the pointer for the status may be null.
        unsafe { libc::wait(std::ptr::null_mut()) };
    }
}
