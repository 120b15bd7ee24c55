//! Finds the moments at which conditions hold.

mod condition;
mod grammar;
mod lint;

use std::mem;
use std::sync::Arc;

use runtime_events::tools::{Ending, Event, Item, Process, ProcessInfo, Reader, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::spans::{OpenSpans, Span, SpanId};
use rustc_hash::FxHashSet;

pub use self::condition::{Condition, Test};
pub use self::lint::lint;
use crate::term::process_title;
use crate::term::units::{count, duration};

/// A time at which a condition held.
pub struct Moment {
    /// The index of the condition.
    pub condition: usize,
    pub test: Test,
    /// When what led to it began: a span's begin, or a dead process's last record.
    pub since_ns: u64,
    pub time_ns: u64,
    pub info: Arc<ProcessInfo>,
    /// What happened, and to which process.
    pub reason: String,
}

pub struct Triggers {
    conditions: Vec<Condition>,
    /// By event key: the conditions that name it.
    by_event: ByKey<Vec<usize>>,
    /// Most spans are shorter than this, and need no closer look.
    least_limit_ns: u64,
    /// The process, event key and condition of each counter that is past its value now.
    past: FxHashSet<(usize, usize, usize)>,
    /// The process, id and condition of each span already found to be open too long.
    overdue: FxHashSet<(usize, SpanId, usize)>,
    processes: ByKey<Times>,
    found: Found,
}

#[derive(Default)]
struct Times {
    last_ns: u64,
    gap_ns: u64,
}

/// The moments that pass the rate limit. Each condition has its own, so none hides another.
struct Found {
    moments: Vec<Moment>,
    cooldown_ns: u64,
    /// By condition.
    last_ns: Vec<Option<u64>>,
    passed_over: u64,
}

impl Found {
    fn add(
        &mut self,
        (index, test): (usize, Test),
        info: &Arc<ProcessInfo>,
        (since_ns, time_ns): (u64, u64),
        what: impl FnOnce() -> String,
    ) {
        if self.last_ns[index].is_some_and(|last| last.abs_diff(time_ns) < self.cooldown_ns) {
            self.passed_over += 1;
            return;
        }
        self.last_ns[index] = Some(time_ns);
        let reason = format!("{}: {}", process_title(&info.program, info.pid), what());
        self.moments.push(Moment {
            condition: index,
            test,
            since_ns,
            time_ns,
            info: Arc::clone(info),
            reason,
        });
    }
}

impl Triggers {
    pub fn new(conditions: Vec<Condition>, cooldown_ns: u64) -> Self {
        let limits = conditions.iter().filter_map(|condition| match condition.test {
            Test::Slow(limit_ns) | Test::Open(limit_ns) => Some(limit_ns),
            _ => None,
        });
        let last_ns = vec![None; conditions.len()];
        Self {
            least_limit_ns: limits.min().unwrap_or(u64::MAX),
            conditions,
            by_event: ByKey::default(),
            past: FxHashSet::default(),
            overdue: FxHashSet::default(),
            processes: ByKey::default(),
            found: Found { moments: Vec::new(), cooldown_ns, last_ns, passed_over: 0 },
        }
    }

    pub fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    /// Those found since the last call, oldest first.
    pub fn take_moments(&mut self) -> Vec<Moment> {
        self.found.moments.sort_by_key(|moment| moment.time_ns);
        mem::take(&mut self.found.moments)
    }

    /// How often a condition held too soon after its last moment.
    pub fn passed_over(&self) -> u64 {
        self.found.passed_over
    }

    #[inline]
    pub fn item(&mut self, item: &Item<'_>) {
        let times = self.processes.get_or_insert_with(item.thread().process, Times::default);
        times.last_ns = times.last_ns.max(item.time_ns());
        match item {
            Item::Record(record)
                if !naming(record.event(), &self.conditions, &mut self.by_event).is_empty() =>
            {
                self.named_record(record)
            }
            Item::Gap(gap) => times.gap_ns = times.gap_ns.max(gap.time_ns),
            _ => {}
        }
    }

    fn named_record(&mut self, record: &Record<'_>) {
        let (thread, event, name) = (record.thread(), record.event(), record.name());
        let times = (record.time_ns(), record.time_ns());
        // A span fires at its begin, and not again for each poll or for fields recorded later.
        let fires = record.kind() == RecordKind::Begin
            || record.kind() != RecordKind::End && record.instance().is_none();
        for &index in naming(event, &self.conditions, &mut self.by_event) {
            let test = self.conditions[index].test;
            match (test, record.int()) {
                (Test::Fires, _) if fires => {
                    self.found
                        .add((index, test), &thread.info, times, || format!("`{name}` fired"));
                }
                (Test::Counter(relation, limit), Some(value)) => {
                    let counter = (thread.process, event.key(), index);
                    if !relation.holds(value.cmp(&limit)) {
                        self.past.remove(&counter);
                    } else if self.past.insert(counter) {
                        let what = || format!("`{name}` was {}", count(value));
                        self.found.add((index, test), &thread.info, times, what);
                    }
                }
                _ => {}
            }
        }
    }

    /// A span that is over, however that came.
    #[inline]
    pub fn span(&mut self, thread: &Thread, span: &Span) {
        if span.duration_ns() > self.least_limit_ns {
            self.long_span(thread, span, None);
        }
    }

    /// Looks for spans that are open too long. All records before `now_ns` have been read.
    pub fn open_spans(&mut self, open: &OpenSpans, reader: &Reader, now_ns: u64) {
        if !self.conditions.iter().any(|condition| matches!(condition.test, Test::Open(_))) {
            return;
        }
        let mut alive = ByKey::default();
        let mut still_open = FxHashSet::default();
        for (thread, span) in open.spans() {
            let age_ns = now_ns.saturating_sub(span.begin_ns);
            if age_ns <= self.least_limit_ns {
                continue;
            }
            still_open.insert((thread.process, span.id));
            // An async span may have ended on any thread, in records that were lost.
            let may_have_ended = span.is_async() && span.end_ns < self.gap_ns(thread);
            // The spans of a process that is gone grow no older, and come to `span` instead.
            let is_running =
                || !thread.info.recorded && reader.processes()[thread.process].status().alive;
            if !may_have_ended && *alive.get_or_insert_with(thread.process, is_running) {
                self.long_span(thread, span, Some(now_ns));
            }
        }
        self.overdue.retain(|&(process, id, _)| still_open.contains(&(process, id)));
    }

    /// `now_ns` is given for a span that is still open in a running process.
    #[cold]
    fn long_span(&mut self, thread: &Thread, span: &Span, now_ns: Option<u64>) {
        let (name, gap_ns) = (span.event.name(), self.gap_ns(thread));
        let age_ns = now_ns.unwrap_or(span.end_ns).saturating_sub(span.begin_ns);
        let has_ended = now_ns.is_none() && span.outcome.is_measured();
        for &index in naming(&span.event, &self.conditions, &mut self.by_event) {
            let (test, key) = (self.conditions[index].test, (thread.process, span.id, index));
            match test {
                Test::Slow(limit_ns) if has_ended && age_ns > limit_ns => {
                    let what = || format!("`{name}` took {}", duration(age_ns));
                    self.found.add((index, test), &thread.info, (span.begin_ns, span.end_ns), what);
                }
                Test::Open(limit_ns) if age_ns > limit_ns && self.overdue.insert(key) => {
                    let what = || format!("`{name}` was open for over {}", duration(limit_ns));
                    // It may have passed its limit before the oldest record that is left.
                    let past_ns = (span.begin_ns + limit_ns).max(gap_ns.min(span.end_ns));
                    let times = (span.begin_ns, now_ns.unwrap_or(past_ns));
                    self.found.add((index, test), &thread.info, times, what);
                }
                _ => {}
            }
        }
    }

    /// When the latest gap in any of the process's rings ended.
    fn gap_ns(&self, thread: &Thread) -> u64 {
        self.processes.get(thread.process).map_or(0, |times| times.gap_ns)
    }

    /// A process has ended by itself. If it `was_seen_alive`, that was a moment ago.
    pub fn ended(&mut self, number: usize, process: &Process, was_seen_alive: bool) {
        let (info, status) = (process.info(), process.status());
        let last_ns = self.processes.get(number).map(|times| times.last_ns);
        let last_ns = last_ns.or(info.start_ns).unwrap_or(status.observed_ns);
        let guess_ns = if was_seen_alive { status.observed_ns } else { last_ns };
        let (is_death, what) = match (status.ending, status.exit_status) {
            (Ending::Unknown, _) => (true, "it died".into()),
            (Ending::Panicked, _) => (true, "a panic ended it".into()),
            (_, Some(status)) => (status != 0, format!("it exited with status {status}")),
            (_, None) => (false, "it exited".into()),
        };
        let said_ns = status.end_ns.filter(|_| status.ending != Ending::Unknown);
        for (index, &Condition { test, .. }) in self.conditions.iter().enumerate() {
            if test == Test::Exits || test == Test::Dies && is_death {
                let times = (last_ns, said_ns.unwrap_or(guess_ns));
                self.found.add((index, test), info, times, || what.clone());
            }
        }
    }

    /// Frees what is kept for a process. Its index and its events' keys may then go to others.
    pub fn forget(&mut self, process: usize) {
        self.processes.remove(process);
        self.past.retain(|&(of, ..)| of != process);
        self.overdue.retain(|&(of, ..)| of != process);
        self.by_event = ByKey::default();
    }
}

/// The indexes of the conditions that name an event.
#[inline]
fn naming<'a>(event: &Event, all: &[Condition], known: &'a mut ByKey<Vec<usize>>) -> &'a [usize] {
    let find = || (0..all.len()).filter(|&index| all[index].names(event.name())).collect();
    known.get_or_insert_with(event.key(), find)
}
