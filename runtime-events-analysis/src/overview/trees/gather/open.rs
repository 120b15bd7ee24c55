//! The nodes of the spans that have not ended, each linked to its parent's.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{KeptFields, OpenAsync, Thread};
use rustc_hash::FxHashMap;

use super::NOTABLE_WAIT_NS;
use crate::explain::{Candidate, Purpose};
use crate::overview::trees::node::{Node, Pool, Suspension};
use crate::records::is_idle;
use crate::spans::{SHORT_BYTES, Span, SpanData};

/// A span that weighs more is shrunk to half of this.
const MAX_WEIGHT: usize = 2048;
/// Past this weight of all open spans, each may weigh only a little.
const MAX_OPEN_WEIGHT: usize = 200_000;
const CROWDED_WEIGHT: usize = 12;
/// This much of each span does not count, so that idle connections take no room from requests.
const FREE_WEIGHT: usize = 4;

/// Identifies an open node. The default identifies none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Handle {
    index: usize,
    /// The node's id.
    id: u64,
}

/// Why the children of a span are trees of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    /// It holds requests, or is a task with many children.
    Certain,
    /// It has many children, and no span of its name has begun after another ended.
    Likely,
}

pub struct Open {
    pub node: Rc<Node>,
    id: u64,
    pub parent: Handle,
    /// The outermost span around it in the same tree, which adopts it if `parent` ends first.
    pub top: Handle,
    pub depth: u32,
    pub is_request: bool,
    pub is_in_request: bool,
    pub container: Option<Container>,
    /// How many children have ended.
    pub calls: u64,
    /// When its last poll ended.
    pub polled_ns: Option<u64>,
    /// Whether the current poll has resumed a child that was suspended with it.
    pub has_waiting_child: bool,
    /// Its part of [`OpenNodes::weight`].
    weight: usize,
}

impl Open {
    #[inline]
    pub fn node(&mut self) -> &mut Node {
        Rc::make_mut(&mut self.node)
    }
}

/// What the history has of an async span that the rings may not have at all.
#[derive(Default)]
struct Note {
    fields: Vec<KeptFields>,
    polled_ns: Option<u64>,
}

#[derive(Default)]
pub struct OpenNodes {
    pub pool: Pool,
    all: Vec<Option<Open>>,
    free: Vec<usize>,
    of_sync: SpanData<Handle>,
    of_async: SpanData<Handle>,
    /// By process and instance. A span may name a parent that is not on its thread's stack.
    by_instance: FxHashMap<(usize, u64), Handle>,
    notes: SpanData<Option<Note>>,
    weight: usize,
}

