//! Builds a tree of every span, beside `explain`, which says what is a request and what is slow.

mod incidents;
mod links;
mod open;
mod ranked;
mod store;
mod tops;

use std::rc::Rc;

use runtime_events::tools::{Item, OpenAsync, RawWake, Reader, StackSample, Thread};
use runtime_events::{Error, Record, RecordKind};

use self::links::Links;
pub use self::links::{CLIENT, SERVER, call_id};
use self::open::{Handle, OpenNodes};
pub use self::store::{Held, Store};
use self::tops::Tops;
use super::node::Suspension;
use crate::Explain;
use crate::collections::ByKey;
use crate::coverage::Coverage;
use crate::overview::lean_stacks::LentFields;
use crate::periods::ProcessWindow;
use crate::records::is_event;
use crate::spans::{KeptIncident, OpenSpans, Outcome, Picked, Span, SpanSink};

/// A shorter time between two polls is not worth a row.
pub const NOTABLE_WAIT_NS: u64 = 100_000;
/// At twice this many polls, a span keeps its longest.
const KEPT_POLLS: usize = 128;
/// Fewer polls than this take too little memory to matter.
const FEW_POLLS: usize = 8;
/// Past this many, the unfinished spans of threads that have ended do not wait for their process.
const MAX_UNFINISHED: usize = 1 << 19;

#[derive(Default)]
pub struct Trees {
    pub lent_fields: LentFields,
    explain: Explain,
    open: OpenNodes,
    links: Links,
    tops: Tops,
    /// By event key.
    uses: ByKey<Use>,
    /// Unfinished async spans come outermost first, but a child must join its parent before that ends.
    unfinished: Vec<Handle>,
}

/// What an event is to a tree.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Row,
    Link,
    Hidden,
}

impl Trees {
    pub(super) fn into_parts(self) -> (Explain, Store) {
        (self.explain, self.tops.finish())
    }

    fn event(&mut self, record: &Record<'_>, around: &[Span]) {
        let event = record.event();
        let usage = *self.uses.get_or_insert_with(event.key(), || match event.name() {
            "span.link" => Use::Link,
            _ if RawWake::is_event(event) || Explain::is_metric(event) => Use::Hidden,
            _ => Use::Row,
        });
        let Some(handle) = around.last().and_then(|innermost| self.open.find(innermost)) else {
            return;
        };
        match usage {
            Use::Row => self.open.add_event(handle, record),
            Use::Link => self.links.add_spawn(record, handle, &self.open),
            Use::Hidden => {}
        }
    }

    fn add_poll(&mut self, poll: &Span, around: &[Span], wake: Wake) {
        let Some(handle) = self.open.find(poll) else { return };
        let Some(open) = self.open.get_mut(handle) else { return };
        let is_over = poll.outcome.is_measured() && !poll.was_held;
        let since_ns =
            open.polled_ns.replace(if poll.was_held { poll.begin_ns } else { poll.end_ns });
        let is_explained = std::mem::take(&mut open.has_waiting_child);
        let node = open.node();
        node.facts.is_on_thread |= poll.outcome == Outcome::Unfinished;
        node.facts.active_ns =
            node.facts.active_ns.max(if is_over { poll.end_ns } else { poll.begin_ns });
        if !poll.was_held {
            node.polls.push((poll.begin_ns, poll.duration_ns()));
        }
        let (wake, scheduled_ns) = wake;
        let begin_ns = since_ns.or(wake.as_ref().map(|wake| wake.first().begin_ns()));
        let begin_ns = begin_ns.unwrap_or(poll.begin_ns).min(poll.begin_ns);
        if wake.is_some() || !is_explained && poll.begin_ns - begin_ns >= NOTABLE_WAIT_NS {
            let (end_ns, polled_ns) = (poll.begin_ns, Some(poll.end_ns));
            node.suspensions.push(Suspension { begin_ns, end_ns, polled_ns, scheduled_ns, wake });
        }
        let count = node.polls.len().max(node.suspensions.len());
        if count >= 2 * KEPT_POLLS {
            node.keep_longest(KEPT_POLLS);
        }
        if count >= FEW_POLLS {
            self.open.weigh(handle);
        }
        if let Some((since_ns, outer)) = since_ns.zip(around.last())
            && since_ns <= outer.begin_ns
            && let Some(outer) = self.open.find(outer).and_then(|outer| self.open.get_mut(outer))
        {
            outer.has_waiting_child = true;
        }
    }

