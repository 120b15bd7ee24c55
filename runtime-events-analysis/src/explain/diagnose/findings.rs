//! Builds the report: each incident once, with the instance that it slowed the most.

use super::ages::{ProcessEnd, age};
use super::case::Case;
use super::cause::Diagnosis;
use super::critical_path::{Records, shares};
use super::peers::AllPeers;
use super::ranking::{self, Incident, counts_beside};
use super::remarks;
use super::twins::{without_copies, without_unexplained_twins, without_vague_twins};
use super::verdict::{Evidence, next_step, verdict};
use super::waits::{Instances, Waits};
use crate::collections::ByKey;
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::kept::KeptIncidents;
use crate::explain::collect::lifetimes::Lifetimes;
use crate::explain::collect::recent::Recent;
use crate::explain::collect::slowest::Slowest;
use crate::explain::kind::Kinds;
use crate::explain::outermost::outermost;
use crate::explain::report::{AsyncTime, Cause, CauseKind, EventCount, Finding, Instance, Report};
use crate::explain::samples;
use crate::units::count;

const MAX_SIMILAR: usize = 3;

pub fn report(
    (slowest, recent): (&Slowest, &Recent),
    (kept, lifetimes): (&KeptIncidents, &Lifetimes),
    waits: Waits<'_>,
    ends: &ByKey<ProcessEnd>,
    top: Option<usize>,
) -> Report {
    let (is_chosen, kinds) = (slowest.is_chosen(), &slowest.kinds);
    let mut peers = AllPeers::new(slowest, lifetimes);
    let roots = || slowest.kept().chain(kept.roots.iter().map(|root| &**root));
    let mut records = Records { recent, instances: Instances::new(roots()), waits };
    // `--where` asks about whole trees, and about what is inside them only if that stands out.
    let picked = slowest.picked.as_ref().filter(|_| slowest.globs.is_none());
    let tops = picked.map(|picked| outermost(roots(), picked));
    let is_asked_about = |root: &FinishedSpan| {
        tops.as_ref().map_or(is_chosen, |tops| tops.contains(&root.identity()))
    };
    let cases = roots().map(|root| {
        let mut case = Case::new(root, is_asked_about(root), &mut peers, &mut records);
        case.is_picked_top = tops.is_some() && is_asked_about(root);
        case
    });
    let cases = without_copies(cases.collect(), recent).into_iter();
    let (cases, mut ordinary): (Vec<_>, Vec<_>) =
        cases.partition(|case| is_asked_about(case.root) || case.is_outlier());
    let cases = without_vague_twins(without_unexplained_twins(ranking::distinct(cases)));
    let incidents = ranking::incidents(&cases, top.is_some());
    let is_reported_elsewhere =
        |case: &Case<'_>| incidents.iter().any(|other| other[0].blames(case));
    let is_wanted = |incident: &&Incident<'_>| is_chosen || !is_reported_elsewhere(incident[0]);
    let incidents: Vec<_> = incidents.iter().filter(is_wanted).collect();
    let shown = ranking::choose(&incidents, top);

    let worst_ns = cases.first().map_or(0, |worst| worst.excess_ns);
    let mut remarks = if is_chosen { Vec::new() } else { remarks::on_unfinished(slowest) };
    // The history has the whole of any unusual instance, and of the request around it.
    let is_in_route = |case: &Case<'_>| {
        kinds.callers(case.root.kind.variant).any(|outer| kinds.variant(outer).has_route)
    };
    ordinary.retain(|case| {
        let is_piece = case.root.partial || case.root.kept.is_some() && is_in_route(case);
        !is_chosen && (!is_piece || lifetimes.of_span(case.root).is_none())
    });
    remarks.extend(remarks::on_kinds(&ordinary, kinds, worst_ns));
    remarks.extend(remarks::on_failures(kept, lifetimes, ends));
    Report {
        instances: slowest.iter().map(|(_, stats)| stats.count()).sum::<u64>()
            - slowest.outside_window,
        findings: shown.iter().map(|incident| finding(incident, kinds, &records, ends)).collect(),
        more_findings: incidents.len() - shown.len(),
        remarks,
        untracked: 0,
        coverage: None,
    }
}

fn instance(case: &Case<'_>, ends: &ByKey<ProcessEnd>) -> Instance {
    let (thread, period) = (&case.root.thread, case.root.period);
    let (age_ns, age_at) = age(case.root, ends);
    Instance {
        label: case.diagnosis.path[0].label.clone(),
        route: case.peers.operation.route.pattern().map(String::from),
        pid: thread.pid,
        program: thread.info.program.clone(),
        tid: thread.tid,
        thread: thread.name.clone(),
        begin_ns: period.begin_ns,
        begin_utc_ns: thread.info.utc_ns(period.begin_ns),
        age_ns,
        age_at,
        duration_ns: period.ns(),
        outcome: case.root.outcome,
        kept: case.root.kept.is_some(),
    }
}

