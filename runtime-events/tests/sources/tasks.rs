//! Tokio's workers and tasks.

use std::future::pending;
use std::thread;
use std::time::Duration;

use runtime_events::sources::tokio::{Tag, instrument, spawn};
use runtime_events::testing::Captured;
use runtime_events::{Record, RecordKind, Span};
use tokio::runtime::Builder;
use tokio::sync::oneshot;

use crate::support::{capture, recorded, start, wait_until};

const PAUSE: Duration = Duration::from_millis(20);

/// Runs `future` on a new thread, where the first metrics report is due immediately.
fn run(future: impl Future + Send) -> Captured {
    let runtime = instrument(&mut Builder::new_current_thread()).build().unwrap();
    let block = || capture(|| runtime.block_on(future));
    thread::scope(|threads| threads.spawn(block).join().unwrap())
}

/// The records of the first task that was spawned on `line`.
fn task(captured: &Captured, line: u32) -> Vec<Record<'_>> {
    let begin = captured.records().find(|record| {
        let tag = record.decode::<Tag>().unwrap();
        matches!(tag, Some(Tag::Task(Span::Begin(task))) if (task.file, task.line) == (file!(), line))
    });
    let instance = begin.expect("the task never began").instance();
    captured.records().filter(|record| record.instance() == instance).collect()
}

fn kinds(records: &[Record<'_>]) -> Vec<&'static str> {
    records.iter().map(|record| record.kind().name()).collect()
}

#[test]
fn a_poll_reports_how_long_the_task_was_runnable() {
    let line = line!() + 3;
    let captured = run(async {
        let ((sender, receiver), (polled, is_polled)) = (oneshot::channel(), oneshot::channel());
        let task = spawn(async {
            polled.send(()).unwrap();
            receiver.await
        });
        thread::sleep(PAUSE);
        is_polled.await.unwrap();
        thread::sleep(PAUSE);
        sender.send(7).unwrap();
        thread::sleep(PAUSE);
        assert_eq!(task.await.unwrap(), Ok(7));
    });
    let records = task(&captured, line);
    assert_eq!(kinds(&records), ["begin", "suspend", "resume", "end"]);
    // The recorder's clock may differ slightly from the system clock.
    let most_of_a_pause = PAUSE.as_nanos() as u64 * 9 / 10;
    assert!(records[0].scheduled_ns().unwrap() > most_of_a_pause);
    assert!(records[2].scheduled_ns().unwrap() > most_of_a_pause);
    let suspended_ns = records[2].time_ns() - records[1].time_ns();
    assert!(records[2].scheduled_ns().unwrap() < suspended_ns - most_of_a_pause);
}

#[test]
fn a_task_that_wakes_itself_is_not_runnable_while_it_runs() {
    let mut is_first = true;
    let future = std::future::poll_fn(move |context| {
        if !std::mem::take(&mut is_first) {
            return std::task::Poll::Ready(());
        }
        context.waker().wake_by_ref();
        thread::sleep(PAUSE);
        std::task::Poll::Pending
    });
    let (captured, line) = (run(async { spawn(future).await.unwrap() }), line!());
    let records = task(&captured, line);
    let suspended_ns = records[2].time_ns() - records[1].time_ns();
    assert!(records[2].scheduled_ns().unwrap() < suspended_ns + PAUSE.as_nanos() as u64 / 2);
}

#[test]
fn the_end_record_distinguishes_an_abort_from_a_panic() {
    let line = line!() + 2;
    let captured = run(async {
        let aborted = spawn(pending::<()>());
        let panicked = spawn(async { panic!("in a task") });
        assert!(panicked.await.unwrap_err().is_panic());
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_cancelled());
    });
    let (aborted, panicked) = (task(&captured, line), task(&captured, line + 1));
    assert_eq!(kinds(&aborted), ["begin", "suspend", "end"]);
    assert!(aborted[2].cancelled() && !aborted[2].panicked());
    assert_eq!(kinds(&panicked), ["begin", "end"]);
    assert!(panicked[1].panicked() && !panicked[1].cancelled());
}

#[test]
fn metrics_count_tasks_however_they_were_spawned() {
    let captured = run(async {
        let _tasks = [(); 3].map(|()| tokio::spawn(pending::<()>()));
        spawn(async {}).await.unwrap();
    });
    let value = |name| captured.records().find(|record| record.name() == name)?.int();
    assert_eq!(value("tokio.workers"), Some(1));
    assert_eq!(value("tokio.alive-tasks"), Some(4));
    assert_eq!(value("tokio.global-queue-depth"), Some(0));
    assert_eq!(value("tokio.parks"), Some(0));
    assert!(value("tokio.busy-ns").is_some());
}

#[test]
fn every_worker_records_its_parks() {
    start();
    let mut builder = Builder::new_multi_thread();
    let runtime = instrument(&mut builder).worker_threads(2).thread_name("parker").build().unwrap();
    let parks = || {
        recorded(|record| {
            let is_park = matches!(record.decode::<Tag>().unwrap()?, Tag::Park(_));
            (is_park && record.thread_name() == "parker").then(|| (record.tid(), record.kind()))
        })
    };
    wait_until(|| parks().windows(2).any(|pair| pair[0].0 != pair[1].0));
    drop(runtime);
    let mut parks = parks();
    parks.sort_by_key(|(tid, _)| *tid);
    for pair in parks.chunks(2) {
        assert_eq!(pair, [(pair[0].0, RecordKind::Begin), (pair[0].0, RecordKind::End)]);
    }
}
