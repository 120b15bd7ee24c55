//! Follows a span's slowdown down to the child that accounts for it.
//!
//! An instance's time is that of its children, plus its own. A part accounts for the slowdown if it
//! is the only part that grew by most of what the whole did. A rise in allocated bytes is followed
//! in the same way.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::noise::median;
use super::statistic::Statistic;
use super::summary::{SpanFigures, Summary};
use crate::stats::ParentRow;

/// The share of a slowdown that is most of it, and the share that is worth a mention.
const MOST: f64 = 0.6;
const SOME: f64 = 0.2;
const MAX_STEPS: usize = 16;
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// The child that accounts for the slowdown, then the child that accounts for that one's.
    pub path: Vec<Step>,
    /// What accounts for the slowdown of the last of those, or of the span if there are none.
    #[serde(flatten)]
    pub end: End,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub name: String,
    pub reason: Reason,
    /// This child's share of its parent's slowdown, up to 1.
    pub share: f64,
    /// Before and after: the calls for each instance of the parent, and the time or bytes of each.
    pub calls: [f64; 2],
    pub per_call: [u64; 2],
    /// For time, the children overlap, so the parent need not have waited for this one. For bytes,
    /// the child has other parents too, and its bytes are not known for each.
    pub unsure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Each call takes longer, or allocates more.
    Costlier,
    CalledMore,
    New,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "end")]
pub enum End {
    /// The last step is new or called more often, so its contents need no explaining.
    Calls,
    Own,
    /// An async span spends longer between its polls, outside any child.
    Waiting,
    /// No one part accounts for it. These children have some of it, the largest first.
    Several {
        children: Vec<String>,
        own: bool,
    },
    NotKnown,
}

/// What to compare: the time of the fastest three quarters of the instances or of all, or bytes.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    Typical,
    Mean,
    Bytes,
}

/// Before and after.
type Both<T> = [T; 2];

pub(super) struct Families<'a> {
    spans: Both<FxHashMap<&'a str, &'a SpanFigures>>,
    /// By the names of parent and child.
    children: FxHashMap<&'a str, BTreeMap<&'a str, Both<Option<&'a ParentRow>>>>,
    is_complete: bool,
}

/// How one span's slowdown divides.
struct Parts {
    growth: f64,
    /// The largest first. Unlike in a report, a share may exceed 1.
    children: Vec<Step>,
    own_share: f64,
}

impl<'a> Families<'a> {
    pub fn new(sides: Both<&'a Summary>) -> Self {
        let mut children = FxHashMap::<_, BTreeMap<_, Both<_>>>::default();
        for (side, summary) in sides.into_iter().enumerate() {
            for span in &summary.spans {
                for row in &span.parents {
                    let siblings = children.entry(&*row.name).or_default();
                    siblings.entry(&*span.name).or_default()[side] = Some(row);
                }
            }
        }
        let spans = sides.map(|side| side.spans.iter().map(|span| (&*span.name, span)).collect());
        Self { spans, children, is_complete: sides.iter().all(|side| side.parents_left_out == 0) }
    }

    /// Why `statistic` of this span has risen.
    pub fn cause(&self, name: &str, statistic: Statistic) -> Cause {
        let basis = match statistic {
            Statistic::Percentile(..=75.0) => Basis::Typical,
            Statistic::BytesPerCall => Basis::Bytes,
            _ => Basis::Mean,
        };
        let mut path = Vec::<Step>::new();
        loop {
            let last = path.last().map_or(name, |step| &step.name);
            let end = match self.explain(last, basis) {
                Ok(step) if step.name == name || path.iter().any(|seen| seen.name == step.name) => {
                    End::NotKnown
                }
                Ok(step) => {
                    let reason = step.reason;
                    path.push(Step { share: step.share.min(1.0), ..step });
                    match reason {
                        Reason::Costlier if path.len() < MAX_STEPS => continue,
                        Reason::Costlier => End::NotKnown,
                        _ => End::Calls,
                    }
                }
                Err(end) => end,
            };
            return Cause { path, end };
        }
    }

