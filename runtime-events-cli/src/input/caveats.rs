//! Warnings that a result may be incomplete or misleading, each with its remedy.

use std::collections::HashSet;

use runtime_events::tools::{Loss, Process, Reader, Runtime};

use super::ocaml_rings;
use crate::term::notice::{note, warning};
use crate::term::process_title;
use crate::term::units::{bytes, count, counted};

/// The library's upper limits on its settings.
const MAX_RING_BYTES: u64 = 1 << 30;
const MAX_THREADS: usize = 4096;
const STORAGE_REMEDY: &str =
    "raise RUNTIME_EVENTS_MAX_BYTES, or make room in the rings' folder (see `rte clean`)";

/// The process statistics that the warnings need, kept after the reader forgets the processes.
#[derive(Clone, Copy, Default)]
pub struct ProcessTotals {
    threads_without_ring: u64,
    events_refused: u64,
    rings_cut_short: u64,
    /// The fewest rings in a file whose rings were all taken when a thread went without.
    exhausted_rings: Option<usize>,
    /// Whether a thread went without although its file had rings left.
    lacked_storage: bool,
    largest_rust_ring: u64,
    /// With the number of rings in its file.
    largest_ocaml_ring: (u64, usize),
    numbering_assumed: bool,
}

impl ProcessTotals {
    /// Adding a process again after the reader has forgotten it has no effect.
    pub fn add(&mut self, process: &Process) {
        let (info, status) = (process.info(), process.status());
        let add = |sum: &mut u64, amount| *sum = sum.saturating_add(amount);
        add(&mut self.threads_without_ring, status.threads_without_ring);
        add(&mut self.events_refused, status.events_refused);
        add(&mut self.rings_cut_short, status.rings_cut_short);
        if status.threads_without_ring > 0 && status.rings_used < info.max_rings {
            self.lacked_storage = true;
        } else if status.threads_without_ring > 0 {
            self.exhausted_rings = self.exhausted_rings.into_iter().chain([info.max_rings]).min();
        }
        match info.runtime {
            Runtime::Rust => self.largest_rust_ring = self.largest_rust_ring.max(info.ring_bytes),
            Runtime::Ocaml => {
                let ring = (info.ring_bytes, info.max_rings);
                self.largest_ocaml_ring = self.largest_ocaml_ring.max(ring);
            }
        }
        self.numbering_assumed |= info.numbering_assumed;
    }
}

/// Warns if a process is writing to a ring that is not in memory.
fn warn_if_on_disk(process: &Process, launched: bool) {
    let info = process.info();
    if info.on_disk && !info.recorded && process.status().alive {
        // `rte` overrides OCaml's variable for a program that it launches.
        let prefix = if info.runtime == Runtime::Ocaml && !launched { "OCAML_" } else { "" };
        warning(format_args!(
            "`{}` is on disk, where write-back can stall the program; \
             set {prefix}RUNTIME_EVENTS_DIR to a folder in memory, such as one under /dev/shm",
            info.path.display()
        ));
    }
}

/// The files of one recording are merged, but separate recordings of a process are not, nor is a
/// ring file with its own recording.
fn warn_if_read_twice(processes: &[Process]) {
    let infos = || processes.iter().map(Process::info).filter(|info| info.start_ns.is_some());
    let mut saved = HashSet::new();
    let recorded = infos().filter(|info| info.recorded);
    let repeated = recorded.filter(|info| !saved.insert((&info.host, info.pid, info.start_ns)));
    if let Some(info) = repeated.last() {
        warning(format_args!(
            "{} is in several separate recordings, so records, incidents and totals that they \
             share count twice; name only one of them",
            process_title(&info.program, info.pid)
        ));
    }
    for info in infos().filter(|info| !info.recorded) {
        if saved.contains(&(&info.host, info.pid, info.start_ns)) {
            warning(format_args!(
                "`{}` was read together with its own recording, so records that both hold count twice; \
                 name only one of them",
                info.path.display()
            ));
        }
    }
}

/// Which overwritten records to mention.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LossNotes {
    None,
    /// Not those from before `rte` attached: the report has said what is left of that time.
    WhileReading,
    All,
}

pub fn report(
    reader: &Reader,
    mut totals: ProcessTotals,
    launched: Option<&str>,
    notes: LossNotes,
) {
    let processes = reader.processes();
    processes.iter().for_each(|process| totals.add(process));
    if let (Some(program), []) = (launched, processes) {
        warning(format_args!(
            "`{program}` recorded nothing: it may not use runtime-events (or OCaml 5), may be \
             built with the `off` feature, or may have reached no probe or failed to start \
             recording; a wrapper such as sudo or docker must pass on the RUNTIME_EVENTS_* \
             variables and share their folder"
        ));
    }
    if launched.is_none() && processes.is_empty() {
        warning("no recorded process was found; run a program with RUNTIME_EVENTS_START=1");
    }
    processes.iter().for_each(|process| warn_if_on_disk(process, launched.is_some()));
    warn_if_read_twice(processes);
    let (loss, mut print) = (reader.loss(), |show: fn(String), message| show(message));
    if notes != LossNotes::None {
        report_overwritten(processes, &totals, &loss, launched.is_some(), notes, &mut print);
    }
    report_dropped(&totals, &loss, &mut print);
    if totals.numbering_assumed {
        note(
            "no record reveals the OCaml version, so a phase may be shown by its number; \
             pass the version, as in `--ocaml 5.2` or `--ocaml 5.3`",
        );
    }
}

