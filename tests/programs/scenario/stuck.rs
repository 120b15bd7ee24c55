//! Threads that deadlock on our locks, threads that only seem to, and a task that is stuck.

use std::future::pending;
use std::sync::{Barrier, Condvar, mpsc};
use std::thread;
use std::time::Duration;

use runtime_events::sources::sync::{Mutex, RwLock};
use runtime_events::sources::tokio::{instrument, spawn, spawn_blocking};
use runtime_events::tools::{Reader, files_of_pid};
use runtime_events::{event, scope, span};
use runtime_events_tests::checkpoint;
use tokio::sync::oneshot;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("locks-in-a-ring", || settle(|| in_a_ring(argument(1)))),
    ("locks-after-a-handover", || settle(after_a_handover)),
    ("locks-taken-over", || settle(taken_over)),
    ("locks-with-a-condvar", || settle(with_a_condvar)),
    ("locks-with-a-reader", || settle(with_a_reader)),
    ("locks-and-silence", lock_twice),
    ("stuck-task", stuck_task),
];

#[event("stuck.tick")]
struct Tick(u64);

/// Overwrites this thread's ring, if that is of the smallest size.
fn wrap() {
    (0..10_000).for_each(|tick| Tick(tick).emit());
}

fn start(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(work).unwrap();
}

fn stay() {
    loop {
        thread::park();
    }
}

fn until_waiting(threads: usize) {
    let mut reader = Reader::new();
    reader.add(&files_of_pid(std::process::id()).unwrap()[0]).unwrap();
    let slots = || reader.processes()[0].status().lock_slots.into_iter();
    while slots().filter(|&slot| slot != 0).count() != threads {
        thread::sleep(Duration::from_millis(1));
    }
}

/// `block` returns how many threads will wait. Lets them wait for long enough to count, and leaves
/// records that show it.
fn settle(block: fn() -> usize) {
    runtime_events::start().unwrap();
    until_waiting(block());
    thread::sleep(Duration::from_millis(300));
    wrap();
    checkpoint();
}

/// Each thread holds one mutex and wants the next. One more only waits behind them.
fn in_a_ring(threads: usize) -> usize {
    let locks = &*Vec::from_iter((0..threads).map(|_| Mutex::new(()))).leak();
    let all_hold = &*Box::leak(Box::new(Barrier::new(threads)));
    for index in 0..threads {
        start(&format!("t{index}"), move || {
            let _transfer = scope!("transfer");
            let _own = locks[index].lock();
            wrap();
            all_hold.wait();
            until_waiting(index);
            let _next = locks[(index + 1) % threads].lock();
        });
    }
    until_waiting(threads);
    start("bystander", || drop(locks[0].lock()));
    threads + 1
}

/// Two threads hold a lock each, and wait for a third, which this thread then releases. Whichever
/// gets it loses its record of that, and calls `then` with the other's lock. Returns that lock.
fn pass_on(then: fn(&RwLock<()>)) -> &'static RwLock<()> {
    static WANTED: RwLock<()> = RwLock::new(());
    static OWN: [RwLock<()>; 2] = [RwLock::new(()), RwLock::new(())];
    let (held, (won, has_won)) = (WANTED.write(), mpsc::channel());
    for (index, won) in [won.clone(), won].into_iter().enumerate() {
        start("heir", move || {
            let _locks = (OWN[index].write(), WANTED.write());
            wrap();
            won.send(&OWN[1 - index]).unwrap();
            then(&OWN[1 - index]);
        });
    }
    until_waiting(2);
    drop(held);
    has_won.recv().unwrap()
}

fn after_a_handover() -> usize {
    pass_on(|losers| drop(losers.read()));
    2
}

/// The loser's wait names the first holder, which now waits for the loser but holds nothing.
fn taken_over() -> usize {
    let (passed, has_passed) = mpsc::channel();
    start("first", move || {
        let losers = pass_on(|_| stay());
        passed.send(()).unwrap();
        drop(losers.write());
    });
    has_passed.recv().unwrap();
    2
}

/// The producer took the mutex last, but the consumer holds it.
fn with_a_condvar() -> usize {
    static IS_READY: Mutex<bool> = Mutex::new(false);
    static CHANGED: Condvar = Condvar::new();
    static STEP: Barrier = Barrier::new(2);
    start("consumer", || {
        let is_ready = IS_READY.lock().unwrap();
        STEP.wait();
        let _held = CHANGED.wait_while(is_ready, |is_ready| !*is_ready);
        STEP.wait();
        stay();
    });
    let (done, is_done) = mpsc::channel();
    start("producer", move || {
        STEP.wait();
        *IS_READY.lock().unwrap() = true;
        CHANGED.notify_one();
        STEP.wait();
        done.send(()).unwrap();
        drop(IS_READY.lock());
    });
    is_done.recv().unwrap();
    1
}

/// The writer was the last to read, but an earlier reader holds the lock.
fn with_a_reader() -> usize {
    static LOCK: RwLock<()> = RwLock::new(());
    std::mem::forget(LOCK.read());
    start("writer", || {
        drop(LOCK.read());
        drop(LOCK.write());
    });
    1
}

fn lock_twice() {
    static LOCK: Mutex<()> = Mutex::new(());
    runtime_events::start().unwrap();
    start("twice", || drop((LOCK.lock(), LOCK.lock())));
    until_waiting(1);
    checkpoint();
}

#[span("stuck.deliver")]
async fn deliver(reply: oneshot::Sender<()>) {
    thread::sleep(Duration::from_millis(20));
    reply.send(()).unwrap();
}

#[span("stuck.fetch")]
async fn fetch(started: mpsc::Sender<()>) {
    started.send(()).unwrap();
    pending::<()>().await;
}

#[span("stuck.order")]
async fn order(started: mpsc::Sender<()>) {
    let (reply, replied) = oneshot::channel();
    spawn(deliver(reply));
    replied.await.unwrap();
    let fetching = spawn(fetch(started.clone()));
    spawn_blocking(move || {
        spawn(fetch(started));
        stay();
    });
    _ = fetching.await;
}

/// Hangs in a task with two children. After a checkpoint, overwrites the worker's ring.
fn stuck_task() {
    runtime_events::start().unwrap();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = instrument(builder.worker_threads(1)).build().unwrap();
    let _inside = runtime.enter();
    let (started, has_started) = mpsc::channel();
    spawn(order(started));
    has_started.iter().take(2).count();
    for work in [|| (), wrap] {
        // The worker runs this once it has finished its polls.
        runtime.block_on(tokio::spawn(async move { work() })).unwrap();
        checkpoint();
    }
    std::process::exit(0);
}
