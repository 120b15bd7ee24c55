//! Two threads try one lock. It guards a relaxed atomic, so a missing ordering gives a stale value.

use std::rc::Rc;

use crate::atomics::{AtomicU64, Relaxed};
use crate::explore::{Model, Order, Reading, unneeded_orderings};
use crate::try_lock::{Locked, TryLock};

const SOURCE: &str = shipped!("sys/try_lock.rs");

#[derive(Default)]
struct Slot {
    count: TryLock<AtomicU64>,
    /// Changed only under the lock, but tested outside it.
    is_claimed: AtomicU64,
}

/// The reading is the count that each thread reached, or 0 if it did not get the lock.
fn race_lockers(order: Order, lock: fn(&Slot) -> Option<Locked<'_, AtomicU64>>) -> Reading {
    let slot = Rc::new(Slot::default());
    let locker = || {
        let slot = Rc::clone(&slot);
        move || {
            let Some(count) = lock(&slot) else { return 0 };
            slot.is_claimed.store(1, Relaxed);
            count.store(count.load(Relaxed) + 1, Relaxed);
            count.load(Relaxed)
        }
    };
    let (first, second) = order.race(locker(), locker());
    Some(vec![first, second])
}

static COUNTING: Model = Model {
    preemptions: None,
    run: |order| race_lockers(order, |slot| slot.count.try_lock()),
    expected: || [[1, 0], [0, 1], [1, 2], [2, 1]].map(|counts| Some(counts.into())).into(),
};

static CLAIMING: Model = Model {
    preemptions: None,
    run: |order| {
        race_lockers(order, |slot| slot.count.try_lock_if(|| slot.is_claimed.load(Relaxed) == 0))
    },
    expected: || vec![Some(vec![1, 0]), Some(vec![0, 1])],
};

#[test]
fn a_holder_sees_what_the_last_one_wrote() {
    for (_, number) in unneeded_orderings(&[&COUNTING, &CLAIMING], &[SOURCE]) {
        // This Acquire matters only if the version wraps around during the test, which takes more
        // steps than a model can.
        let line = SOURCE.lines().nth(number as usize - 1).unwrap();
        assert!(line.contains("compare_exchange"), "no model needs the ordering in {line}");
    }
}
