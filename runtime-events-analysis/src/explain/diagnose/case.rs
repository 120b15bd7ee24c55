//! One kept instance, compared with its peers.

use std::rc::Rc;

use runtime_events::tools::{KeyKind, WakerSpan, second_decided};

use super::cause::Diagnosis;
use super::critical_path::{Records, follow};
use super::peers::{AllPeers, ENOUGH_PEERS, Peers, RARE_CALLS};
use crate::cpu::CpuState;
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::lifetimes::count_near;
use crate::explain::collect::recent::Recent;
use crate::explain::collect::slowest::is_outlier;
use crate::explain::period::Period;
use crate::explain::report::CauseKind;
use crate::explain::role::Role;
use crate::explain::samples::{Lead, Subject};
use crate::spans::Outcome;
use crate::symbols::WaitKind;
use crate::wakes::{Source, Wait};

pub struct Case<'a> {
    pub root: &'a FinishedSpan,
    pub peers: Rc<Peers>,
    pub typical_ns: Option<u64>,
    /// The time beyond the typical duration.
    pub excess_ns: u64,
    pub is_slow: bool,
    /// Whether it is the top of a tree that `--where` has picked.
    pub is_picked_top: bool,
    /// Whether the instance is no outlier whatever its duration: it only waits for work, or a span
    /// inside or around it shows that it is of a kind that takes this long.
    is_judged_elsewhere: bool,
    /// For an instance from the history, a common child that always takes this long.
    pub usual_child: Option<&'a FinishedSpan>,
    /// How many of its peers took about as long, if they are from the totals and that is common.
    pub as_slow: Option<u64>,
    pub diagnosis: Diagnosis<'a>,
    /// Where the stack samples of the cause's time mostly were.
    pub lead: Option<Lead>,
    /// The route of the span that took the time.
    leaf_route: Option<String>,
    leaf_program: u32,
}

/// Equal for the cases that have the same cause.
#[derive(PartialEq)]
pub struct CauseKey<'a> {
    program: u32,
    kind: CauseKind,
    /// The culprit's name, and its source line or route.
    culprit: Option<(&'a str, Option<&'a str>)>,
    event_key: Option<usize>,
    /// For a wait with no culprit, what it was for.
    wait: Option<WaitKind>,
}

/// The median of an instance's peers, if there is another instance among them.
fn typical_ns(finished: &FinishedSpan, peers: &Peers) -> Option<u64> {
    (peers.group.count > u64::from(finished.outcome.is_measured())).then_some(peers.group.median_ns)
}

/// Whether the first span of a path, such as a task or a connection, is long because of the kind
/// of work that a span inside it was asked to do.
fn only_wraps(chain: &[&FinishedSpan], typical_ns: u64, all: &mut AllPeers<'_>) -> bool {
    let kinds = all.kinds;
    let has_route = |finished: &FinishedSpan| kinds.variant(finished.kind.variant).has_route;
    let excess_ns = chain[0].period.ns().saturating_sub(typical_ns);
    let mut large = chain[1..].iter().filter(|inner| inner.period.ns() >= excess_ns / 2);
    !has_route(chain[0])
        && large.any(|inner| {
            let peers = all.of(inner);
            let is_apart = has_route(inner)
                || peers.is_set_apart_by_fields()
                || peers.key_value.is_some()
                || peers.has_own_value();
            match self::typical_ns(inner, &peers) {
                Some(usual_ns) => is_apart && is_outlier(usual_ns, typical_ns),
                None => has_route(inner),
            }
        })
}

