//! What changed between two runs: the report of `rte diff`. Field names are the keys of its JSON.

mod cause;
mod change;
mod counters;
mod drift;
mod gate;
mod noise;
mod pairing;
mod problems;
mod statistic;
mod summary;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use self::cause::Families;
pub use self::cause::{Cause, End, Reason, Step};
use self::change::Judge;
pub use self::change::{Change, Verdict};
pub use self::counters::CounterChange;
use self::drift::Witnesses;
pub use self::gate::{Gate, Named, Outcome, matches_glob};
pub use self::problems::Problems;
pub use self::statistic::Statistic;
pub use self::summary::{EventFigures, Program, SpanFigures, Summary};
use crate::records::is_default;

/// The statistics that every span is judged by, the most important first.
const JUDGED: [Statistic; 5] = [
    Statistic::P50,
    Statistic::BytesPerCall,
    Statistic::P99,
    Statistic::Mean,
    Statistic::SelfPerCall,
];
/// Load moves the last three of those, so one stands for its span only if it has changed by half.
const LARGE: f64 = 0.4;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub old: Side,
    pub new: Side,
    /// Whether every gate passed, and not [`Report::has_broken`]. `None` without gates.
    pub passed: Option<bool>,
    pub gates: Vec<Outcome>,
    /// The spans of both runs, the largest true change first. Idle spans come last.
    pub spans: Vec<SpanChange>,
    /// The spans of only the new run, and of only the old, the largest total first.
    pub came: Vec<LoneSpan>,
    pub went: Vec<LoneSpan>,
    pub counters: Vec<CounterChange>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    pub source: String,
    pub processes: Vec<Program>,
    pub records: Option<u64>,
    pub history_ns: Option<u64>,
    pub lost: u64,
    pub lost_words: u64,
    /// Whether instances may be missing.
    pub partial: bool,
    /// Whether lost records are a reason for that. The other is a process that died.
    #[serde(skip_serializing)]
    pub has_loss: bool,
    /// Whether the run is that of a launched program that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    pub lifetime: bool,
    /// False if the spans lack the distributions that it takes to judge them.
    pub has_distributions: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SpanChange {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub idle: bool,
    /// The one of `changes` that stands for the span.
    #[serde(flatten)]
    pub headline: Change,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(flatten)]
    pub problems: Problems,
    /// Only if the span has become slower, or allocates more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub before: SpanFigures,
    pub after: SpanFigures,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LoneSpan {
    pub name: String,
    #[serde(flatten)]
    pub figures: SpanFigures,
}

/// Each run comes with the name of its source.
pub fn compare(runs: [(String, Summary); 2], gates: &[Gate]) -> Report {
    let [(old_source, mut old), (new_source, mut new)] = runs;
    pairing::follow_moved_lines(&mut old, &new);
    [&mut old, &mut new].into_iter().for_each(pairing::number_namesakes);
    let mut unpaired = FxHashMap::from_iter(old.spans.iter().map(|span| (&span.name, span)));
    let (mut pairs, mut came) = (Vec::new(), Vec::new());
    for span in &new.spans {
        match unpaired.remove(&span.name) {
            Some(earlier) => pairs.push([earlier, span]),
            None => came.push(span),
        }
    }

    let (witnesses, families) = (Witnesses::among(&pairs), Families::new([&old, &new]));
    let mut judges = Vec::<Judge>::new();
    for statistic in JUDGED.into_iter().chain(gates.iter().map(|gate| gate.statistic)) {
        if judges.iter().all(|judge| judge.statistic != statistic) {
            judges.push(Judge::new(statistic, &witnesses, old.has_loss() || new.has_loss()));
        }
    }
    let mut spans = Vec::from_iter(pairs.iter().map(|&runs| {
        let changes = judges.iter().map(|judge| judge.change(runs)).collect();
        SpanChange::new(runs, changes, gates, &families)
    }));
    spans.sort_by(|a, b| {
        let group = |span: &SpanChange| {
            (span.idle && !span.failed, !span.problems.any(), span.headline.size() == 0.0)
        };
        let rest = |span: &SpanChange| (span.headline.verdict, Reverse(span.after.total_ns));
        let by_size = b.headline.size().total_cmp(&a.headline.size());
        group(a).cmp(&group(b)).then(by_size).then(rest(a).cmp(&rest(b)))
    });
    let gates = Vec::from_iter(gates.iter().map(|gate| {
        let covered = spans.iter().filter(|span| gate.covers(&span.after));
        gate.apply(covered.filter_map(|span| {
            Some(Named { name: span.name.clone(), change: span.change(gate.statistic)?.clone() })
        }))
    }));
    let has_counters = !old.is_lifetime() && !new.is_lifetime();
    let mut report = Report {
        old: Side::of(old_source, &old),
        new: Side::of(new_source, &new),
        passed: None,
        gates,
        spans,
        came: lone(came),
        went: lone(unpaired.into_values().collect()),
        counters: if has_counters { counters::compare([&old, &new]) } else { Vec::new() },
    };
    let passed = report.gates.iter().all(|gate| gate.passed) && !report.has_broken();
    report.passed = (!report.gates.is_empty()).then_some(passed);
    report
}

