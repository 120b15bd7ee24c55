//! A forked child has a history of its own, and leaves its parent's alone.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use runtime_events::{Config, path};

use super::support::{
    Request, SPANS_OF_EVERY_KIND, accounted, be_slow, count_of, every_kind_of_span, fail,
    history_if_any, incident_ids, open_ids, open_span, own_history, poll_once, totals_of,
};
use crate::support::{Call, TestDir, interrupt, os, program};

/// All that a reader finds in this process's history.
fn contents() -> String {
    let history = own_history();
    let totals = Vec::from_iter(history.totals().map(|(_, totals)| totals));
    let open = history.open_spans().map(|open| (open.instance, open.begin_ns, open.polled_ns));
    let steps = history.incidents().into_iter().flat_map(|incident| incident.steps);
    let (open, steps) = (Vec::from_iter(open), Vec::from_iter(steps.map(|step| step.identity())));
    format!("{totals:?} {open:?} {steps:?} {:?}", history.refused)
}

#[test]
fn a_child_that_ends_its_parents_spans_changes_neither_history() {
    let main = || {
        // With this many, the span is counted on the hot path.
        (0..300).for_each(|_| drop(runtime_events::scope!("test.hot")));
        every_kind_of_span(1);
        let (mut finished, cancelled) = (open_span(2), open_span(3));
        let mut guard = Request { route: "/slow", id: 4 }.enter();
        let before = contents();
        let Some(child) = os::fork_here() else {
            // These take the places that the parent's spans have in the parent's file.
            let own = [12, 13].map(open_span);
            be_slow();
            guard.fail();
            assert!(poll_once(finished.as_mut()).is_ready());
            drop((guard, cancelled));
            let history = own_history();
            assert_eq!((open_ids(&history), accounted(&history)), (vec![12, 13], 0));
            assert!(!history.has_incidents());

            drop((own, runtime_events::scope!("test.hot")));
            every_kind_of_span(11);
            let history = own_history();
            assert_eq!(accounted(&history), 3 + SPANS_OF_EVERY_KIND);
            return assert_eq!(incident_ids(&history, "test.request"), [11, 11]);
        };
        assert_eq!(os::wait(child), 0);
        assert_eq!(contents(), before);
        assert_eq!(open_ids(&own_history()), [2, 3]);
        drop((guard, finished, cancelled));
        assert_eq!(accounted(&own_history()), 303 + SPANS_OF_EVERY_KIND);
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn a_child_may_end_its_parents_spans_before_it_has_a_file() {
    let main = || {
        let (mut finished, cancelled) = (open_span(1), open_span(2));
        os::in_fork(|| {
            assert!(poll_once(finished.as_mut()).is_ready());
            drop(cancelled);
            let _own = open_span(3);
            assert_eq!((open_ids(&own_history()), accounted(&own_history())), (vec![3], 0));
        });
        // The parent has dropped its own copy of `cancelled`, with the closure.
        assert_eq!((open_ids(&own_history()), count_of(&own_history(), "test.open")), (vec![1], 1));
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn a_fork_in_the_middle_of_writing_an_incident_leaves_it_to_the_parent() {
    static CHILD: AtomicU32 = AtomicU32::new(0);
    let main = || {
        let mut failing = Request { route: "/", id: 1 }.enter();
        failing.fail();
        interrupt(
            Call::Reserve,
            || CHILD.store(os::fork_here().unwrap_or(0), Relaxed),
            || drop(failing),
        );
        let id = match CHILD.load(Relaxed) {
            0 => {
                fail("/", 2);
                2
            }
            child => {
                assert_eq!(os::wait(child), 0);
                1
            }
        };
        let history = own_history();
        assert_eq!((incident_ids(&history, "test.request"), accounted(&history)), (vec![id], 1));
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn a_child_inherits_the_historys_settings() {
    let with_key = || {
        Config::new().history_key("id").start().unwrap();
        os::in_fork(|| {
            fail("/", 7);
            assert_eq!(totals_of(&own_history(), "test.request")[0].key, "7");
        });
    };
    let without_history = || {
        Config::new().history_size(0).start().unwrap();
        os::in_fork(|| {
            fail("/", 7);
            assert!(history_if_any(&path().unwrap()).is_none());
        });
    };
    for main in [with_key, without_history] {
        program(&TestDir::new(), main).unset("START").run();
    }
}
