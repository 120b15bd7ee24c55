//! Drops the cases for which a similar case has better evidence.

use runtime_events::tools::{Hop, WakerState};
use rustc_hash::FxHashMap;

use super::case::Case;
use crate::explain::collect::recent::Recent;
use crate::explain::period::Period;
use crate::explain::report::CauseKind;
use crate::wakes::{Source, Waker};

/// Of an instance that is both in the rings and in the history, keeps the better copy.
pub fn without_copies<'a>(mut cases: Vec<Case<'a>>, recent: &Recent) -> Vec<Case<'a>> {
    let rank = |case: &Case<'_>| case.root.rank_as_copy(case.is_complete(recent));
    let mut best = FxHashMap::default();
    for case in &cases {
        let known = best.entry(case.root.identity()).or_insert(0);
        *known = rank(case).max(*known);
    }
    cases.retain(|case| best[&case.root.identity()] == rank(case));
    cases
}

/// Drops a kept case that has no cause, if a similar case at about the same time has one.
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

/// What a case lacks that a similar one at the same time may have.
#[derive(Clone, Copy, PartialEq)]
enum Lack {
    /// The waker did nothing slow, or may have been a waiter that timed out.
    Culprit,
    /// Only some of a crowd of wakes get native frames.
    Frames,
    /// Only the slowest requests of the other service are kept.
    Request,
}

fn lack(case: &Case<'_>) -> Option<Lack> {
    let wait = case.diagnosis.wait.as_ref();
    let is_doubtful = |holder: &Waker| {
        holder.hop.state == WakerState::Unknown || wait.is_some_and(|wait| wait.may_blame_a_waiter)
    };
    match wait.map(|wait| (&wait.source, wait.frames.as_ref().is_ok_and(Vec::is_empty))) {
        Some((Source::Queue, _)) => Some(Lack::Culprit),
        Some((Source::Holder(holder), _)) if holder.hop.has(Hop::NAMED) && is_doubtful(holder) => {
            Some(Lack::Culprit)
        }
        _ if case.diagnosis.unjoined_client => Some(Lack::Request),
        Some((_, true)) => Some(Lack::Frames),
        _ => None,
    }
}

/// Drops a wait if another in the same span, at about the same time, has what it [lacks](Lack).
pub fn without_vague_twins(mut cases: Vec<Case<'_>>) -> Vec<Case<'_>> {
    let waiter = |case: &Case<'_>| {
        (case.root.thread.process, case.diagnosis.own_task().last().map(|span| span.event.key()))
    };
    let culprit = |case: &Case<'_>| {
        Some(case.diagnosis.wait.as_ref()?.culprits().last()?.spans.last()?.event.key())
    };
    let is_linked = |case: &Case<'_>| case.diagnosis.own_task().len() < case.diagnosis.path.len();
    let mut others: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for case in cases.iter().filter(|case| case.diagnosis.wait.is_some() || is_linked(case)) {
        let facts = (case.root.period, lack(case), culprit(case), is_linked(case));
        others.entry(waiter(case)).or_default().push(facts);
    }
    cases.retain(|case| {
        let (period, Some(own_lack)) = (case.root.period, lack(case)) else { return true };
        let is_twin = |&(other, lack, other_culprit, is_linked): &(
            Period,
            Option<Lack>,
            Option<usize>,
            bool,
        )| {
            let is_near = period.begin_ns.abs_diff(other.begin_ns) <= 2 * other.ns();
            let is_as_long = other.ns() >= period.ns() / 4 * 3;
            is_near
                && is_as_long
                && match own_lack {
                    Lack::Culprit => lack != Some(Lack::Culprit) && other_culprit.is_some(),
                    Lack::Frames => {
                        matches!(lack, None | Some(Lack::Request)) && other_culprit == culprit(case)
                    }
                    Lack::Request => is_linked && other.overlap_ns(period) >= period.ns() / 2,
                }
        };
        !others.get(&waiter(case)).is_some_and(|all| all.iter().any(is_twin))
    });
    cases
}
