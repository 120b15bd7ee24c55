//! The wrapped waker of a task changes nothing about its program.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Wake, Waker};
use std::thread;
use std::time::Duration;

use runtime_events::sources::tokio::{spawn, spawn_blocking, traced};
use runtime_events::testing::Captured;
use runtime_events::{RecordKind, Value, spanned};
use tokio::runtime::Builder;
use tracing::info_span;

use crate::support::{self, capture, lines, recorded};

#[derive(Default)]
struct Task(AtomicU32);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn task() -> (Arc<Task>, Waker) {
    let task = Arc::<Task>::default();
    (Arc::clone(&task), task.into())
}

type Seen = Arc<Mutex<Vec<Waker>>>;

/// A future that never finishes, and keeps the waker of each poll.
fn keeping_wakers() -> (Seen, impl Future<Output = ()>) {
    let seen = Seen::default();
    let kept = Arc::clone(&seen);
    (
        seen,
        poll_fn(move |context| {
            (kept.lock().unwrap().push(context.waker().clone()), Poll::Pending).1
        }),
    )
}

fn poll(future: Pin<&mut impl Future>, waker: &Waker) {
    assert!(future.poll(&mut Context::from_waker(waker)).is_pending());
}

fn wakes(captured: &Captured) -> Vec<Value> {
    let wakes = captured.records().filter(|record| record.name() == "task.wake");
    wakes.map(|record| record.value().unwrap()).collect()
}

#[test]
fn will_wake_holds_between_polls_and_each_wake_arrives_once_even_after_the_task() {
    let ((task, waker), (seen, future)) = (task(), keeping_wakers());
    capture(|| {
        let mut future = pin!(traced(traced(future)));
        (0..3).for_each(|_| poll(future.as_mut(), &waker));
        let seen = seen.lock().unwrap();
        assert!(seen.iter().all(|other| other.will_wake(&seen[0]) && !other.will_wake(&waker)));
        assert_eq!(task.0.load(SeqCst), 0);
        seen.iter().for_each(Waker::wake_by_ref);
    });
    assert_eq!(task.0.load(SeqCst), 3);
    let wakers = std::mem::take(&mut *seen.lock().unwrap());
    thread::spawn(|| wakers.into_iter().for_each(Waker::wake)).join().unwrap();
    drop(waker);
    assert_eq!((task.0.load(SeqCst), Arc::strong_count(&task)), (6, 1));
}

#[test]
fn a_future_that_moves_to_another_task_wakes_that_one() {
    let ([(first, first_waker), (second, second_waker)], (seen, future)) =
        ([task(), task()], keeping_wakers());
    capture(|| {
        let mut future = pin!(traced(future));
        poll(future.as_mut(), &first_waker);
        poll(future.as_mut(), &second_waker);
        let [old, new] = std::mem::take(&mut *seen.lock().unwrap()).try_into().unwrap();
        assert!(!old.will_wake(&new));
        new.wake();
        assert_eq!([&first, &second].map(|task| task.0.load(SeqCst)), [0, 1]);
        drop(old);
        // With the old wakers gone, the new task's is wrapped in turn.
        poll(future.as_mut(), &second_waker);
        let wrapped = seen.lock().unwrap().pop().unwrap();
        assert!(!wrapped.will_wake(&second_waker));
        wrapped.wake();
    });
    assert_eq!([&first, &second].map(|task| task.0.load(SeqCst)), [0, 2]);
}

#[test]
fn a_task_that_nothing_can_wake_is_not_kept_alive() {
    let ((task, waker), (seen, future)) = (task(), keeping_wakers());
    capture(|| {
        let mut future = pin!(traced(future));
        (0..2).for_each(|_| poll(future.as_mut(), &waker));
        drop(waker);
        assert_eq!(Arc::strong_count(&task), 1 + 2);
        seen.lock().unwrap().clear();
        assert_eq!(Arc::strong_count(&task), 1);
    });
}