    /// The one child that accounts for the span's slowdown, or else what does.
    fn explain(&self, name: &str, basis: Basis) -> Result<Step, End> {
        let spans = self.spans.each_ref().map(|spans| spans.get(name).copied());
        let [Some(old), Some(new)] = spans else { return Err(End::NotKnown) };
        if !self.is_complete || old.count == 0 || new.count == 0 {
            return Err(End::NotKnown);
        }
        // Noise may hide the rise from the means, but without children it can only be the span's own.
        let is_leaf = !self.children.contains_key(name);
        let is_typical = basis == Basis::Typical;
        let by_mean = self.parts([old, new], if is_typical { Basis::Mean } else { basis });
        let typical = is_typical.then(|| self.parts([old, new], basis)).flatten();
        // The typical calls of a child leave out its slow ones, which then look like own time.
        let hides_a_child = typical.as_ref().zip(by_mean.as_ref()).is_some_and(|(typical, all)| {
            let scale = all.growth / typical.growth;
            typical.own_share >= MOST && all.own_share * scale < SOME && scale >= MOST
        });
        let Some(Parts { growth, mut children, own_share }) =
            typical.filter(|_| !hides_a_child).or(by_mean)
        else {
            return Err(if is_leaf { End::Own } else { End::NotKnown });
        };
        let large = children.iter().filter(|child| child.share >= MOST).count();
        let is_unsure = children.iter().any(|child| child.unsure);
        children.retain(|child| child.share >= SOME);
        match (large, own_share >= MOST) {
            (1, false) => Ok(children.swap_remove(0)),
            (0, true) if basis == Basis::Bytes => {
                Err(if is_unsure { End::NotKnown } else { End::Own })
            }
            (0, true) => Err(own_kind([old, new], growth)),
            _ => Err(End::Several {
                children: children.into_iter().take(MAX_NAMED).map(|child| child.name).collect(),
                own: own_share >= SOME,
            }),
        }
    }

    /// `None` unless the span has become slower on this basis.
    fn parts(&self, spans: Both<&SpanFigures>, basis: Basis) -> Option<Parts> {
        let [old, new] = spans.map(|span| cost_of(span, basis));
        let growth = Some(new? - old?).filter(|&growth| growth > 0.0)?;
        let family = || self.children.get(&*spans[0].name).into_iter().flatten();
        let overlaps = basis != Basis::Bytes
            && [0, 1].into_iter().any(|side| {
                let totals = family().filter_map(|(_, rows)| Some(rows[side]?.total_ns as f64));
                totals.sum::<f64>() > spans[side].total_ns as f64 * 1.05
            });
        let mut children = Vec::from_iter(family().map(|(name, rows)| {
            let calls = [0, 1].map(|side| {
                rows[side].map_or(0.0, |row| row.count as f64 / spans[side].count as f64)
            });
            let child = |side: usize| self.spans[side].get(name).filter(|_| rows[side].is_some());
            let per_call = [0, 1].map(|side| match (rows[side], basis) {
                (None, _) => 0,
                (Some(row), Basis::Typical) => row.typical_ns,
                (Some(row), Basis::Mean) => row.total_ns / row.count.max(1),
                (Some(_), Basis::Bytes) => {
                    child(side).and_then(|child| child.value(Statistic::BytesPerCall)).unwrap_or(0)
                }
            });
            let is_shared = |side: usize| {
                per_call[side] > 0
                    && child(side).map(|all| all.count) > rows[side].map(|row| row.count)
            };
            let unsure = overlaps || basis == Basis::Bytes && (is_shared(0) || is_shared(1));
            let [old, new] = per_call.map(|amount| amount as f64);
            let reason = match rows[0] {
                None => Reason::New,
                _ if calls[1] * old > calls[0] * new => Reason::CalledMore,
                _ => Reason::Costlier,
            };
            let share = (calls[1] * new - calls[0] * old) / growth;
            Step { name: name.to_string(), reason, share, calls, per_call, unsure }
        }));
        children.sort_by(|a, b| b.share.total_cmp(&a.share));
        // Among children that overlap, one that shrinks need not leave its parent more time.
        let shares = children.iter().map(|child| child.share);
        let own_share = 1.0 - shares.filter(|&share| share > 0.0 || !overlaps).sum::<f64>();
        Some(Parts { growth, children, own_share })
    }
}

/// The time or bytes of one instance. With recursion, only the mean counts each moment once.
fn cost_of(span: &SpanFigures, basis: Basis) -> Option<f64> {
    const SLICES: u32 = 75;
    let mean_ns = span.total_ns as f64 / span.count as f64;
    match basis {
        Basis::Mean => return Some(mean_ns),
        Basis::Bytes => return Some(span.allocated_bytes? as f64 / span.count as f64),
        Basis::Typical => {}
    }
    let fractions = (0..SLICES).map(|slice| (f64::from(slice) + 0.5) / f64::from(SLICES));
    let times = fractions.map(|fraction| span.quantile(fraction * ParentRow::TYPICAL));
    let is_recursive = mean_ns < span.mean_ns? as f64 * 0.9;
    times.sum::<Option<f64>>().filter(|_| !is_recursive).map(|sum| sum / f64::from(SLICES))
}

/// Self time is time on a thread, so the rest of an async span's own time is spent waiting.
fn own_kind(spans: Both<&SpanFigures>, growth: f64) -> End {
    let [old, new] = spans
        .map(|span| span.distribution.as_ref().map_or(0.0, |all| median(&all.stretches.self_ns)));
    let [old_wait, new_wait] = spans.map(|span| {
        span.total_ns.saturating_sub(span.busy_ns.unwrap_or(span.total_ns)) as f64
            / span.count as f64
    });
    let is_waiting = new - old < SOME * growth && new_wait - old_wait >= SOME * growth;
    if is_waiting { End::Waiting } else { End::Own }
}
