//! Adds the spans of a process's history to its trees, since the rings may have lost them.

use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::{Event, History, KeptFields, SpanKey};

use super::climb::FEW_CHILDREN;
use super::lineage::{Lineage, attach};
use super::node::{Contents, Node};

/// Returns the fields of the spans that the rings have not shown.
pub fn add_history(lineage: &mut Lineage, history: &History) -> Vec<(Rc<Node>, Vec<KeptFields>)> {
    let mut fields = Vec::new();
    for note in history.open_spans() {
        let node = lineage.open_async(note.instance, note.begin_ns);
        node.begin_ns.set(note.begin_ns);
        let parent = note.parent.map(|parent| lineage.open_async(parent, note.begin_ns));
        adopt(lineage, (&node, note.event), parent);
        fields.push((node, note.fields));
    }
    let earlier = mem::take(&mut lineage.kept);
    for incident in history.incidents() {
        let (first, mut outer) = (&incident.steps[0], None);
        let (begin_ns, end_ns) = (first.begin_ns, first.end_ns);
        // The history does not say which instances these were.
        for frame in incident.around.frames {
            let node = Node::new(&lineage.life, SpanKey::UNKNOWN, begin_ns);
            node.end_ns.set(end_ns);
            adopt(lineage, (&node, &frame.event), outer.replace(Rc::clone(&node)));
            fields.push((node, frame.fields));
        }
        for step in incident.steps {
            let key = SpanKey::of_step(&step);
            let on_stack = || lineage.on_stacks().find(|node| node.key == key);
            let known = earlier.get(&key).or_else(on_stack).cloned();
            let node = known.unwrap_or_else(|| lineage.node(key, step.begin_ns));
            node.begin_ns.set(step.begin_ns);
            node.end_ns.set(step.recorded_ns);
            if let Some(outer) = outer.as_ref().filter(|_| step.calls.count > 1) {
                let Contents { repeats_spans, children, .. } = &outer.contents;
                repeats_spans.set(true);
                // The rings may yet show the same calls, so only a loop's count is taken.
                if step.calls.count > u64::from(FEW_CHILDREN) {
                    children.set(children.get().max(FEW_CHILDREN + 1));
                }
            }
            adopt(lineage, (&node, &step.event), outer.replace(Rc::clone(&node)));
            lineage.kept.insert(key, Rc::clone(&node));
            fields.push((node, step.fields));
        }
    }
    fields
}

/// Gives a span its event, and its parent unless it has one that is better known.
fn adopt(lineage: &mut Lineage, (node, event): (&Rc<Node>, &Arc<Event>), parent: Option<Rc<Node>>) {
    node.shape.get_or_init(|| lineage.shape(event));
    let is_better = |known: Rc<Node>| {
        known.key != SpanKey::UNKNOWN || parent.as_ref().is_none_or(|new| new.key == known.key)
    };
    if !node.parent().is_some_and(is_better) && (parent.is_some() || node.is_request()) {
        attach(node, parent);
    }
}
