//! Decides which spans share a row in reports, and what each row is called.
//!
//! A row is an event, or one value of `otel.name` for that event. The reader has already given each
//! `tracing` callsite an event of its own.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::Event;
use runtime_events::{Record, Value};
use rustc_hash::FxHashMap;

/// How many rows an endless run keeps. Spans of later names are all called [`OTHER`].
const MAX_ROWS: usize = 1 << 14;
/// How many values of `otel.name` get a row for one event. Later values share the row [`OTHER`].
const MAX_OTEL_NAMES: usize = 256;
const OTHER: &str = "(other)";

/// The event of a span, and its row. Cloning it takes no atomic operation, as an `Arc` would.
#[derive(Clone)]
pub struct SpanEvent(Rc<Row>);

struct Row {
    key: usize,
    event_key: usize,
    event: Arc<Event>,
    otel_name: Option<Box<str>>,
    /// Whether `otel.name` has given some of the event's spans other rows.
    is_divided: Cell<bool>,
    /// How many events so far have this name, and how many have both this name and this module.
    namesakes: [Rc<Cell<u32>>; 2],
}

impl SpanEvent {
    /// A small number that identifies the row. It is unrelated to [`Event::key`].
    #[inline]
    pub fn key(&self) -> usize {
        self.0.key
    }

    /// [`Event::key`], with one pointer less to follow.
    #[inline]
    pub fn event_key(&self) -> usize {
        self.0.event_key
    }

    pub(crate) fn shared(&self) -> &Arc<Event> {
        &self.0.event
    }

    /// The row's name in reports. It gets longer if another event of the same name is read later.
    pub fn label(&self) -> Cow<'_, str> {
        let [with_module, with_line] = self.0.namesakes.each_ref().map(|count| count.get() > 1);
        self.label_with(with_module, with_line)
    }

    /// Whether `text` is the recorded name, or any label that the row may get.
    pub fn is_called(&self, text: &str) -> bool {
        let mut forms = [(false, false), (true, false), (true, true)].into_iter();
        text == self.name() || forms.any(|(module, line)| self.label_with(module, line) == text)
    }

    fn label_with(&self, with_module: bool, with_line: bool) -> Cow<'_, str> {
        let (name, module) = (self.name(), self.module());
        let callsite = match (with_module && self.is_tracing_span(), with_line) {
            (false, _) => Cow::from(name),
            (true, false) => format!("{module}::{name}").into(),
            (true, true) => format!("{module}::{name}:{}", self.line()).into(),
        };
        match &self.0.otel_name {
            Some(otel_name) => format!("{callsite} {otel_name}").into(),
            None => callsite,
        }
    }

    #[inline]
    pub(crate) fn has_otel_name(&self) -> bool {
        self.0.otel_name.is_some()
    }

    #[inline]
    pub(crate) fn is_divided(&self) -> bool {
        self.0.is_divided.get()
    }
}

impl Deref for SpanEvent {
    type Target = Event;

    #[inline]
    fn deref(&self) -> &Event {
        &self.0.event
    }
}

#[derive(Default)]
pub(crate) struct Rows {
    /// By event key. Holding an event keeps the reader from reusing its key for another name.
    by_event: Vec<Option<SpanEvent>>,
    by_otel_name: FxHashMap<usize, FxHashMap<Box<str>, SpanEvent>>,
    /// By name, and by name and module.
    namesakes: FxHashMap<(String, Option<String>), Rc<Cell<u32>>>,
    len: usize,
    is_endless: bool,
}

impl Rows {
    pub fn new(is_endless: bool) -> Self {
        Self { is_endless, ..Self::default() }
    }

    #[inline]
    pub fn of_event(&mut self, event: &Arc<Event>) -> SpanEvent {
        self.by_event.get(event.key()).cloned().flatten().unwrap_or_else(|| self.add_event(event))
    }

    /// The row for a span of `current`'s event, if `record` gives that span an `otel.name`.
    #[inline(never)]
    pub fn of_otel_name(&mut self, current: &SpanEvent, record: &Record<'_>) -> Option<SpanEvent> {
        self.of_otel_name_in(current, &record.value().ok()?)
    }

    /// The row for a span of `event` that has these payloads.
    pub fn of_fields(&mut self, event: &Arc<Event>, payloads: &[Value]) -> SpanEvent {
        let plain = self.of_event(event);
        let mut named = payloads.iter().rev().filter(|_| event.is_tracing_span());
        named.find_map(|value| self.of_otel_name_in(&plain, value)).unwrap_or(plain)
    }

    fn of_otel_name_in(&mut self, current: &SpanEvent, value: &Value) -> Option<SpanEvent> {
        let otel_name = value.get(Event::OTEL_NAME)?.as_str()?;
        let plain = self.of_event(&current.0.event);
        plain.0.is_divided.set(true);
        let is_full = self.is_full();
        let rows = self.by_otel_name.entry(plain.event_key()).or_default();
        let has_row = rows.contains_key(otel_name) || rows.len() < MAX_OTEL_NAMES && !is_full;
        let otel_name = if has_row { otel_name } else { OTHER };
        let row = rows.entry(otel_name.into()).or_insert_with(|| {
            self.len += 1;
            SpanEvent(Rc::new(Row {
                key: self.len - 1,
                event_key: plain.event_key(),
                event: Arc::clone(&plain.0.event),
                otel_name: Some(otel_name.into()),
                is_divided: Cell::new(true),
                namesakes: plain.0.namesakes.clone(),
            }))
        });
        Some(row.clone())
    }

    fn is_full(&self) -> bool {
        self.is_endless && self.len >= MAX_ROWS
    }

    #[cold]
    fn add_event(&mut self, event: &Arc<Event>) -> SpanEvent {
        let event =
            if self.is_full() { Arc::new(event.placeholder(OTHER)) } else { Arc::clone(event) };
        let namesakes = [None, Some(event.module().to_owned())].map(|module| {
            let count = self.namesakes.entry((event.name().into(), module)).or_default();
            count.set(count.get().saturating_add(1));
            Rc::clone(count)
        });
        let (key, event_key, is_divided) = (self.len, event.key(), Cell::new(false));
        self.len += 1;
        self.by_event.resize(self.by_event.len().max(event_key + 1), None);
        let row = Row { key, event_key, event, otel_name: None, is_divided, namesakes };
        self.by_event[event_key].insert(SpanEvent(Rc::new(row))).clone()
    }
}
