//! A copy of a process's history: its totals, its open async spans and its incidents.

mod fields;
mod incident;
mod picked;
mod wake;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(crate) use self::fields::fields_address;
use self::fields::fields_in;
pub use self::fields::{KeptFields, SHORTENED};
pub use self::incident::*;
pub use self::picked::SpanKey;
pub use self::wake::{KnownEvents, RawWake, WakeHop, WakerSpan};
use super::{Event, EventAddress};
use crate::format::history::key::KeyKind;
use crate::format::history::note::PRESENT;
use crate::format::history::parts::{Cause, Part, PartList, Step, first_word, kind, parts};
use crate::format::ring::FrameLabel;

/// The areas of a history that are to be copied.
#[derive(Clone, Copy, Debug, Default)]
pub struct HistoryAreas {
    pub totals: bool,
    pub open_spans: bool,
    pub incidents: bool,
}

impl HistoryAreas {
    pub const NONE: Self = Self { totals: false, open_spans: false, incidents: false };
    pub const ALL: Self = Self { totals: true, open_spans: true, incidents: true };
    pub const TOTALS: Self = Self { totals: true, ..Self::NONE };
    pub const OPEN_SPANS: Self = Self { open_spans: true, ..Self::NONE };
    pub const INCIDENTS: Self = Self { incidents: true, ..Self::NONE };
}

/// How many span instances found no room in each area.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refused {
    pub totals: u64,
    pub open_spans: u64,
    pub incidents: u64,
}

/// The instances of one event, with one key, that have ended since the process began.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// What an incident's steps call these totals.
    pub id: u32,
    pub(crate) event: u16,
    pub key_kind: KeyKind,
    pub key: String,
    pub count: u64,
    pub sum_ns: u128,
    /// The part of `sum_ns` that was inside other instances of the same span.
    pub repeated_ns: u64,
    pub max_ns: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub panicked: u64,
    /// Each bucket that is not empty, in order, with its count. In a running or killed process, the
    /// counts need not add up to exactly `count`.
    pub buckets: Vec<(u16, u64)>,
}

/// An async span that has not ended.
#[derive(Clone, Debug)]
pub struct OpenAsync<'a> {
    pub event: &'a Arc<Event>,
    pub instance: u64,
    /// The thread on which it began.
    pub tid: u32,
    pub begin_ns: u64,
    /// When its last poll ended, unless it is in its first.
    pub polled_ns: Option<u64>,
    /// The instance of an async parent.
    pub parent: Option<u64>,
    /// The event of a sync parent.
    pub sync_parent: Option<&'a Arc<Event>>,
    pub fields: Vec<KeptFields>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// The areas that this copy has. A recording may lack some that were asked for.
    pub areas: HistoryAreas,
    /// The field that the program has chosen as its key, or empty.
    pub key_field: String,
    pub refused: Refused,
    pub(crate) totals: Vec<Totals>,
    /// Lists of parts, which are decoded only on demand.
    pub(crate) open_spans: Vec<Box<[u64]>>,
    pub(crate) incidents: Vec<Box<[u64]>>,
    /// What to add to the times in those to get the reader's.
    pub(crate) shift_ns: i64,
    pub(crate) events: HashMap<EventAddress, Arc<Event>>,
}

/// The address of the span that a part is about, if it is about one.
pub(crate) fn span_address(part: Part<'_>) -> Option<EventAddress> {
    let label = match part.kind {
        kind::STEP | kind::OPEN => *part.rest.first()?,
        kind::FRAME => part.value,
        _ => return None,
    };
    Some(EventAddress::of_frame(FrameLabel(label)))
}

/// The address of an event that a part mentions in passing.
fn other_address(part: Part<'_>) -> Option<EventAddress> {
    let label = match part.kind {
        kind::CAUSE => {
            Cause::read(part).filter(|cause| cause.has(Cause::NAMES_SHORT_CALL))?.short_call.into()
        }
        kind::OPEN => {
            *part.rest.get(2).filter(|&&parent| parent >> 16 == 0 && parent & PRESENT != 0)?
        }
        _ => return None,
    };
    Some(EventAddress::of_frame(FrameLabel(label)))
}

/// The events that one list of parts refers to, without those of a wake inside it.
pub(crate) fn addresses_in(words: &[u64]) -> impl Iterator<Item = EventAddress> {
    let mut span = None;
    parts(words).flat_map(move |part| {
        span = span_address(part).or(span);
        let fields = span.and_then(|span| fields_address(part, span));
        span_address(part).or(fields).into_iter().chain(other_address(part))
    })
}

pub(crate) fn first_step(incident: &[u64]) -> Option<Step> {
    Step::read(parts(incident).next()?)
}

pub(crate) fn open_begin_ns(open_span: &[u64]) -> Option<u64> {
    parts(open_span).next()?.rest.get(1).copied()
}

impl Totals {
    pub(crate) fn address(&self) -> EventAddress {
        EventAddress::of_frame(FrameLabel::new(self.event % (1 << 13), 0))
    }
}

impl History {
    /// Each span's totals. Several may have the same event and key.
    pub fn totals(&self) -> impl Iterator<Item = (&Arc<Event>, &Totals)> {
        self.totals.iter().filter_map(|totals| Some((self.events.get(&totals.address())?, totals)))
    }

