//! The conditions of `--when`: parsing, checking and matching.

mod condition;
mod grammar;
mod lint;

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use runtime_events::tools::{Ending, Event, Item, Process, ProcessInfo, Reader, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::periods::ProcessWindows;
use runtime_events_analysis::records::is_idle;
use runtime_events_analysis::spans::{OpenSpans, Span, SpanId};
use rustc_hash::FxHashSet;

use self::condition::exact;
pub use self::condition::{Condition, Test};
pub use self::lint::{lint, refuse_redacted};
use crate::term::process_title;
use crate::term::units::duration;

/// How many matches of each condition the cooldown remembers.
const MAX_ACCEPTED: usize = 4096;

/// One occasion on which a condition was true.
pub struct Match {
    /// The index of the condition.
    pub condition: usize,
    pub test: Test,
    /// The start of what led to the match: a span's begin, or a dead process's last record.
    pub since_ns: u64,
    pub time_ns: u64,
    pub info: Arc<ProcessInfo>,
    /// A description for the user: the process, and what happened.
    pub reason: String,
}

#[derive(Default)]
pub struct Triggers {
    pub conditions: Vec<Condition>,
    /// For each event key, the indexes of the conditions whose glob matches the event.
    by_event: ByKey<Vec<usize>>,
    /// The smallest duration in any condition. Most spans are shorter, and are skipped at once.
    min_limit_ns: u64,
    /// The process, event key and condition of each counter whose comparison is currently true.
    true_counters: FxHashSet<(usize, usize, usize)>,
    /// The process, span id and condition of each span already reported as open too long.
    overdue: FxHashSet<(usize, SpanId, usize)>,
    processes: ByKey<ProcessTimes>,
    pub windows: ProcessWindows,
    pub limiter: RateLimiter,
}

#[derive(Default)]
struct ProcessTimes {
    /// The time of the process's latest item.
    last_ns: u64,
    /// The end of the latest gap in any of the process's rings.
    gap_ns: u64,
}

/// Collects matches. Each condition has its own cooldown, so that one cannot suppress another.
#[derive(Default)]
pub struct RateLimiter {
    matches: Vec<Match>,
    cooldown_ns: u64,
    /// For each condition, the times of its latest accepted matches. The last one is not enough,
    /// since the processes of a recording are closed in no order of time.
    accepted_ns: Vec<BTreeSet<u64>>,
    /// How many matches were ignored because they fell within the cooldown.
    pub suppressed: u64,
}

impl RateLimiter {
    /// Returns the matches found since the last call, oldest first.
    pub fn take_matches(&mut self) -> Vec<Match> {
        self.matches.sort_by_key(|matched| matched.time_ns);
        mem::take(&mut self.matches)
    }

    fn add(
        &mut self,
        (index, test): (usize, Test),
        info: &Arc<ProcessInfo>,
        (since_ns, time_ns): (u64, u64),
        describe: impl FnOnce() -> String,
    ) {
        let accepted_ns = &mut self.accepted_ns[index];
        let nearest =
            [accepted_ns.range(..time_ns).next_back(), accepted_ns.range(time_ns..).next()];
        if nearest.into_iter().flatten().any(|ns| ns.abs_diff(time_ns) < self.cooldown_ns) {
            self.suppressed += 1;
            return;
        }
        if accepted_ns.len() == MAX_ACCEPTED {
            accepted_ns.pop_first();
        }
        accepted_ns.insert(time_ns);
        let reason = format!("{}: {}", process_title(&info.program, info.pid), describe());
        let info = Arc::clone(info);
        self.matches.push(Match { condition: index, test, since_ns, time_ns, info, reason });
    }
}

impl Triggers {
    pub fn new(conditions: Vec<Condition>, cooldown_ns: u64) -> Self {
        let limits = conditions.iter().filter_map(|condition| match condition.test {
            Test::Slow(limit_ns) | Test::Open(limit_ns) => Some(limit_ns),
            _ => None,
        });
        let min_limit_ns = limits.min().unwrap_or(u64::MAX);
        let accepted_ns = vec![BTreeSet::new(); conditions.len()];
        let limiter = RateLimiter { cooldown_ns, accepted_ns, ..RateLimiter::default() };
        Self { conditions, min_limit_ns, limiter, ..Self::default() }
    }

    #[inline]
    pub fn item(&mut self, item: &Item<'_>) {
        let times = self.processes.get_or_insert_with(item.thread().process, ProcessTimes::default);
        times.last_ns = times.last_ns.max(item.time_ns());
        match item {
            Item::Record(record)
                if !matching(record.event(), &self.conditions, &mut self.by_event).is_empty() =>
            {
                self.check_record(record)
            }
            Item::Gap(gap) => times.gap_ns = times.gap_ns.max(gap.time_ns),
            _ => {}
        }
    }

    fn check_record(&mut self, record: &Record<'_>) {
        let (thread, event, name) = (record.thread(), record.event(), record.name());
        if !self.windows.contains(thread.process, record.time_ns()) {
            return;
        }
        let times = (record.time_ns(), record.time_ns());
        // A span fires once, at its begin: not for each poll, nor for fields recorded later.
        let fires = record.kind() == RecordKind::Begin
            || record.kind() != RecordKind::End
                && record.instance().is_none()
                && !record.is_late_fields();
        let value = record.int().map(Number::Int).or_else(|| Number::of(record));
        for &index in matching(event, &self.conditions, &mut self.by_event) {
            let condition @ &Condition { test, .. } = &self.conditions[index];
            if test == Test::Fires && fires {
                self.limiter.add((index, test), &thread.info, times, || format!("`{name}` fired"));
            }
            let Some(value) = value else { continue };
            let Some((relation, limit)) = condition.comparison(name, event.is_id()) else {
                continue;
            };
            // A NaN neither matches nor ends a match.
            let Some(ordering) = value.compare(limit) else { continue };
            let counter = (thread.process, event.key(), index);
            if !relation.holds(ordering) {
                self.true_counters.remove(&counter);
            } else if self.true_counters.insert(counter) {
                let describe = || format!("`{name}` was {}", exact(value));
                self.limiter.add((index, test), &thread.info, times, describe);
            }
        }
    }

    /// Checks a span that the engine has emitted, whatever its outcome.
    #[inline]
    pub fn span(&mut self, thread: &Thread, span: &Span) {
        if span.duration_ns() > self.min_limit_ns {
            self.check_long_span(thread, span, None);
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
            // `Self::span` checks the spans of a recording, which do not age.
            if age_ns <= self.min_limit_ns || thread.info.recorded {
                continue;
            }
            still_open.insert((thread.process, span.id));
            // An async span may have ended on any thread, in records that were lost.
            let may_have_ended = span.is_async() && span.end_ns < self.gap_ns(thread);
            // Spans of a process that has ended stop ageing. `Self::span` checks them instead.
            let is_running = || reader.processes()[thread.process].status().alive;
            if !may_have_ended && *alive.get_or_insert_with(thread.process, is_running) {
                self.check_long_span(thread, span, Some(now_ns));
            }
        }
        self.overdue.retain(|&(process, id, _)| still_open.contains(&(process, id)));
    }

    /// `now_ns` is given for a span that is still open in a running process.
    #[cold]
    fn check_long_span(&mut self, thread: &Thread, span: &Span, now_ns: Option<u64>) {
        let (name, gap_ns) = (span.event.name(), self.gap_ns(thread));
        let end_ns = now_ns.unwrap_or(span.end_ns);
        if !self.windows.overlaps(thread.process, span.begin_ns, end_ns) {
            return;
        }
        let age_ns = end_ns.saturating_sub(span.begin_ns);
        let open_ns = end_ns.min(self.windows.end_ns(thread.process)).saturating_sub(span.begin_ns);
        let has_ended = now_ns.is_none() && span.outcome.is_measured();
        for &index in matching(&span.event, &self.conditions, &mut self.by_event) {
            let (test, key) = (self.conditions[index].test, (thread.process, span.id, index));
            match test {
                Test::Slow(limit_ns) if has_ended && age_ns > limit_ns => {
                    let describe = || format!("`{name}` took {}", duration(age_ns));
                    let times = (span.begin_ns, span.end_ns);
                    self.limiter.add((index, test), &thread.info, times, describe);
                }
                Test::Open(limit_ns) if open_ns > limit_ns && self.overdue.insert(key) => {
                    let describe = || {
                        let keeper = span.kept_open_by.as_ref().filter(|_| !has_ended);
                        let doubt = keeper
                            .map(|child| format!(", perhaps kept open only by `{}`", child.name()));
                        format!(
                            "`{name}` was open for over {}{}",
                            duration(limit_ns),
                            doubt.unwrap_or_default()
                        )
                    };
                    // The records from when the span passed its limit may have been overwritten.
                    let exceeded_ns = (span.begin_ns + limit_ns).max(gap_ns.min(span.end_ns));
                    let start_ns = self.windows.get(thread.process).map_or(0, |at| at.start_ns());
                    let times = (span.begin_ns, now_ns.unwrap_or(exceeded_ns.max(start_ns)));
                    self.limiter.add((index, test), &thread.info, times, describe);
                }
                _ => {}
            }
        }
    }

    fn gap_ns(&self, thread: &Thread) -> u64 {
        self.processes.get(thread.process).map_or(0, |times| times.gap_ns)
    }

    /// Checks a process that ended on its own. If it `was_seen_alive`, it has only just ended.
    pub fn ended(&mut self, number: usize, process: &Process, was_seen_alive: bool) {
        let (info, status) = (process.info(), process.status());
        let last_ns = self.processes.get(number).map(|times| times.last_ns);
        let last_ns = last_ns.or(info.start_ns).unwrap_or(status.observed_ns);
        let estimated_end_ns = if was_seen_alive { status.observed_ns } else { last_ns };
        let (is_death, describe) = match (status.ending, status.exit_status) {
            (Ending::Unknown, _) => (true, "it died".into()),
            (Ending::Panicked, _) => (true, "a panic ended it".into()),
            (_, Some(status)) => (status != 0, format!("it exited with status {status}")),
            (_, None) => (false, "it exited".into()),
        };
        let recorded_end_ns = status.end_ns.filter(|_| status.ending != Ending::Unknown);
        let times = (last_ns, recorded_end_ns.unwrap_or(estimated_end_ns));
        if !self.windows.contains(number, times.1) {
            return;
        }
        for (index, &Condition { test, .. }) in self.conditions.iter().enumerate() {
            if test == Test::Exits || test == Test::Dies && is_death {
                self.limiter.add((index, test), info, times, || describe.clone());
            }
        }
    }

    /// Drops the state of a process, whose index and event keys may then be reused.
    pub fn forget(&mut self, process: usize) {
        self.processes.remove(process);
        self.true_counters.retain(|&(owner, ..)| owner != process);
        self.overdue.retain(|&(owner, ..)| owner != process);
        self.by_event = ByKey::default();
    }
}

/// Returns the indexes of the conditions whose glob matches `event`, cached in `memo`.
#[inline]
fn matching<'a>(event: &Event, all: &[Condition], memo: &'a mut ByKey<Vec<usize>>) -> &'a [usize] {
    // A long sleep is no incident, so an idle span matches only its exact name.
    let matches = |condition: &Condition| match is_idle(event) {
        true => condition.name.eq_ignore_ascii_case(event.name()),
        false => condition.matches_name(event.name()),
    };
    let find = || (0..all.len()).filter(|&index| matches(&all[index])).collect();
    memo.get_or_insert_with(event.key(), find)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cooldown_holds_for_matches_in_any_order() {
        let mut limiter = Triggers::new(vec!["exits".parse().unwrap()], 30).limiter;
        for time_ns in [100, 200, 101, 199, 150, 71, 70] {
            limiter.add((0, Test::Exits), &Arc::default(), (time_ns, time_ns), String::new);
        }
        let times = Vec::from_iter(limiter.take_matches().iter().map(|matched| matched.time_ns));
        assert_eq!((times, limiter.suppressed), (vec![70, 100, 150, 200], 3));
    }
}
