//! The spans that a running process has counted, but that its rings lost before they were read.
//!
//! A check copies the totals, waits until every record from before the copy has been read, and
//! takes the difference. It errs on the low side, and the next check makes up for that, so nothing
//! is ever counted twice. A process that loses no record is never checked.

use std::sync::Arc;

use runtime_events::Error;
use runtime_events::tools::{Event, HistoryAreas, Reader, monotonic_ns};

use super::sums::Sums;
use crate::collections::{ByKey, DenseMap};
use crate::spans::Span;

/// The engine may hold an async span back until the pass after its end was read.
const SETTLING_PASSES: u64 = 3;
/// Must exceed the reader's reordering delay.
const SETTLING_NS: u64 = 20_000_000;
/// The least time between two checks after a new loss, and between two that only refine the last.
const AFTER_LOSS_NS: u64 = 200_000_000;
const REFINING_NS: u64 = 5_000_000_000;

/// Spans that were missed.
pub struct Missed {
    pub process: usize,
    pub event: Arc<Event>,
    pub sums: Sums,
    /// Whether these include the spans that were overwritten before reading began.
    pub is_backlog: bool,
}

#[derive(Default)]
pub struct MissedSpans {
    processes: ByKey<ProcessSums>,
    passes: u64,
}

#[derive(Default)]
struct ProcessSums {
    index: usize,
    /// By event key, the spans that have been read or reported as missed.
    counted: ByKey<Sums>,
    last_end_ns: u64,
    check: Option<Check>,
    /// When the last check began, and how many records had been lost by then.
    checked: Option<(u64, u64)>,
    has_reported: bool,
    /// Spans ended while the last check made its copy, so it may have fallen short.
    is_inexact: bool,
}

struct Check {
    totals: DenseMap<usize, (Arc<Event>, Sums)>,
    /// When the copy was complete.
    time_ns: u64,
    pass: u64,
    /// By event key, the spans that ended after that.
    later: DenseMap<usize, Sums>,
}

impl MissedSpans {
    pub fn open(&mut self, process: usize) {
        self.process(process);
    }

    #[inline]
    fn process(&mut self, index: usize) -> &mut ProcessSums {
        self.processes.get_or_insert_with(index, || ProcessSums { index, ..ProcessSums::default() })
    }

    /// Counts a span whose end was read.
    #[inline]
    pub fn add(&mut self, process: usize, span: &Span) {
        let (process, key) = (self.process(process), span.event.event_key());
        process.last_end_ns = span.end_ns;
        match &mut process.check {
            // A time in the future is from another clock, and says nothing.
            Some(check) if span.end_ns > check.time_ns && span.end_ns <= monotonic_ns() => {
                check.later.entry(key).or_default().add(span);
            }
            _ => process.counted.get_or_insert_with(key, Sums::default).add(span),
        }
    }

    pub fn caught_up(&mut self) {
        self.passes += 1;
    }

    /// Begins the checks that are due, and returns the results of those that have settled.
    pub fn tick(&mut self, reader: &mut Reader) -> Result<Vec<Missed>, Error> {
        let (now_ns, mut missed) = (monotonic_ns(), Vec::new());
        for process in self.processes.values_mut() {
            if let Some(check) = &process.check {
                if self.passes >= check.pass + SETTLING_PASSES
                    && now_ns >= check.time_ns + SETTLING_NS
                {
                    missed.extend(process.end_check(reader));
                }
                continue;
            }
            let (checked_ns, known_loss) = process.checked.unwrap_or_default();
            let pause_ns =
                if process.lost(reader) > known_loss { AFTER_LOSS_NS } else { REFINING_NS };
            let has_reason = pause_ns == AFTER_LOSS_NS || process.is_inexact;
            if has_reason && now_ns >= checked_ns + pause_ns {
                process.begin_check(reader, self.passes)?;
            }
        }
        Ok(missed)
    }

    /// What is left of a process that has been read to its end.
    pub fn close(&mut self, process: usize, reader: &mut Reader) -> Result<Vec<Missed>, Error> {
        let Some(mut process) = self.processes.remove(process) else { return Ok(Vec::new()) };
        // A process that still runs has spans that are unread, and not lost.
        if process.lost(reader) == 0 || reader.processes()[process.index].status().alive {
            return Ok(Vec::new());
        }
        let unsettled = process.check.take();
        process.add_all(unsettled.into_iter().flat_map(|check| check.later));
        process.begin_check(reader, self.passes)?;
        Ok(process.end_check(reader))
    }
}

impl ProcessSums {
    /// A recording's totals may go beyond its records, so it counts as having lost nothing.
    fn lost(&self, reader: &Reader) -> u64 {
        let process = &reader.processes()[self.index];
        if process.info().recorded {
            0
        } else {
            process.loss().records() - process.loss().dropped()
        }
    }

    fn add_all(&mut self, sums: impl Iterator<Item = (usize, Sums)>) {
        sums.for_each(|(key, sums)| {
            self.counted.get_or_insert_with(key, Sums::default).merge(&sums)
        });
    }

    fn begin_check(&mut self, reader: &mut Reader, pass: u64) -> Result<(), Error> {
        self.checked = Some((monotonic_ns(), self.lost(reader)));
        self.is_inexact = false;
        let Some(history) = reader.history(self.index, HistoryAreas::TOTALS)? else {
            return Ok(());
        };
        let (time_ns, mut totals) = (monotonic_ns(), DenseMap::<_, (_, Sums)>::default());
        for (event, more) in history.totals() {
            let entry =
                totals.entry(event.key()).or_insert_with(|| (Arc::clone(event), Sums::default()));
            entry.1.merge(&Sums::of(more));
        }
        self.check = Some(Check { totals, time_ns, pass, later: DenseMap::default() });
        Ok(())
    }

    fn end_check(&mut self, reader: &Reader) -> Vec<Missed> {
        let Some(Check { totals, later, .. }) = self.check.take() else { return Vec::new() };
        let is_first = !std::mem::replace(&mut self.has_reported, true);
        let is_backlog = is_first && reader.processes()[self.index].loss().before_attach > 0;
        let missed = totals.into_iter().filter_map(|(key, (event, all))| {
            let counted = self.counted.get_or_insert_with(key, Sums::default);
            let sums = all.without(counted)?;
            counted.merge(&sums);
            Some(Missed { process: self.index, event, sums, is_backlog })
        });
        let missed = missed.collect();
        self.is_inexact =
            self.checked.is_some_and(|(begin_ns, _)| self.last_end_ns + SETTLING_NS >= begin_ns);
        self.add_all(later.into_iter());
        missed
    }
}
