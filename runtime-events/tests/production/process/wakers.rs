//! A task's wrapped waker allocates once, leaves `errno` alone, and survives a fork.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{io, thread};

use runtime_events::Cursor;
use runtime_events::sources::tokio::traced;

use crate::support::allocator::CALLS;
use crate::support::{TestDir, os, program};

static WAKES: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static REGISTERED: Cell<Option<Waker>> = const { Cell::new(None) };
}

struct Task;

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        WAKES.fetch_add(1, SeqCst);
    }
}

fn waiting() -> impl Future<Output = ()> {
    traced(poll_fn(|context| (REGISTERED.set(Some(context.waker().clone())), Poll::Pending).1))
}

fn poll(task: Pin<&mut impl Future>, waker: &Waker) {
    assert!(task.poll(&mut Context::from_waker(waker)).is_pending());
}

fn wake_after_a_long_wait() {
    let _holder = runtime_events::scope!("test.holder");
    thread::sleep(Duration::from_millis(8));
    os::set_last_error(33);
    REGISTERED.take().unwrap().wake();
    assert_eq!(io::Error::last_os_error().raw_os_error(), Some(33));
}

fn recorded_wakes() -> usize {
    let (mut cursor, mut count) = (Cursor::current().unwrap(), 0);
    while let Some(record) = cursor.read().unwrap() {
        count += usize::from(record.name() == "task.wake");
    }
    count
}

#[test]
fn a_task_allocates_once_however_often_it_is_woken() {
    let main = || {
        let waker = Waker::from(Arc::new(Task));
        // The first use of a thread-local with a destructor may allocate.
        poll(pin!(waiting()), &waker);
        REGISTERED.take();
        let (before, mut task) = (CALLS.get(), pin!(waiting()));
        for _ in 0..5 {
            poll(task.as_mut(), &waker);
            wake_after_a_long_wait();
        }
        poll(task, &waker);
        assert_eq!((CALLS.get() - before, WAKES.load(SeqCst), recorded_wakes()), (1, 5, 5));
    };
    program(&TestDir::new(), main).run();
    program(&TestDir::new(), main).set("HISTORY_SIZE", "0").run();
}

#[test]
fn a_waker_from_before_a_fork_wakes_in_both_processes() {
    let main = || {
        let (waker, mut task) = (Waker::from(Arc::new(Task)), pin!(waiting()));
        poll(task.as_mut(), &waker);
        let mut wake_and_poll = |recorded| {
            wake_after_a_long_wait();
            poll(task.as_mut(), &waker);
            assert_eq!((WAKES.load(SeqCst), recorded_wakes()), (1, recorded));
        };
        // The wait began in the parent, so the child's file has nothing of it.
        os::in_fork(|| wake_and_poll(0));
        wake_and_poll(1);
    };
    program(&TestDir::new(), main).run();
}
