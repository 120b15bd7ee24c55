//! Runs one task again and again, and kills it a little further into its writes each time.

use std::fs::File;
use std::thread;
use std::time::Duration;

use super::jobs::{Job, Kind, Task};
use super::ledger::Ledger;
use super::remains::{Area, Unfinished, finished_incidents};
use super::verify::verify;
use super::{HUNG, is_rare, jobs, reader_of, setting, tripwire, warm_up, writer};
use crate::support::TestDir;

const AREAS: [Area; 3] = [Area::Totals, Area::OpenSpans, Area::Incidents];
/// A note has at least this many stores between that of its job's id and its label.
const NOTE_STORES: usize = 6;
/// Each of a task's two late fields has a first word, an id, a version and a text.
const LATE_FIELD_STORES: usize = 2 * 6;
/// An incident has at least a step and a task's fields.
const INCIDENT_STORES: usize = 8 + 5 + 6;

/// Such a query is no incident of its own.
fn has_plain_query(job: &Job) -> bool {
    !job.fails(Kind::Query) && !job.is_slow()
}

/// Replaces an incident with a slower one, so that the incident of `next` goes over the old one.
/// Their fields have the same lengths, or else a torn entry would fail to decode, and go unseen.
fn free_an_entry_for(next: Job, ledger: Ledger) {
    let lengths = |job: &Job| [0, 2].map(|version| job.text(version).len());
    let is_alike = |job: &Job| job.fails(Kind::Task) && lengths(job) == lengths(&next);
    let job = jobs(0).filter(|job| !is_rare(job) && has_plain_query(job)).find(is_alike).unwrap();
    for millis in [1, 4] {
        let task = Task::start(job, ledger);
        thread::sleep(Duration::from_millis(millis));
        task.finish(ledger);
    }
}

fn run_into_tripwire() {
    let (ledger, file) = (warm_up(), File::open(runtime_events::path().unwrap()).unwrap());
    let job = jobs(setting("SOAK_SEED", 1)).filter(is_rare).find(has_plain_query).unwrap();
    free_an_entry_for(job, ledger);
    let area = AREAS[setting("AREA", 0) as usize];
    tripwire::kill_after(setting("STORES", 0), area.offsets(&file));
    Task::start(job, ledger).finish(ledger);
}

/// Kills at every `stride`th store to `area`. Returns the number of kills, and what they left.
fn kill_all_along(area: Area, stride: usize) -> (usize, Unfinished) {
    let (seed, mut kills, mut unfinished) = (setting("SOAK_SEED", 1), 0, Unfinished::default());
    for stores in (seed as usize % stride..).step_by(stride) {
        let dir = TestDir::new();
        let ledger = Ledger::open(dir.root());
        let child = writer(&dir, run_into_tripwire, seed).env("AREA", (area as u8).to_string());
        let ended = child.env("STORES", stores.to_string()).output();
        let is_killed = ended.signal() == Some(libc::SIGKILL);
        assert!((is_killed || ended.status.success()) && ended.stderr.is_empty(), "{ended:?}");
        let found = verify(&mut reader_of(&ended.file), ledger, is_killed.into());
        assert!(found.incidents > 0 && found.open_tasks.contains(&HUNG), "store {stores}");
        assert_eq!(found.incidents, finished_incidents(&ended.file), "store {stores}");
        if !is_killed {
            break;
        }
        kills += 1;
        unfinished += Unfinished::in_file(&ended.file, ledger);
    }
    println!("{kills} kills in {area:?} left {unfinished:?}");
    (kills, unfinished)
}

#[test]
fn a_kill_in_the_middle_of_a_count_costs_at_most_that_instance() {
    // The task and its query each change at least a bucket, a sum and a count.
    assert!(kill_all_along(Area::Totals, 1).0 >= 2 * 3);
}

#[test]
fn a_kill_in_the_middle_of_a_note_leaves_no_torn_span() {
    let (_, unfinished) = kill_all_along(Area::OpenSpans, 1);
    assert!(unfinished.notes >= NOTE_STORES && unfinished.late_fields >= LATE_FIELD_STORES);
}

#[test]
fn a_kill_in_the_middle_of_an_incident_leaves_no_torn_entry() {
    let stride = setting("SOAK_STRIDE", 4) as usize;
    assert!(kill_all_along(Area::Incidents, stride).1.incidents >= INCIDENT_STORES / stride);
}
