//! The stack of open spans stays right through pauses, switches, depth and disorder.

use std::task::{Context, Poll, Waker};
use std::{future, pin::pin};

use runtime_events::RecordKind::{Begin, End, Int, Resume, Suspend};
use runtime_events::runtime::Lifecycle;
use runtime_events::tools::Control;
use runtime_events::{SpanGuard, is_active, pause, resume, scope, spanned};

use crate::support::{Log, Number, Random, Scene, Work, hear, program, say};

#[test]
fn a_pause_is_recorded_and_keeps_spans_balanced() {
    let scene = Scene::new();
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
    let log = program(&scene, main).run().log();
    assert_eq!(
        (log.names(), log.kinds()),
        (vec!["before", "before", "test.number"], vec![Begin, End, Int])
    );
    let [paused, resumed] =
        [Lifecycle::RingPause, Lifecycle::RingResume].map(|step| log.steps(step));
    assert_eq!((paused.len(), resumed.len(), log.open_spans(), log.loss.records()), (1, 1, 0, 0));
    assert!((paused[0].time_ns..resumed[0].time_ns).contains(&log.records[1].time_ns));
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
    let scene = Scene::new();
    assert_eq!(program(&scene, main).run().log().kinds(), [Begin, Suspend, Resume, End]);
}

#[test]
fn switches_and_pauses_from_outside_keep_spans_balanced() {
    let scene = Scene::new();
    let main = || {
        let guards: Vec<_> = (0..5)
            .map(|step| {
                let guard = Work(step).enter();
                say("entered");
                hear();
                guard
            })
            .collect();
        drop(guards);
    };
    let mut child = program(&scene, main).spawn();
    let changes: [fn(&mut Control) -> _; 5] = [
        |control| control.set_enabled("test.work", false),
        |control| control.set_enabled("test.work", true),
        |control| control.set_paused(true),
        |control| control.set_paused(false),
        |control| control.set_enabled("test.work", false),
    ];
    for change in changes {
        child.line();
        assert!(change(&mut Control::open(&scene.file(child.pid)).unwrap()).unwrap());
        child.go_on();
    }
    let log = child.finish().log();
    assert_eq!((log.kinds(), log.open_spans()), (vec![Begin, Begin, Begin, End, End, End], 0));
    assert_eq!(
        (log.steps(Lifecycle::RingPause).len(), log.steps(Lifecycle::RingResume).len()),
        (1, 1)
    );
}

#[test]
fn a_guard_that_is_replaced_leaves_no_phantom() {
    let main = || {
        let _outer = scope!("outer");
        let mut _phase = scope!("first");
        _phase = scope!("second");
        let log = Log::own();
        let names: Vec<_> = log.stacks[0].frames.iter().map(|frame| frame.event.name()).collect();
        assert_eq!((names, log.open_spans()), (vec!["outer", "second"], 2));
    };
    program(&Scene::new(), main).run();
}

#[test]
fn guards_dropped_in_any_order_at_any_depth_keep_the_stack_and_their_durations() {
    let main = || {
        let mut random = Random(4);
        let mut open: Vec<(SpanGuard, u64)> = Vec::new();
        for target in [10, 3, 64, 60, 65, 0, 150, 70, 100, 30, 90, 0] {
            let (known, depth) = (Log::own().records.len(), open.len());
            if depth < target {
                let guards: Vec<_> = (depth..target).map(|_| Work(0).enter()).collect();
                let begins = Log::own().records.split_off(known);
                open.extend(guards.into_iter().zip(begins.iter().map(|begin| begin.time_ns)));
            } else {
                let close = |len| open.remove(random.below(len)).1;
                let closed: Vec<_> = (target + 1..=depth).rev().map(close).collect();
                let ends = Log::own().records.split_off(known);
                assert!(ends.iter().map(|end| end.time_ns - end.duration_ns.unwrap()).eq(closed));
            }
            let stack = Log::own().stacks.remove(0);
            assert_eq!(stack.depth as usize, target);
            // The frames are the outermost open spans: all of them, until some have had no room.
            let outermost = open.iter().map(|(_, begin_ns)| *begin_ns).take(stack.frames.len());
            assert!(stack.frames.iter().map(|frame| frame.begin_ns).eq(outermost));
            if [10, 3, 64, 60, 65, 150].contains(&target) {
                assert_eq!(stack.frames.len(), target.min(64));
            }
        }
    };
    program(&Scene::new(), main).run();
}
