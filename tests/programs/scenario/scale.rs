//! Scenarios with very many names, open spans, threads or processes.

use std::future::{Future, pending};
use std::pin::{Pin, pin};
use std::sync::Barrier;
use std::task::{Context, Waker};
use std::{mem, process, ptr, thread};

use runtime_events::tools::{self, EventKind, Site};
use runtime_events::{register, scope, span, spanned};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument, clock};

pub const SCENARIOS: &[Scenario] = &[
    ("own-counters", own_counters),
    ("span-names", span_names),
    ("endless-futures", endless_futures),
    ("fat-futures", fat_futures),
    ("many-guards", many_guards),
    ("many-threads", many_threads),
    ("many-forks", many_forks),
];

/// Writes the given number of counters, with long names that no other process has.
fn own_counters() {
    for number in 0..argument::<i64>(1) {
        let name = format!("own.{}.{number:0100}", process::id());
        register::<i64>(&name).unwrap().write(&number);
    }
    checkpoint();
}

/// Enters 7,500 spans in turn, for the given number of rounds. Each takes 1 ms, except that one in
/// the last round takes 50 ms.
fn span_names() {
    let site = |number| Site::dynamic(&format!("span.{number}"), EventKind::Span, &[], "", 0);
    let sites: Vec<_> = (0..7500).map(|number| site(number).unwrap()).collect();
    for rounds_left in (0..argument::<u32>(1)).rev() {
        for (number, site) in sites.iter().enumerate() {
            let _span = tools::enter(site, &());
            clock::sleep(if (rounds_left, number) == (0, 4711) { 50 } else { 1 });
        }
    }
}

fn poll_once(future: Pin<&mut impl Future>) {
    _ = future.poll(&mut Context::from_waker(Waker::noop()));
}

fn poll_and_leak(future: impl Future) {
    let mut future = Box::pin(future);
    poll_once(future.as_mut());
    mem::forget(future);
}

/// Leaves `stuck` unfinished, and then the given number of `endless` futures. After the 135,000th
/// of those come `dropped`, which ends last, and `woken`, which is polled again at the end.
fn endless_futures() {
    poll_and_leak(spanned!("stuck", pending::<()>()));
    clock::sleep(1000);
    let mut dropped = pin!(spanned!("dropped", pending::<()>()));
    let mut woken = Box::pin(spanned!("woken", pending::<()>()));
    for number in 0..argument::<u32>(1) {
        if number == 135_000 {
            poll_once(dropped.as_mut());
            poll_once(woken.as_mut());
        }
        poll_and_leak(spanned!("endless", pending::<()>()));
    }
    poll_and_leak(woken);
    poll_once(pin!(spanned!("brief", async {})));
}

/// Leaves the given number of futures unfinished, each with a long text.
fn fat_futures() {
    #[span(fields(number, text))]
    async fn connection(number: u32, text: &str) {
        pending().await
    }
    let text = "é".repeat(1900);
    (0..argument(1)).for_each(|number| poll_and_leak(connection(number, &text)));
}

/// Opens the given number of guards inside one another, and two brief spans inside all. Then it
/// drops the guards `inwards` or `outwards`, or `never`.
fn many_guards() {
    let guards = Vec::from_iter((0..argument::<u32>(1)).map(|_| scope!("guard")));
    (0..2).for_each(|_| drop(scope!("brief", fields(text = "x".repeat(1000).as_str()))));
    match &*argument::<String>(2) {
        "inwards" => drop(guards),
        "outwards" => guards.into_iter().rev().for_each(drop),
        _ => mem::forget(guards),
    }
}

/// Runs the given number of threads at once, each inside a span.
fn many_threads() {
    let all = Barrier::new(argument(1));
    thread::scope(|threads| {
        for _ in 0..argument::<u32>(1) {
            threads.spawn(|| {
                let _worker = scope!("worker");
                all.wait();
            });
        }
    });
}

/// Registers as many counters as the second argument says, then forks as many children as the first
/// says, one at a time. Each child writes the first counter and the last.
fn many_forks() {
    let counter = |number| register::<u32>(&format!("depth.{number}")).unwrap();
    let counters: Vec<_> = (0..argument::<u32>(2)).map(counter).collect();
    for child in 0..argument(1) {
        // SAFETY: the process has one thread, and a null status pointer is allowed.
        unsafe {
            if libc::fork() == 0 {
                counters[0].write(&child);
                counters[counters.len() - 1].write(&child);
                process::exit(0);
            }
            libc::wait(ptr::null_mut());
        }
    }
}
