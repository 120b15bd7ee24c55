//! Spans in signal handlers that interrupt the history's writes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use runtime_events::{scope, spanned};

use super::support::{
    OpenSpan, Request, SPANS_OF_EVERY_KIND, accounted, count_of, every_kind_of_span, fail, id_in,
    incident_ids, open_ids, open_span, own_history, poll_once, totals_of,
};
use crate::support::{Call, Dump, TestDir, count_to, interrupt, os, program};

static SIGNALS: AtomicU64 = AtomicU64::new(0);
const HANDLER_ID: u64 = u64::MAX;
const HANDLER_RECORDS: u64 = 5;

/// Ends two spans. If it interrupts a probe, all their records are dropped.
extern "C" fn on_signal(_: c_int) {
    SIGNALS.fetch_add(1, Relaxed);
    fail("/signal", HANDLER_ID);
    _ = poll_once(pin!(spanned!("test.in_handler", pending::<()>())));
}

fn raise() {
    os::raise(libc::SIGUSR1);
}

#[test]
fn a_handler_that_interrupts_the_growth_of_an_area_is_dropped_and_harms_nothing() {
    let main = || {
        os::set_handler(libc::SIGUSR1, on_signal);
        let (first, mut open) = (scope!("test.first"), None);
        interrupt(Call::Reserve, raise, || drop(first));
        interrupt(Call::Reserve, raise, || open = Some(open_span(1)));
        // The first span may have been slow, but these need more than its page of incidents.
        let mut failing =
            ["/a", "/b", "/c", "/d", "/e"].map(|route| Request { route, id: 2 }.enter());
        failing.iter_mut().for_each(|span| span.fail());
        interrupt(Call::Reserve, raise, || drop(failing));

        let history = own_history();
        assert_eq!(Dump::current().loss.dropped_reentrant, 3 * HANDLER_RECORDS);
        assert_eq!((accounted(&history), open_ids(&history)), (6, vec![1]));
        let ids = |history| BTreeSet::from_iter(incident_ids(&history, "test.request"));
        assert_eq!(ids(history), [2].into());
        raise();
        assert_eq!(ids(own_history()), [2, HANDLER_ID].into());
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn an_async_span_that_a_handler_ends_inside_a_probe_is_not_left_open() {
    thread_local!(static OPEN: RefCell<Option<OpenSpan>> = const { RefCell::new(None) });
    extern "C" fn drop_span(_: c_int) {
        OPEN.take();
    }
    let main = || {
        os::set_handler(libc::SIGUSR1, drop_span);
        OPEN.set(Some(open_span(1)));
        let span = scope!("test.first");
        interrupt(Call::Reserve, raise, || drop(span));
        let _next = open_span(2);
        let history = own_history();
        assert_eq!((open_ids(&history), history.refused.totals), (vec![2], 1));
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn under_a_storm_of_signals_every_span_is_counted_or_dropped_and_incidents_are_whole() {
    let main = || {
        const INTERVAL_US: i64 = if cfg!(target_arch = "x86_64") { 200 } else { 2_000 };
        // While the recorder starts, a dropped async span counts as two records, not three.
        count_to(1);
        os::set_handler(libc::SIGALRM, on_signal);
        os::set_timer(libc::ITIMER_REAL, INTERVAL_US);
        let mut rounds = 0;
        while SIGNALS.load(Relaxed) < 2_000 {
            every_kind_of_span(rounds);
            // These keep the thread inside probes for most of its time.
            (0..100).for_each(|_| fail("/failing", rounds));
            rounds += 1;
        }
        os::set_timer(libc::ITIMER_REAL, 0);
        os::raise(libc::SIGALRM);

        let (history, dropped) = (own_history(), Dump::current().loss.dropped_reentrant);
        let handled = count_of(&history, "test.in_handler");
        assert!(dropped > 0 && handled > 0);
        assert_eq!(handled + dropped / HANDLER_RECORDS, SIGNALS.load(Relaxed));
        assert_eq!(accounted(&history), rounds * (SPANS_OF_EVERY_KIND + 100) + 2 * handled);
        let failed = totals_of(&history, "test.request").iter().map(|totals| totals.failed).sum();
        assert_eq!((101 * rounds + handled, history.open_spans().count()), (failed, 0));

        let steps = history.incidents().into_iter().flat_map(|incident| incident.steps);
        let requests = Vec::from_iter(steps.filter(|step| step.event.name() == "test.request"));
        assert!(requests.len() >= 3);
        for step in requests {
            let fields = step.fields[0].value().unwrap();
            let route = fields.get("route").unwrap().as_str().unwrap();
            assert_eq!(route == "/signal", id_in(&step.fields) == HANDLER_ID);
            assert_eq!(route == "/slow", !step.failed());
        }
    };
    program(&TestDir::new(), main).run();
}