/// What [`report`] would say of all lost and dropped records.
pub fn losses(reader: &Reader, mut totals: ProcessTotals, launched: bool) -> Vec<String> {
    let (processes, loss, mut messages) = (reader.processes(), reader.loss(), Vec::new());
    processes.iter().for_each(|process| totals.add(process));
    let mut keep = |_, message| messages.push(message);
    report_overwritten(processes, &totals, &loss, launched, LossNotes::All, &mut keep);
    report_dropped(&totals, &loss, &mut keep);
    messages
}

/// Takes a message, and the function that would show it.
type Say<'a> = dyn FnMut(fn(String), String) + 'a;

fn report_overwritten(
    processes: &[Process],
    totals: &ProcessTotals,
    loss: &Loss,
    launched: bool,
    notes: LossNotes,
    say: &mut Say<'_>,
) {
    let ring_size = bytes(totals.largest_rust_ring);
    let rust_remedy = if totals.rings_cut_short > 0 {
        "give the rings more storage, or switch off the busiest events".into()
    } else if totals.largest_rust_ring >= MAX_RING_BYTES {
        "switch off the busiest events".into()
    } else {
        format!(
            "raise RUNTIME_EVENTS_RING_SIZE (now {ring_size}), or switch off the busiest events"
        )
    };
    let ocaml_remedy =
        ocaml_rings::remedy(totals.largest_ocaml_ring.0, totals.largest_ocaml_ring.1);
    let records = [loss.before_attach, loss.fell_behind, loss.damaged];
    let words = [loss.words_before_attach, loss.words_fell_behind, loss.words_damaged];
    for (unit, [before_attach, fell_behind, damaged], remedy) in
        [("record", records, rust_remedy), ("word", words, ocaml_remedy)]
    {
        // `rte` reads a launched program from its start, so every missed record counts as lost.
        let (earlier, missed) = match notes {
            _ if launched => (0, before_attach + fell_behind),
            LossNotes::All => (before_attach, fell_behind),
            _ => (0, fell_behind),
        };
        let amount = counted(earlier, unit);
        if earlier > 0 && processes.iter().all(|process| process.info().recorded) {
            say(
                note,
                format!(
                    "{amount} came before the recording: overwritten before rte attached, \
                 or not in these files"
                ),
            );
        } else if earlier > 0 {
            say(
                note,
                format!(
                    "{amount} had been overwritten before rte attached; to keep more, {remedy}"
                ),
            );
        }
        if missed > 0 {
            let amount = counted(missed, unit);
            say(
                warning,
                format!("lost {amount}, overwritten faster than rte could read; {remedy}"),
            );
        }
        if damaged > 0 {
            say(warning, format!("lost {} in damaged blocks", counted(damaged, unit)));
        }
    }
}

fn remedy_for_threads(totals: &ProcessTotals) -> String {
    let more_rings = match totals.exhausted_rings {
        None => return STORAGE_REMEDY.into(),
        Some(MAX_THREADS..) => {
            format!("at most {} threads can record at once", count(MAX_THREADS as u64))
        }
        // A program makes fewer rings than it is asked for if it cannot map them all.
        Some(rings) => format!(
            "raise RUNTIME_EVENTS_MAX_THREADS, or if it is over {} already, lower \
             RUNTIME_EVENTS_RING_SIZE",
            count(rings as u64)
        ),
    };
    if totals.lacked_storage { format!("{more_rings}; also {STORAGE_REMEDY}") } else { more_rings }
}

fn report_dropped(totals: &ProcessTotals, loss: &Loss, say: &mut Say<'_>) {
    let (no_ring, refused) = (totals.threads_without_ring, totals.events_refused);
    if no_ring > 0 || loss.dropped_no_ring > 0 {
        say(
            warning,
            format!(
                "{} got no ring and dropped {}; {}",
                counted(no_ring, "thread"),
                counted(loss.dropped_no_ring, "record"),
                remedy_for_threads(totals)
            ),
        );
    }
    if refused > 0 || loss.dropped_no_event > 0 {
        say(
            warning,
            format!(
                "{} did not fit in the file, which holds 8,192 events, so the program dropped {}; \
             put what varies in a field instead of in the name; if `rte list` shows fewer events, \
             raise RUNTIME_EVENTS_MAX_BYTES, or keep their schemas under 8 MiB in all",
                counted(refused, "event"),
                counted(loss.dropped_no_event, "record")
            ),
        );
    }
    if loss.dropped_reentrant > 0 {
        say(
            warning,
            format!(
                "the program dropped {} whose probe ran inside another probe, as in a signal handler",
                counted(loss.dropped_reentrant, "record")
            ),
        );
    }
    if let cut_short @ 1.. = totals.rings_cut_short {
        say(
            warning,
            format!("{} could not grow to full size; {STORAGE_REMEDY}", counted(cut_short, "ring")),
        );
    }
}