#[test]
fn an_executor_whose_wakers_are_all_different_gets_each_one_back() {
    /// Each waker is a box of its own, which holds a waker of the task.
    fn boxed(waker: Waker) -> RawWaker {
        static VTABLE: RawWakerVTable = RawWakerVTable::new(
            // SAFETY: in all four, `data` is a live box from `boxed`.
            |data| boxed(unsafe { &*data.cast::<Waker>() }.clone()),
            // SAFETY: as above.
            |data| unsafe { Box::from_raw(data.cast::<Waker>().cast_mut()) }.wake(),
            // SAFETY: as above.
            |data| unsafe { &*data.cast::<Waker>() }.wake_by_ref(),
            // SAFETY: as above.
            |data| drop(unsafe { Box::from_raw(data.cast::<Waker>().cast_mut()) }),
        );
        RawWaker::new(Box::into_raw(Box::new(waker)).cast(), &VTABLE)
    }
    let ((task, waker), (seen, future)) = (task(), keeping_wakers());
    capture(|| {
        let mut future = pin!(traced(future));
        // SAFETY: the table's functions keep `RawWaker`'s contract.
        (0..3)
            .for_each(|_| poll(future.as_mut(), &unsafe { Waker::from_raw(boxed(waker.clone())) }));
    });
    seen.lock().unwrap().drain(..).chain([waker]).for_each(Waker::wake);
    assert_eq!((task.0.load(SeqCst), Arc::strong_count(&task)), (4, 1));
}

#[test]
fn only_the_wake_after_a_long_wait_has_a_record() {
    let ((_, waker), (seen, future)) = (task(), keeping_wakers());
    let wake = || seen.lock().unwrap().pop().unwrap().wake();
    let captured = capture(|| {
        let mut future = pin!(traced(future));
        poll(future.as_mut(), &waker);
        thread::sleep(Duration::from_millis(20));
        thread::scope(|threads| drop(threads.spawn(wake)));
        poll(future.as_mut(), &waker);
    });
    let [wake] = &wakes(&captured)[..] else { panic!("{:#?}", lines(&captured)) };
    let number = |name| wake.get(name).unwrap().as_i128().unwrap();
    assert!(number("waited_ns") > 18_000_000);
    assert_ne!(number("thread"), captured.records().next().unwrap().tid().into());

    let yielding = poll_fn(|context| (context.waker().wake_by_ref(), Poll::<()>::Pending).1);
    let captured = capture(|| {
        let mut future = pin!(traced(yielding));
        poll(future.as_mut(), &waker);
        thread::sleep(Duration::from_millis(20));
        poll(future.as_mut(), &waker);
    });
    assert_eq!(wakes(&captured), []);
}

#[test]
fn tokio_s_cooperative_budget_interrupts_a_task_just_as_often() {
    support::start();
    let polls_of_a_busy_task = |is_traced| {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        (0..1000).for_each(|number| sender.send(number).unwrap());
        drop(sender);
        let mut drain = Box::pin(async move { while receiver.recv().await.is_some() {} });
        let mut polls = 0;
        let counting = poll_fn(move |context| {
            polls += 1;
            drain.as_mut().poll(context).map(|()| polls)
        });
        let runtime = Builder::new_current_thread().build().unwrap();
        let _context = runtime.enter();
        runtime.block_on(if is_traced { spawn(counting) } else { tokio::spawn(counting) }).unwrap()
    };
    let plain = polls_of_a_busy_task(false);
    assert!(plain > 1);
    assert_eq!(polls_of_a_busy_task(true), plain);
}

#[test]
fn a_child_names_the_span_that_spawned_it() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let captured = capture(|| {
        runtime.block_on(spanned!("parent", async {
            spawn(async {}).await.unwrap();
            assert_eq!(spawn_blocking(|| 7).await.unwrap(), 7);
        }))
    });
    let parent = captured.records().next().unwrap().instance();
    let links = captured.records().filter(|record| record.name() == "span.link");
    let end = |link: &Value, name| link.get(name).unwrap().as_i128().map(|id| id as u64);
    let links = Vec::from_iter(links.map(|record| record.value().unwrap()));
    assert_eq!(Vec::from_iter(links.iter().map(|link| end(link, "from"))), [parent; 2]);
    let children = recorded(|record| {
        (record.kind() == RecordKind::Begin && record.parent() == parent).then(|| record.instance())
    });
    assert_eq!(children, Vec::from_iter(links.iter().map(|link| end(link, "to"))));
}

#[test]
fn follows_from_is_a_link() {
    let captured = support::traced(|| {
        let (cause, effect) = (info_span!("cause"), info_span!("effect"));
        effect.follows_from(&cause);
    });
    let id = |name| captured.records().find(|record| record.name() == name)?.instance();
    let (from, to) = (id("cause").unwrap(), id("effect").unwrap());
    let link = format!(r#"custom span.link {{"from":{from},"to":{to},"kind":"FollowsFrom"}}"#);
    assert!(lines(&captured).contains(&link), "{:#?}", lines(&captured));
}
