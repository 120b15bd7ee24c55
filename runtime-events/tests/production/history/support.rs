//! Spans of every kind that the history treats differently, and ways to read it.

use std::future::{pending, poll_fn};
use std::path::Path;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use runtime_events::tools::{
    History, HistoryAreas, KeptFields, Reader, SLOW_NS, Totals, memory_folder,
};
use runtime_events::{event, record, scope, spanned};
use tempfile::TempDir;

use crate::support::{Ended, Program, os};

#[event("test.request", span)]
pub struct Request<'a> {
    pub route: &'a str,
    pub id: u64,
}

/// The history of an undamaged file, if it has one.
#[track_caller]
pub fn history_if_any(path: &Path) -> Option<History> {
    let mut reader = Reader::new();
    reader.add(path).unwrap();
    let history = reader.history(0, HistoryAreas::ALL).unwrap();
    assert!(reader.warnings().is_empty(), "{:?}", reader.warnings());
    history
}

#[track_caller]
pub fn history_in(path: &Path) -> History {
    history_if_any(path).expect("the file has no history")
}

#[track_caller]
pub fn own_history() -> History {
    history_in(&runtime_events::path().expect("recording has not started"))
}

/// A span's totals, one for each key.
pub fn totals_of<'a>(history: &'a History, name: &str) -> Vec<&'a Totals> {
    history.totals().filter(|(event, _)| event.name() == name).map(|(_, totals)| totals).collect()
}

pub fn count_of(history: &History, name: &str) -> u64 {
    totals_of(history, name).iter().map(|totals| totals.count).sum()
}

/// The instances of all spans that have ended, counted or refused.
pub fn accounted(history: &History) -> u64 {
    history.totals().map(|(_, totals)| totals.count).sum::<u64>() + history.refused.totals
}

/// The field `id` of a span's begin.
#[track_caller]
pub fn id_in(fields: &[KeptFields]) -> u64 {
    fields[0].value().unwrap().get("id").unwrap().as_i128().unwrap() as u64
}

/// The sorted ids of the open async spans.
pub fn open_ids(history: &History) -> Vec<u64> {
    let mut ids = Vec::from_iter(history.open_spans().map(|open| id_in(&open.fields)));
    ids.sort();
    ids
}

/// The ids of the incidents that start at a span of this name.
pub fn incident_ids(history: &History, name: &str) -> Vec<u64> {
    let first_steps = history.incidents().into_iter().map(|mut incident| incident.steps.remove(0));
    first_steps.filter(|step| step.event.name() == name).map(|step| id_in(&step.fields)).collect()
}

/// Runs a program with its file in memory, which lasts as long as the returned folder. The storage
/// of a file on a disk is not exact: its file system adds blocks, and rounds others up.
#[track_caller]
pub fn run_in_memory(program: Program) -> (Ended, TempDir) {
    let folder = tempfile::tempdir_in(memory_folder().unwrap_or_else(std::env::temp_dir)).unwrap();
    let mut ended = program.set("DIR", folder.path()).run();
    ended.file = folder.path().join(ended.file.file_name().unwrap());
    (ended, folder)
}

/// Makes the spans that are open slow ones.
pub fn be_slow() {
    os::sleep(Duration::from_nanos(2 * SLOW_NS));
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|_| {
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

pub type OpenSpan = Pin<Box<dyn Future<Output = ()> + Send>>;

/// An async span `test.open`, which has begun and which ends at its next poll.
pub fn open_span(id: u64) -> OpenSpan {
    let mut future = Box::pin(spanned!("test.open", fields(id), yield_once()));
    assert!(poll_once(future.as_mut()).is_pending());
    future
}

pub fn fail(route: &str, id: u64) {
    Request { route, id }.enter().fail();
}

pub const SPANS_OF_EVERY_KIND: u64 = 7;

/// Ends short, slow, failed, async and cancelled spans, with keys and late fields.
/// Allocates nothing itself.
pub fn every_kind_of_span(id: u64) {
    drop(scope!("test.short"));
    fail("/failing", id);
    {
        let _request = Request { route: "/slow", id }.enter();
        let _query = scope!("test.query");
        record!(rows = 3_u8);
        be_slow();
    }
    let inner = spanned!("test.inner", yield_once());
    let mut outer = pin!(spanned!("test.outer", fields(id), inner));
    assert!(poll_once(outer.as_mut()).is_pending());
    be_slow();
    assert!(poll_once(outer).is_ready());
    _ = poll_once(pin!(spanned!("test.cancelled", fields(id), pending::<()>())));
}