/// The history does not know which spans an instance called. So a kind of instance that is always
/// slow shows only in a child that is common, and that takes its usual time.
fn usual_child<'a>(
    diagnosis: &Diagnosis<'a>,
    excess_ns: u64,
    all: &AllPeers<'_>,
) -> Option<&'a FinishedSpan> {
    let root = diagnosis.chain[0];
    let has_route = |span: &FinishedSpan| all.kinds.variant(span.kind.variant).has_route;
    let (_, all_roots) = all.lifetimes.of(root).filter(|_| root.kept.is_some())?;
    let steps = diagnosis.own_task().windows(2).zip(&diagnosis.path[1..]);
    let mut steps = steps.take_while(|(pair, step)| !has_route(pair[0]) && step.calls == 1);
    steps.find_map(|(pair, step)| {
        let (child, (key, children)) = (pair[1], all.lifetimes.of(pair[1])?);
        let usual_ns = children.quantile(0.5);
        let is_usual = step.typical_calls == 0
            && key.kind == KeyKind::None
            && Role::of(&child.event) == Role::Ordinary
            && children.count.saturating_sub(children.failed)
                >= ENOUGH_PEERS.max(all_roots.count / RARE_CALLS)
            && !is_outlier(child.period.ns(), usual_ns)
            && usual_ns >= excess_ns / 2;
        is_usual.then_some(child)
    })
}

/// Whether an instance from the history is inside a span or a route that usually takes as long.
/// Its own span must also have taken that long about once for each call of that outer span.
fn is_usual_for_caller(root: &FinishedSpan, all: &AllPeers<'_>) -> bool {
    let (ns, program) = (root.period.ns(), &root.thread.info.program);
    let Some(own) = all.lifetimes.of_span(root).filter(|_| root.kept.is_some()) else {
        return false;
    };
    let callers = all.kinds.callers(root.kind.variant).map(|outer| &all.kinds.variant(outer).event);
    let callers = callers.filter(|caller| caller.event_key() != root.event.event_key());
    callers.flat_map(|caller| all.lifetimes.of_keys(program, caller)).any(|caller| {
        let calls = caller.count.saturating_sub(caller.failed);
        calls >= ENOUGH_PEERS.max(own.count / RARE_CALLS)
            && count_near(caller, ns).min(count_near(own, ns)) > caller.count / 2
    })
}

/// Whether the time is a wait for work, as in a worker's loop or a connection that is kept alive.
/// Inside a request, no wait is.
fn is_idle(diagnosis: &Diagnosis<'_>, all: &AllPeers<'_>) -> bool {
    let (chain, kinds) = (&diagnosis.chain, all.kinds);
    let Some(wait) = diagnosis.wait.as_ref().filter(|_| diagnosis.path.len() == chain.len()) else {
        return false;
    };
    let variants =
        chain.iter().map(|span| span.kind.variant).chain(kinds.callers(chain[0].kind.variant));
    let spans =
        Vec::from_iter(variants.map(|id| kinds.variant(id)).filter(|span| span.role != Role::Task));
    let leaf = chain[chain.len() - 1];
    // A connection's own span has its requests inside it.
    let is_outermost = match spans.len() {
        0 => true,
        1 => leaf.breakdown.children_ns > 0 && wait.kind != Some(WaitKind::Timer),
        _ => false,
    };
    // A job that awaits a message in one of its steps is not idle.
    let is_alone = chain.iter().filter(|span| Role::of(&span.event) != Role::Task).count() <= 1;
    let is_outside =
        matches!(wait.source, Source::Outside) && !matches!(wait.kind, Some(WaitKind::Client(_)));
    diagnosis.own_task().len() == chain.len()
        && spans.iter().all(|span| !span.has_route)
        && (is_alone && wait.is_for_work() || is_outermost && is_outside)
}

