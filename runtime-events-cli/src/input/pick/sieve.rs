//! Passes on the items of the picked trees, as if the program had recorded no others.

use std::rc::Rc;

use runtime_events::tools::{CpuSample, Item, SLOW_NS, SpanKey, SyncRecord, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::spans::Picked;

use super::recent::Recent;
use super::scout::Owner;
use super::tree::{Mask, Node, ended_by, push};
use crate::failure::Result;

/// Far more than a history has room for.
const RECENT_INCIDENTS: usize = 1 << 15;

/// Where items go next.
pub type Outlet<'a> = &'a mut dyn FnMut(Item<'_>) -> Result;

/// What the command does with the items.
#[derive(Clone)]
pub enum Purpose {
    Report,
    Save,
    /// It takes all items, to compare the picked spans with the others.
    Compare(Picked),
}

#[derive(Default)]
struct Ring {
    tid: u32,
    /// The open sync spans and polls whose begins were passed on.
    passed: Vec<(u64, Rc<Node>)>,
    cpu: SavedCpu,
}

pub struct Sieve {
    all: Mask,
    pub purpose: Purpose,
    rings: ByKey<Ring>,
    /// By process id, the picked spans that a history may keep as incidents.
    pub notable: Recent<(u64, SpanKey), ()>,
    pub has_picked: bool,
    pub has_picked_span: bool,
    pub has_picked_in_rings: bool,
}

impl Sieve {
    pub fn new(all: Mask, purpose: Purpose) -> Self {
        let notable = Recent::new(RECENT_INCIDENTS);
        Self {
            all,
            purpose,
            rings: ByKey::default(),
            notable,
            has_picked: false,
            has_picked_span: false,
            has_picked_in_rings: false,
        }
    }

    pub fn item(&mut self, item: Item<'_>, owner: &Owner, outlet: Outlet<'_>) -> Result {
        let is_picked = match (&item, owner) {
            (Item::Sync(sync), Owner::Frames(nodes)) => return self.sync(sync, nodes, outlet),
            (Item::Record(record), _) if record.kind() == RecordKind::Lifecycle => {
                self.ring(record.thread()).cpu.flush(record.thread(), outlet)?;
                true
            }
            (Item::Record(record), Owner::Node(node)) => self.record(record, node, outlet)?,
            (Item::Sample(..), Owner::Node(node)) => node.mask() == self.all,
            (Item::CpuSample(sample), _) if matches!(self.purpose, Purpose::Save) => {
                let Ring { passed, cpu, .. } = self.ring(sample.thread);
                return cpu.sample(sample, !passed.is_empty(), outlet);
            }
            (Item::Gap(gap), _) => {
                self.rings.remove(gap.thread.ring);
                true
            }
            _ => matches!(item, Item::CpuSample(_)),
        };
        match &self.purpose {
            Purpose::Compare(picked) => picked.set_item(is_picked),
            _ if !is_picked => return Ok(()),
            _ => {}
        }
        outlet(item)
    }

    fn ring(&mut self, thread: &Thread) -> &mut Ring {
        let ring = self.rings.get_or_insert_with(thread.ring, Ring::default);
        if ring.tid != thread.tid {
            *ring = Ring { tid: thread.tid, ..Ring::default() };
        }
        ring
    }

    fn note_picked(&mut self, thread: &Thread, node: &Node) {
        (self.has_picked, self.has_picked_in_rings) = (true, true);
        self.has_picked_span |= node.shape.get().is_some();
        if let Purpose::Compare(picked) = &self.purpose {
            picked.add(thread.process, node.key);
            if node.is_inside_picked(self.all) {
                picked.add_inner(thread.process, node.key);
            }
        }
    }

    /// Whatever runs inside a picked span is passed on too, since its time would otherwise be
    /// charged to that span.
    fn record(&mut self, record: &Record<'_>, node: &Rc<Node>, outlet: Outlet<'_>) -> Result<bool> {
        let (thread, is_picked) = (record.thread(), node.mask() == self.all);
        if is_picked {
            self.note_picked(thread, node);
            let is_notable =
                record.duration_ns() > Some(SLOW_NS) || record.failed() || record.panicked();
            if is_notable && record.kind() == RecordKind::End {
                self.notable.entry((node.life.id, node.key));
            }
        }
        let Ring { passed, cpu, .. } = self.ring(thread);
        let passes = match record.kind() {
            RecordKind::Begin | RecordKind::Resume if is_picked || !passed.is_empty() => {
                push(passed, (record.time_ns(), Rc::clone(node)));
                true
            }
            RecordKind::Suspend | RecordKind::End => {
                let has_begun =
                    ended_by(record, passed).map(|index| passed.remove(index)).is_some();
                has_begun || is_picked || record.kind() == RecordKind::End && node.was_passed.get()
            }
            _ if record.is_late_fields() => is_picked || node.was_passed.get(),
            _ => is_picked || !passed.is_empty(),
        };
        if passes {
            cpu.flush(thread, outlet)?;
        }
        let fate = if passes { &node.was_passed } else { &node.was_dropped };
        fate.set(true);
        Ok(passes)
    }

    fn sync(&mut self, sync: &SyncRecord<'_>, nodes: &[Rc<Node>], outlet: Outlet<'_>) -> Result {
        let all = self.all;
        let first = nodes.iter().position(|node| node.mask() == all).unwrap_or(nodes.len());
        for node in nodes[first..].iter().filter(|node| node.mask() == all) {
            self.note_picked(sync.thread, node);
        }
        let (frames, hidden) =
            (&sync.frames[first..], sync.depth.saturating_sub(nodes.len() as u32));
        let Ring { passed, cpu, .. } = self.ring(sync.thread);
        cpu.flush(sync.thread, outlet)?;
        if hidden == 0 || passed.is_empty() {
            *passed = frames
                .iter()
                .map(|frame| frame.begin_ns)
                .zip(nodes[first..].iter().cloned())
                .collect();
        }
        let depth = if frames.is_empty() { 0 } else { hidden.saturating_add(frames.len() as u32) };
        match &self.purpose {
            Purpose::Compare(picked) => {
                picked.set_item(true);
                outlet(Item::Sync(*sync))
            }
            _ => outlet(Item::Sync(SyncRecord { frames, depth, ..*sync })),
        }
    }
}

/// A thread's CPU samples, for a recording. They are totals, and their differences are charged to
/// spans, so the CPU time of what was left out must be taken off.
#[derive(Default)]
struct SavedCpu {
    /// The last sample's CPU time, and its two numbers of context switches.
    last: Option<[Option<u64>; 3]>,
    left_out: [u64; 3],
    /// The time of that sample, if it is yet to be passed on as the base of the next.
    unsent_ns: Option<u64>,
}

impl SavedCpu {
    fn sample(&mut self, sample: &CpuSample<'_>, is_picked: bool, outlet: Outlet<'_>) -> Result {
        let totals = [Some(sample.cpu_ns), sample.voluntary, sample.involuntary];
        self.unsent_ns = Some(sample.time_ns);
        if let Some(before) = self.last.replace(totals).filter(|_| !is_picked) {
            for ((sum, now), before) in self.left_out.iter_mut().zip(totals).zip(before) {
                *sum = sum.saturating_add(now.unwrap_or(0).saturating_sub(before.unwrap_or(0)));
            }
        }
        if is_picked { self.flush(sample.thread, outlet) } else { Ok(()) }
    }

    fn flush(&mut self, thread: &Thread, outlet: Outlet<'_>) -> Result {
        let Some((time_ns, totals)) = self.unsent_ns.take().zip(self.last) else { return Ok(()) };
        let [cpu_ns, voluntary, involuntary] = [0, 1, 2]
            .map(|index| totals[index].map(|total| total.saturating_sub(self.left_out[index])));
        let cpu_ns = cpu_ns.unwrap_or(0);
        outlet(Item::CpuSample(CpuSample { thread, time_ns, cpu_ns, voluntary, involuntary }))
    }
}
