//! Groups the cases into incidents and chooses which to show, so that an old one hides no new one.

use std::cmp::Reverse;

use super::case::Case;
use crate::cpu::CpuState;
use crate::explain::period::INCIDENT_GAP_NS;
use crate::explain::report::CauseKind;
use crate::explain::samples::split_by_function;

const DEFAULT_TOP: usize = 5;
/// By default, a delay of less than this fraction of the worst delay is left out.
const LEAST_SHARE_OF_WORST: u64 = 20;
/// Beside an earlier delay, however bad, one still counts if it is this long and this many times
/// the typical duration.
const NEWS_NS: u64 = 10_000_000;
const NEWS_FACTOR: u64 = 4;

/// Cases with one cause, which make one finding. The first is the one to show.
pub type Incident<'a> = Vec<&'a Case<'a>>;

pub fn is_significant(excess_ns: u64, worst_ns: u64) -> bool {
    excess_ns >= worst_ns / LEAST_SHARE_OF_WORST
}

fn is_after(case: &Case<'_>, earlier: &Case<'_>) -> bool {
    case.when().begin_ns >= earlier.when().end_ns.saturating_add(INCIDENT_GAP_NS)
}

/// Whether a case is worth showing when `worse` is shown.
pub fn counts_beside(case: &Case<'_>, worse: &Case<'_>) -> bool {
    let usual_ns = case.typical_ns.unwrap_or(0).saturating_mul(NEWS_FACTOR);
    is_significant(case.excess_ns, worse.excess_ns)
        || is_after(case, worse) && case.excess_ns >= NEWS_NS.max(usual_ns)
}

/// Sorts the tops of picked trees first, and then the worst.
fn rank(case: &Case<'_>) -> Reverse<(bool, u64, u64)> {
    Reverse((case.is_picked_top, case.excess_ns, case.root.period.ns()))
}

/// Whether a case is worth a finding even if it is not the first.
fn stands_alone(case: &Case<'_>) -> bool {
    case.is_picked_top || case.is_outlier() || case.peers.group.count < 2
}

/// Drops the cases that show the same delay as another, and sorts the rest, the worst first.
pub fn distinct(mut cases: Vec<Case<'_>>) -> Vec<Case<'_>> {
    cases.sort_by_key(|case| Reverse(case.root.period.ns()));
    let mut distinct: Vec<Case<'_>> = Vec::new();
    for case in cases {
        // Prefer the outermost span: its fields identify the request, and its path has the rest.
        match distinct.iter_mut().find(|outer| outer.contains(&case)) {
            Some(outer) => outer.excess_ns = outer.excess_ns.max(case.excess_ns),
            None => distinct.push(case),
        }
    }
    distinct.sort_by_key(rank);
    distinct
}

/// Groups sorted cases into incidents, the worst first. With `keeps_tops_apart`, each picked tree
/// has its own.
pub fn incidents<'a>(cases: &'a [Case<'a>], keeps_tops_apart: bool) -> Vec<Incident<'a>> {
    let mut causes: Vec<Vec<&Case<'_>>> = Vec::new();
    for case in cases {
        let deserves_a_finding = causes.is_empty() || stands_alone(case);
        let is_apart = keeps_tops_apart && case.is_picked_top;
        match causes.iter_mut().find(|cause| !is_apart && cause[0].cause() == case.cause()) {
            Some(cause) => cause.push(case),
            None if deserves_a_finding => causes.push(vec![case]),
            None => {}
        }
    }
    let facts = |case: &'a Case<'a>| (case.lead.as_ref(), case.excess_ns);
    let causes = causes.into_iter().flat_map(|cause| split_by_function(cause, facts));
    // With `--span`, ordinary instances are cases too, but only the first is sure to be shown.
    let is_news = |(index, cause): &(usize, Incident<'_>)| *index == 0 || stands_alone(cause[0]);
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|cause| rank(cause[0]));
    let causes = causes.into_iter().enumerate().filter(is_news);
    let mut incidents: Vec<_> = causes.flat_map(|(_, cause)| split_by_time(&cause)).collect();
    incidents.iter_mut().for_each(prefer_outermost);
    incidents.sort_by_key(|incident| rank(incident[0]));
    incidents
}

/// The history may have kept an inner span without its request. A whole request that was delayed
/// about as much says more.
fn prefer_outermost(incident: &mut Incident<'_>) {
    let first = incident[0];
    let is_around = |case: &&Case<'_>| {
        let mut inner = case.diagnosis.chain[1..].iter();
        case.excess_ns >= first.excess_ns / 8 * 7
            && case.root.event.key() != first.root.event.key()
            && inner.any(|span| span.event.key() == first.root.event.key())
    };
    if let Some(index) = incident.iter().position(is_around).filter(|_| first.root.kept.is_some()) {
        incident.swap(0, index);
    }
}

/// The positions in a sorted list of the first case, and of each that came after all worse ones.
fn worst_since<'a>(cases: impl Iterator<Item = &'a Case<'a>>) -> Vec<usize> {
    let (mut found, mut worst, mut latest) = (Vec::new(), None, None::<&Case<'_>>);
    for (index, case) in cases.enumerate() {
        let is_news = |(worst, latest)| {
            case.is_outlier() && is_after(case, latest) && counts_beside(case, worst)
        };
        if worst.zip(latest).is_none_or(is_news) {
            found.push(index);
            worst = worst.or(Some(case));
            latest = Some(case);
        }
    }
    found
}

/// Splits the sorted cases of one cause. Of later incidents that are about as bad as each other,
/// the last stands for all.
fn split_by_time<'a>(cases: &[&'a Case<'a>]) -> Vec<Incident<'a>> {
    // A busy machine preempts now and then, which makes no new incident.
    if cases[0].diagnosis.cause.kind == CauseKind::Own(CpuState::Preempted) {
        return vec![cases.to_vec()];
    }
    let mut heads = worst_since(cases.iter().copied());
    let mut later = heads.split_off(1);
    later.reverse();
    later.dedup_by_key(|&mut index| cases[index].excess_ns.max(1).ilog2());
    heads.extend(later);
    let mut incidents: Vec<_> = heads.iter().map(|&index| vec![cases[index]]).collect();
    for (_, &case) in cases.iter().enumerate().filter(|(index, _)| !heads.contains(index)) {
        let distance_ns = |head: &Case<'_>| head.when().begin_ns.abs_diff(case.when().begin_ns);
        if let Some(nearest) = incidents.iter_mut().min_by_key(|incident| distance_ns(incident[0]))
        {
            nearest.push(case);
        }
    }
    incidents
}

/// The incidents to show, in their order. The latest take up to half of the places.
pub fn choose<'a>(incidents: &[&'a Incident<'a>], top: Option<usize>) -> Vec<&'a Incident<'a>> {
    let places = top.unwrap_or(DEFAULT_TOP);
    let heads = || incidents.iter().map(|incident| incident[0]);
    let latest = worst_since(heads()).into_iter().skip(1).rev().take(places / 2);
    let mut chosen: Vec<usize> = latest.collect();
    for (index, case) in heads().enumerate() {
        let counts = top.is_some() || heads().take(index).all(|worse| counts_beside(case, worse));
        if chosen.len() < places && counts && !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|index| incidents[index]).collect()
}