impl<'a> Case<'a> {
    /// With `is_chosen`, the user has asked about this span.
    pub fn new(
        root: &'a FinishedSpan,
        is_chosen: bool,
        all: &mut AllPeers<'_>,
        records: &mut Records<'a>,
    ) -> Self {
        let peers = all.of(root);
        let typical_ns = typical_ns(root, &peers);
        let excess_ns = root.period.ns().saturating_sub(typical_ns.unwrap_or(0));
        let baseline_ns = typical_ns.filter(|&typical_ns| excess_ns >= typical_ns / 4);
        let diagnosis = follow(root, baseline_ns.unwrap_or(0), all, records);

        let usual_child = usual_child(&diagnosis, excess_ns, all);
        let is_judged_elsewhere = !is_chosen
            && (usual_child.is_some()
                || is_usual_for_caller(root, all)
                || all.kinds.has_unsettled_caller(root.kind.variant)
                || matches!(root.event.name(), "main fiber" | "root fiber")
                || is_idle(&diagnosis, all)
                || only_wraps(diagnosis.own_task(), typical_ns.unwrap_or(0), all));
        let leaf = all.of(diagnosis.chain.last().unwrap_or(&root));
        let leaf_route = leaf.operation.route.pattern().map(String::from);
        let is_slow = baseline_ns.is_some();
        let totals = match peers.are_other_keys {
            true => all.lifetimes.of_other_keys(root),
            false => all.lifetimes.of(root).map(|(_, sums)| sums),
        };
        let totals = totals.filter(|_| peers.is_lifetime && is_slow);
        let as_slow = (totals.map(|sums| count_near(sums, root.period.ns())))
            .filter(|&count| count >= ENOUGH_PEERS.max(peers.group.count / RARE_CALLS));
        let case = Self {
            root,
            peers,
            typical_ns,
            excess_ns,
            is_slow,
            is_picked_top: false,
            is_judged_elsewhere,
            usual_child,
            as_slow,
            diagnosis,
            lead: None,
            leaf_route,
            leaf_program: leaf.operation.program,
        };
        // Whatever its holders were doing, one lock is one cause.
        let subject =
            case.subject(records.recent).filter(|_| case.diagnosis.cause.kind != CauseKind::Lock);
        let lead = subject.and_then(|subject| subject.lead());
        Self { lead, ..case }
    }