    fn end_unfinished(&mut self) {
        let mut handles = std::mem::take(&mut self.unfinished);
        handles.sort_by_key(|&handle| self.open.get(handle).map(|open| open.depth));
        handles.into_iter().rev().for_each(|handle| self.tops.end(handle, &mut self.open));
    }
}

/// The wake that caused a poll, and the time from it to the poll.
type Wake = (Option<Rc<RawWake>>, Option<u64>);

impl<E: From<Error>> SpanSink<E> for Trees {
    const NEEDS_INCIDENTS: bool = true;
    const APPLIES_WINDOW: bool = true;
    const APPLIES_WHERE: bool = true;

    fn picked(&mut self, picked: &Picked) {
        self.tops.store.picked = Some(picked.clone());
        SpanSink::<E>::picked(&mut self.explain, picked);
    }

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.tops.windows.set(process, window);
        SpanSink::<E>::window(&mut self.explain, process, window);
    }

    #[inline]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        if let Item::Record(record) = item
            && is_event(record)
        {
            self.event(record, around);
        }
        self.explain.item(item, around)
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        self.explain.sampled(thread, sample, around)
    }

    #[inline]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        SpanSink::<E>::begin(&mut self.explain, record, thread, span, around);
        let Some(handle) = self.open.find_or_add(thread, span, around) else { return };
        if record.kind() == RecordKind::Begin {
            self.tops.note_begin(thread, span);
            self.links.join_spawner(thread, span, handle, &mut self.open);
            if record.has_payload() {
                self.open.add_fields(handle, record, self.explain.is_request(span));
                self.links.note_call(handle, &mut self.open);
            }
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        SpanSink::<E>::late_fields(&mut self.explain, record, span);
        if let Some(handle) = self.open.find(span) {
            self.open.add_fields(handle, record, self.explain.is_request(span));
            self.links.note_call(handle, &mut self.open);
        }
    }

    #[inline]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        let wake = self.explain.wake_of(poll);
        if poll.partial {
            self.open.find_or_add(thread, poll, around);
        }
        self.add_poll(poll, around, wake);
        self.explain.poll(thread, poll, around)
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        SpanSink::<E>::span(&mut self.explain, thread, span, around)?;
        let known = self.explain.take_last();
        let Some(handle) = self.open.find_or_add(thread, span, around) else { return Ok(()) };
        self.open.end(handle, thread, span, known);
        let end_ns = self.tops.windows.end_ns(thread.process);
        if span.outcome == Outcome::Unfinished || (span.begin_ns..span.end_ns).contains(&end_ns) {
            self.lent_fields
                .set(self.open.get(handle).map(|open| (span.id, open.node.field_values())));
        }
        if span.outcome == Outcome::Unfinished || span.outcome == Outcome::Lost && span.is_async() {
            self.unfinished.push(handle);
            if self.unfinished.len() >= MAX_UNFINISHED {
                self.end_unfinished();
            }
        } else {
            self.links.answer_call(handle, &self.open);
            self.tops.end(handle, &mut self.open);
        }
        Ok(())
    }

    fn noted(&mut self, span: &Span, note: &OpenAsync<'_>) {
        SpanSink::<E>::noted(&mut self.explain, span, note);
        self.open.add_note(span, note);
    }

    fn kept(&mut self, incident: &KeptIncident) -> Result<(), E> {
        SpanSink::<E>::kept(&mut self.explain, incident)?;
        let node = incidents::tree(incident, self.explain.take_last(), &mut self.open.pool);
        self.tops.store.add_incident(node, incident.is_whole_in_rings);
        Ok(())
    }

    fn covered(&mut self, process: usize, coverage: &Coverage) {
        SpanSink::<E>::covered(&mut self.explain, process, coverage);
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, is_first_time: bool) {
        SpanSink::<E>::evicted(&mut self.explain, thread, span, is_first_time);
        if let Some(open) = self.open.find(span).and_then(|handle| self.open.remove(handle)) {
            self.open.pool.give(open.node);
        }
    }

    #[inline]
    fn alarm_ns(&self) -> u64 {
        SpanSink::<E>::alarm_ns(&self.explain)
    }

    fn alarm(&mut self, time_ns: u64, open: &OpenSpans) -> Result<(), E> {
        self.explain.alarm(time_ns, open)
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        self.end_unfinished();
        self.open.forget(process);
        self.explain.closed(process, reader, open)
    }
}
