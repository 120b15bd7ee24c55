//! Names the long instances that are not findings, so that the report mentions them all.

use std::cmp::Reverse;

use super::ages::{ProcessEnd, age};
use super::case::Case;
use super::ranking::is_significant;
use crate::collections::ByKey;
use crate::explain::collect::kept::KeptIncidents;
use crate::explain::collect::lifetimes::Lifetimes;
use crate::explain::collect::payload::merged;
use crate::explain::collect::slowest::{Slowest, is_outlier};
use crate::explain::kind::Kinds;
use crate::explain::phrases::{self, title};
use crate::explain::report::{Label, Remark, RemarkKind};
use crate::units::{count, counted, duration};

const MAX_PER_REASON: usize = 3;
/// Any running program has spans that are open for a shorter time than this.
const LEAST_OPEN_NS: u64 = 100_000_000;

/// The kinds that are long only beside other kinds of their span.
pub fn on_kinds(cases: &[Case<'_>], kinds: &Kinds, worst_ns: u64) -> Vec<Remark> {
    let remarks = cases.iter().filter_map(|case| {
        let (peers, ns) = (&case.peers, case.root.period.ns());
        let usual_ns = case.typical_ns.unwrap_or(ns);
        if let Some(child) = case.usual_child.filter(|_| is_outlier(ns, usual_ns) && is_significant(ns, worst_ns)) {
            let (name, child) = (case.root.event.label(), child.event.label());
            let text = format!(
                "The instances of `{name}` that call `{child}` take far longer than the typical {}, \
                 since that call always does. They count as a kind of their own.",
                duration(usual_ns)
            );
            return Some(Remark { reason: RemarkKind::AlwaysSlow, text, name: name.into(), duration_ns: ns });
        }
        if !is_outlier(usual_ns, peers.wider_median_ns) || !is_significant(usual_ns, worst_ns) {
            return None;
        }
        let (name, wider) = (case.root.event.label(), duration(peers.wider_median_ns));
        let what = || peers.describe(kinds, case.root.kind);
        let (reason, text) = match case.typical_ns {
            None => {
                let text = format!(
                    "{} took {}, and there are too few of its kind to know what is typical; \
                     `--span {name}` shows where the time went.",
                    what(),
                    duration(ns)
                );
                (RemarkKind::TooFew, text)
            }
            Some(_) if kinds.variant(case.root.kind.variant).has_route => return None,
            Some(_) if peers.key_value.is_some() => return None,
            Some(_) => {
                let text = format!(
                    "The {} instances of {} typically take {}, against {wider} for all. \
                     They count as a kind of their own.",
                    count(peers.group.count),
                    what(),
                    duration(usual_ns)
                );
                (RemarkKind::AlwaysSlow, text)
            }
        };
        Some(Remark { reason, text, name: name.into(), duration_ns: usual_ns })
    });
    let (too_few, always_slow) = remarks.partition(|remark| remark.reason == RemarkKind::TooFew);
    [longest(too_few), longest(always_slow)].concat()
}

/// The spans that have been open for longer than is typical.
pub fn on_unfinished(slowest: &Slowest) -> Vec<Remark> {
    let remarks = slowest.iter().filter_map(|(kind, stats)| {
        let tally = stats.tally.as_ref()?;
        let duration_ns = tally.oldest_unfinished_ns.filter(|&ns| ns >= LEAST_OPEN_NS)?;
        let event = &slowest.kinds.variant(kind.variant).event;
        let name = event.name();
        let title = title(&event.label(), slowest.kinds.operation(kind.variant).route.pattern());
        let doubt = if tally.kept_open > 0 { ", or is kept open only by a child" } else { "" };
        let text = format!(
            "{title} is unfinished after {}{doubt}; `--span {name}` shows where the time went.",
            duration(duration_ns)
        );
        is_outlier(duration_ns, tally.durations.quantile(0.5)).then(|| Remark {
            reason: RemarkKind::Unfinished,
            text,
            name: name.into(),
            duration_ns,
        })
    });
    longest(remarks.collect())
}

/// The most recent failure, and then those whose errors are the rarest.
pub fn on_failures(
    kept: &KeptIncidents,
    lifetimes: &Lifetimes,
    ends: &ByKey<ProcessEnd>,
) -> Vec<Remark> {
    let mut chosen = Vec::from_iter(kept.failures.values());
    chosen.sort_by_key(|(failure, _)| (age(failure, ends).0, failure.identity()));
    chosen.get_mut(1..).unwrap_or_default().sort_by_key(|(_, count)| *count);
    let remarks = chosen.into_iter().take(MAX_PER_REASON).map(|(failure, _)| {
        let (label, (age_ns, at)) =
            (Label::new(&failure.event, merged(&failure.breakdown.fields)), age(failure, ends));
        let fields = label.fields.as_ref().map(|fields| format!(" {fields}")).unwrap_or_default();
        let outermost = failure.kept.as_ref().and_then(|kept| kept.outermost.as_ref());
        let inside = outermost.map(|outer| format!(" in `{}`", phrases::label(outer)));
        let text = format!(
            "`{}{fields}` {}{} {}; the span has had {} since the start.",
            label.name,
            failure.outcome.name(),
            inside.unwrap_or_default(),
            phrases::age(age_ns, at),
            counted(lifetimes.failures(&failure.event).max(1), "failure")
        );
        Remark {
            reason: RemarkKind::Failed,
            text,
            name: label.name,
            duration_ns: failure.period.ns(),
        }
    });
    remarks.collect()
}

fn longest(mut remarks: Vec<Remark>) -> Vec<Remark> {
    remarks
        .sort_by(|a, b| (Reverse(a.duration_ns), &a.text).cmp(&(Reverse(b.duration_ns), &b.text)));
    let mut seen = std::collections::HashSet::new();
    remarks.retain(|remark| seen.insert(remark.text.clone()));
    remarks.truncate(MAX_PER_REASON);
    remarks
}
