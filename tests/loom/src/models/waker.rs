//! Other threads wake a task through its wrapped waker while the task suspends, resumes or ends.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64 as PlainU64;
use std::task::{RawWakerVTable, Wake, Waker};

use crate::atomics::{AtomicU64, Relaxed};
use crate::explore::{Model, Order, Reading};
use crate::waker::{HasVTable, LongWait, TaskWaker, Witness, vtable};

const SUSPENDED_NS: u64 = 10;
const LONG_NS: u64 = 100;

thread_local! {
    static NOW_NS: Cell<u64> = const { Cell::new(0) };
}

/// Its words are relaxed, so a missing ordering shows as a description that is only half there.
#[derive(Default)]
struct Description([AtomicU64; 2]);

impl Witness for Description {
    const LONG_WAIT_NS: u64 = LONG_NS;

    fn now_ns() -> u64 {
        NOW_NS.get()
    }

    fn describe(&mut self, wait: LongWait) {
        assert_eq!((wait.begin_ns, wait.woken_ns), (SUSPENDED_NS, SUSPENDED_NS + LONG_NS));
        self.0.iter().for_each(|word| word.store(1 + u64::from(wait.is_by_ref), Relaxed));
    }
}

impl HasVTable for Description {
    fn vtable() -> &'static RawWakerVTable {
        static VTABLE: RawWakerVTable = vtable::<Description>();
        &VTABLE
    }
}

/// The executor's side, which counts its wakes.
#[derive(Default)]
struct Task(PlainU64);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// A task in its first poll, and a clone of the waker that the poll got.
fn polled() -> (Arc<Task>, TaskWaker<Description>, Waker) {
    NOW_NS.set(SUSPENDED_NS + LONG_NS);
    let (task, mut wrapper) = (Arc::<Task>::default(), TaskWaker::new(Description::default()));
    let clone = wrapper.lend(&Arc::clone(&task).into(), Waker::clone);
    assert!(TaskWaker::<Description>::is_wrapper(&clone));
    (task, wrapper, clone)
}

/// The words that a poll would record, or zeros.
fn resume(wrapper: &mut TaskWaker<Description>) -> [u64; 2] {
    let mut words = [0; 2];
    if let Some(woken_ns) = wrapper.resume() {
        wrapper
            .after_long_wait(woken_ns, |seen| words = seen.0.each_ref().map(|w| w.load(Relaxed)));
    }
    words
}

/// The wakes that reached the task, how many wakers of it are left, and `words`.
fn reading(task: &Arc<Task>, words: [u64; 2]) -> Reading {
    Some([[task.0.load(Relaxed), Arc::strong_count(task) as u64 - 1], words].concat())
}

fn readings(wakes: u64, descriptions: &[u64]) -> Vec<Reading> {
    descriptions.iter().map(|&word| Some(vec![wakes, 0, word, word])).collect()
}

static WAKE_DURING_SUSPEND: Model = Model {
    preemptions: None,
    run: |order| {
        let (task, mut wrapper, clone) = polled();
        let suspend = move || (wrapper.suspend(SUSPENDED_NS), wrapper).1;
        let (mut wrapper, ()) = order.race(suspend, || clone.wake());
        let words = resume(&mut wrapper);
        drop(wrapper);
        reading(&task, words)
    },
    expected: || readings(1, &[0, 1]),
};

static TWO_WAKERS: Model = Model {
    preemptions: None,
    run: |order| {
        let (task, mut wrapper, first) = polled();
        let second = first.clone();
        wrapper.suspend(SUSPENDED_NS);
        order.race(|| first.wake(), move || second.wake_by_ref());
        let words = resume(&mut wrapper);
        drop(wrapper);
        reading(&task, words)
    },
    // Loom may order a failed `try_lock` after the unlock that follows it, which leaves the lock
    // taken and the description unread.
    expected: || readings(2, &[0, 1, 2]),
};

/// The task is polled for another reason while its waker is being described, and then ends.
fn race_with_end(order: Order) -> Reading {
    let (task, mut wrapper, clone) = polled();
    wrapper.suspend(SUSPENDED_NS);
    let (words, ()) = order.race(move || resume(&mut wrapper), || clone.wake());
    reading(&task, words)
}

static WAKE_DURING_END: Model =
    Model { preemptions: None, run: race_with_end, expected: || readings(1, &[0, 1]) };

#[test]
fn every_wake_reaches_the_task_once_and_no_description_is_torn() {
    [&WAKE_DURING_SUSPEND, &TWO_WAKERS, &WAKE_DURING_END].iter().for_each(|model| model.check());
}
