//! Adds up the samples under each node, and divides the node's time among them.

use std::collections::BTreeMap;

use runtime_events::tools::{StackSample, Thread};
use rustc_hash::FxHashMap;

use super::stacks::{Seen, Stacks};
use super::{Node, NodeKind};

/// Past this many sums, further stacks lose their frames, and further time loses its thread.
const MAX_SUMS: usize = 200_000;
const MAX_THREADS: usize = 20_000;

/// The time that a profile shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    Wall,
    Running,
    Blocked,
}

impl Time {
    pub fn includes(self, is_blocked: bool) -> bool {
        self == Self::Wall || is_blocked == (self == Self::Blocked)
    }
}

pub struct ThreadLabel {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

/// Where some time was spent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub node: usize,
    /// The index in [`Samples::threads`].
    pub thread: Option<usize>,
    /// `None` for the time that no sample covers.
    pub seen: Option<Seen>,
    /// Whether one of the spans was async.
    pub(super) is_polled: bool,
}

/// A part of a node's own time.
pub struct Share {
    pub spot: Spot,
    /// A span's shares add up to its measured time exactly.
    wall_ns: u64,
    /// Never scaled, since that would take time from short spans and give it to none.
    sampled_ns: u64,
}

impl Share {
    pub fn ns(&self, time: Time) -> u64 {
        match self.spot.seen {
            _ if time == Time::Wall => self.wall_ns,
            Some(seen) if time.includes(seen.is_blocked()) => self.sampled_ns,
            _ => 0,
        }
    }
}

#[derive(Default)]
pub struct Samples {
    pub stacks: Stacks,
    /// Empty unless the tree keeps threads apart.
    pub threads: Vec<ThreadLabel>,
    /// Whether some stacks lost their frames for lack of room.
    pub is_truncated: bool,
    /// By process and tid.
    thread_indexes: FxHashMap<(usize, u32), usize>,
    sampled_ns: FxHashMap<Spot, u64>,
    /// Self time, by node and thread.
    measured_ns: FxHashMap<(usize, usize), u64>,
}

impl Samples {
    pub fn is_empty(&self) -> bool {
        self.sampled_ns.is_empty()
    }

    pub(super) fn thread_index(&mut self, thread: &Thread) -> Option<usize> {
        let Thread { process, pid, tid, name, .. } = thread;
        if let Some(&index) = self.thread_indexes.get(&(*process, *tid)) {
            self.threads[index].name.clone_from(name);
            return Some(index);
        }
        (self.threads.len() < MAX_THREADS).then(|| {
            self.thread_indexes.insert((*process, *tid), self.threads.len());
            self.threads.push(ThreadLabel { pid: *pid, tid: *tid, name: name.clone() });
            self.threads.len() - 1
        })
    }

    /// The self time of a node on a thread, if there is room to keep it.
    pub(super) fn measured_ns(&mut self, node: usize, thread: &Thread) -> Option<&mut u64> {
        let key = (node, self.thread_index(thread)?);
        let has_room = self.measured_ns.len() < MAX_SUMS || self.measured_ns.contains_key(&key);
        has_room.then(|| self.measured_ns.entry(key).or_default())
    }

    pub(super) fn add(&mut self, mut spot: Spot, sample: &StackSample, weight_ns: u64) {
        spot.seen = self.stacks.add(sample);
        let has_room = self.sampled_ns.len() < MAX_SUMS || self.sampled_ns.contains_key(&spot);
        if spot.seen.is_none() || !has_room {
            self.is_truncated = true;
            (spot.thread, spot.seen) = (None, Some(self.stacks.add_without_frames(sample)));
        }
        let sum_ns = self.sampled_ns.entry(spot).or_default();
        *sum_ns = sum_ns.saturating_add(weight_ns);
    }

