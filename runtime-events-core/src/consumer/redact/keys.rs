//! Redacts the keys of a history's totals, which the writer made from fields.

use std::collections::HashMap;

use super::plan::Action;
use super::{Redaction, own_events};
use crate::format::history::key::{KeyKind, KeyPlan};
use crate::format::schema::reserved::REDACTED_TEXT;
use crate::model::{Event, History, Listing};

const HTTP_METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"];

/// What is redacted of the keys that an event's payloads make.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Secret {
    Nothing,
    AllButMethod,
    All,
}

impl Redaction {
    pub(super) fn keys(&mut self, history: &mut History, catalog: &[Listing]) {
        if history.totals.iter().all(|totals| totals.key.is_empty()) {
            return;
        }
        // Any span's key may have come from any late fields.
        let late = catalog.iter().filter_map(Event::of_listing).filter(own_events::adds_to_span);
        let late = Vec::from_iter(late.map(|event| self.secret_of(&event, &history.key_field)));
        let mut by_span = HashMap::new();
        for totals in history.totals.iter_mut().filter(|totals| !totals.key.is_empty()) {
            let own = *by_span.entry(totals.event).or_insert_with(|| {
                let event = history.events.get(&totals.address())?;
                Some(self.secret_of(event, &history.key_field))
            });
            let sources = late.iter().chain(&own).filter(|(kind, _)| *kind == totals.key_kind);
            // A key whose source is not known may be anything.
            let secret = sources.map(|&(_, secret)| secret).max().unwrap_or(Secret::All);
            let method = totals.key.split(' ').next().filter(|word| HTTP_METHODS.contains(word));
            totals.key = match (secret, method) {
                (Secret::Nothing, _) => continue,
                (Secret::AllButMethod, Some(method)) => format!("{method} {REDACTED_TEXT}"),
                _ => REDACTED_TEXT.into(),
            };
        }
    }

    fn secret_of(&mut self, event: &Event, key_field: &str) -> (KeyKind, Secret) {
        let key = KeyPlan::new(event.name(), &event.declared.schema, key_field);
        let secret = match self.new_plan(event).action {
            Action::Keep => Secret::Nothing,
            Action::Rewrite(layout) => {
                let is_changed = |&(field, _): &_| layout.changes_field(field);
                let has_method = key.fields().any(|(_, is_method)| is_method);
                let secrets = key.fields().filter(is_changed).map(|(_, is_method)| {
                    if has_method && !is_method { Secret::AllButMethod } else { Secret::All }
                });
                secrets.max().unwrap_or(Secret::Nothing)
            }
            Action::ReplaceText { .. } | Action::LeaveOut => Secret::All,
        };
        (key.kind, secret)
    }
}
