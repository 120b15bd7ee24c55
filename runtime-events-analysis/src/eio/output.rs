//! Names the spans of fibers, and hands their records to the span engine.

use std::sync::Arc;

use runtime_events::payload::Type;
use runtime_events::tools::{
    DerivedEvents, DerivedRecord, Event, LATE_FIELDS, MAX_NAME_BYTES, SpanStep, Thread,
};
use runtime_events::{EventPayload, Record};
use rustc_hash::FxHashMap;

/// How many names get a row of their own. Later ones share [`OTHER`].
const MAX_NAMES: usize = 4096;
const OTHER: &str = "(other)";

/// What the span engine is to do. A number is the instance of an async span, unless it is named.
pub enum Change<'a> {
    Record(Record<'a>),
    Rename(u64, &'a Arc<Event>),
    /// End the polls that are open in this ring, at a time that is not known.
    Interrupt {
        ring: usize,
    },
    /// The span's end, if it has one, will not be recognised.
    Lose(u64),
    /// The span is open, whatever the rings of other domains have lost.
    KeepOpen(u64),
}

/// Whether the spans of an event are wanted.
pub type Includes<'a> = &'a mut dyn FnMut(&Event) -> bool;

/// What the processes of one reading share.
pub struct Catalog {
    pub events: DerivedEvents,
    spans: FxHashMap<Box<str>, Arc<Event>>,
    fields: FxHashMap<&'static str, Arc<Event>>,
    record: DerivedRecord,
    last_instance: u64,
}

impl Catalog {
    pub fn new(events: DerivedEvents) -> Self {
        let (spans, fields, record) = Default::default();
        Self { events, spans, fields, record, last_instance: 0 }
    }
}

/// Takes what happens on one domain at one time.
pub struct Output<'a> {
    pub catalog: &'a mut Catalog,
    pub thread: &'a Thread,
    pub time_ns: u64,
    pub includes: Includes<'a>,
    pub apply: &'a mut dyn FnMut(Change<'_>),
}

impl Output<'_> {
    /// The event of the spans called `name`. It has another name if there was no room for this one.
    pub fn span_event(&mut self, name: &str) -> Arc<Event> {
        let Catalog { events, spans, .. } = self.catalog;
        let name = if name.is_empty() { "(unnamed)" } else { shortened(name) };
        if let Some(known) = spans.get(name) {
            return Arc::clone(known);
        }
        let name = if spans.len() < MAX_NAMES { name } else { OTHER };
        Arc::clone(spans.entry(name.into()).or_insert_with(|| events.span(name)))
    }

    /// The instance for a new span of `event`, unless its spans are not wanted.
    pub fn new_instance(&mut self, event: &Event) -> Option<u64> {
        (self.includes)(event).then(|| {
            self.catalog.last_instance += 1;
            self.catalog.last_instance
        })
    }

    pub fn step(&mut self, event: &Arc<Event>, instance: u64, step: SpanStep) {
        self.catalog.record.set_step(self.time_ns, instance, step);
        (self.apply)(Change::Record(self.catalog.record.record(event, self.thread)));
    }

    /// Adds a late field to a span. A field's name always has the same type.
    pub fn field<T: EventPayload>(&mut self, instance: u64, name: &'static str, value: T) {
        let Catalog { events, fields, record, .. } = self.catalog;
        let schema: [(_, Type); 1] = [(name, T::TYPE)];
        let event = fields.entry(name).or_insert_with(|| events.custom(LATE_FIELDS, &schema));
        if (self.includes)(event) {
            record.set_fields(self.time_ns, Some(instance), |payload| value.encode(payload));
            (self.apply)(Change::Record(record.record(event, self.thread)));
        }
    }
}

/// The start of a text that is kept for long.
pub fn shortened(text: &str) -> &str {
    (0..=text.len().min(MAX_NAME_BYTES)).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