    /// All the time of all nodes, in their order.
    pub(super) fn shares(&self, nodes: &[Node], includes_idle: bool) -> Vec<Share> {
        let mut sampled = Vec::from_iter(self.sampled_ns.iter().map(|(&spot, &ns)| (spot, ns)));
        sampled.sort_unstable();
        let mut measured = Vec::from_iter(self.measured_ns.iter().map(|(&key, &ns)| (key, ns)));
        measured.sort_unstable();
        let (mut sampled, mut measured) = (&sampled[..], &measured[..]);

        let mut shares = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let (own_samples, own_threads);
            (own_samples, sampled) =
                sampled.split_at(sampled.partition_point(|(spot, _)| spot.node == index));
            (own_threads, measured) =
                measured.split_at(measured.partition_point(|(key, _)| key.0 == index));
            let first = shares.len();
            shares.extend(own_samples.iter().map(|&(spot, sampled_ns)| {
                let is_idle = matches!(node.kind, NodeKind::NoSpan)
                    && spot.seen.is_some_and(|seen| seen.is_blocked());
                let wall_ns = if is_idle && !includes_idle { 0 } else { sampled_ns };
                Share { spot, wall_ns, sampled_ns }
            }));
            if !matches!(node.kind, NodeKind::NoSpan | NodeKind::UnknownSpans) {
                let threads = own_threads.iter().map(|&((_, thread), ns)| (thread, ns));
                fit(&mut shares, first, (index, node.self_ns), threads.collect());
            }
        }
        shares.retain(|share| share.wall_ns > 0 || share.sampled_ns > 0);
        shares
    }
}

/// Makes the shares from `first` on add up to the self time of their node. What the samples leave
/// goes to the threads whose own samples leave some.
fn fit(
    shares: &mut Vec<Share>,
    first: usize,
    (node, self_ns): (usize, u64),
    mut threads: BTreeMap<usize, u64>,
) {
    let uncovered_ns = scale_down(&mut shares[first..], self_ns);
    for share in &shares[first..] {
        if let Some(ns) = share.spot.thread.and_then(|thread| threads.get_mut(&thread)) {
            *ns = ns.saturating_sub(share.wall_ns);
        }
    }
    let uncovered = |thread, wall_ns| Share {
        spot: Spot { node, thread, seen: None, is_polled: false },
        wall_ns,
        sampled_ns: 0,
    };
    let first = shares.len();
    shares.extend(threads.into_iter().map(|(thread, ns)| uncovered(Some(thread), ns)));
    let rest_ns = scale_down(&mut shares[first..], uncovered_ns);
    shares.push(uncovered(None, rest_ns));
}

/// Scales the wall times so that they add up to at most `limit_ns`. Returns what they leave of it.
fn scale_down(shares: &mut [Share], limit_ns: u64) -> u64 {
    let mut total_ns: u128 = shares.iter().map(|share| u128::from(share.wall_ns)).sum();
    let mut left_ns = u128::from(limit_ns);
    for share in shares {
        let ns = u128::from(share.wall_ns);
        // Each takes its part of what is left, so rounding loses nothing.
        let scaled_ns = if total_ns > left_ns { ns * left_ns / total_ns } else { ns };
        (share.wall_ns, total_ns, left_ns) = (scaled_ns as u64, total_ns - ns, left_ns - scaled_ns);
    }
    left_ns as u64
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use runtime_events::tools::{NativeFrame, NativeStack, StackEnd};

    use super::*;

    #[test]
    fn stacks_beyond_the_limit_lose_their_frames_but_not_their_time() {
        let (mut samples, count) = (Samples::default(), MAX_SUMS as u64 + 100);
        let frames = Vec::from_iter(
            (0..500).map(|address| Arc::new(NativeFrame { address, ..NativeFrame::default() })),
        );
        for number in 0..count as usize {
            let frames = [number % 500, number / 500].map(|at| Arc::clone(&frames[at])).into();
            let sample = StackSample {
                tid: 1,
                thread_name: "".into(),
                time_ns: 0,
                weight_ns: 1,
                blocked: None,
                stack: Arc::new(NativeStack { frames, end: StackEnd::Complete }),
            };
            samples.add(Spot { node: 0, thread: None, seen: None, is_polled: false }, &sample, 1);
        }
        let shares =
            samples.shares(&[Node { kind: NodeKind::NoSpan, parent: None, self_ns: 0 }], true);
        assert!(samples.is_truncated);
        assert_eq!(shares.len(), MAX_SUMS + 1);
        assert_eq!(shares.iter().map(|share| share.ns(Time::Running)).sum::<u64>(), count);
    }
}