impl OpenNodes {
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&Open> {
        self.all.get(handle.index)?.as_ref().filter(|open| open.id == handle.id)
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut Open> {
        self.all.get_mut(handle.index)?.as_mut().filter(|open| open.id == handle.id)
    }

    /// The node of a sync span, an async span or a poll.
    #[inline]
    pub fn find(&mut self, span: &Span) -> Option<Handle> {
        match span.is_async() {
            true => self.of_async.get_mut(span.async_slot()).copied(),
            false => self.of_sync.get_mut(span.slot).copied(),
        }
    }

    /// `None` for a span in which a thread is idle.
    #[inline]
    pub fn find_or_add(
        &mut self,
        thread: &Rc<Thread>,
        span: &Span,
        around: &[Span],
    ) -> Option<Handle> {
        self.find(span).or_else(|| (!is_idle(&span.event)).then(|| self.add(thread, span, around)))
    }

    fn add(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Handle {
        let parent = match around.split_last() {
            Some((outer, rest)) if Some(outer.id) == span.parent => {
                self.find_or_add(thread, outer, rest)
            }
            _ => self.named_parent(thread, span),
        };
        let node = self.pool.take(&span.event, thread);
        let index = self.free.pop().unwrap_or_else(|| {
            self.all.push(None);
            self.all.len() - 1
        });
        let handle = Handle { index, id: node.facts.id };
        self.all[index] = Some(Open {
            node,
            id: handle.id,
            parent: Handle::default(),
            top: Handle::default(),
            depth: 0,
            is_request: false,
            is_in_request: false,
            container: None,
            calls: 0,
            polled_ns: None,
            has_waiting_child: false,
            weight: 0,
        });
        if let Some(parent) = parent {
            self.adopt(parent, handle);
        }
        let facts = &mut self.get_mut(handle).expect("it was just added").node().facts;
        (facts.begin_ns, facts.instance) =
            (span.begin_ns, span.async_info.map(|info| info.instance));
        match span.async_info {
            Some(info) => {
                self.by_instance.insert((thread.process, info.instance), handle);
                *self.of_async.entry(span.async_slot()) = handle;
            }
            None => *self.of_sync.entry(span.slot) = handle,
        }
        handle
    }

    fn named_parent(&self, thread: &Thread, span: &Span) -> Option<Handle> {
        self.by_instance.get(&(thread.process, span.parent?.instance()?)).copied()
    }

    /// The span that takes `parent`'s children if it ends before them.
    pub fn top_of(&self, parent: Handle) -> Handle {
        match self.get(parent) {
            Some(open)
                if open.is_in_request || !open.is_request && self.get(open.top).is_some() =>
            {
                open.top
            }
            _ => parent,
        }
    }

    pub fn adopt(&mut self, parent: Handle, child: Handle) {
        let Some(outer) = self.get(parent).filter(|_| parent != child) else { return };
        let (depth, is_in_request) = (outer.depth + 1, outer.is_request || outer.is_in_request);
        let top = self.top_of(parent);
        if let Some(open) = self.get_mut(child) {
            (open.parent, open.top, open.depth) = (parent, top, depth);
            open.is_in_request = is_in_request;
        }
    }

    #[inline]
    pub fn add_fields(&mut self, handle: Handle, record: &Record<'_>, is_request: bool) {
        let is_crowded = self.weight > MAX_OPEN_WEIGHT;
        let Some(open) = self.get_mut(handle).filter(|_| !record.omitted()) else { return };
        let bytes = record.bytes();
        let is_cut = is_crowded && bytes.len() > SHORT_BYTES;
        open.is_request = is_request;
        open.node().add_fields(
            record.event(),
            if is_cut { &bytes[..SHORT_BYTES] } else { bytes },
            is_cut,
        );
        self.weigh(handle);
    }

    #[inline]
    pub fn add_event(&mut self, handle: Handle, record: &Record<'_>) {
        let Some(node) = self.get_mut(handle).map(Open::node) else { return };
        let bytes = if record.omitted() { &[] } else { record.bytes() };
        let mark = node.mark(record.event(), record.time_ns(), bytes);
        node.events.push(mark);
        node.facts.inner += 1;
        node.facts.active_ns = node.facts.active_ns.max(record.time_ns());
        self.weigh(handle);
    }

    #[inline]
    pub fn max_weight(&self) -> usize {
        if self.weight > MAX_OPEN_WEIGHT { CROWDED_WEIGHT } else { MAX_WEIGHT }
    }

    /// Call this when a node has grown. Shrinks it if it is too heavy.
    #[inline]
    pub fn weigh(&mut self, handle: Handle) {
        let max_weight = self.max_weight();
        let Some(open) = &mut self.all[handle.index] else { return };
        if open.node.weight() > max_weight {
            open.node().shrink(max_weight / 2, &[], &mut self.pool);
        }
        let weight = open.node.weight().saturating_sub(FREE_WEIGHT);
        self.weight = self.weight + weight - std::mem::replace(&mut open.weight, weight);
    }

    pub fn add_note(&mut self, span: &Span, note: &OpenAsync<'_>) {
        let (fields, polled_ns) = (note.fields.clone(), note.polled_ns);
        *self.notes.entry(span.async_slot()) = Some(Note { fields, polled_ns });
    }

    /// Completes a node with what the engine and `explain` know of its span.
    #[inline]
    pub fn end(
        &mut self,
        handle: Handle,
        thread: &Thread,
        span: &Span,
        (purpose, candidate): (Option<Purpose>, Option<Candidate>),
    ) {
        let note = self.notes.remove(span.async_slot()).flatten().unwrap_or_default();
        if span.partial
            && self.get(handle).is_some_and(|open| open.depth == 0 && open.calls == 0)
            && let Some(parent) = self.named_parent(thread, span)
        {
            self.adopt(parent, handle);
        }
        let Some(open) = self.get_mut(handle) else { return };
        open.is_request |= purpose.is_some_and(|purpose| purpose.is_request);
        let polled_ns = open.polled_ns.max(note.polled_ns);
        let node = open.node();
        node.end(span);
        node.facts.purpose = purpose;
        if let Some(candidate) = candidate {
            node.add_candidates(&[candidate]);
            node.facts.was_candidate = true;
        }
        node.add_kept_fields(&note.fields);
        node.facts.active_ns = node.facts.active_ns.max(note.polled_ns.unwrap_or(0));
        // It was dropped between polls, or is still waiting for the next.
        if let Some(begin_ns) =
            polled_ns.filter(|ns| span.end_ns.saturating_sub(*ns) >= NOTABLE_WAIT_NS)
        {
            let (end_ns, polled_ns, scheduled_ns, wake) = (span.end_ns, None, None, None);
            node.suspensions.push(Suspension { begin_ns, end_ns, polled_ns, scheduled_ns, wake });
        }
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<Open> {
        let open = self.all.get_mut(handle.index)?.take_if(|open| open.id == handle.id)?;
        self.free.push(handle.index);
        self.weight -= open.weight;
        if let Some(instance) = open.node.facts.instance {
            self.by_instance.remove(&(open.node.thread.process, instance));
        }
        Some(open)
    }

    /// Drops the nodes that a process has left: those whose ends only its history had.
    pub fn forget(&mut self, process: usize) {
        let left = self.by_instance.iter().filter(|((owner, _), _)| *owner == process);
        for handle in Vec::from_iter(left.map(|(_, handle)| *handle)) {
            self.remove(handle);
        }
    }
}
