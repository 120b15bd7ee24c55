//! Why a condition may never hold, as far as a catalog tells.

use runtime_events::runtime::{Counter, Phase};
use runtime_events::tools::{EventKind, Filter, Reader, Runtime};

use super::condition::{Condition, Test};
use crate::failure::Result;
use crate::term::near_names;

/// More than any id in the ring's own vocabulary.
const VOCABULARY_IDS: u16 = 256;

struct Declared {
    name: String,
    kind: Option<EventKind>,
    is_off: bool,
}

/// A warning for each condition that the reader's processes cannot meet as they are now.
pub fn lint(
    conditions: &[Condition],
    reader: &mut Reader,
    filter: Option<&str>,
) -> Result<Vec<String>> {
    let declared = declared(reader)?;
    let on_events = conditions.iter().filter(|it| !matches!(it.test, Test::Dies | Test::Exits));
    Ok(on_events.filter_map(|condition| doubt(condition, &declared, filter)).collect())
}

fn declared(reader: &mut Reader) -> Result<Vec<Declared>> {
    let mut all = Vec::new();
    for process in 0..reader.processes().len() {
        let listed = reader.catalog(process)?.into_iter();
        all.extend(listed.map(|it| Declared {
            name: it.name,
            kind: it.kind,
            is_off: it.enabled == Some(false),
        }));
    }
    if reader.processes().iter().any(|process| process.info().runtime == Runtime::Ocaml) {
        let ids = 0..VOCABULARY_IDS;
        let phases = ids.clone().filter_map(Phase::from_id).map(|it| (it.name(), EventKind::Span));
        let counters = ids.filter_map(Counter::from_id).map(|it| (it.name(), EventKind::Int));
        all.extend(phases.chain(counters).map(|(name, kind)| Declared {
            name: name.into(),
            kind: Some(kind),
            is_off: false,
        }));
    }
    Ok(all)
}

fn doubt(condition: &Condition, declared: &[Declared], filter: Option<&str>) -> Option<String> {
    let name = &condition.name;
    let mut candidates: Vec<_> = declared.iter().filter(|it| condition.names(&it.name)).collect();
    let Some(first) = candidates.first().map(|it| it.kind) else {
        let near = near_names::suggest(name, declared.iter().map(|it| it.name.as_str()));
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
    candidates.retain(|it| it.kind.zip(needed).is_none_or(|(kind, needed)| kind == needed));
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
    candidates.retain(|it| filter.is_none_or(|globs| Filter(globs).includes(&it.name)));
    if candidates.is_empty() {
        return Some(format!("`--filter` leaves out `{name}`, so its condition cannot hold"));
    }
    let is_off = candidates.iter().all(|it| it.is_off);
    is_off.then(|| format!("`{name}` is switched off; `rte enable` turns it on"))
}
