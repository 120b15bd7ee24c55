//! The flame graph of `rte export -o FILE.folded`, without its narrowest frames if it is too large.

use std::cmp::Reverse;

use runtime_events_analysis::call_tree::{Node, NodeKind};

use super::Room;
use crate::export::html::data::FlameNode;
use crate::term::units::{counted, duration};

const FLAME_BYTES: usize = 600_000;

fn flame_node(node: &Node, parent: Option<usize>, self_ns: u64) -> FlameNode {
    let kind = match node.kind {
        NodeKind::Program(_) => "program",
        NodeKind::Span(_) | NodeKind::NoSpan | NodeKind::UnknownSpans => "span",
        NodeKind::Native { is_blocked: false, .. } => "running",
        NodeKind::Native { is_blocked: true, .. } => "blocked",
    };
    FlameNode { name: node.name().into(), parent, self_ns, kind }
}

pub fn nodes(all: Vec<Node>, left_out: &mut Vec<String>) -> Vec<FlameNode> {
    let mut totals = Vec::from_iter(all.iter().map(|node| node.self_ns));
    for (index, node) in all.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            totals[parent] = totals[parent].saturating_add(totals[index]);
        }
    }
    // A parent is at least as wide as its child, and the sort is stable, so it comes first.
    let mut widest = Vec::from_iter((0..all.len()).filter(|&index| totals[index] > 0));
    widest.sort_by_key(|&index| Reverse(totals[index]));
    let mut room = Room(FLAME_BYTES);
    let fits =
        |&&index: &&usize| room.takes(&flame_node(&all[index], all[index].parent, totals[index]));
    let fitting = widest.iter().take_while(fits).count();
    if let Some(&first) = widest.get(fitting) {
        let (frames, width) =
            (counted((widest.len() - fitting) as u64, "frame"), duration(totals[first]));
        left_out.push(format!(
            "In the flame graph, {frames} of {width} or less count as their parents' own time; \
             an export to `.folded` has all"
        ));
    }
    widest.truncate(fitting);
    widest.sort_unstable();

    let mut nodes = Vec::<FlameNode>::new();
    for &index in &widest {
        let parent = all[index].parent.and_then(|parent| widest.binary_search(&parent).ok());
        if let Some(parent) = parent {
            nodes[parent].self_ns = nodes[parent].self_ns.saturating_sub(totals[index]);
        }
        nodes.push(flame_node(&all[index], parent, totals[index]));
    }
    nodes
}
