//! Drops the cases that another case tells better.

use runtime_events::tools::WakerState;
use rustc_hash::FxHashMap;

use super::case::Case;
use crate::explain::collect::recent::Recent;
use crate::explain::period::Period;
use crate::explain::report::CauseKind;
use crate::wakes::{Source, Wait};

/// Of an instance that is both in the rings and in the history, keeps the better copy.
pub fn without_copies<'a>(mut cases: Vec<Case<'a>>, recent: &Recent) -> Vec<Case<'a>> {
    let rank = |case: &Case<'_>| match case.root.kept {
        Some(_) => 1,
        None => 2 * u8::from(case.is_complete(recent)),
    };
    let mut best = FxHashMap::default();
    for case in &cases {
        let known = best.entry(case.root.identity()).or_insert(0);
        *known = rank(case).max(*known);
    }
    cases.retain(|case| best[&case.root.identity()] == rank(case));
    cases
}

/// Drops the kept cases without a cause that are beside a like one with a cause.
pub fn without_unexplained_twins(mut cases: Vec<Case<'_>>) -> Vec<Case<'_>> {
    /// The history keeps an instance of each kind about this often.
    const NEAR_NS: u64 = 20_000_000_000;
    let is_explained = |case: &Case<'_>| case.diagnosis.cause.kind != CauseKind::Lost;
    let facts = |case: &Case<'_>| (case.root.event.key(), case.when().begin_ns, case.excess_ns);
    let explained = Vec::from_iter(cases.iter().filter(|case| is_explained(case)).map(facts));
    cases.retain(|case| {
        let (key, begin_ns, excess_ns) = facts(case);
        let is_twin = |&(other_key, other_begin_ns, other_ns): &(usize, u64, u64)| {
            other_key == key
                && other_begin_ns.abs_diff(begin_ns) <= NEAR_NS
                && other_ns >= excess_ns / 2
        };
        is_explained(case) || case.root.kept.is_none() || !explained.iter().any(is_twin)
    });
    cases
}

/// Drops a wait that lacks its native frames or its request in the other service, if a like one
/// that was about as long at the same time has them. Both are kept only for some of a crowd. Also
/// drops a wait in the backlog that such a case has left.
pub fn without_vague_twins(mut cases: Vec<Case<'_>>) -> Vec<Case<'_>> {
    let is_in_backlog = |case: &Case<'_>| {
        case.diagnosis.wait.as_ref().is_some_and(|wait| match &wait.source {
            Source::Holder(holder) => holder.hop.state == WakerState::Unknown,
            source => matches!(source, Source::Queue),
        })
    };
    let is_vague = |case: &Case<'_>| {
        let lacks_frames = |wait: &Wait| wait.frames.as_ref().is_ok_and(Vec::is_empty);
        is_in_backlog(case)
            || case.diagnosis.unjoined_client
            || case.diagnosis.wait.as_ref().is_some_and(lacks_frames)
    };
    let waiter = |case: &Case<'_>| {
        let last = case.diagnosis.own_task().last().map(|span| span.event.key());
        (case.root.thread.process, case.root.event.key(), last)
    };
    let is_wait = |case: &Case<'_>| {
        case.diagnosis.wait.is_some() || case.diagnosis.own_task().len() < case.diagnosis.path.len()
    };
    let mut clear: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for case in cases.iter().filter(|case| is_wait(case) && !is_vague(case)) {
        clear.entry(waiter(case)).or_default().push(case.root.period);
    }
    cases.retain(|case| {
        let period = case.root.period;
        let is_twin = |other: &Period| match is_in_backlog(case) {
            true => {
                period.begin_ns.abs_diff(other.end_ns) <= other.ns() && other.ns() >= period.ns()
            }
            false => other.overlap_ns(period) >= period.ns() / 4 * 3,
        };
        !is_vague(case) || !clear.get(&waiter(case)).is_some_and(|all| all.iter().any(is_twin))
    });
    cases
}
