//! A span instance with all that happened inside it. Payloads stay encoded, since few are shown.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::Value;
use runtime_events::tools::{Event, KeptFields, RawWake, Thread, WakeHop};

use crate::explain::{Candidate, Purpose};
use crate::spans::{Outcome, Span, SpanEvent};

/// A weight measures memory, in units of about one row. A payload weighs one for this many bytes.
const BYTES_PER_WEIGHT: usize = 128;
/// The payloads of one span's fields. Past this many, the oldest after the begin's gives way.
const MAX_FIELD_RECORDS: usize = 16;
const MAX_CANDIDATES: usize = 64;
const MAX_SPARE_NODES: usize = 4096;

/// A payload, whose bytes are in its node.
#[derive(Clone)]
pub struct Mark {
    pub event: Arc<Event>,
    pub time_ns: u64,
    pub bytes: Range<u32>,
    pub is_cut: bool,
}

/// Children of one name, of which only the sum is left.
#[derive(Clone)]
pub struct Merged {
    pub event: SpanEvent,
    pub begin_ns: u64,
    pub calls: u64,
    pub ns: u64,
    pub longest_ns: u64,
}

/// The time between two polls, while no child was waiting.
#[derive(Clone)]
pub struct Suspension {
    pub begin_ns: u64,
    pub end_ns: u64,
    /// When the poll after it ended. `None` if none came.
    pub polled_ns: Option<u64>,
    /// The time from the wake to that poll, if the program records it.
    pub scheduled_ns: Option<u64>,
    pub wake: Option<Rc<RawWake>>,
}

/// What few nodes have.
#[derive(Clone, Default)]
pub struct Rare {
    /// For a call to another service, the request that served it. That may end after the call.
    pub remote: Option<Rc<OnceCell<Rc<Node>>>>,
    /// For the last step of an incident, the wake that ended its longest wait.
    pub kept_wake: Vec<WakeHop>,
    /// For the first step of an incident, the outermost span around it.
    pub inside: Option<String>,
    pub merged: Vec<Merged>,
    /// Those of this span and the spans inside it that `explain` kept.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub id: u64,
    pub instance: Option<u64>,
    pub begin_ns: u64,
    pub end_ns: u64,
    /// The last time at which anything was recorded in it, at any depth.
    pub active_ns: u64,
    pub purpose: Option<Purpose>,
    /// Whether it, or a span inside it, lacks records.
    pub partial: bool,
    pub is_spawned: bool,
    /// Whether `explain` kept this very span when it ended.
    pub was_candidate: bool,
    /// Whether it is from the history.
    pub is_kept: bool,
    /// Whether its thread was inside it, or inside a span in it, when the records end.
    pub is_on_thread: bool,
    /// How many spans and events are inside it, with those that were left out.
    pub inner: u64,
    pub children_weight: usize,
    /// The number of levels below it.
    pub height: u32,
}

#[derive(Clone)]
pub struct Node {
    pub event: SpanEvent,
    pub thread: Rc<Thread>,
    pub outcome: Outcome,
    pub facts: Facts,
    pub fields: Vec<Mark>,
    pub events: Vec<Mark>,
    pub bytes: Vec<u8>,
    /// The begin and the duration of each.
    pub polls: Vec<(u64, u64)>,
    pub suspensions: Vec<Suspension>,
    pub children: Vec<Rc<Node>>,
    pub rare: Option<Box<Rare>>,
}

