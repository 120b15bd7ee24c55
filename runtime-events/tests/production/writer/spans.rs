//! The span stack stays correct through pauses, disabling, deep nesting and any drop order.

use std::task::{Context, Poll, Waker};
use std::{future, pin::pin};

use runtime_events::RecordKind::{Begin, End, Int, Resume, Suspend};
use runtime_events::runtime::Lifecycle;
use runtime_events::tools::Control;
use runtime_events::{SpanGuard, is_active, pause, resume, scope, spanned};

use crate::support::{Dump, Number, Random, TestDir, Work, program, send, wait_for_test};

#[test]
fn a_pause_is_recorded_and_keeps_spans_balanced() {
    let dir = TestDir::new();
    let main = || {
        let before = scope!("before");
        pause();
        pause();
        assert!(!is_active());
        Number(1).emit();
        let during = scope!("during");
        drop(before);
        runtime_events::register::<u8>("test.new").unwrap().write(&1);
        resume();
        assert!(is_active());
        drop(during);
        Number(2).emit();
    };
    let dump = program(&dir, main).run().dump();
    assert_eq!(dump.names(), ["before", "before", "test.number"]);
    assert_eq!(dump.kinds(), [Begin, End, Int]);
    let [paused, resumed] =
        [Lifecycle::RingPause, Lifecycle::RingResume].map(|kind| dump.lifecycle(kind));
    assert_eq!((paused.len(), resumed.len(), dump.open_spans(), dump.loss.records()), (1, 1, 0, 0));
    assert!((paused[0].time_ns..resumed[0].time_ns).contains(&dump.records[1].time_ns));
}

#[test]
fn a_future_is_recorded_whole_or_not_at_all() {
    let main = || {
        let twice = || {
            let mut is_ready = false;
            let poll = move |_: &mut Context<'_>| match std::mem::replace(&mut is_ready, true) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            };
            spanned!("twice", future::poll_fn(poll))
        };
        let context = &mut Context::from_waker(Waker::noop());
        let (mut seen, mut unseen) = (pin!(twice()), pin!(twice()));
        assert!(seen.as_mut().poll(context).is_pending());
        pause();
        assert!(unseen.as_mut().poll(context).is_pending() && seen.poll(context).is_ready());
        resume();
        assert!(unseen.poll(context).is_ready());
    };
    let dir = TestDir::new();
    assert_eq!(program(&dir, main).run().dump().kinds(), [Begin, Suspend, Resume, End]);
}

#[test]
fn disabling_and_pausing_from_another_process_keep_spans_balanced() {
    let dir = TestDir::new();
    let main = || {
        let guards: Vec<_> = (0..5)
            .map(|step| {
                let guard = Work(step).enter();
                send("entered");
                wait_for_test();
                guard
            })
            .collect();
        drop(guards);
    };
    let mut child = program(&dir, main).spawn();
    let changes: [fn(&mut Control) -> _; 5] = [
        |control| control.set_enabled("test.work", false),
        |control| control.set_enabled("test.work", true),
        |control| control.set_paused(true),
        |control| control.set_paused(false),
        |control| control.set_enabled("test.work", false),
    ];
    for change in changes {
        child.read_line();
        assert!(change(&mut Control::open(&dir.ring_file(child.pid)).unwrap()).unwrap());
        child.release();
    }
    let dump = child.finish().dump();
    assert_eq!((dump.kinds(), dump.open_spans()), (vec![Begin, Begin, Begin, End, End, End], 0));
    assert_eq!(dump.lifecycle(Lifecycle::RingPause).len(), 1);
    assert_eq!(dump.lifecycle(Lifecycle::RingResume).len(), 1);
}

#[test]
fn a_replaced_guard_leaves_no_stale_frame() {
    let main = || {
        let _outer = scope!("outer");
        let mut _phase = scope!("first");
        _phase = scope!("second");
        let dump = Dump::current();
        let names: Vec<_> = dump.stacks[0].frames.iter().map(|frame| frame.event.name()).collect();
        assert_eq!((names, dump.open_spans()), (vec!["outer", "second"], 2));
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn guards_dropped_in_any_order_at_any_depth_keep_the_stack_and_their_durations() {
    let main = || {
        let mut random = Random(4);
        let mut open: Vec<(SpanGuard, u64)> = Vec::new();
        for target in [10, 3, 64, 60, 65, 0, 150, 70, 100, 30, 90, 0] {
            let (known, depth) = (Dump::current().records.len(), open.len());
            if depth < target {
                let guards: Vec<_> = (depth..target).map(|_| Work(0).enter()).collect();
                let begins = Dump::current().records.split_off(known);
                open.extend(guards.into_iter().zip(begins.iter().map(|begin| begin.time_ns)));
            } else {
                let close = |len: usize| open.remove(random.below(len as u64) as usize).1;
                let closed: Vec<_> = (target + 1..=depth).rev().map(close).collect();
                let ends = Dump::current().records.split_off(known);
                assert!(ends.iter().map(|end| end.time_ns - end.duration_ns.unwrap()).eq(closed));
            }
            let stack = Dump::current().stacks.remove(0);
            assert_eq!(stack.depth as usize, target);
            // The frames are the outermost open spans. Some may be missing once depth exceeds 64.
            let outermost = open.iter().map(|(_, begin_ns)| *begin_ns).take(stack.frames.len());
            assert!(stack.frames.iter().map(|frame| frame.begin_ns).eq(outermost));
            if [10, 3, 64, 60, 65, 150].contains(&target) {
                assert_eq!(stack.frames.len(), target.min(64));
            }
        }
    };
    program(&TestDir::new(), main).run();
}
