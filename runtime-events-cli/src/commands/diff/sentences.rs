//! What `rte diff` says in words. The text and the Markdown differ only in how they quote a name.

use runtime_events_analysis::diff::{
    Cause, Change, End, Named, Outcome, Reason, Report, Side, SpanChange, Statistic, Step, Verdict,
};

use super::cells::{measured, signed};
use crate::statistic::shown;
use crate::term::near_names;
use crate::term::units::{bytes, count, counted, duration, float};

/// A sentence names this many spans, and counts the rest.
const MAX_NAMED: usize = 5;

pub struct Sentences<'a> {
    pub report: &'a Report,
    pub quote: fn(&str) -> String,
}

impl<'a> Sentences<'a> {
    pub fn plain(report: &'a Report) -> Self {
        Self { report, quote: |name| format!("`{name}`") }
    }

    /// What a run was read from, and how much it holds.
    pub fn side(&self, side: &Side) -> String {
        let size = match side.records.zip(side.history_ns) {
            Some((records, ns)) => {
                format!("{}, covering {}", counted(records, "record"), duration(ns))
            }
            None => "lifetime totals".into(),
        };
        format!("{}, {size}", (self.quote)(&side.source))
    }

    /// How a span has got worse, and then why, one sentence for each level.
    pub fn regression(&self, span: &SpanChange) -> Vec<String> {
        let mut lines = self.problems(span);
        lines.extend(span.has_risen().then(|| self.rise(&span.name, &span.headline) + "."));
        lines.extend(span.cause.iter().flat_map(|cause| self.cause(span, cause)));
        lines
    }

    /// A clear rise in errors, and one in unfinished instances.
    pub fn problems(&self, span: &SpanChange) -> Vec<String> {
        let (name, runs) = ((self.quote)(&span.name), [&span.before, &span.after]);
        let mut lines = Vec::new();
        if span.problems.more_errors {
            let [old, new] = runs.map(|run| {
                let errors = run.value(Statistic::Errors).unwrap_or(0);
                format!("{} of {}", count(errors), count(run.count))
            });
            lines.push(format!("{name}: errors rose from {old} to {new}."));
        }
        if span.problems.more_unfinished && span.headline.verdict != Verdict::Stuck {
            let [old, new] = runs.map(|run| count(run.unfinished));
            let age = duration(span.after.oldest_unfinished_ns.unwrap_or(0));
            lines.push(format!(
                "{name}: unfinished instances rose from {old} to {new}; one was open for {age}, \
                 and none took over {} before.",
                duration(span.before.max_ns)
            ));
        }
        lines
    }

