//! Warns about conditions that cannot match any event in the catalog.

use std::collections::HashSet;

use runtime_events::tools::{
    EventKind, Filter, Listing, Measure, Numbering, Reader, Runtime, Schema, TypeNode, reserved,
};

use super::condition::{Condition, Test};
use crate::comparison::Relation;
use crate::failure::{Failure, Result};
use crate::term::near_names;

/// Returns a warning for each condition that the reader's processes cannot currently match.
pub fn lint(
    conditions: &[Condition],
    reader: &mut Reader,
    filter: Option<&str>,
) -> Result<Vec<String>> {
    let declared = declared(reader)?;
    let on_events = conditions.iter().filter(|condition| !condition.name.is_empty());
    Ok(on_events.filter_map(|condition| check(condition, &declared, filter)).collect())
}

/// Fails if a condition compares a value that `--redact` hides. Saving a file when it holds would
/// tell the value, and so would the line that spells the condition out.
pub fn refuse_redacted(conditions: &[Condition], reader: &Reader) -> Result {
    let Some(redaction) = reader.redaction() else { return Ok(()) };
    for Condition { name, test } in conditions {
        let Test::Counter(relation, _) = test else { continue };
        let mut of_runtime =
            [Numbering::Upstream, Numbering::OxCaml].into_iter().flat_map(Numbering::counter_names);
        if redaction.redacts(name, None) && !of_runtime.any(|counter| counter == name) {
            return Err(Failure::usage(format_args!(
                "cannot compare the value of `{name}`: `--redact` hides it; keep it with \
                 `--redact -{name}` at the end, or watch for '{name} fires'"
            )));
        } else if matches!(relation, Relation::Equal | Relation::Unequal)
            && name.contains(['*', '?'])
        {
            return Err(Failure::usage(format_args!(
                "cannot look for one value of `{name}`: `--redact` may hide it; \
                 write the event's whole name"
            )));
        }
    }
    Ok(())
}

fn declared(reader: &mut Reader) -> Result<Vec<Listing>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for process in 0..reader.processes().len() {
        let is_new =
            |event: &Listing| seen.insert((event.name.clone(), Role::of(event), event.enabled));
        all.extend(reader.catalog(process)?.into_iter().filter(is_new));
    }
    if reader.processes().iter().any(|process| process.info().runtime == Runtime::Ocaml) {
        // The numbering may not be known yet, so allow the names of each.
        for numbering in [Numbering::Upstream, Numbering::OxCaml] {
            let phases = numbering.phase_names().map(|name| (name, EventKind::Span));
            let counters = numbering.counter_names().map(|name| (name, EventKind::Int));
            for (name, kind) in phases.chain(counters) {
                all.push(Listing { name: name.into(), kind: Some(kind), ..Listing::default() });
            }
        }
    }
    Ok(all)
}

fn check(condition: &Condition, declared: &[Listing], filter: Option<&str>) -> Option<String> {
    let name = &condition.name;
    let mut candidates: Vec<_> =
        declared.iter().filter(|event| condition.matches_name(&event.name)).collect();
    let Some(first) = candidates.first().map(|event| Role::of(event)) else {
        let near = near_names::suggest(name, declared.iter().map(|event| event.name.as_str()));
        return Some(format!(
            "no event matches `{name}`, unless one is registered later; {}",
            near.as_deref().unwrap_or("`rte list` shows the names")
        ));
    };
    let is_hidden = |event: &&&Listing| {
        Role::of(event) == Role::Redacted && condition.comparison(&event.name, false).is_some()
    };
    if let Some(Listing { name, .. }) = candidates.iter().find(is_hidden) {
        return Some(format!("`--redact` hides the value of `{name}`, so it cannot be compared"));
    }
    candidates.retain(|event| can_hold(condition, event));
    if candidates.is_empty() {
        let (kind, form) = match first {
            Role::Span => ("a span", "> 10ms"),
            Role::Counter => ("a counter", "> 100"),
            Role::Duration => ("a `Duration`, which only its full name matches", "> 10ms"),
            Role::IntId => ("an id", "= 7"),
            Role::Redacted | Role::Other | Role::Unknown => {
                ("neither a span nor a counter", "fires")
            }
        };
        return Some(format!(
            "`{name}` is {kind}, so this condition cannot hold; write one like '{name} {form}'"
        ));
    }
    candidates.retain(|event| filter.is_none_or(|globs| Filter(globs).includes(&event.name)));
    if candidates.is_empty() {
        return Some(format!("`--filter` leaves out `{name}`, so its condition cannot hold"));
    }
    let is_off = candidates.iter().all(|event| event.enabled == Some(false));
    is_off.then(|| format!("`{name}` is switched off; `rte enable` turns it on"))
}

/// What decides which conditions an event can meet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Span,
    Counter,
    Duration,
    IntId,
    Redacted,
    Other,
    /// An OCaml program's event, until one of its records has been read.
    Unknown,
}

impl Role {
    fn of(event: &Listing) -> Self {
        let whole = event.schema.as_ref().and_then(|schema| schema.nodes().first());
        let is_redacted =
            matches!(whole, Some(TypeNode::Enum(name, _)) if &**name == reserved::REDACTED);
        match (event.kind, event.schema.as_ref().and_then(Schema::measure)) {
            (None, _) => Self::Unknown,
            (Some(EventKind::Span), _) => Self::Span,
            _ if is_redacted => Self::Redacted,
            (Some(EventKind::Int), _) if event.meaning.is_id => Self::IntId,
            _ if event.meaning.is_id => Self::Other,
            (Some(EventKind::Int), _) | (_, Some(Measure::F32 | Measure::F64)) => Self::Counter,
            (_, Some(Measure::Duration)) => Self::Duration,
            _ => Self::Other,
        }
    }
}

fn can_hold(condition: &Condition, event: &Listing) -> bool {
    match (Role::of(event), condition.test) {
        (Role::Unknown, _) | (_, Test::Fires) | (Role::Span, Test::Slow(_) | Test::Open(_)) => true,
        (Role::Counter | Role::IntId, Test::Counter(..)) | (Role::Duration, Test::Slow(_)) => {
            condition.comparison(&event.name, event.meaning.is_id).is_some()
        }
        _ => false,
    }
}
