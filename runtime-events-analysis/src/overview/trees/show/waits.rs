//! The waits of an async span that are worth a row.

use std::rc::Rc;

use runtime_events::tools::{LONG_WAIT_NS, RawWake, WakeHop};
use rustc_hash::FxHashMap;

use crate::explain::WaitNames;
use crate::overview::trees::gather::NOTABLE_WAIT_NS;
use crate::overview::trees::node::{Node, Suspension};

/// A wait that has no recorded wake needs this fraction of its tree's time.
const LEAST_SHARE: u64 = 20;
/// `tracing` closes a span a moment after its last poll.
const CLOSING_NS: u64 = 1_000_000;

pub struct Wait {
    pub begin_ns: u64,
    pub end_ns: u64,
    pub phrase: String,
    pub has_ended: bool,
}

/// For each wake in a tree, how many spans it was given to.
#[derive(Default)]
pub struct Sharers(FxHashMap<*const RawWake, u32>);

impl Sharers {
    pub fn add(&mut self, node: &Node) {
        for wake in node.suspensions.iter().filter_map(|gap| gap.wake.as_ref()) {
            *self.0.entry(Rc::as_ptr(wake)).or_default() += 1;
        }
        node.children.iter().for_each(|child| self.add(child));
    }

    /// In a `join!`, a wake resumes every branch. It is then known to be only for one that ended.
    fn own_wake<'a>(&self, node: &Node, gap: &'a Suspension) -> Option<&'a RawWake> {
        let wake = gap.wake.as_ref()?;
        let has_ended = Some(node.facts.end_ns.saturating_sub(CLOSING_NS)) <= gap.polled_ns;
        (has_ended || self.0.get(&Rc::as_ptr(wake)) == Some(&1)).then_some(wake)
    }
}

pub fn of(node: &Node, tree_ns: u64, sharers: &Sharers, names: &mut WaitNames<'_>) -> Vec<Wait> {
    let kept_wake = node.rare.as_ref().map_or(&[][..], |rare| &rare.kept_wake);
    let mut waits = Vec::from_iter(named(node, kept_wake, names));
    for wake in node.suspensions.iter().filter_map(|gap| sharers.own_wake(node, gap)) {
        let hops = names.hops(node.thread.process, wake);
        waits.extend(named(node, &hops, names));
    }
    let (least_ns, named_waits) = (NOTABLE_WAIT_NS.max(tree_ns / LEAST_SHARE), waits.len());
    for gap in &node.suspensions {
        let (begin_ns, has_ended) =
            (gap.begin_ns.max(node.facts.begin_ns), gap.polled_ns.is_some());
        let woken_ns = gap.end_ns.saturating_sub(gap.scheduled_ns.unwrap_or(0)).max(begin_ns);
        let is_covered = |from_ns: u64, to_ns: u64| {
            2 * to_ns.min(woken_ns).saturating_sub(from_ns.max(begin_ns)) > woken_ns - begin_ns
        };
        let mut children = node.children.iter().filter(|child| !child.facts.is_spawned);
        let is_explained =
            waits[..named_waits].iter().any(|wait| is_covered(wait.begin_ns, wait.end_ns))
                || children.any(|child| is_covered(child.facts.begin_ns, child.facts.end_ns));
        // Where records were lost, polls may be missing from the time.
        let is_certain = !node.facts.partial || !has_ended;
        if woken_ns - begin_ns >= least_ns && !is_explained && is_certain {
            let phrase = match gap.scheduled_ns {
                _ if !has_ended => "a wake that had not come",
                None => "something unknown (this task's wakes are not recorded)",
                Some(_) if woken_ns - begin_ns < LONG_WAIT_NS => "something too brief to be named",
                Some(_) => "something unknown",
            };
            waits.push(Wait { begin_ns, end_ns: woken_ns, phrase: phrase.into(), has_ended });
        }
        if gap.end_ns.saturating_sub(woken_ns) >= least_ns {
            let phrase = "a free worker, after it was woken".into();
            waits.push(Wait { begin_ns: woken_ns, end_ns: gap.end_ns, phrase, has_ended });
        }
    }
    waits
}

fn named(node: &Node, hops: &[WakeHop], names: &mut WaitNames<'_>) -> Option<Wait> {
    let hop = hops.first()?.hop;
    let begin_ns = hop.begin_ns().max(node.facts.begin_ns);
    let end_ns = hop.woken_ns.min(node.facts.end_ns);
    let phrase = names.phrase(hops, (&node.event, node.facts.instance), &node.thread.info)?;
    (end_ns.saturating_sub(begin_ns) >= NOTABLE_WAIT_NS).then_some(Wait {
        begin_ns,
        end_ns,
        phrase,
        has_ended: true,
    })
}
