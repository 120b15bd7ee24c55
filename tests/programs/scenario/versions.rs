//! Two versions of one program, for `rte diff`. Their durations are for the simulated clock.
//!
//! `version CHANGE ROUNDS` runs the program with one change, or with `none`.

use std::future::{pending, poll_fn};
use std::mem;
use std::task::{Context, Poll, Waker};

use runtime_events::sources::tracing::layer;
use runtime_events::{event, scope, span};
use tracing::info_span;
use tracing_subscriber::prelude::*;

use crate::clock::sleep;
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[("version", version)];

#[event("queue.depth")]
struct QueueDepth(u64);

fn has(change: &str) -> bool {
    argument::<String>(1) == change
}

/// `usual`, or half as much again in the version with this change.
fn amount(change: &str, usual: u64) -> u64 {
    if has(change) || has("everything") { usual * 3 / 2 } else { usual }
}

fn version() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer())).unwrap();
    let context = &mut Context::from_waker(Waker::noop());
    {
        let _startup = scope!("startup");
        sleep(amount("startup", 100));
    }
    let mut stuck = Vec::new();
    for round in 0..argument(2) {
        _ = request(round);
        let hangs = has("stuck") || has("one-stuck") && round == 0;
        let mut task = Box::pin(task(hangs));
        let mut polls = 0;
        while polls < 3 && task.as_mut().poll(context).is_pending() {
            sleep(if polls == 0 { amount("fetch", 20) } else { amount("waiting", 20) });
            polls += 1;
        }
        stuck.extend(hangs.then_some(task));
        job();
        QueueDepth(amount("depth", 4)).emit();
    }
    mem::forget(stuck);
    assert!(!has("panic"), "no such table");
    if has("killed") {
        // SAFETY: raising a signal has no precondition.
        unsafe { libc::raise(libc::SIGKILL) };
    } else if has("status") {
        std::process::exit(3);
    }
}

#[span("request", err, fields(round))]
fn request(round: u64) -> Result<(), ()> {
    if has("refusing") {
        sleep(1);
        return Err(());
    }
    sleep(amount("own", 20));
    {
        let _load = scope!("load cart");
        for _ in 0..amount("calls", 2) {
            let _query = scope!("db.query");
            let is_slow = has("tail") && round.is_multiple_of(20)
                || has("later") && round >= 6
                || has("crawling");
            sleep(amount("query", 10) * if is_slow { 9 } else { 1 });
        }
    }
    if has("audit") {
        let _audit = scope!("audit");
        sleep(20);
    }
    if has("failing") && round == 0 { Err(()) } else { Ok(()) }
}

#[span("task")]
async fn task(hangs: bool) {
    fetch().await;
    pause().await;
    if hangs {
        pending::<()>().await;
    }
}

#[span("fetch")]
async fn fetch() {
    pause().await;
}

/// Lets the caller of `poll` pass some time.
async fn pause() {
    let mut has_paused = false;
    poll_fn(|_| match mem::replace(&mut has_paused, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

/// The child is not entered inside its parent.
fn job() {
    let job = info_span!("job");
    sleep(2);
    info_span!(parent: &job, "step").in_scope(|| sleep(amount("step", 20)));
}