impl Node {
    pub fn new(event: &SpanEvent, thread: &Rc<Thread>) -> Self {
        let (facts, fields, events, bytes, polls, suspensions, children, rare) = Default::default();
        let (event, thread, outcome) = (event.clone(), Rc::clone(thread), Outcome::Unfinished);
        Self {
            event,
            thread,
            outcome,
            facts,
            fields,
            events,
            bytes,
            polls,
            suspensions,
            children,
            rare,
        }
    }

    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.facts.end_ns.saturating_sub(self.facts.begin_ns)
    }

    #[inline]
    pub fn own_weight(&self) -> usize {
        let rare_weight = self.rare.as_ref().map_or(0, |rare| 1 + rare.merged.len());
        let rows = self.events.len() + self.suspensions.len() + self.polls.len() / 8;
        1 + rows + rare_weight + self.bytes.len() / BYTES_PER_WEIGHT
    }

    #[inline]
    pub fn weight(&self) -> usize {
        self.own_weight() + self.facts.children_weight
    }

    pub fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub fn merged(&self) -> &[Merged] {
        self.rare.as_ref().map_or(&[], |rare| &rare.merged)
    }

    pub fn remote(&self) -> Option<&Rc<Node>> {
        self.rare.as_ref()?.remote.as_ref()?.get()
    }

    pub fn is_task(&self) -> bool {
        self.event.name() == "tokio.task"
    }

    /// Whether it, or a span inside it, may still become a finding.
    #[inline]
    pub fn is_candidate(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.candidates.iter().any(Candidate::is_kept))
    }

    /// For a span that `explain` kept when it ended. Its own entry was then added last.
    pub fn is_candidate_itself(&self) -> bool {
        self.rare.as_ref().and_then(|rare| rare.candidates.last()).is_some_and(Candidate::is_kept)
    }

    #[cold]
    pub fn add_candidates(&mut self, more: &[Candidate]) {
        let all = &mut self.rare().candidates;
        all.retain(Candidate::is_kept);
        all.extend(more.iter().filter(|candidate| candidate.is_kept()).cloned());
        all.drain(..all.len().saturating_sub(MAX_CANDIDATES));
    }

    /// Takes what the engine knows of the span.
    #[inline]
    pub fn end(&mut self, span: &Span) {
        if self.event.key() != span.event.key() {
            self.event = span.event.clone();
        }
        let facts = &mut self.facts;
        (facts.begin_ns, facts.end_ns, self.outcome) = (span.begin_ns, span.end_ns, span.outcome);
        facts.instance = span.async_info.map(|info| info.instance);
        facts.partial |= span.partial;
        facts.is_on_thread |= span.outcome == Outcome::Unfinished && !span.is_async();
        let last_ns = if span.outcome.is_measured() { span.end_ns } else { span.begin_ns };
        facts.active_ns = facts.active_ns.max(last_ns);
    }

    #[inline]
    pub fn mark(&mut self, event: &Arc<Event>, time_ns: u64, bytes: &[u8]) -> Mark {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        let bytes = start..self.bytes.len() as u32;
        Mark { event: Arc::clone(event), time_ns, bytes, is_cut: false }
    }

    #[inline]
    pub fn add_fields(&mut self, event: &Arc<Event>, bytes: &[u8], is_cut: bool) {
        if self.fields.len() >= MAX_FIELD_RECORDS {
            let same = self.fields.iter().position(|known| Arc::ptr_eq(&known.event, event));
            self.fields.remove(same.unwrap_or(1));
            self.pack();
        }
        let mark = Mark { is_cut, ..self.mark(event, 0, bytes) };
        self.fields.push(mark);
    }

    /// Adds fields from the history, before any that the rings still had.
    pub fn add_kept_fields(&mut self, kept: &[KeptFields]) {
        for fields in kept.iter().rev() {
            if !self.fields.iter().any(|known| Arc::ptr_eq(&known.event, &fields.event)) {
                let mark = self.mark(&fields.event, 0, &fields.bytes);
                self.fields.insert(0, Mark { is_cut: fields.is_cut, ..mark });
            }
        }
    }

    /// Frees the bytes of the payloads that were dropped.
    pub fn pack(&mut self) {
        let old = std::mem::take(&mut self.bytes);
        for Mark { bytes, .. } in self.fields.iter_mut().chain(&mut self.events) {
            let start = self.bytes.len() as u32;
            self.bytes.extend_from_slice(&old[bytes.start as usize..bytes.end as usize]);
            *bytes = start..self.bytes.len() as u32;
        }
    }

    pub fn bytes_of(&self, mark: &Mark) -> &[u8] {
        &self.bytes[mark.bytes.start as usize..mark.bytes.end as usize]
    }

    pub fn field_values(&self) -> Vec<Value> {
        let decode =
            |mark: &Mark| KeptFields::decode(&mark.event, self.bytes_of(mark), mark.is_cut);
        self.fields.iter().filter_map(decode).collect()
    }
}

/// Reuses the nodes of the trees that were not kept, so that a span costs no allocation.
#[derive(Default)]
pub struct Pool {
    spare: Vec<Rc<Node>>,
    last_id: u64,
}

impl Pool {
    #[inline]
    pub fn take(&mut self, event: &SpanEvent, thread: &Rc<Thread>) -> Rc<Node> {
        let mut shared = self.spare.pop().unwrap_or_else(|| Rc::new(Node::new(event, thread)));
        let node = Rc::make_mut(&mut shared);
        self.last_id += 1;
        node.facts = Facts { id: self.last_id, ..Facts::default() };
        (node.event, node.thread) = (event.clone(), Rc::clone(thread));
        shared
    }

    pub fn give(&mut self, mut shared: Rc<Node>) {
        let Some(node) = Rc::get_mut(&mut shared) else { return };
        while let Some(child) = node.children.pop() {
            self.give(child);
        }
        // A large buffer would make the next span heavier than its weight says.
        let is_small = node.bytes.capacity() <= 1024
            && node.children.capacity().max(node.polls.capacity()) <= 64
            && node.events.capacity().max(node.suspensions.capacity()) <= 16;
        if is_small && self.spare.len() < MAX_SPARE_NODES {
            node.fields.clear();
            node.events.clear();
            node.bytes.clear();
            node.polls.clear();
            node.suspensions.clear();
            node.rare = None;
            self.spare.push(shared);
        }
    }
}
