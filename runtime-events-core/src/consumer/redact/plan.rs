//! Decides once for each event what happens to its payloads.

use std::sync::Arc;

use super::{Redaction, own_events};
use crate::format::catalog::EventKind;
use crate::format::ocaml_ids::Numbering;
use crate::format::schema::reserved::REDACTED_TEXT;
use crate::model::{Event, Origin, RawWake};
use crate::payload::{FieldPath, Layout, Rules, UNNAMED};

pub(super) const REDACTED_BYTES: &[u8] = REDACTED_TEXT.as_bytes();

#[derive(Debug)]
pub(super) enum Action {
    Keep,
    Rewrite(Layout),
    /// For Eio, whose payloads have no schema: all is text after this many bytes.
    ReplaceText {
        after: usize,
    },
    /// The payloads cannot be decoded, so they may hold any field.
    LeaveOut,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) action: Action,
    /// The event that has the new schema, if there is one.
    pub(super) twin: Option<Arc<Event>>,
    /// Whether the payloads hold copies of other events' payloads.
    pub(super) is_wake: bool,
}

impl Redaction {
    pub(super) fn new_plan(&mut self, event: &Event) -> Plan {
        if event.kind() == EventKind::Span {
            self.note_span(event.name());
        }
        let (mut action, mut twin) = (self.action(event), None);
        if let Action::Rewrite(layout) = &action {
            match layout.rewritten_schema() {
                Some(schema) if event.schema() == Some(&schema) && !layout.redacts_whole() => {}
                Some(schema) => twin = Some(Arc::new(event.with_schema(&schema))),
                None => action = Action::LeaveOut,
            }
        }
        Plan { action, twin, is_wake: RawWake::is_event(event) }
    }

    fn action(&mut self, event: &Event) -> Action {
        if event.origin() != Origin::User || event.kind() == EventKind::Unit {
            return Action::Keep;
        }
        // A damaged catalog lacks the event, which is then named after its number.
        let is_undeclared = event.name() == event.address.fallback_name(Numbering::default());
        let Some(schema) = event.schema.as_ref().ok().filter(|_| !is_undeclared) else {
            return Action::LeaveOut;
        };
        if schema.as_bytes().is_empty() {
            // A span that is declared without fields should have no payload.
            return Action::LeaveOut;
        }
        let rules = self.rules(event, schema.named_fields().is_none());
        if let Some((field, after)) = own_events::eio_text(event) {
            let paths = [field, UNNAMED].map(FieldPath::of);
            return match rules.redacts_alias(&paths, &mut self.findings) {
                true => Action::ReplaceText { after },
                false => Action::Keep,
            };
        }
        Layout::new(schema, rules, &mut self.findings).map_or(Action::Keep, Action::Rewrite)
    }

    fn rules(&self, event: &Event, is_unnamed: bool) -> Rules {
        let rules = match own_events::adds_to_span(event) && !is_unnamed {
            true => self.globs.late_rules(event.name(), |span| self.known_spans.contains(span)),
            false => self.globs.rules(event.name(), is_unnamed),
        };
        let mut rules = own_events::with_exemptions(rules, event.name());
        if own_events::is_tracing_event(event) {
            rules.spared = &["level"];
        }
        rules
    }
}