impl Report {
    /// Whether the new run's program failed, or it crashed and the old one did not.
    pub fn has_broken(&self) -> bool {
        self.new.failed || self.new.has_crashed() && !self.old.has_crashed()
    }
}

fn lone(mut spans: Vec<&SpanFigures>) -> Vec<LoneSpan> {
    spans.sort_by_key(|&span| (span.idle, Reverse(span.total_ns), &span.name));
    let row = |span: &SpanFigures| LoneSpan { name: span.name.clone(), figures: span.clone() };
    spans.into_iter().map(row).collect()
}

impl Side {
    pub fn has_crashed(&self) -> bool {
        self.processes.iter().any(|process| process.crash().is_some())
    }

    fn of(source: String, summary: &Summary) -> Self {
        let mut ended = summary.spans.iter().filter(|span| span.count > 0);
        let has_died = summary.processes.iter().any(|process| process.died_of.is_some());
        Self {
            source,
            processes: summary.processes.clone(),
            records: summary.records,
            history_ns: summary.history_ns,
            lost: summary.lost,
            lost_words: summary.lost_words,
            partial: summary.has_loss() || has_died,
            has_loss: summary.has_loss(),
            failed: summary.has_failed,
            lifetime: summary.is_lifetime(),
            has_distributions: ended.all(|span| span.distribution.is_some()),
        }
    }
}

impl SpanChange {
    fn new(
        [old, new]: [&SpanFigures; 2],
        changes: Vec<Change>,
        gates: &[Gate],
        families: &Families<'_>,
    ) -> Self {
        let gates_on = |change: &Change| {
            let statistic = change.statistic;
            gates.iter().filter(move |gate| gate.statistic == statistic && gate.covers(new))
        };
        let failure =
            changes.iter().find(|change| gates_on(change).any(|gate| gate.is_failed_by(change)));
        let is_telling = |change: &&Change| {
            let is_steady = JUDGED[..2].contains(&change.statistic);
            change.size() > if is_steady || gates_on(change).count() > 0 { 0.0 } else { LARGE }
        };
        let headline = failure.or(changes.iter().find(is_telling)).unwrap_or(&changes[0]).clone();
        let has_risen = failure.is_some() || headline.verdict == Verdict::Rose;
        // A total may have risen only because there are more instances.
        let is_slower = changes
            .iter()
            .any(|change| change.statistic.is_duration() && change.verdict == Verdict::Rose);
        let has_cause = has_risen
            && !matches!(headline.statistic, Statistic::Count | Statistic::SelfPerCall)
            && (headline.statistic != Statistic::Total || is_slower)
            && headline.verdict != Verdict::Stuck;
        Self {
            name: new.name.clone(),
            idle: new.idle,
            failed: failure.is_some(),
            problems: Problems::of([old, new]),
            cause: (has_cause && !new.idle).then(|| families.cause(&new.name, headline.statistic)),
            headline,
            before: old.clone(),
            after: new.clone(),
            changes,
        }
    }

    pub fn is_worse(&self) -> bool {
        self.has_risen() || self.problems.any()
    }

    /// Whether the headline is a change for the worse.
    pub fn has_risen(&self) -> bool {
        self.failed || !self.idle && matches!(self.headline.verdict, Verdict::Rose | Verdict::Stuck)
    }

    fn change(&self, statistic: Statistic) -> Option<&Change> {
        self.changes.iter().find(|change| change.statistic == statistic)
    }
}
