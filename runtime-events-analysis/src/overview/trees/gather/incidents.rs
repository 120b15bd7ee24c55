//! An incident of the history as a tree, which has only its slow path.

use std::rc::Rc;

use crate::explain::{Candidate, Purpose, phrases};
use crate::overview::trees::node::{Merged, Node, Pool};
use crate::spans::{KeptIncident, merged_fields};

pub fn tree(
    kept: &KeptIncident,
    (purpose, candidate): (Option<Purpose>, Option<Candidate>),
    pool: &mut Pool,
) -> Rc<Node> {
    let incident = &kept.incident;
    let mut inner: Option<(Rc<Node>, Merged)> = None;
    for (span, step) in kept.spans.iter().zip(&incident.steps).rev() {
        let mut shared = pool.take(&span.span.event, &span.thread);
        let node = Rc::make_mut(&mut shared);
        node.end(&span.span);
        (node.facts.is_kept, node.facts.partial) = (true, false);
        node.add_kept_fields(&step.fields);
        match inner.take() {
            Some((child, mut others)) => {
                others.begin_ns = step.begin_ns;
                node.facts.inner = child.facts.inner + 1 + others.calls;
                node.facts.children_weight = child.weight();
                node.children.push(child);
                if others.calls > 0 {
                    node.rare().merged.push(others);
                }
            }
            None => node.rare().kept_wake = incident.wake.clone(),
        }
        let (event, calls) = (node.event.clone(), step.calls.count.saturating_sub(1));
        let ns = step.calls.ns.saturating_sub(node.duration_ns());
        inner = Some((shared, Merged { event, begin_ns: 0, calls, ns, longest_ns: 0 }));
    }
    let (mut shared, _) = inner.expect("an incident has a step");
    let top = Rc::make_mut(&mut shared);
    top.facts.purpose = purpose;
    top.add_candidates(candidate.as_slice());
    top.rare().inside =
        kept.around.first().zip(incident.around.frames.first()).map(|(event, frame)| {
            let payloads = Vec::from_iter(frame.fields.iter().filter_map(|fields| fields.value()));
            match merged_fields(&payloads) {
                Some(fields) => format!("inside {} {}", event.label(), phrases::value(&fields)),
                None => format!("inside {}", event.label()),
            }
        });
    shared
}