    /// How each run ended, unless it ended well.
    pub fn endings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (which, side) in [("old", &self.report.old), ("new", &self.report.new)] {
            let deaths = Vec::from_iter(side.processes.iter().filter_map(|process| {
                let how = match process.died_of.as_ref().map(|_| process.crash())? {
                    Some("panic") => "panicked".into(),
                    Some(signal) => format!("was killed by {}", (self.quote)(signal)),
                    None => "was killed, or ended without recording an exit".into(),
                };
                Some(format!("{} (pid {}) {how}", (self.quote)(&process.program), process.pid))
            }));
            let is = if side.has_crashed() { "is" } else { "may be" };
            if !deaths.is_empty() {
                lines.push(format!(
                    "The {which} run {is} partial: {}.",
                    some_of(deaths.into_iter())
                ));
            } else if side.failed {
                lines.push(format!("The {which} run {is} partial: its program failed."));
            }
        }
        lines
    }

    fn rise(&self, name: &str, change: &Change) -> String {
        let (name, statistic) = ((self.quote)(name), change.statistic);
        let least = change.at_least.map(signed).unwrap_or_default();
        let [old, new] = [change.old, change.new].map(|value| shown(statistic, value.unwrap_or(0)));
        if change.verdict == Verdict::Stuck {
            format!(
                "{name}: no instance ended, and one has been open for longer than any took before"
            )
        } else if change.by_fastest {
            format!(
                "{name}: its fastest instances rose by at least {least}; its {statistic}, which is \
                 noisier, went from {old} to {new}"
            )
        } else if change.old == Some(0) {
            format!("{name}: {statistic} rose from {old} to {new}")
        } else {
            let rise = change.change.map(signed).unwrap_or_default();
            format!("{name}: {statistic} rose from {old} to {new}, {rise} (at least {least})")
        }
    }

    fn cause(&self, span: &SpanChange, cause: &Cause) -> Vec<String> {
        let (mut parent, is_size) = ((self.quote)(&span.name), span.headline.statistic.is_size());
        let own = if is_size { "own allocations" } else { "own time" };
        let mut lines = Vec::new();
        for step in &cause.path {
            lines.push(self.step(&parent, step, is_size));
            parent = (self.quote)(&step.name);
        }
        lines.extend(match &cause.end {
            End::Calls => None,
            End::Own => Some(format!("The rise is in the {own} of {parent}, not in a child.")),
            End::Waiting => {
                Some(format!("{parent} waits longer between its polls, not in a child."))
            }
            End::Several { children, own: has_own } => {
                let mut parts = Vec::from_iter(children.iter().map(|name| (self.quote)(name)));
                parts.extend(has_own.then(|| format!("its {own}")));
                let parts =
                    if parts.is_empty() { "many small parts".into() } else { listed(parts) };
                Some(format!("No one child of {parent} accounts for it: the rise is in {parts}."))
            }
            End::NotKnown => Some(format!("Which part of {parent} rose is not known.")),
        });
        lines
    }

    fn step(&self, parent: &str, step: &Step, is_size: bool) -> String {
        let [old_calls, new_calls] = step.calls.map(|calls| float((calls * 100.0).round() / 100.0));
        let [old, new] = step.per_call.map(if is_size { bytes } else { duration });
        let takes = if is_size { "allocates" } else { "takes" };
        let how = match step.reason {
            Reason::Costlier => format!("a call {takes} {new}, up from {old}"),
            Reason::CalledMore => format!("its calls in each rose from {old_calls} to {new_calls}"),
            Reason::New => format!("it is new there, and a call {takes} {new}"),
        };
        let share = match (step.unsure, (step.share * 100.0).round()) {
            (true, _) if is_size => "has other parents too, and may account for the rise".into(),
            (true, _) => "runs beside other children, and may account for the rise".into(),
            (false, 95.0..) => "accounts for all of the rise".into(),
            (false, percent) => format!("accounts for {percent}% of the rise"),
        };
        format!("{} {share} of {parent}: {how}.", (self.quote)(&step.name))
    }

    fn flag(&self, outcome: &Outcome) -> String {
        let glob = outcome.gate.spans.as_ref().map_or(String::new(), |glob| format!("{glob} "));
        let (statistic, percent) = (outcome.gate.statistic, float(outcome.gate.limit * 100.0));
        (self.quote)(&format!("--fail-over '{glob}{statistic} {percent}%'"))
    }

    /// Why a gate failed, one line for each span. Empty if it passed.
    pub fn failures(&self, outcome: &Outcome) -> Vec<String> {
        let flag = self.flag(outcome);
        if outcome.judged == 0 {
            return vec![format!(
                "{flag} failed, since it could judge no span: {}",
                self.why_none(outcome)
            )];
        }
        if outcome.passed && self.report.has_broken() {
            return vec![format!("{flag} failed, since the new run did not end well")];
        }
        let failed = outcome.failed.iter();
        failed
            .map(|span| format!("{flag} failed on {}", self.rise(&span.name, &span.change)))
            .collect()
    }

    fn why_none(&self, outcome: &Outcome) -> String {
        let Report { spans, came, went, .. } = self.report;
        let verdict = outcome.not_judged.iter().map(|span| span.change.verdict).min();
        match (verdict, &outcome.gate.spans) {
            (Some(verdict), _) => why_not_judged(verdict, outcome.gate.statistic),
            (None, None) => "the runs have no span in common, other than idle ones".into(),
            (None, Some(glob)) => {
                let is_lone = came.iter().chain(went).any(|span| span.figures.is_selected_by(glob));
                let names = spans.iter().map(|span| &*span.name);
                let near = near_names::nearest(glob, names)
                    .into_iter()
                    .map(self.quote)
                    .collect::<Vec<_>>();
                let advice = match () {
                    () if is_lone => "; only one of the runs has such a span".into(),
                    () if near.is_empty() => String::new(),
                    () => format!("; did you mean {}?", near.join(" or ")),
                };
                format!("no span of both runs matches {}{advice}", (self.quote)(glob))
            }
        }
    }

    pub fn success(&self, outcome: &Outcome) -> String {
        let spans = counted(outcome.judged as u64, "span");
        format!("{} passed, having judged {spans}", self.flag(outcome))
    }

    /// What a gate has let through without being sure.
    pub fn doubts(&self, outcome: &Outcome) -> Vec<String> {
        let describe = |span: &Named| match measured(&span.change) {
            change if change.is_empty() => (self.quote)(&span.name),
            change => format!("{} ({change})", (self.quote)(&span.name)),
        };
        let mut lines = Vec::new();
        if !outcome.unsure.is_empty() {
            let spans = some_of(outcome.unsure.iter().map(describe));
            lines.push(format!("Over the limit, but perhaps only by noise: {spans}."));
        }
        for verdict in [Verdict::TooFew, Verdict::Incomplete, Verdict::NoData] {
            let mut spans = Vec::from_iter(
                outcome.not_judged.iter().filter(|span| span.change.verdict == verdict),
            );
            let change = |span: &Named| span.change.change.unwrap_or(f64::MAX);
            spans.sort_by(|a, b| change(b).total_cmp(&change(a)));
            if !spans.is_empty() && outcome.judged > 0 {
                let (why, spans) =
                    (why_not_judged(verdict, outcome.gate.statistic), spans.into_iter());
                lines.push(format!("Not judged, as {why}: {}.", some_of(spans.map(describe))));
            }
        }
        lines
    }

    /// What the reader must know before trusting the tables.
    pub fn caveats(&self) -> Vec<String> {
        let Report { old, new, spans, came, went, .. } = self.report;
        let mut lines = Vec::new();
        for (which, side) in [("old", old), ("new", new)] {
            if side.has_loss {
                let lost = match (side.lost, side.lost_words) {
                    (0, 0) => "some records".into(),
                    (0, words) => counted(words, "word"),
                    (records, _) => counted(records, "record"),
                };
                lines.push(format!("The {which} run lost {lost}, so its counts and totals are too low, and its rare spans may be missing."));
            }
            if side.lifetime || !side.has_distributions {
                let origin =
                    if side.lifetime { "with `--lifetime`" } else { "by an earlier release" };
                lines.push(format!(
                    "The {which} run was saved {origin}, and has no distributions. Changes are shown as \
                     measured, but cannot be told from noise; save it again with `rte stats --json`."
                ));
            }
        }
        let has = |verdict| spans.iter().any(|span| !span.idle && span.headline.verdict == verdict);
        if has(Verdict::TooFew) {
            let needed = Statistic::P50.instances_needed();
            lines.push(format!(
                "Too few: it takes {needed} instances in each run to tell a change from noise."
            ));
        }
        if spans.iter().any(|span| !span.idle && span.headline.drift) {
            lines.push("Unrelated spans changed alike, as they do if the machine was busier in one run. The ranges allow for that.".into());
        }
        if spans.is_empty() {
            let has_spans = !came.is_empty() || !went.is_empty();
            lines.push(
                if has_spans {
                    "The runs have no span in common."
                } else {
                    "Neither run has a span."
                }
                .into(),
            );
        }
        lines
    }
}

fn why_not_judged(verdict: Verdict, statistic: Statistic) -> String {
    match verdict {
        Verdict::TooFew => {
            format!(
                "{statistic} needs {} instances in each run",
                count(statistic.instances_needed())
            )
        }
        Verdict::Incomplete => format!("lost records make the {statistic} too low"),
        _ if statistic.is_size() => "a run has no allocated bytes, or no distributions".into(),
        _ => "a run has no distributions".into(),
    }
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().saturating_sub(MAX_NAMED) as u64;
    listed(all.take(MAX_NAMED).chain((more > 0).then(|| format!("{} more", count(more)))).collect())
}

/// `a, b and c`
fn listed(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}
