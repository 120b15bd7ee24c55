//! Takes the values of some fields out of everything that a reader yields.
//!
//! Invariants:
//! 1. Each event whose payloads change has one *twin*, with the new schema and the same key. Only
//!    the twin leaves the reader, so a recording has one definition of the event.
//! 2. A payload that may hold a redacted field and cannot be rewritten is left out.

mod history;
mod keys;
mod own_events;
mod plan;
mod records;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

pub(super) use self::history::Events;
use self::plan::{Action, Plan};
pub(super) use self::records::Buffers;
use crate::format::catalog::EventKind;
use crate::model::{Event, Frame, Listing};
use crate::payload::{FieldPath, Findings, Globs, UNNAMED};

/// Which fields a reader redacts, and what it has met of them.
#[derive(Debug)]
pub struct Redaction {
    globs: Globs,
    findings: Findings,
    /// The `SPAN` of each glob `SPAN.field` for which there is such a span.
    known_spans: HashSet<String>,
    /// By the memory address of the event, which the weak reference keeps from being reused.
    plans: HashMap<usize, (Weak<Event>, Arc<Plan>)>,
    /// By event key, the last of those that was used, with its address.
    recent: Vec<Option<(usize, Arc<Plan>)>>,
}

impl Redaction {
    /// `globs` is a list as for a [`Filter`](crate::tools::Filter), of names of fields.
    pub fn new(globs: &str) -> Self {
        let (findings, known_spans, plans, recent) = Default::default();
        Self { globs: Globs::new(globs), findings, known_spans, plans, recent }
    }

    /// The fields of the events that have been read, or listed by a catalog.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// The globs that have matched none of those, each with `true` unless it is an exception.
    pub fn unmatched(&self) -> impl Iterator<Item = (bool, &str)> {
        let unmatched = self.globs.unmatched(&self.findings);
        unmatched.map(|(is_inclusion, glob)| (*is_inclusion, glob.as_str()))
    }

    /// Whether the field at this dotted path of `event` is redacted. `None` is a payload that has
    /// no named fields, such as an integer.
    pub fn redacts(&self, event: &str, path: Option<&str>) -> bool {
        let rules = own_events::with_exemptions(self.globs.rules(event, path.is_none()), event);
        let path = path.unwrap_or(UNNAMED);
        !rules.exempt.contains(&path)
            && rules.redacts(&FieldPath::of(path), &mut Findings::default())
    }

    fn known_plan(&mut self, event: &Arc<Event>) -> Option<&Arc<Plan>> {
        let address = Arc::as_ptr(event) as usize;
        self.recent.resize(self.recent.len().max(event.key() + 1), None);
        let recent = &mut self.recent[event.key()];
        if recent.as_ref().is_none_or(|(known, _)| *known != address) {
            *recent = Some((address, Arc::clone(&self.plans.get(&address)?.1)));
        }
        recent.as_ref().map(|(_, plan)| plan)
    }

    fn plan(&mut self, event: &Arc<Event>) -> Arc<Plan> {
        if let Some(known) = self.known_plan(event) {
            return Arc::clone(known);
        }
        let plan = Arc::new(self.new_plan(event));
        self.plans.insert(Arc::as_ptr(event) as usize, (Arc::downgrade(event), Arc::clone(&plan)));
        plan
    }

    /// Whether the event's plan has yet to be made, and depends on which spans its process has.
    pub(super) fn needs_catalog(&mut self, event: &Arc<Event>) -> bool {
        self.known_plan(event).is_none() && own_events::adds_to_span(event)
    }

    fn note_span(&mut self, name: &str) {
        self.known_spans.extend(self.globs.qualifiers_of(name).map(String::from));
    }

    pub(super) fn note_spans(&mut self, catalog: &[Listing]) {
        let spans = catalog.iter().filter(|listing| listing.kind == Some(EventKind::Span));
        spans.for_each(|span| self.note_span(&span.name));
    }

    fn replace_event(&mut self, event: &mut Arc<Event>) {
        if let Some(twin) = &self.plan(event).twin {
            *event = Arc::clone(twin);
        }
    }

    pub(super) fn frames(&mut self, frames: &mut [Frame]) {
        frames.iter_mut().for_each(|frame| self.replace_event(&mut frame.event));
    }

    /// Gives each listing the schema that its records will have.
    pub(super) fn catalog(&mut self, catalog: &mut [Listing]) {
        self.note_spans(catalog);
        for listing in catalog {
            let twin = Event::of_listing(listing).and_then(|event| self.new_plan(&event).twin);
            if let Some(twin) = twin {
                (listing.kind, listing.schema) = (twin.declared.kind, twin.schema().cloned());
            }
        }
    }

    /// Frees the plans of events that no longer exist.
    pub(super) fn free_unused(&mut self) {
        self.recent.clear();
        self.plans.retain(|_, (event, _)| event.strong_count() > 0);
    }

    /// Appends a payload as it may be shown. Returns false, and counts it, if it must be left out.
    fn payload(&mut self, plan: &Plan, bytes: &[u8], is_cut: bool, out: &mut Vec<u8>) -> bool {
        let is_done = match &plan.action {
            Action::Keep => {
                out.extend(bytes);
                true
            }
            Action::Rewrite(layout) if is_cut => {
                layout.rewrite_start(bytes, out, &mut self.findings);
                true
            }
            Action::Rewrite(layout) => layout.rewrite(bytes, out, &mut self.findings).is_ok(),
            Action::ReplaceText { after } => {
                let id = bytes.get(..*after);
                id.inspect(|id| out.extend([*id, plan::REDACTED_BYTES].concat())).is_some()
            }
            Action::LeaveOut => false,
        };
        self.findings.left_out += u64::from(!is_done);
        is_done
    }
}