/// The worst few of an incident's other cases, and the latest.
fn similar<'a>(incident: &Incident<'a>) -> Vec<&'a Case<'a>> {
    let (case, path) = (incident[0], &incident[0].diagnosis.path);
    // A case with the name of an inner step is part of an instance that was not kept.
    let is_whole = |other: &Case<'_>| {
        let name = other.root.event.label();
        name == path[0].label.name || path.iter().all(|step| step.label.name != name)
    };
    // With `--span`, ordinary instances are cases too.
    let is_alike =
        |other: &Case<'_>| counts_beside(other, case) && (other.is_slow || !case.is_slow);
    let function = |case: &'a Case<'a>| case.lead.as_ref()?.function.as_ref();
    let is_elsewhere = |other| function(case).zip(function(other)).is_some_and(|(a, b)| a != b);
    let others = incident[1..].iter().copied().filter(|&other| !is_elsewhere(other));
    let mut others: Vec<_> = others.filter(|other| is_alike(other) && is_whole(other)).collect();
    let latest = (0..others.len()).max_by_key(|&index| others[index].when().begin_ns);
    if let Some(latest) = latest.filter(|&index| index >= MAX_SIMILAR) {
        others.swap(MAX_SIMILAR - 1, latest);
    }
    others.truncate(MAX_SIMILAR);
    others
}

fn compared_with(case: &Case<'_>, kinds: &Kinds) -> String {
    let peers = case.peers.describe(kinds, case.root.kind);
    if let Some(doubt) = case.peers.baseline.as_ref().and_then(|baseline| baseline.doubt.as_ref()) {
        return format!("{peers}; {doubt}");
    }
    match (case.peers.difference(kinds, case.root.kind), case.as_slow) {
        (Some(difference), _) => {
            format!("{peers}; too few {difference} to know what is typical of those")
        }
        (None, Some(as_slow)) => format!(
            "{peers}; {} took about as long, in a storm or as a kind of their own \
             (RUNTIME_EVENTS_HISTORY_KEY tells kinds apart by a field)",
            count(as_slow)
        ),
        (None, None) => peers,
    }
}

fn finding(
    incident: &Incident<'_>,
    kinds: &Kinds,
    Records { recent, waits, .. }: &Records<'_>,
    ends: &ByKey<ProcessEnd>,
) -> Finding {
    let case = incident[0];
    let (root, leaf) = (case.root, case.leaf());
    let Diagnosis { path, chain, cause, wait, .. } = &case.diagnosis;
    let context = leaf.context.get();
    let is_on_thread = case.has_detail()
        && matches!((cause.kind, &cause.by), (CauseKind::Own(_), None) | (CauseKind::Thread, _));
    let events = root.breakdown.events.iter().map(|summary| EventCount {
        name: summary.event.name().into(),
        count: summary.count,
        first: summary.first.as_ref().and_then(|payload| payload.value()),
    });
    // The span of a `TraceLayer` around ours does not know when its task was woken.
    let async_times =
        || case.diagnosis.own_task().iter().filter_map(|finished| async_time(finished));
    let sampling = ends.get(leaf.thread.process).and_then(|end| end.sampling);
    let sampled = sampling.and_then(|how| Some(case.subject(recent)?.summarize(&how)));
    let finding = Finding {
        verdict: String::new(),
        instance: instance(case, ends),
        compared_with: compared_with(case, kinds),
        count: case.peers.group.count,
        typical_ns: case.typical_ns,
        slow: case.is_slow,
        cause: Cause { wait: wait.as_ref().map(|wait| waits.report(wait)), ..cause.clone() },
        shares: shares(
            path,
            wait.as_ref().map_or(cause.ns, |wait| wait.hop.waited_ns.min(cause.ns)),
        ),
        next_step: None,
        path: path.clone(),
        cpu: is_on_thread.then_some(leaf.breakdown.own_cpu),
        samples: sampled.as_ref().map(|sampled| sampled.report.clone()),
        async_time: async_times()
            .find(|time| time.runnable_ns.is_some())
            .or_else(|| async_times().next()),
        events: events.collect(),
        more_events: root.breakdown.other_events,
        meanwhile: context.map(|context| context.meanwhile.clone()).unwrap_or_default(),
        more_threads: context.map_or(0, |context| context.more_threads),
        partial: chain.iter().any(|finished| finished.partial),
        meanwhile_partial: root.kept.is_some() || recent.others_lost(&leaf.thread, leaf.period),
        event: root.event.name().into(),
        similar: similar(incident).into_iter().map(|other| instance(other, ends)).collect(),
    };
    let has_other_routes = case.peers.are_other_keys;
    let evidence = Evidence { has_other_routes, sampled, ..Evidence::of(&case.diagnosis, waits) };
    Finding {
        verdict: verdict(&finding, &evidence),
        next_step: samples::next_step(&finding, next_step(&finding, &evidence)),
        ..finding
    }
}

fn async_time(finished: &FinishedSpan) -> Option<AsyncTime> {
    // Several threads may be in a `tracing` span at once.
    let running_ns = finished.busy_ns?.min(finished.period.ns());
    let suspended_ns = finished.period.ns() - running_ns;
    let runnable_ns = finished.breakdown.runnable_ns.map(|ns| ns.min(suspended_ns));
    Some(AsyncTime {
        span: finished.event.label().into(),
        polls: finished.polls,
        running_ns,
        runnable_ns,
        waiting_ns: suspended_ns - runnable_ns.unwrap_or(0),
    })
}
