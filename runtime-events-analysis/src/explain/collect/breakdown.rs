//! What a span gathers while it is open. Its size does not depend on how much happens inside.

use std::rc::Rc;
use std::sync::Arc;

use runtime_events::Record;
use runtime_events::tools::{Event, Thread};

use super::payload::Payload;
use super::visit::Visit;
use super::window::Window;
use crate::analysis::cpu::Cpu;
use crate::analysis::spans::Span;

/// The names of children that are told apart. Those with the least time give way.
pub const MAX_CHILDREN: usize = 16;
const MAX_EVENT_NAMES: usize = 8;

/// All of a span's direct children of one name.
#[derive(Clone)]
pub struct Child {
    pub event: &'static Event,
    pub calls: u64,
    pub ns: u64,
    pub longest_ns: u64,
    pub longest: Option<Rc<Visit>>,
    /// See [`Work::leaf`]; this is the longest's.
    leaf: usize,
}

/// The records of one event inside a span.
#[derive(Clone)]
pub struct Tally {
    pub event: Arc<Event>,
    pub count: u64,
    pub first: Option<Payload>,
}

/// The time between two polls of an async span.
#[derive(Clone)]
pub struct Suspension {
    pub window: Window,
    /// The last part of it, from the wake on, where that is recorded.
    pub scheduled_ns: Option<u64>,
    /// The threads that ran the polls before and after it.
    pub threads: [Rc<Thread>; 2],
}

#[derive(Default)]
pub struct Work {
    pub fields: Vec<Payload>,
    pub children: Vec<Child>,
    /// The time in all children, also those that gave way.
    pub children_ns: u64,
    /// At any depth.
    pub events: Vec<Tally>,
    pub other_events: u64,
    /// The samples taken while it was the innermost span.
    pub own_cpu: Cpu,
    /// The longest time between two records while it was the innermost span.
    pub pause: Window,
    /// The longest few that no child accounts for.
    pub suspensions: Vec<Suspension>,
    pub runnable_ns: Option<u64>,
    /// The async span was forgotten for a while, to save memory.
    pub is_incomplete: bool,
}

impl Work {
    /// Empties a sync span's or a poll's, keeping its allocations.
    #[inline]
    pub fn clear(&mut self) {
        self.fields.clear();
        self.children.clear();
        self.events.clear();
        (self.children_ns, self.other_events) = (0, 0);
        (self.own_cpu, self.pause) = Default::default();
    }

    /// The time in no child.
    #[inline]
    pub fn own_ns(&self, span: &Span) -> u64 {
        let rest_ns = span.duration_ns().saturating_sub(self.children_ns);
        if span.task.is_some() { rest_ns.max(span.self_ns) } else { rest_ns.min(span.self_ns) }
    }

    /// The key of the span in which most of the time ends up: a cheap first guess at the cause.
    #[inline]
    pub fn leaf(&self, span: &Span) -> usize {
        let heaviest = self.children.iter().max_by_key(|child| child.ns);
        heaviest.filter(|child| child.ns > self.own_ns(span)).map_or(span.event.key(), |it| it.leaf)
    }

    /// Counts a child. Returns its entry if it is the longest of its name so far.
    #[inline]
    pub fn add_child(&mut self, span: &Span, leaf: usize) -> Option<&mut Child> {
        let ns = span.duration_ns();
        self.add_children(Child {
            event: span.event,
            calls: 1,
            ns,
            longest_ns: ns,
            longest: None,
            leaf,
        })
    }

    #[inline]
    fn add_children(&mut self, more: Child) -> Option<&mut Child> {
        self.children_ns = self.children_ns.saturating_add(more.ns);
        let key = more.event.key();
        if let Some(index) = self.children.iter().position(|child| child.event.key() == key) {
            let child = &mut self.children[index];
            (child.calls, child.ns) = (child.calls + more.calls, child.ns.saturating_add(more.ns));
            return (more.longest_ns > child.longest_ns).then(|| {
                (child.longest_ns, child.longest) = (more.longest_ns, more.longest);
                child.leaf = more.leaf;
                child
            });
        }
        if self.children.len() < MAX_CHILDREN {
            self.children.push(more);
            return self.children.last_mut();
        }
        let least = self.children.iter_mut().min_by_key(|child| child.ns)?;
        (more.ns > least.ns).then(|| {
            *least = more;
            least
        })
    }

    #[inline]
    pub fn add_event(&mut self, record: &Record<'_>) {
        self.tally(record.event(), 1, || Payload::of(record));
    }

    /// Counts the events of a span or poll inside this one.
    #[inline]
    pub fn add_events_of(&mut self, inner: &Self) {
        self.other_events += inner.other_events;
        for tally in &inner.events {
            self.tally(&tally.event, tally.count, || tally.first.clone());
        }
    }

    #[inline]
    fn tally(&mut self, event: &Arc<Event>, count: u64, first: impl FnOnce() -> Option<Payload>) {
        let has_room = self.events.len() < MAX_EVENT_NAMES;
        match self.events.iter_mut().find(|tally| tally.event.key() == event.key()) {
            Some(tally) => tally.count += count,
            None if has_room => {
                self.events.push(Tally { event: Arc::clone(event), count, first: first() });
            }
            None => self.other_events += count,
        }
    }

    /// Adds a poll to its async span.
    pub fn absorb(&mut self, poll: &mut Self) {
        let children_ns = self.children_ns.saturating_add(poll.children_ns);
        for child in poll.children.drain(..) {
            self.add_children(child);
        }
        self.children_ns = children_ns;
        self.add_events_of(poll);
        self.own_cpu.add(poll.own_cpu);
        if poll.pause.ns() > self.pause.ns() {
            self.pause = poll.pause;
        }
    }

    /// Roughly the bytes that it holds on to.
    pub fn weight(&self) -> usize {
        let payloads = self.fields.iter().chain(self.events.iter().flat_map(|it| &it.first));
        let visits = self.children.iter().flat_map(|child| &child.longest);
        payloads.map(Payload::weight).sum::<usize>()
            + visits.map(|visit| visit.weight).sum::<usize>()
            + self.children.capacity() * size_of::<Child>()
            + self.events.capacity() * size_of::<Tally>()
    }
}
