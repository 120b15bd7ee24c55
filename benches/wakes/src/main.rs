//! Times the wrapped waker: an ordinary wake, and many tasks that wake only now and then.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use bench_ours::RecordCounter;
use harness::{Samples, batch, floor, time, time_batches};
use runtime_events::sources::tokio::traced;
use runtime_events::spanned;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

const TASKS: usize = 100;
const ROUNDS: u64 = 20_000;
const IDLE_TASKS: u32 = 10_000;
const IDLE_SECONDS: u64 = 10;

thread_local! {
    static REGISTERED: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

fn main() {
    let counter = &mut RecordCounter::start();
    match harness::arguments()[..] {
        ["ordinary"] => ordinary(counter),
        ["idle", how, seconds] => idle(counter, how, seconds.parse().expect("a period")),
        _ => panic!("usage: ordinary | idle plain|span|traced SECONDS"),
    }
}

struct Task;

impl Wake for Task {
    #[inline(never)]
    fn wake(self: Arc<Self>) {}

    #[inline(never)]
    fn wake_by_ref(self: &Arc<Self>) {}
}

/// Leaves a clone of its waker in each poll, as a lock or a socket does.
fn waiting() -> impl Future<Output = ()> {
    poll_fn(|context| {
        REGISTERED.with_borrow_mut(|all| all.push(context.waker().clone()));
        Poll::Pending
    })
}

/// Polls and wakes tasks in a plain span, and in turns with those, tasks whose waker is wrapped.
fn ordinary(counter: &mut RecordCounter) {
    type Tasks = Vec<Pin<Box<dyn Future<Output = ()>>>>;
    let plain: Tasks = (0..TASKS).map(|_| Box::pin(spanned!("task", waiting())) as _).collect();
    let wrapped: Tasks = (0..TASKS).map(|_| Box::pin(traced(waiting())) as _).collect();
    let mut contenders = [("plain", plain), ("case", wrapped)]
        .map(|(name, tasks)| (name, tasks, Samples::default(), Samples::default()));
    let (waker, mut floor) = (Waker::from(Arc::new(Task)), Samples::default());
    for round in 0..ROUNDS {
        time_batches(round..round + 1, &mut batch(floor::write::<0>), &mut floor);
        for (_, tasks, polls, wakes) in &mut contenders {
            let poll = |task: &mut Pin<Box<dyn Future<Output = ()>>>| {
                _ = task.as_mut().poll(&mut Context::from_waker(&waker))
            };
            polls.extend([time(|| tasks.iter_mut().for_each(poll)) / TASKS as f64]);
            let wake_all = || REGISTERED.with_borrow_mut(|all| all.drain(..).for_each(Waker::wake));
            wakes.extend([time(wake_all) / TASKS as f64]);
        }
    }
    floor.report("floor");
    for (name, _, polls, wakes) in contenders {
        polls.report(&format!("{name}-poll"));
        wakes.report(&format!("{name}-wake"));
    }
    let written = counter.take();
    assert!(written.delivered + written.lost >= 4 * ROUNDS * TASKS as u64, "polls went unrecorded");
}

/// Reports the share of a core that tasks take which each wake once in `seconds`, evenly spread.
fn idle(counter: &mut RecordCounter, how: &str, seconds: u64) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let period = Duration::from_secs(seconds);
    let cpu_ns = || {
        let text = std::fs::read_to_string("/proc/thread-self/schedstat").expect("Linux has this");
        text.split(' ').next().and_then(|ns| ns.parse::<f64>().ok()).expect("a number")
    };
    runtime.expect("a runtime").block_on(async {
        let start = Instant::now() + Duration::from_millis(200);
        for task in 0..IDLE_TASKS {
            let heartbeat = async move {
                let mut ticks = interval_at(start + period * task / IDLE_TASKS, period);
                ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
                loop {
                    ticks.tick().await;
                }
            };
            drop(match how {
                "traced" => tokio::spawn(traced(heartbeat)),
                "span" => tokio::spawn(spanned!("task", heartbeat)),
                _ => tokio::spawn(heartbeat),
            });
        }
        tokio::time::sleep_until(start).await;
        let before_ns = cpu_ns();
        tokio::time::sleep(Duration::from_secs(IDLE_SECONDS)).await;
        harness::report("percent", (cpu_ns() - before_ns) / IDLE_SECONDS as f64 / 1e7);
    });
    let (written, wakes) = (counter.take(), u64::from(IDLE_TASKS) * IDLE_SECONDS / seconds);
    let each = [("span", 2), ("traced", 3)]
        .iter()
        .find(|(name, _)| *name == how)
        .map_or(0, |(_, records)| *records);
    assert!(written.delivered + written.lost >= each * wakes, "wakes went unrecorded");
}