    /// The open async spans, oldest first.
    pub fn open_spans(&self) -> impl Iterator<Item = OpenAsync<'_>> {
        let mut oldest_first = Vec::from_iter(&self.open_spans);
        oldest_first.sort_by_cached_key(|words| open_begin_ns(words));
        oldest_first.into_iter().filter_map(|words| {
            let open = parts(words).next().filter(|part| part.kind == kind::OPEN)?;
            let (&[label, begin_ns, parent, polled_ns], span) =
                (open.rest.first_chunk()?, span_address(open)?);
            Some(OpenAsync {
                event: self.events.get(&span)?,
                instance: Some(FrameLabel(label).instance()).filter(|&instance| instance != 0)?,
                tid: open.value as u32,
                begin_ns: begin_ns.saturating_add_signed(self.shift_ns),
                polled_ns: (polled_ns != 0).then(|| polled_ns.saturating_add_signed(self.shift_ns)),
                parent: Some(FrameLabel(parent).instance()).filter(|&instance| instance != 0),
                sync_parent: other_address(open).and_then(|address| self.events.get(&address)),
                fields: parts(words)
                    .filter_map(|part| fields_in(part, span, &self.events))
                    .collect(),
            })
        })
    }

    pub fn has_incidents(&self) -> bool {
        !self.incidents.is_empty()
    }

    /// The incidents, oldest first. The first step of one may be a later step of another.
    pub fn incidents(&self) -> Vec<Incident> {
        let decode = |words| Incident::decode(words, &self.events, self.shift_ns);
        let mut incidents = Vec::from_iter(self.incidents.iter().filter_map(|words| decode(words)));
        incidents.sort_by_key(|incident| incident.steps[0].identity());
        incidents.dedup_by_key(|incident| incident.steps[0].identity());
        incidents
    }

    /// Leaves out the incidents and open spans whose begin and end `is_wanted` rejects.
    pub fn retain_periods(&mut self, is_wanted: impl Fn(u64, u64) -> bool) {
        let is_wanted = |begin_ns: u64, ns: u64| {
            let begin_ns = begin_ns.saturating_add_signed(self.shift_ns);
            is_wanted(begin_ns, begin_ns.saturating_add(ns))
        };
        self.open_spans
            .retain(|words| open_begin_ns(words).is_some_and(|ns| is_wanted(ns, u64::MAX)));
        let is_kept = |step: Step| is_wanted(step.begin_ns, step.duration_ns);
        self.incidents.retain(|words| first_step(words).is_some_and(is_kept));
    }

    /// The events that the copy refers to.
    pub(crate) fn addresses(&self) -> HashSet<EventAddress> {
        let mut addresses = HashSet::from_iter(self.totals.iter().map(Totals::address));
        let lists = self.open_spans.iter().chain(&self.incidents).map(|words| &**words);
        let wakes = lists.clone().flat_map(parts).filter(|part| part.kind == kind::WAKE);
        addresses.extend(lists.chain(wakes.map(|part| part.rest)).flat_map(addresses_in));
        addresses
    }

    /// Removes all that the copy has of the other events.
    pub(crate) fn retain(&mut self, is_wanted: impl Fn(&Event) -> bool) {
        self.events.retain(|_, event| is_wanted(event));
        self.totals.retain(|totals| self.events.contains_key(&totals.address()));
        for lists in [&mut self.open_spans, &mut self.incidents] {
            *lists =
                lists.iter().filter_map(|words| without_unknown(words, &self.events)).collect();
        }
    }
}

/// A list of parts without the spans and fields whose events are not in `events`. `None` if its
/// first span is among those, since what is left is then of no known importance.
fn without_unknown(
    words: &[u64],
    events: &HashMap<EventAddress, Arc<Event>>,
) -> Option<Box<[u64]>> {
    let first = span_address(parts(words).next()?).filter(|first| events.contains_key(first))?;
    let (mut kept, mut span, mut is_path_cut) = (Vec::new(), first, false);
    for part in parts(words) {
        span = span_address(part).unwrap_or(span);
        let is_known = |address| events.contains_key(&address);
        // The path ends above a step that is left out, and its cause is then not known.
        if part.kind == kind::STEP && !is_known(span) && !is_path_cut {
            let mut cause = PartList::<8>::new();
            Cause { flags: Cause::LOST, ..Cause::default() }.write(&mut cause);
            kept.extend(cause.words());
            is_path_cut = true;
        }
        is_path_cut &= part.kind != kind::AROUND;
        let is_wanted = match part.kind {
            kind::FRAME => is_known(span),
            kind::FIELDS => is_known(span) && fields_address(part, span).is_some_and(is_known),
            _ => true,
        };
        match part.kind {
            _ if !is_wanted || is_path_cut => {}
            kind::WAKE => {
                let inner = wake_without_unknown(part.rest, events);
                kept.push(first_word(kind::WAKE, part.value, inner.len()));
                kept.extend(inner);
            }
            _ => kept.extend(&words[part.range()]),
        }
    }
    Some(kept.into())
}

/// A wake without the fields of unknown events. Their frames stay, as the mark of a gap.
fn wake_without_unknown(words: &[u64], events: &HashMap<EventAddress, Arc<Event>>) -> Vec<u64> {
    let (mut span, is_known) = (None, |address: &_| events.contains_key(address));
    let kept = parts(words).filter(|&part| {
        span = span_address(part).or(span);
        let fields = span.filter(is_known).and_then(|span| fields_address(part, span));
        part.kind != kind::FIELDS || fields.as_ref().is_some_and(is_known)
    });
    kept.flat_map(|part| &words[part.range()]).copied().collect()
}
