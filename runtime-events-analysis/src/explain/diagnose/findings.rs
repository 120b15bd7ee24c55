//! Chooses what to report: each cause once, with the instance that it slowed the most.

use std::cmp::Reverse;

use super::cause::{Diagnosis, diagnose};
use super::verdict::verdict;
use crate::cpu::CpuState;
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::recent::Recent;
use crate::explain::collect::slowest::{LEAST_EXCESS_NS, NameStats, Slowest};
use crate::explain::report::{AsyncTime, CauseKind, EventCount, Finding, Instance, Report};

const DEFAULT_TOP: usize = 5;
/// By default, a delay of less than this fraction of the worst delay is left out.
const LEAST_SHARE_OF_WORST: u64 = 20;
const MAX_SIMILAR: usize = 3;

struct Case<'a> {
    root: &'a FinishedSpan,
    count: u64,
    typical_ns: Option<u64>,
    /// The time beyond the typical duration.
    excess_ns: u64,
    is_slow: bool,
    diagnosis: Diagnosis<'a>,
}

pub fn report(slowest: &Slowest, recent: &Recent, top: Option<usize>) -> Report {
    let kept =
        slowest.iter().flat_map(|name| name.kept.iter().map(move |kept| (name, &*kept.finished)));
    let mut cases: Vec<_> =
        kept.map(|(name, finished)| Case::new(name, finished, slowest)).collect();
    if slowest.globs.is_none() {
        cases.retain(Case::is_outlier);
    }
    cases.sort_by_key(|case| Reverse(case.root.period.ns()));
    let mut distinct: Vec<Case<'_>> = Vec::new();
    for case in cases {
        // Prefer the outermost span: its fields identify the request, and its path has the rest.
        match distinct.iter_mut().find(|outer| outer.contains(&case)) {
            Some(outer) => outer.excess_ns = outer.excess_ns.max(case.excess_ns),
            None => distinct.push(case),
        }
    }
    distinct.sort_by_key(|case| Reverse((case.excess_ns, case.root.period.ns())));

    let mut groups: Vec<Vec<&Case<'_>>> = Vec::new();
    for case in &distinct {
        let deserves_a_finding = groups.is_empty() || case.is_outlier() || case.count < 2;
        match groups.iter_mut().find(|group| group[0].cause() == case.cause()) {
            Some(group) => group.push(case),
            None if deserves_a_finding => groups.push(vec![case]),
            None => {}
        }
    }
    let is_reported_elsewhere = |case| groups.iter().any(|other| other[0].blames(case));
    let is_wanted = |group: &&Vec<_>| slowest.globs.is_some() || !is_reported_elsewhere(group[0]);
    let groups: Vec<_> = groups.iter().filter(is_wanted).collect();

    let significant =
        groups.iter().take_while(|group| group[0].is_significant_beside(groups[0][0])).count();
    let shown = top.unwrap_or(significant.min(DEFAULT_TOP));
    let more_findings = groups.len().saturating_sub(shown);
    let findings = groups.iter().take(shown).map(|group| finding(group, recent)).collect();
    let instances = slowest.iter().map(NameStats::count).sum();
    Report { instances, findings, more_findings }
}

impl<'a> Case<'a> {
    fn new(name: &NameStats, root: &'a FinishedSpan, slowest: &Slowest) -> Self {
        let count = name.count();
        let has_peers = count > u64::from(root.outcome.is_measured());
        let typical_ns = has_peers.then(|| name.median_ns());
        let excess_ns = root.period.ns().saturating_sub(typical_ns.unwrap_or(0));
        let baseline_ns = typical_ns.filter(|&typical_ns| excess_ns >= typical_ns / 4);
        let diagnosis = diagnose(root, baseline_ns.unwrap_or(0), slowest);
        Self { root, count, typical_ns, excess_ns, is_slow: baseline_ns.is_some(), diagnosis }
    }

    /// Whether the instance took at least twice the typical time, and noticeably longer.
    fn is_outlier(&self) -> bool {
        self.typical_ns.is_some_and(|typical_ns| self.excess_ns >= typical_ns.max(LEAST_EXCESS_NS))
    }

    fn is_significant_beside(&self, worst: &Self) -> bool {
        self.excess_ns >= worst.excess_ns / LEAST_SHARE_OF_WORST
    }

