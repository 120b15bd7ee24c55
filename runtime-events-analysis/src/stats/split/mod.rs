//! Divides the rows of `stats` by a field's value, by call path, or by both.
//!
//! An instance or an event has its own value of the field, or else that of the nearest span around
//! it that has one. Each counts exactly once, so the parts of a row add up to the row.

mod durations;
mod open;
mod paths;
mod report;
mod values;

use std::mem;
use std::rc::Rc;

use runtime_events::tools::{Event, EventKind, Item, Thread};
use runtime_events::{Record, RecordKind};

use self::durations::Tally;
use self::open::{Family, Held, Open};
pub use self::paths::{MAX_DEPTH, MAX_PATHS};
use self::paths::{Paths, ROOT, UNKNOWN};
pub use self::report::{ByField, Divided, Figures, PathRow, Report, Rest, Times, ValueRow};
use self::values::{Group, Row, Values};
use crate::by_field::Field;
use crate::collections::ByKey;
use crate::records::is_event;
use crate::spans::{Span, SpanEvent, SpanSink};

/// Past this many tallies in open spans, an instance takes the value that is known when it ends.
const MAX_HELD: usize = 1 << 18;

/// The analysis behind `stats --by` and `stats --tree`. It shares a pass with `Stats`.
#[derive(Default)]
pub struct Split {
    field: Option<Rc<dyn Field>>,
    paths: Option<Paths>,
    family: Family,
    values: Values,
    held: usize,
    /// By row, and by event key.
    spans: ByKey<SpanEvent>,
    event_names: ByKey<String>,
}

impl Split {
    pub fn new(field: Option<Rc<dyn Field>>, by_path: bool) -> Self {
        Self { field, paths: by_path.then(Paths::default), ..Self::default() }
    }

    fn value_in(&self, owner: &str, record: &Record<'_>) -> Option<Group> {
        let field = self.field.as_ref().filter(|_| record.has_payload())?;
        field.text_in(owner, &record.value().ok()?).map(|text| Group::Value(text.into()))
    }

    /// The state of a span, which is new if its begin was not read.
    fn state(&mut self, process: usize, span: &Span, around: &[Span]) -> Rc<Open> {
        self.family
            .open((process, span.id))
            .unwrap_or_else(|| self.open(process, span, around, true))
    }

    fn open(
        &mut self,
        process: usize,
        span: &Span,
        around: &[Span],
        lacks_begin: bool,
    ) -> Rc<Open> {
        let parent = span.parent.and_then(|id| match around.split_last() {
            Some((outer, around)) if outer.id == id => Some(self.state(process, outer, around)),
            _ => self.family.open_or_ended((process, id)),
        });
        // Only its begin says what spawned an async span.
        let may_have_parent = span.parent.is_some() || lacks_begin && span.is_async();
        let mut open = Open::default();
        (open.lacks_begin, open.lacks_parent) = (lacks_begin, parent.is_none() && may_have_parent);
        open.may_change = self.field.is_some()
            || span.event.is_tracing_span()
            || parent.as_ref().is_some_and(|parent| parent.may_change);
        open.parent.replace(parent);
        self.place(&open, &span.event);
        let open = Rc::new(open);
        if let Some(namesake) = self.family.insert((process, span.id), Rc::clone(&open)) {
            self.release(&namesake);
        }
        open
    }

    /// Gives a span its node. If it or a caller has been renamed, what it holds moves with it.
    fn place(&mut self, open: &Open, event: &SpanEvent) {
        let Some(paths) = &mut self.paths else { return };
        let start = if open.lacks_parent { UNKNOWN } else { ROOT };
        let new = paths.child(open.parent().map_or(start, |parent| parent.node.get()), event);
        let (old, mut held) = (open.node.replace(new), open.held.borrow_mut());
        if old == new {
            return;
        }
        self.held -= held.len();
        for (mut row, tally) in mem::take(&mut *held) {
            if let Row::Span(node) = &mut row {
                *node = paths.moved(*node, old, new).unwrap_or(*node);
            }
            held.entry(row).or_default().merge(&tally);
        }
        self.held += held.len();
    }

    /// Ends a span, which adds to its row if it `counts`.
    fn end(&mut self, process: usize, span: &Span, around: &[Span], counts: bool) {
        let open = self.state(process, span, around);
        self.family.remove((process, span.id));
        self.place(&open, &span.event);
        let own = counts.then(|| self.tally(&open, span));
        let may_have_fields = span.event.schema().is_some() || span.event.is_tracing_span();
        let is_in_doubt =
            open.lacks_parent || (open.lacks_begin || span.partial) && may_have_fields;
        if is_in_doubt && self.field.is_some() {
            open.group.replace(Some(open.known_group()));
        }
        self.release(&open);
        if let Some((row, tally)) = own {
            self.add(open.holder().as_ref(), row, &tally);
        }
    }

