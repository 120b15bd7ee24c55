//! Names the long instances that are not findings, so that none is passed over in silence.

use std::cmp::Reverse;

use super::case::Case;
use super::ranking::is_significant;
use crate::explain::collect::slowest::{Slowest, is_outlier};
use crate::explain::kind::Kinds;
use crate::explain::phrases::title;
use crate::explain::report::{Remark, RemarkKind};
use crate::units::{count, duration};

const MAX_PER_REASON: usize = 3;
/// Any running program has spans that are open for a shorter time than this.
const LEAST_OPEN_NS: u64 = 100_000_000;

/// The kinds that are long only beside other kinds of their span.
pub fn on_kinds(cases: &[Case<'_>], kinds: &Kinds, worst_ns: u64) -> Vec<Remark> {
    let remarks = cases.iter().filter_map(|case| {
        let (peers, ns) = (&case.peers, case.root.period.ns());
        let usual_ns = case.typical_ns.unwrap_or(ns);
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

fn longest(mut remarks: Vec<Remark>) -> Vec<Remark> {
    remarks
        .sort_by(|a, b| (Reverse(a.duration_ns), &a.text).cmp(&(Reverse(b.duration_ns), &b.text)));
    remarks.dedup_by(|a, b| a.text == b.text);
    remarks.truncate(MAX_PER_REASON);
    remarks
}