    /// The time that stack samples can say more about, if the cause has any.
    pub fn subject(&self, recent: &Recent) -> Option<Subject<'_>> {
        Subject::of(&self.diagnosis.cause, (self.leaf(), self.has_detail()), &recent.samples)
    }

    pub fn is_outlier(&self) -> bool {
        let ns = self.root.period.ns();
        !self.is_judged_elsewhere
            && self.typical_ns.is_some_and(|typical_ns| is_outlier(ns, typical_ns))
    }

    /// When the instance ran, on a clock that different machines and boots share if there is one.
    pub fn when(&self) -> Period {
        let (info, period) = (&self.root.thread.info, self.root.period);
        let begin_ns = info.utc_ns(period.begin_ns).unwrap_or(period.begin_ns);
        Period { begin_ns, end_ns: begin_ns.saturating_add(period.ns()) }
    }

    pub fn leaf(&self) -> &'a FinishedSpan {
        self.diagnosis.chain.last().copied().unwrap_or(self.root)
    }

    /// Whether the contents of the path's last span were kept.
    pub fn has_detail(&self) -> bool {
        self.diagnosis.path.len() == self.diagnosis.chain.len()
    }

    /// Whether the rings had all that the verdict needs.
    pub fn is_complete(&self, recent: &Recent) -> bool {
        let (leaf, cause) = (self.leaf(), &self.diagnosis.cause);
        let names_culprit = cause.by.as_ref().is_some_and(|by| !by.path.is_empty());
        self.diagnosis.chain.iter().all(|finished| !finished.partial)
            && (names_culprit || !recent.any_lost(leaf.thread.process, leaf.period))
    }

    /// Whether `inner` is the same delay, seen from a span nested in this one.
    pub fn contains(&self, inner: &Self) -> bool {
        let (leaf, inner_root) = (self.leaf(), inner.root);
        let is_within_leaf = || {
            (leaf.thread.process, leaf.thread.tid)
                == (inner_root.thread.process, inner_root.thread.tid)
                && inner_root.event.key() == self.diagnosis.last_key
                && leaf.period.within(inner_root.period) == inner_root.period
                && !self.has_detail()
        };
        // The branch of a `select!` that lost was only as slow as the one that won.
        let has_lost = || {
            let times = |span: &FinishedSpan| (span.period.begin_ns, span.period.end_ns);
            let was_cancelled = inner_root.outcome == Outcome::Cancelled;
            let has_won = |pair: &[&FinishedSpan]| {
                [pair[1], inner_root]
                    .iter()
                    .all(|span| span.instance.is_some() && span.outcome.is_measured())
                    && (pair[1].thread.process, pair[1].thread.tid)
                        == (inner_root.thread.process, inner_root.thread.tid)
                    && pair[0].period.within(inner_root.period) == inner_root.period
                    && pair[1].period.end_ns <= inner_root.period.end_ns
                    && second_decided(times(pair[1]), times(inner_root), was_cancelled)
                        == Some(false)
            };
            self.diagnosis.chain.windows(2).any(has_won)
        };
        leaf.identity() == inner.leaf().identity()
            || has_lost()
            || self
                .diagnosis
                .chain
                .iter()
                .any(|finished| finished.identity() == inner_root.identity())
            || leaf.thread.process == inner_root.thread.process
                && self
                    .diagnosis
                    .awaited
                    .contains(&(inner_root.event.event_key(), inner_root.period.begin_ns))
            || is_within_leaf()
    }

    pub fn cause(&self) -> CauseKey<'_> {
        let Diagnosis { cause, path, last_key, .. } = &self.diagnosis;
        let (program, kind, wait) = (self.leaf_program, cause.kind, self.diagnosis.wait.as_ref());
        let key = CauseKey { program, kind, culprit: None, event_key: None, wait: None };
        if let Some(holder) = wait.and_then(|wait| wait.culprits().last()?.spans.last()) {
            return CauseKey { event_key: Some(holder.event.key()), ..key };
        }
        match kind {
            CauseKind::Hog => {
                let hog = cause.by.as_ref().and_then(|hog| hog.path.last());
                CauseKey { culprit: hog.map(|label| (&*label.name, label.place())), ..key }
            }
            // These can happen in any span, so the span is not part of the cause.
            CauseKind::Unspanned
            | CauseKind::Own(CpuState::Preempted)
            | CauseKind::Runnable
            | CauseKind::Lost => key,
            _ => {
                let label = &path[path.len() - 1].label;
                let culprit = Some((&*label.name, label.place().or(self.leaf_route.as_deref())));
                CauseKey {
                    culprit,
                    event_key: Some(*last_key),
                    wait: wait.and_then(|wait| wait.kind),
                    ..key
                }
            }
        }
    }

    /// Whether this case already names `other` as its cause, so that `other` adds nothing.
    pub fn blames(&self, other: &Case<'_>) -> bool {
        let (culprit, cause) = (other.leaf(), &other.diagnosis.cause);
        let is_other = |span: &WakerSpan| {
            (span.event.key(), span.begin_ns)
                == (other.root.event.event_key(), other.root.period.begin_ns)
        };
        let mut holders = self.diagnosis.wait.iter().flat_map(Wait::culprits);
        // A request that was slow is a finding even if it also kept others waiting.
        let is_request = other.peers.operation.route.pattern().is_some()
            && Role::of(&other.root.event) != Role::Task;
        if !is_request && holders.any(|holder| holder.spans.iter().any(is_other)) {
            return self.leaf().thread.process == other.root.thread.process;
        }
        matches!(cause.kind, CauseKind::Own(_) | CauseKind::Unsampled)
            && culprit.thread.process == self.root.thread.process
            && self.diagnosis.cause.by.as_ref().is_some_and(|by| {
                by.tid == culprit.thread.tid
                    && by.period.overlap_ns(culprit.period) > 0
                    && by.path.last().is_some_and(|last| last.name == cause.span)
            })
    }
}
