//! What the user should know before trusting a result, each with its remedy.

use std::collections::HashSet;

use runtime_events::tools::{Loss, Process, Reader, Runtime};

use crate::term::notice::{note, warning};
use crate::term::units::{bytes, counted};

/// What the caveats need to know of processes, which may have been forgotten since.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    threads_without_ring: u64,
    events_refused: u64,
    rings_cut_short: u64,
    largest_rust_ring: u64,
    largest_ocaml_ring: u64,
    numbering_assumed: bool,
}

impl Facts {
    /// Adding a process again once it has been forgotten changes nothing.
    pub fn add(&mut self, process: &Process) {
        let (info, status) = (process.info(), process.status());
        for (sum, amount) in [
            (&mut self.threads_without_ring, status.threads_without_ring),
            (&mut self.events_refused, status.events_refused),
            (&mut self.rings_cut_short, status.rings_cut_short),
        ] {
            *sum = sum.saturating_add(amount);
        }
        let largest = match info.runtime {
            Runtime::Rust => &mut self.largest_rust_ring,
            Runtime::Ocaml => &mut self.largest_ocaml_ring,
        };
        *largest = info.ring_bytes.max(*largest);
        self.numbering_assumed |= info.numbering_assumed;
    }
}

/// Warns if a process is writing to a ring that is not in memory.
fn show_on_disk(process: &Process) {
    let info = process.info();
    if info.on_disk && !info.recorded && process.status().alive {
        let prefix = if info.runtime == Runtime::Ocaml { "OCAML_" } else { "" };
        warning(format_args!(
            "`{}` is on disk, where write-back can stall the program; \
             set {prefix}RUNTIME_EVENTS_DIR to a folder in memory, such as one under /dev/shm",
            info.path.display()
        ));
    }
}

/// Recordings that overlap are merged, but a ring file cannot be merged with its own recording.
fn show_read_twice(processes: &[Process]) {
    let infos = || processes.iter().map(Process::info).filter(|info| info.start_ns.is_some());
    let saved: HashSet<_> =
        infos().filter(|it| it.recorded).map(|it| (&it.host, it.pid, it.start_ns)).collect();
    for info in infos().filter(|it| !it.recorded) {
        if saved.contains(&(&info.host, info.pid, info.start_ns)) {
            warning(format_args!(
                "`{}` was read beside a recording of it, so records that both hold count twice; \
                 name only one of them",
                info.path.display()
            ));
        }
    }
}

pub fn show(reader: &Reader, mut facts: Facts, launched: Option<&str>, minds_loss: bool) {
    let processes = reader.processes();
    processes.iter().for_each(|process| facts.add(process));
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
    processes.iter().for_each(show_on_disk);
    show_read_twice(processes);
    let loss = reader.loss();
    if minds_loss {
        show_overwritten(processes, &facts, &loss, launched.is_some());
    }
    show_dropped(&facts, &loss);
    if facts.numbering_assumed {
        note(
            "the file does not tell which OCaml wrote it, so phases are named as in 5.3 and later; \
             for an older one, pass `--ocaml 5.2`",
        );
    }
}

fn show_overwritten(processes: &[Process], facts: &Facts, loss: &Loss, launched: bool) {
    let rust_remedy = format!(
        "raise RUNTIME_EVENTS_RING_SIZE (now {}), or switch off the busiest events",
        bytes(facts.largest_rust_ring)
    );
    let ocaml_remedy = format!(
        "raise `e` in OCAMLRUNPARAM (now e={}; at most 20)",
        (facts.largest_ocaml_ring / 8).checked_ilog2().unwrap_or(0)
    );
    for (unit, before_attach, fell_behind, damaged, remedy) in [
        ("record", loss.before_attach, loss.fell_behind, loss.damaged, rust_remedy),
        (
            "word",
            loss.words_before_attach,
            loss.words_fell_behind,
            loss.words_damaged,
            ocaml_remedy,
        ),
    ] {
        // A launched program has no history from before our time: what we missed, we lost.
        let (history, missed) =
            if launched { (0, before_attach + fell_behind) } else { (before_attach, fell_behind) };
        if history > 0 && processes.iter().all(|process| process.info().recorded) {
            note(format_args!(
                "{} came before the recording: overwritten before rte attached, or not in these files",
                counted(history, unit)
            ));
        } else if history > 0 {
            let amount = counted(history, unit);
            note(format_args!(
                "{amount} had been overwritten before rte attached; to keep more, {remedy}"
            ));
        }
        if missed > 0 {
            let amount = counted(missed, unit);
            warning(format_args!(
                "lost {amount}, overwritten faster than rte could read; {remedy}"
            ));
        }
        if damaged > 0 {
            warning(format_args!("lost {} in damaged blocks", counted(damaged, unit)));
        }
    }
}

fn show_dropped(facts: &Facts, loss: &Loss) {
    let (no_ring, refused) = (facts.threads_without_ring, facts.events_refused);
    if no_ring > 0 || loss.dropped_no_ring > 0 {
        warning(format_args!(
            "{} got no ring and dropped {}; raise RUNTIME_EVENTS_MAX_THREADS or \
             RUNTIME_EVENTS_MAX_BYTES, or make room in the rings' folder",
            counted(no_ring, "thread"),
            counted(loss.dropped_no_ring, "record")
        ));
    }
    if refused > 0 || loss.dropped_no_event > 0 {
        warning(format_args!(
            "{} found no room in the file, which holds 8,192, and {} went unrecorded; \
             put what varies in a field instead of in the name",
            counted(refused, "event"),
            counted(loss.dropped_no_event, "record")
        ));
    }
    if loss.dropped_reentrant > 0 {
        warning(format_args!(
            "the program dropped {} whose probe ran inside another, as in a signal handler",
            counted(loss.dropped_reentrant, "record")
        ));
    }
    if let cut_short @ 1.. = facts.rings_cut_short {
        warning(format_args!(
            "{} could not grow to full size; raise RUNTIME_EVENTS_MAX_BYTES, \
             or make room in the rings' folder (see `rte clean`)",
            counted(cut_short, "ring")
        ));
    }
}
