//! `Mutex` and `RwLock`.

use std::panic::catch_unwind;
use std::sync::{Arc, Barrier, Condvar, TryLockError};
use std::thread;

use runtime_events::sources::sync::{Access, Handover, Mutex, RwLock, Tag};
use runtime_events::{Span, scope};

use crate::support::{capture, recorded, start, wait_until};

#[derive(Debug, PartialEq)]
struct Waited {
    tid: u32,
    lock: u64,
    access: Access,
    holder: Option<u32>,
    shared: bool,
}

/// The waits recorded so far for locks that were created on `line`.
fn waits(line: u32) -> Vec<Waited> {
    recorded(|record| match record.decode::<Tag>().unwrap()? {
        Tag::Wait(Span::Begin(wait)) if (wait.file, wait.line) == (file!(), line) => {
            let (lock, access, holder, shared) = (wait.lock, wait.access, wait.holder, wait.shared);
            Some(Waited { tid: record.tid(), lock, access, holder, shared })
        }
        _ => None,
    })
}

fn current_tid() -> u32 {
    capture(|| scope!("locks.marker")).records().next().unwrap().tid()
}

/// Runs `contend` on another thread, drops `held` once that thread waits, and returns the wait.
fn contended<G>(line: u32, held: G, contend: impl FnOnce() + Send) -> Waited {
    let before = waits(line).len();
    thread::scope(|threads| {
        let contender = threads.spawn(|| capture(contend));
        wait_until(|| waits(line).len() > before);
        drop(held);
        assert_eq!(contender.join().unwrap().names(), ["sync.wait", "sync.wait"]);
    });
    waits(line).pop().unwrap()
}

#[test]
fn uncontended_locks_record_nothing() {
    let (mutex, rw_lock) = (Mutex::new(0), RwLock::new(0));
    let captured = capture(|| {
        *mutex.lock().unwrap() += 1;
        let held = mutex.try_lock().unwrap();
        assert!(matches!(mutex.try_lock(), Err(TryLockError::WouldBlock)));
        *rw_lock.write().unwrap() += *held;
        let readers = (rw_lock.read().unwrap(), rw_lock.try_read().unwrap());
        assert!(matches!(rw_lock.try_write(), Err(TryLockError::WouldBlock)));
        assert_eq!((*readers.0, *readers.1), (1, 1));
    });
    assert_eq!(captured.names(), [""; 0]);
}

#[test]
fn a_wait_names_the_lock_and_its_holder() {
    static LOCK: (Mutex<()>, u32) = (Mutex::new(()), line!());
    let (tid, (lock, line)) = (current_tid(), &LOCK);
    let wait = contended(*line, lock.lock(), || drop(lock.lock()));
    assert_eq!((wait.access, wait.holder, wait.shared), (Access::Lock, Some(tid), false));
}

#[test]
fn a_wait_distinguishes_readers_from_writers() {
    let (tid, lock, line) = (current_tid(), RwLock::<u8>::default(), line!());
    let wait = contended(line, lock.try_write(), || drop(lock.read()));
    assert_eq!((wait.access, wait.holder, wait.shared), (Access::Read, Some(tid), false));
    let wait = contended(line, lock.read(), || drop(lock.write()));
    assert_eq!((wait.access, wait.holder, wait.shared), (Access::Write, Some(tid), true));
}

#[test]
fn a_change_of_holder_during_a_wait_is_recorded() {
    start();
    let (lock, line) = (Mutex::from(Vec::new()), line!());
    thread::scope(|threads| {
        let held = lock.lock();
        for _ in 0..2 {
            threads.spawn(|| lock.lock().unwrap().push(current_tid()));
        }
        wait_until(|| waits(line).len() == 2);
        drop(held);
    });
    let (waits, holders) = (waits(line), lock.into_inner().unwrap());
    let new_holders = recorded(|record| {
        let is_ours = record.decode::<Handover>().unwrap()? == Handover(waits[0].lock);
        (is_ours && waits.iter().any(|wait| wait.tid == record.tid())).then(|| record.tid())
    });
    assert_eq!(new_holders, holders[..1]);
}

#[test]
fn guards_work_with_a_condvar() {
    let (is_ready, changed, is_waiting) = (Mutex::new(false), Condvar::new(), Barrier::new(2));
    thread::scope(|threads| {
        let guard = is_ready.lock().unwrap();
        threads.spawn(|| {
            is_waiting.wait();
            *is_ready.lock().unwrap() = true;
            changed.notify_one();
        });
        is_waiting.wait();
        assert!(*changed.wait_while(guard, |is_ready| !*is_ready).unwrap());
    });
}

#[test]
fn poisoning_unsized_values_and_debug_behave_as_in_std() {
    start();
    let lock: Arc<Mutex<[u8]>> = Arc::new(Mutex::new([1, 2]));
    assert_eq!(format!("{lock:?}"), format!("{:?}", std::sync::Mutex::new([1, 2])));
    let poison = || {
        let _guard = lock.lock();
        panic!("while locked");
    };
    assert!(catch_unwind(poison).is_err() && lock.is_poisoned());
    assert_eq!(*lock.lock().unwrap_err().into_inner(), [1, 2]);
    lock.clear_poison();
    assert!(lock.lock().is_ok());
}
