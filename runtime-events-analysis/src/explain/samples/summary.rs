//! Chooses the samples that a cause is about, and compares them with the time that was measured.

use std::borrow::Cow;

use runtime_events::tools::{NativeStack, Sampling, StackEnd};

use super::grouping::Lead;
use crate::cpu::CpuState;
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::period::Period;
use crate::explain::report::{Activity, Cause, CauseKind, Samples};
use crate::native::{Amount, Hotspot, SampleLog, StackFrame, StackTally, Unsampled};

const MAX_FUNCTIONS: usize = 5;
/// A block has no samples for about this long at its start, nor for up to an eighth at its end.
const UNSEEN_BLOCK_NS: u64 = 8_000_000;
/// A thread that counts as brief has run for less than this many periods.
const BRIEF_PERIODS: u64 = 5;
/// Fewer samples in the other state may be strays.
const LEAST_OF_OTHER_STATE: u64 = 3;

/// The thread's time that a cause is about, and its samples.
pub struct Subject<'a> {
    tally: Cow<'a, StackTally>,
    is_blocked: bool,
    /// Whether the CPU counters show that state too. If not, `measured_ns` is wall time.
    is_state_known: bool,
    measured_ns: u64,
    /// The time in any state.
    wall_ns: u64,
    /// The part of that in which the thread is known not to have been blocked.
    awake_ns: u64,
    period: Period,
    /// Whether the thread is known to have recorded anything.
    has_ring: bool,
    /// Set if the samples are known to be gone.
    gone: Option<Unsampled>,
}

/// A report on some samples, and what else its sentence needs.
pub struct Sampled {
    pub report: Samples,
    /// Whether the first of the report's functions stands for all samples.
    pub has_dominant: bool,
    /// The program's function that does so together with what it calls, if any does.
    pub leader: Option<(String, Amount)>,
    /// Whether the thread hardly ran, and one function and call had all the samples.
    pub is_one_block: bool,
    /// Whether the time may be that of a thread which was too brief to be sampled evenly.
    pub may_be_brief: bool,
}