    fn tally(&mut self, open: &Open, span: &Span) -> (Row, Tally) {
        let mut tally = Tally::default();
        tally.add(span);
        if self.paths.is_none() {
            self.spans.get_or_insert_with(span.event.key(), || span.event.clone());
            return (Row::Span(span.event.key()), tally);
        }
        // A path has all of its time, even if a span of the same name is further out.
        let (node, is_measured) = (open.node.get(), span.outcome.is_measured());
        let ns = if is_measured { span.duration_ns() } else { open.recursive_ns.get() };
        match open.parent().filter(|outer| outer.node.get() == node && !outer.has_ended.get()) {
            Some(outer) => {
                outer.recursive_ns.set(outer.recursive_ns.get().saturating_add(ns));
                (tally.total_ns, tally.busy_ns, tally.allocated_bytes) = (0, None, None);
            }
            None => {
                tally.total_ns = ns.into();
                tally.busy_ns = span.busy_ns().filter(|_| is_measured);
                tally.allocated_bytes = span.allocated_bytes.filter(|_| is_measured);
            }
        }
        (Row::Span(node), tally)
    }

    /// Marks a span as ended, and passes on what it holds.
    fn release(&mut self, open: &Rc<Open>) {
        open.has_ended.set(true);
        if open.group.borrow().is_some() {
            open.parent.take();
        }
        let (holder, mut held): (_, Held) = (open.holder(), open.held.take());
        // Adding the smaller to the larger keeps deep nesting cheap.
        if let Some(holder) = holder.as_ref().filter(|holder| holds(holder))
            && holder.held.borrow().len() < held.len()
        {
            held = holder.held.replace(held);
        }
        self.held -= held.len();
        held.iter().for_each(|(&row, tally)| self.add(holder.as_ref(), row, tally));
    }

    fn add(&mut self, holder: Option<&Rc<Open>>, row: Row, tally: &Tally) {
        let group = match holder {
            Some(holder) if holds(holder) => {
                let mut held = holder.held.borrow_mut();
                let is_new = !held.contains_key(&row);
                if !is_new || self.held < MAX_HELD {
                    self.held += usize::from(is_new);
                    return held.entry(row).or_default().merge(tally);
                }
                holder.known_group()
            }
            Some(holder) if self.field.is_some() => holder.known_group(),
            _ => Group::Absent,
        };
        self.values.add(row, &group, tally);
    }

    fn event(&mut self, record: &Record<'_>, around: &[Span]) {
        let (key, tally) = (record.event().key(), Tally { count: 1, ..Tally::default() });
        self.event_names.get_or_insert_with(key, || record.name().into());
        if let Some(group) = self.value_in(record.name(), record) {
            return self.values.add(Row::Event(key), &group, &tally);
        }
        let process = record.thread().process;
        let holder = around.split_last().map(|(span, around)| self.state(process, span, around));
        self.add(holder.as_ref(), Row::Event(key), &tally);
    }
}

fn holds(span: &Open) -> bool {
    span.may_change && !span.has_ended.get()
}

/// A counter is a level of the whole program, and belongs to no request.
fn is_counter(event: &Event) -> bool {
    event.kind() == EventKind::Int && !event.is_id()
}

impl<E> SpanSink<E> for Split {
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        if let Item::Record(record) = item
            && self.field.is_some()
            && is_event(record)
            && !is_counter(record.event())
            && record.thread().prelude.is_none()
        {
            self.event(record, around);
        }
        Ok(())
    }

    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        if record.kind() == RecordKind::Begin {
            let open = self.open(thread.process, span, around, false);
            open.group.replace(self.value_in(span.name(), record));
        } else {
            self.state(thread.process, span, around);
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        let open = self.state(record.thread().process, span, &[]);
        self.place(&open, &span.event);
        if let Some(group) = self.value_in(span.name(), record) {
            open.group.replace(Some(group));
        }
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        self.end(thread.process, span, around, true);
        Ok(())
    }

    fn outside_window(&mut self, thread: &Thread, span: &Span) {
        self.end(thread.process, span, &[], false);
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, _: bool) {
        if let Some(open) = self.family.open((thread.process, span.id)) {
            // Its field may be yet to come.
            open.group.replace(self.field.is_some().then(|| open.known_group()));
            self.end(thread.process, span, &[], false);
        }
    }
}
