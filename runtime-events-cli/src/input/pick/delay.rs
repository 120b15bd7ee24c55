//! Holds the items of a running process back, in their order, until their trees are decided.

use std::collections::VecDeque;
use std::rc::Rc;

use runtime_events::OwnedRecord;
use runtime_events::tools::{
    CpuSample, Frame, Gap, GapCause, Item, StackSample, SyncRecord, Thread,
};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::records::is_idle;

use super::scout::{Owner, Scout, each_condition};
use super::sieve::{Outlet, Sieve};
use super::tree::{Mask, Match, Node, Patience};
use crate::failure::Result;

/// How long after its begin a span may hold items back.
pub const MAX_WAIT_NS: u64 = 10_000_000_000;
pub const MAX_HELD_BYTES: usize = 128 << 20;
/// Roughly the memory of an item without its payload, with its share of a node.
const ITEM_BYTES: usize = 384;

enum OwnedItem {
    Record(OwnedRecord),
    Other(Box<(Thread, u64, Detail)>),
}

enum Detail {
    Sync { depth: u32, frames: Vec<Frame> },
    Cpu { cpu_ns: u64, voluntary: Option<u64>, involuntary: Option<u64> },
    Gap { cause: GapCause, records: u64, words: u64 },
    Sample(StackSample),
}

impl OwnedItem {
    fn of(item: &Item<'_>) -> Option<Self> {
        let detail = match *item {
            Item::Record(record) => return Some(Self::Record(record.to_owned_record())),
            Item::Sync(SyncRecord { depth, frames, .. }) => {
                Detail::Sync { depth, frames: frames.into() }
            }
            Item::CpuSample(CpuSample { cpu_ns, voluntary, involuntary, .. }) => {
                Detail::Cpu { cpu_ns, voluntary, involuntary }
            }
            Item::Gap(Gap { cause, records, words, .. }) => Detail::Gap { cause, records, words },
            Item::Sample(_, sample) => Detail::Sample(sample.clone()),
            _ => return None,
        };
        Some(Self::Other(Box::new((item.thread().clone(), item.time_ns(), detail))))
    }

    fn item(&self) -> Item<'_> {
        let &(ref thread, time_ns, ref detail) = match self {
            Self::Record(record) => return Item::Record(record.as_record()),
            Self::Other(other) => &**other,
        };
        match *detail {
            Detail::Sync { depth, ref frames } => {
                Item::Sync(SyncRecord { thread, time_ns, depth, frames })
            }
            Detail::Cpu { cpu_ns, voluntary, involuntary } => {
                Item::CpuSample(CpuSample { thread, time_ns, cpu_ns, voluntary, involuntary })
            }
            Detail::Gap { cause, records, words } => {
                Item::Gap(Gap { thread, time_ns, cause, records, words })
            }
            Detail::Sample(ref sample) => Item::Sample(thread, sample),
        }
    }

    fn bytes(&self) -> usize {
        ITEM_BYTES + if let Self::Record(record) = self { record.bytes().len() } else { 0 }
    }
}

#[derive(Default)]
pub struct Delay {
    held: VecDeque<(OwnedItem, Owner)>,
    bytes: usize,
    /// By process, how many of its items are held.
    counts: ByKey<usize>,
    forced_ns: u64,
}

impl Delay {
    pub fn hold(&mut self, item: &Item<'_>, owner: Owner) {
        let Some(owned) = OwnedItem::of(item) else { return };
        self.bytes += owned.bytes();
        *self.counts.get_or_insert_with(item.thread().process, || 0) += 1;
        self.held.push_back((owned, owner));
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_HELD_BYTES
    }

    pub fn holds_any_of(&self, process: usize) -> bool {
        self.counts.get(process).is_some_and(|&count| count > 0)
    }

    /// The time of the oldest item that is held.
    pub fn first_ns(&self) -> Option<u64> {
        self.held.front().map(|(owned, _)| owned.item().time_ns())
    }

    /// Passes on the items up to the first that may yet be picked or dropped.
    pub fn release(
        &mut self,
        (scout, sieve): (&mut Scout, &mut Sieve),
        outlet: Outlet<'_>,
    ) -> Result {
        let overdue = if self.is_full() { self.held.len().div_ceil(4) } else { 0 };
        let overdue_ns = self.held.range(..overdue).map(|(owned, _)| owned.item().time_ns()).max();
        self.forced_ns = overdue_ns.map_or(self.forced_ns, |ns| ns.saturating_add(1));
        let patience = Patience { wait_ns: MAX_WAIT_NS, forced_ns: self.forced_ns };
        scout.decide(patience);
        let (all, mut released) = (scout.all(), 0);
        while let Some((owned, owner)) = self.held.front() {
            let may_change = |node| may_yet_be_picked(node, all, patience);
            let must_wait = match owner {
                Owner::Node(node) => may_change(node),
                Owner::Frames(nodes) => nodes.iter().any(may_change),
                Owner::None => false,
            };
            if must_wait && released >= overdue {
                break;
            }
            self.bytes -= owned.bytes();
            *self.counts.get_or_insert_with(owned.item().thread().process, || 1) -= 1;
            let passed = sieve.item(owned.item(), owner, outlet);
            self.held.pop_front();
            released += 1;
            passed?;
        }
        Ok(())
    }
}

fn may_yet_be_picked(node: &Rc<Node>, all: Mask, patience: Patience) -> bool {
    // A worker that sleeps, and a connection between its requests, must not hold up the others.
    let is_waiting = node.shape.get().is_some_and(|shape| is_idle(&shape.event));
    let is_undecided = |conditions| {
        let top = Match { node: Rc::clone(node), conditions, is_by_trace: false }.top(patience);
        top.is_none_or(|top| {
            top.is_active() && !top.contents.has_request.get() && !patience.has_run_out(&top)
        })
    };
    !is_waiting && each_condition(all & !node.mask()).any(is_undecided)
}