impl<'a> Subject<'a> {
    /// `leaf` is the path's last span whose contents were kept. With `has_detail`, it is the last.
    pub fn of(
        cause: &'a Cause,
        (leaf, has_detail): (&'a FinishedSpan, bool),
        log: &SampleLog,
    ) -> Option<Self> {
        let subject = match (cause.kind, &cause.by) {
            (CauseKind::Own(CpuState::Preempted), _) => return None,
            (CauseKind::Hog | CauseKind::Unspanned | CauseKind::Lock, Some(other)) => {
                Self::of_other(other, leaf.thread.process, log)
            }
            (CauseKind::Own(state), _) if has_detail => Self::of_own(leaf, Some(state), log),
            (CauseKind::Thread, _) if has_detail => {
                Self::of_own(leaf, Some(CpuState::Blocked), log)
            }
            (CauseKind::Unsampled, _) if has_detail => Self::of_own(leaf, None, log),
            _ => return None,
        };
        let is_bare = leaf.kept.is_some() && subject.tally.sampled_ns() == 0;
        Some(Self { gone: subject.gone.or(is_bare.then_some(Unsampled::History)), ..subject })
    }

    fn of_own(leaf: &'a FinishedSpan, state: Option<CpuState>, log: &SampleLog) -> Self {
        let (thread, Period { begin_ns, end_ns }) = (&leaf.thread, leaf.period);
        // No records tie samples to a span from the history. But if it had its thread to itself,
        // the thread's samples are its own.
        let has_thread = leaf.kept.is_some() && leaf.self_ns >= leaf.period.ns() / 16 * 15;
        let has_thread = has_thread && leaf.polls.unwrap_or(0) <= 1 && !log.has_forgotten(begin_ns);
        let tally = match leaf.breakdown.samples.as_deref() {
            Some(tally) => Cow::Borrowed(tally),
            None if has_thread => {
                Cow::Owned(log.during((thread.process, thread.tid), begin_ns..end_ns))
            }
            None => Cow::default(),
        };
        let cpu = leaf.breakdown.own_cpu;
        let known = match state {
            Some(CpuState::Running) => Some((false, cpu.running_ns.min(leaf.self_ns))),
            Some(CpuState::Blocked) => Some((true, cpu.blocked_ns.min(leaf.self_ns))),
            _ => None,
        };
        let is_blocked = state == Some(CpuState::OffCpu) || tally.is_mostly_blocked();
        let awake_ns = cpu.running_ns.saturating_add(cpu.preempted_ns);
        Self { awake_ns, ..Self::new(tally, known, (is_blocked, leaf.self_ns), leaf.period) }
    }

    fn of_other(other: &'a Activity, process: usize, log: &SampleLog) -> Self {
        let Period { begin_ns, end_ns } = other.blamed;
        // A culprit that only a wake names is found after reading, when the log may have moved on.
        let late = || Cow::Owned(log.during((process, other.tid), begin_ns..end_ns));
        let tally = other.samples.as_deref().map_or_else(late, Cow::Borrowed);
        let part_ns = |ns: u64| {
            let part = u128::from(ns) * u128::from(other.blamed.ns());
            (part / u128::from(other.period.ns().max(1))).min(other.blamed.ns().into()) as u64
        };
        let known = match (other.state, other.cpu) {
            (Some(CpuState::Running), Some(cpu)) => Some((false, part_ns(cpu.running_ns))),
            (Some(CpuState::Blocked), Some(cpu)) => Some((true, part_ns(cpu.blocked_ns))),
            _ => None,
        };
        let is_blocked = match tally.sampled_ns() {
            0 => tally.is_mostly_blocked() || other.state == Some(CpuState::Blocked),
            _ => tally.is_mostly_blocked(),
        };
        let is_gone = other.samples.is_none() && log.has_forgotten(begin_ns);
        let subject = Self::new(tally, known, (is_blocked, other.blamed.ns()), other.blamed);
        let gone = (is_gone || other.lacks_samples).then_some(Unsampled::Discarded);
        let has_ring =
            other.thread.is_some() || !other.path.is_empty() || subject.tally.total(true).ns > 0;
        Self { gone, has_ring, ..subject }
    }

    /// `known` is the state and its time by the CPU counters. `guess` has the wall time instead.
    fn new(
        tally: Cow<'a, StackTally>,
        known: Option<(bool, u64)>,
        guess: (bool, u64),
        period: Period,
    ) -> Self {
        let (is_blocked, measured_ns) = known.unwrap_or(guess);
        Self {
            tally,
            is_blocked,
            is_state_known: known.is_some(),
            measured_ns,
            wall_ns: guess.1,
            awake_ns: 0,
            period,
            has_ring: true,
            gone: None,
        }
    }

    pub fn lead(&self) -> Option<Lead> {
        let total = self.tally.total(self.is_blocked);
        let leader = self.tally.leader(self.is_blocked);
        // Samples that miss most of the time do not say where it went.
        (total.samples > 0 && total.ns >= self.measured_ns / 4).then(|| Lead {
            function: leader.map(|(name, _)| name.into()),
            samples: leader.map_or(total.samples, |(_, amount)| amount.samples),
        })
    }

    pub fn summarize(&self, sampling: &Sampling) -> Sampled {
        let (tally, is_blocked) = (&*self.tally, self.is_blocked);
        let total = tally.total(is_blocked);
        let seen_ns = if self.is_state_known { total.ns } else { tally.sampled_ns() };
        let missing_ns = self.measured_ns.saturating_sub(seen_ns);
        let usual_ns = match is_blocked {
            true => UNSEEN_BLOCK_NS + self.measured_ns / 6,
            false => sampling.period_ns.saturating_mul(2).max(self.measured_ns / 10),
        };
        let unsampled_ns = if missing_ns > usual_ns || seen_ns == 0 { missing_ns } else { 0 };
        let mut functions = tally.hotspots(is_blocked, seen_ns.saturating_add(unsampled_ns));
        functions.truncate(MAX_FUNCTIONS);
        let has_dominant = functions.first().is_some_and(|first| {
            tally.dominates(Amount { samples: first.samples, ns: first.ns }, is_blocked)
        });
        let is_own = |name: &str| functions.iter().any(|own| own.function.as_deref() == Some(name));
        let leader = tally.leader(is_blocked).filter(|(name, _)| is_own(name));
        let unsampled_reasons = self.reasons(unsampled_ns, sampling);
        // A snapshot's samples stand for no time, and those of a late start for all the time since.
        let sparse = unsampled_ns > 0
            && (1..self.measured_ns / 4).contains(&seen_ns)
            && seen_ns < self.measured_ns.saturating_sub(self.early_ns(sampling)) / 4;
        let stack = tally.stack(is_blocked).filter(|_| !sparse).unwrap_or_default();
        let NativeStack { frames, end } = &*stack;
        let report = Samples {
            state: if is_blocked { CpuState::Blocked } else { CpuState::Running },
            samples: total.samples,
            sampled_ns: total.ns,
            measured_ns: self.measured_ns,
            unsampled_ns,
            unsampled_reasons,
            sparse,
            brief_threads: if is_blocked { 0 } else { Unsampled::brief_threads(sampling) },
            other_state: self.other_state(),
            common_caller: tally.common_caller(is_blocked).map(String::from),
            stack: frames.iter().map(|frame| StackFrame::of(frame)).collect(),
            stack_complete: *end == StackEnd::Complete,
            native: stack,
            functions,
        };
        let leader = leader.map(|(name, amount)| (name.into(), amount));
        let is_one_block = is_blocked
            && self.awake_ns.max(tally.total(false).ns) <= self.wall_ns / 20
            && report.functions.first().is_some_and(|first| first.samples == total.samples);
        let may_be_brief = !is_blocked && self.may_be_brief(sampling);
        Sampled { report, has_dominant, leader, is_one_block, may_be_brief }
    }

    fn other_state(&self) -> Option<Hotspot> {
        let total = self.tally.total(!self.is_blocked);
        let is_large = total.samples >= LEAST_OF_OTHER_STATE && total.ns >= self.wall_ns / 5;
        self.tally.hotspots(!self.is_blocked, self.wall_ns).into_iter().next().filter(|_| is_large)
    }

    fn may_be_brief(&self, sampling: &Sampling) -> bool {
        Unsampled::brief_threads(sampling) > 0
            && self.measured_ns < sampling.period_ns.saturating_mul(BRIEF_PERIODS)
    }

    /// The time before sampling began.
    fn early_ns(&self, sampling: &Sampling) -> u64 {
        self.period.overlap_ns(Period { begin_ns: 0, end_ns: sampling.since_ns })
    }

    fn reasons(&self, unsampled_ns: u64, sampling: &Sampling) -> Vec<Unsampled> {
        if unsampled_ns == 0 {
            return Vec::new();
        }
        let early_ns = self.early_ns(sampling);
        let early = (early_ns >= unsampled_ns.div_ceil(8)).then_some(Unsampled::BeforeSampling);
        if early_ns >= unsampled_ns / 4 * 3 {
            return Vec::from_iter(early);
        } else if let Some(gone) = self.gone {
            return vec![gone];
        }
        let mut reasons = Unsampled::of(sampling, self.is_blocked);
        if !self.is_state_known {
            reasons.extend(Unsampled::of(sampling, !self.is_blocked));
            reasons.push(Unsampled::Preempted);
        }
        if !self.has_ring && sampling.has_blocked {
            // Any block at all goes unseen, which makes the rarer reasons idle guesses.
            reasons.retain(|why| matches!(why, Unsampled::NoRightToRunning | Unsampled::Lost));
            reasons.push(Unsampled::NoRing);
        } else if reasons.contains(&Unsampled::ShortBlocks) {
            reasons.extend(Unsampled::late(sampling.late_ns, unsampled_ns));
        }
        // A thread's short polls get their samples at random, so their number varies by its root.
        let expected = self.measured_ns / sampling.period_ns.max(1);
        let chance_ns = sampling.period_ns.saturating_mul(expected.isqrt() + 1);
        let has_right = !reasons.contains(&Unsampled::NoRightToRunning);
        if !self.is_blocked && has_right && unsampled_ns <= chance_ns {
            reasons = vec![Unsampled::Chance];
        }
        if (!self.is_blocked || !self.is_state_known) && self.may_be_brief(sampling) {
            reasons.push(Unsampled::BriefThreads);
        }
        reasons.extend(early);
        reasons.sort();
        reasons
    }
}
