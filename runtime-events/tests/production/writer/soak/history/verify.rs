//! Checks a copy of the history against the jobs' ids and the ledger.

use runtime_events::Value;
use runtime_events::tools::{
    Event, History, HistoryAreas, Incident, KeptFields, KeptThread, Reader,
};

use super::jobs::{Job, Kind, ROUTES};
use super::ledger::{Counts, Ledger};

/// What a reader was given, all of it whole.
pub struct Verified {
    pub incidents: usize,
    pub open_tasks: Vec<Job>,
}

/// Copies and checks the history of a process that has this many `writers`, which may be running.
#[track_caller]
pub fn verify(reader: &mut Reader, ledger: Ledger, writers: usize) -> Verified {
    let before = ledger.counts();
    let history = reader.history(0, HistoryAreas::ALL).unwrap().unwrap();
    verify_totals(&history, (before, ledger.counts()), writers as u64);
    assert!(reader.warnings().is_empty(), "{:?}", reader.warnings());
    assert_eq!((history.refused.totals, history.refused.open_spans), (0, 0));

    let incidents = history.incidents();
    incidents.iter().for_each(verify_incident);
    let open_tasks = history.open_spans().map(|open| {
        assert_eq!(Kind::named(open.event.name()), Kind::Task);
        assert!(open.polled_ns.is_none_or(|polled_ns| polled_ns >= open.begin_ns), "{open:?}");
        verify_fields(open.event, &open.fields).expect("an open span has its fields")
    });
    Verified { incidents: incidents.len(), open_tasks: open_tasks.collect() }
}

/// Each writer may have counted one instance that is not in the ledger yet.
fn verify_totals(history: &History, (before, after): (Counts, Counts), writers: u64) {
    let mut counts = Counts::<u64>::default();
    for (event, totals) in history.totals() {
        let route = ROUTES.iter().position(|route| *route == totals.key).expect(&totals.key);
        let [ended, failed] = &mut counts[Kind::named(event.name()) as usize][route];
        (*ended, *failed) = (*ended + totals.count, *failed + totals.failed);
    }
    for figure in 0..2 {
        let [least, found, most] = [&before, &counts, &after]
            .map(|counts| Vec::from_iter(counts.as_flattened().iter().map(|pair| pair[figure])));
        let lacks = found.iter().zip(&least).any(|(found, least)| found < least);
        let excess = found.iter().zip(&most).map(|(found, most)| found.saturating_sub(*most));
        assert!(!lacks && excess.sum::<u64>() <= writers, "{least:?}, {found:?}, {most:?}");
    }
}

fn verify_incident(incident: &Incident) {
    let jobs = Vec::from_iter(incident.steps.iter().map(|step| {
        let (kind, job) =
            (Kind::named(step.event.name()), verify_fields(&step.event, &step.fields));
        let job = job.unwrap_or_else(|| panic!("a step has no fields: {incident:?}"));
        assert_eq!((step.failed(), step.instance.is_some()), (job.fails(kind), kind == Kind::Task));
        job
    }));
    let (first, last) = (&incident.steps[0], incident.steps.last().unwrap());
    assert!(first.begin_ns <= last.begin_ns && last.end_ns <= first.end_ns, "{incident:?}");

    let around = verify_thread(&incident.around);
    let has_parent = Kind::named(first.event.name()) == Kind::Query;
    assert_eq!(around.len(), usize::from(has_parent), "{incident:?}");
    let is_one_job = jobs.iter().chain(around.iter().flatten()).all(|job| *job == jobs[0]);
    assert!(is_one_job, "{incident:?}");
    incident.culprit.iter().for_each(|(_, thread)| _ = verify_thread(thread));
}

fn verify_thread(thread: &KeptThread) -> Vec<Option<Job>> {
    thread.frames.iter().map(|frame| verify_fields(&frame.event, &frame.fields)).collect()
}

/// Returns the one job that all of a span's fields are from, or `None` if none were kept.
fn verify_fields(span: &Event, all: &[KeptFields]) -> Option<Job> {
    let mut jobs = all.iter().map(|fields| {
        let value = fields.value().unwrap_or_else(|| panic!("undecodable: {fields:?}"));
        let number = |name| value.get(name).and_then(Value::as_i128).map(|number| number as u64);
        let job = Job(number("id").unwrap());
        let route = ROUTES[job.route(Kind::named(span.name()))];
        let text = job.text(number("version").unwrap_or(0));
        for (name, expected) in [("route", route), ("text", &text)] {
            let Some(found) = value.get(name).and_then(Value::as_str) else { continue };
            let is_start = fields.is_cut && expected.starts_with(found.trim_end_matches('…'));
            assert!(found == expected || is_start, "torn fields: {value}");
        }
        job
    });
    let job = jobs.next()?;
    assert!(jobs.all(|other| other == job), "fields of two jobs: {all:?}");
    Some(job)
}
