//! What is typical of each span and key since its program began, by the histories' totals.

use std::rc::Rc;

use runtime_events::Value;
use runtime_events::tools::route::{MAX_KEY_BYTES, write_without_ids};
use runtime_events::tools::{Event, History, KeyKind, ProcessInfo};
use rustc_hash::FxHashMap;

use super::breakdown::FinishedSpan;
use super::payload::values;
use crate::aggregate::Sums;
use crate::explain::kind::route;
use crate::explain::role::{Role, place};
use crate::spans::{SpanEvent, named_fields};

/// Identifies the totals that the processes of a program share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TotalsKey {
    program: String,
    event_key: usize,
    pub kind: KeyKind,
    text: Vec<u8>,
}

/// The keys of a span, and the sum of their totals.
type AllKeys = (Vec<Rc<TotalsKey>>, Sums);

#[derive(Default)]
pub struct Lifetimes {
    sums: FxHashMap<Rc<TotalsKey>, Sums>,
    /// By program and event key.
    spans: FxHashMap<(String, usize), AllKeys>,
    /// By process, and by the id that its incidents use.
    keys: FxHashMap<(usize, u32), Rc<TotalsKey>>,
    /// By process, the field that it has chosen as its key.
    key_fields: FxHashMap<usize, String>,
    /// By event key, how many instances of any key have failed.
    failures: FxHashMap<usize, u64>,
}

impl Lifetimes {
    /// Only the failures are taken from a process that `is_whole`, since its records have the rest.
    pub fn add(&mut self, process: usize, info: &ProcessInfo, history: &History, is_whole: bool) {
        for (event, totals) in history.totals() {
            let failures = self.failures.entry(event.key()).or_default();
            *failures = failures.saturating_add(totals.failed).saturating_add(totals.panicked);
            if is_whole {
                continue;
            }
            let (program, text) = (info.program.clone(), totals.key.clone().into_bytes());
            let key =
                Rc::new(TotalsKey { program, event_key: event.key(), kind: totals.key_kind, text });
            let (keys, all) = self.spans.entry((info.program.clone(), event.key())).or_default();
            keys.extend((!self.sums.contains_key(&key)).then(|| Rc::clone(&key)));
            all.merge(&Sums::of(totals));
            self.sums.entry(Rc::clone(&key)).or_default().merge(&Sums::of(totals));
            self.keys.insert((process, totals.id), key);
        }
        self.key_fields.extend((!is_whole).then(|| (process, history.key_field.clone())));
    }

    pub fn failures(&self, event: &Event) -> u64 {
        self.failures.get(&event.key()).copied().unwrap_or(0)
    }

    /// The totals of all instances of `finished`'s span, whatever their keys.
    pub fn of_span(&self, finished: &FinishedSpan) -> Option<&Sums> {
        let span = (finished.thread.info.program.clone(), finished.event.event_key());
        self.spans.get(&span).map(|(_, all)| all)
    }

    /// The totals of the instances of `finished`'s span whose keys were past the limit.
    pub fn of_other_keys(&self, finished: &FinishedSpan) -> Option<&Sums> {
        let span = (finished.thread.info.program.clone(), finished.event.event_key());
        let other = self.spans.get(&span)?.0.iter().find(|key| key.kind == KeyKind::Other)?;
        self.sums.get(other)
    }

    /// The totals of each key of a span.
    pub fn of_keys(&self, program: &str, event: &SpanEvent) -> impl Iterator<Item = &Sums> {
        let keys = self.spans.get(&(program.into(), event.event_key())).map(|(keys, _)| keys);
        keys.into_iter().flatten().map(|key| &self.sums[key])
    }

    /// `tenant: acme`, if this is a value of the field that the process has chosen as its key.
    pub fn chosen_value(&self, process: usize, key: &TotalsKey) -> Option<String> {
        let field = self.key_fields.get(&process).filter(|_| key.kind == KeyKind::Field)?;
        Some(format!("{field}: {}", String::from_utf8_lossy(&key.text)))
    }

    /// The totals that have counted this instance, if they hold only instances with its key.
    pub fn of(&self, finished: &FinishedSpan) -> Option<(&Rc<TotalsKey>, &Sums)> {
        let process = finished.thread.process;
        let key_field = self.key_fields.get(&process)?;
        let found = match finished.kept.as_ref().filter(|kept| !kept.has_whole_fields) {
            Some(kept) => self.sums.get_key_value(self.keys.get(&(process, kept.totals))?),
            None => self.sums.get_key_value(&key_of(finished, key_field)),
        };
        found.filter(|(key, _)| key.kind != KeyKind::Other)
    }
}

/// How many instances took about `ns`.
pub fn count_near(sums: &Sums, ns: u64) -> u64 {
    let near = ns / 4 * 3..=(ns / 3).saturating_mul(4);
    let counts = sums.durations().filter(|(ns, _)| near.contains(ns)).map(|(_, count)| count);
    counts.fold(0, u64::saturating_add)
}

/// The key that the writer derives from the same fields. Where the writer cannot reach a field, no
/// totals have this key.
fn key_of(finished: &FinishedSpan, key_field: &str) -> TotalsKey {
    let (event, fields) = (&finished.event, values(&finished.breakdown.fields));
    let field = |wanted: &str| match named_fields(&fields)
        .find(|(name, _)| name.eq_ignore_ascii_case(wanted))?
        .1
    {
        Value::Text(text) => Some(text.trim_matches('"').to_owned()),
        number => Some(number.as_i128()?.to_string()),
    };
    let site = || fields.first().filter(|_| Role::of(event) == Role::Task).and_then(place);
    let (kind, found) = (field(key_field).map(|value| (KeyKind::Field, value)))
        .or_else(|| Some((KeyKind::SpawnSite, site()?)))
        .or_else(|| Some((KeyKind::Route, route(event.name(), &fields)?)))
        .or_else(|| Some((KeyKind::OtelName, field(Event::OTEL_NAME)?)))
        .unwrap_or_default();
    let mut text = Vec::new();
    match kind {
        KeyKind::Route => write_without_ids(found.as_bytes(), |bytes| text.extend(bytes)),
        _ => text = found.into_bytes(),
    }
    text.truncate(MAX_KEY_BYTES);
    TotalsKey {
        program: finished.thread.info.program.clone(),
        event_key: event.event_key(),
        kind,
        text,
    }
}
