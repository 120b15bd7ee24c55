//! Warns about conditions that cannot match any event in the catalog.

use std::collections::HashSet;

use runtime_events::tools::{EventKind, Filter, Listing, Numbering, Reader, Runtime};

use super::condition::{Condition, Test};
use crate::failure::Result;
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

fn declared(reader: &mut Reader) -> Result<Vec<Listing>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for process in 0..reader.processes().len() {
        let is_new = |event: &Listing| seen.insert((event.name.clone(), event.kind, event.enabled));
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
    let Some(first) = candidates.first().map(|event| event.kind) else {
        let near = near_names::suggest(name, declared.iter().map(|event| event.name.as_str()));
        return Some(format!(
            "no event matches `{name}`, unless one is registered later; {}",
            near.as_deref().unwrap_or("`rte list` shows the names")
        ));
    };
    let needed = match condition.test {
        Test::Slow(_) | Test::Open(_) => Some(EventKind::Span),
        Test::Counter(..) => Some(EventKind::Int),
        Test::Fires | Test::Dies | Test::Exits => None,
    };
    candidates.retain(|event| event.kind.zip(needed).is_none_or(|(kind, needed)| kind == needed));
    if candidates.is_empty() {
        let (kind, form) = match first {
            Some(EventKind::Span) => ("a span", "> 10ms"),
            Some(EventKind::Int) => ("a counter", "> 100"),
            _ => ("neither a span nor a counter", "fires"),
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