    fn leaf(&self) -> &'a FinishedSpan {
        self.diagnosis.chain.last().copied().unwrap_or(self.root)
    }

    /// Whether `inner` is the same delay, seen from a span nested in this one.
    fn contains(&self, inner: &Self) -> bool {
        let (leaf, inner_root) = (self.leaf(), inner.root);
        let is_within_leaf = || {
            (leaf.thread.process, leaf.thread.tid)
                == (inner_root.thread.process, inner_root.thread.tid)
                && inner_root.event.name() == self.diagnosis.cause.span
                && leaf.period.within(inner_root.period) == inner_root.period
                && self.diagnosis.path.len() > self.diagnosis.chain.len()
        };
        std::ptr::eq(leaf, inner.leaf())
            || self.diagnosis.chain.iter().any(|finished| std::ptr::eq(*finished, inner_root))
            || is_within_leaf()
    }

    /// A key that is equal for instances with the same cause.
    fn cause(&self) -> (CauseKind, Option<(&str, Option<&str>)>) {
        let Diagnosis { cause, path, .. } = &self.diagnosis;
        let culprit = match cause.kind {
            CauseKind::Hog => cause.by.as_ref().and_then(|hog| hog.path.last()),
            // These can happen in any span, so the span's name is not part of the cause.
            CauseKind::Own(CpuState::Preempted) | CauseKind::Runnable | CauseKind::Lost => None,
            _ => path.last().map(|step| &step.label),
        };
        (cause.kind, culprit.map(|label| (&*label.name, label.place())))
    }

    /// Whether this case already names `other` as its cause, so that `other` adds nothing.
    fn blames(&self, other: &Self) -> bool {
        let (culprit, cause) = (other.leaf(), &other.diagnosis.cause);
        matches!(cause.kind, CauseKind::Own(_) | CauseKind::Unsampled)
            && culprit.thread.process == self.root.thread.process
            && self.diagnosis.cause.by.as_ref().is_some_and(|by| {
                by.tid == culprit.thread.tid
                    && by.period.overlap_ns(culprit.period) > 0
                    && by.path.last().is_some_and(|last| last.name == cause.span)
            })
    }

    fn instance(&self) -> Instance {
        let (thread, period) = (&self.root.thread, self.root.period);
        Instance {
            label: self.diagnosis.path[0].label.clone(),
            pid: thread.pid,
            program: thread.info.program.clone(),
            tid: thread.tid,
            thread: thread.name.clone(),
            begin_ns: period.begin_ns,
            begin_utc_ns: thread.info.utc_ns(period.begin_ns),
            duration_ns: period.ns(),
            outcome: self.root.outcome,
        }
    }
}

/// The finding for a group of cases with one cause, the worst first.
fn finding(group: &[&Case<'_>], recent: &Recent) -> Finding {
    let (case, others) = (group[0], group[1..].iter());
    let (root, leaf) = (case.root, case.leaf());
    let Diagnosis { path, chain, cause } = &case.diagnosis;
    // A case with the name of an inner step is part of an instance that was not kept.
    let is_whole = |other: &Case<'_>| {
        let name = other.root.event.name();
        name == path[0].label.name || path.iter().all(|step| step.label.name != name)
    };
    let similar = others.filter(|other| other.is_significant_beside(case) && is_whole(other));
    let similar = similar.take(MAX_SIMILAR).map(|other| other.instance()).collect();
    let context = leaf.context.get();
    let is_on_thread = matches!(cause.kind, CauseKind::Own(_) | CauseKind::Thread);
    let events = root.breakdown.events.iter().map(|summary| EventCount {
        name: summary.event.name().into(),
        count: summary.count,
        first: summary.first.as_ref().and_then(|payload| payload.value()),
    });
    let finding = Finding {
        verdict: String::new(),
        instance: case.instance(),
        count: case.count,
        typical_ns: case.typical_ns,
        slow: case.is_slow,
        cause: cause.clone(),
        path: path.clone(),
        cpu: is_on_thread.then_some(leaf.breakdown.own_cpu),
        async_time: chain.iter().find_map(|finished| async_time(finished)),
        events: events.collect(),
        more_events: root.breakdown.other_events,
        meanwhile: context.map(|context| context.meanwhile.clone()).unwrap_or_default(),
        more_threads: context.map_or(0, |context| context.more_threads),
        partial: chain.iter().any(|finished| finished.partial),
        meanwhile_partial: recent.others_lost(&leaf.thread, leaf.period),
        similar,
    };
    Finding { verdict: verdict(&finding), ..finding }
}

fn async_time(finished: &FinishedSpan) -> Option<AsyncTime> {
    let whole = finished.async_info?;
    let suspended_ns = finished.period.ns().saturating_sub(whole.busy_ns);
    let runnable_ns = finished.breakdown.runnable_ns.map(|ns| ns.min(suspended_ns));
    Some(AsyncTime {
        span: finished.event.name().into(),
        polls: whole.polls,
        running_ns: whole.busy_ns,
        runnable_ns,
        waiting_ns: suspended_ns - runnable_ns.unwrap_or(0),
    })
}
