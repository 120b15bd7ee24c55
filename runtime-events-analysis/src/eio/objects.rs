//! The promises, mutexes, streams and contexts of a process, and which fibers have used them.

use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, mem};

use runtime_events::tools::Event;
use rustc_hash::FxHashMap;

use super::message::{Id, MUTEX, OBJECT};

/// Eio does not record the end of an object, so a table keeps only the latest: this many, or up
/// to twice as many.
const MIN_KEPT: usize = 1 << 15;
const MAX_HOLDS: usize = 8;

/// A fiber, and its innermost span at some time.
#[derive(Clone)]
pub struct Actor {
    pub fiber: Id,
    pub span: Option<Arc<Event>>,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.span {
            Some(span) => write!(f, "{} (fiber {})", span.name(), self.fiber),
            None => write!(f, "fiber {}", self.fiber),
        }
    }
}

/// How an object or a context is called in a field.
#[derive(Clone)]
pub struct Label {
    pub id: Id,
    pub kind: &'static str,
    pub name: Option<Rc<str>>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name} ({} {})", self.kind, self.id),
            None => write!(f, "{} {}", self.kind, self.id),
        }
    }
}

/// A fiber held a mutex, or put something in another object.
struct Release {
    actor: Option<Actor>,
    time_ns: u64,
    held_ns: u64,
}

pub struct Object {
    pub label: Label,
    /// For a context: its own name, or else that of the nearest one around it.
    pub scope: Option<Rc<str>>,
    /// For a context: the first exception with which it was cancelled.
    pub error: Option<Box<str>>,
    /// Who last took it and when, unless it has been released since.
    taken: Option<(Actor, u64)>,
    /// Oldest first. For a mutex, each hold that is longer than all later ones. For another object,
    /// the last release of each of the last two fibers.
    releases: Vec<Release>,
}

impl Object {
    pub fn new(id: Id, kind: &'static str) -> Self {
        let label = Label { id, kind, name: None };
        Self { label, scope: None, error: None, taken: None, releases: Vec::new() }
    }

    pub fn take(&mut self, actor: Option<Actor>, time_ns: u64) {
        self.taken = actor.map(|actor| (actor, time_ns));
    }

    pub fn release(&mut self, actor: Option<Actor>, time_ns: u64) {
        // A hold whose begin was not read is the oldest, and may be the longest.
        let held_ns = self.taken.take().map_or(u64::MAX, |(_, ns)| time_ns.saturating_sub(ns));
        let fiber = |actor: &Option<Actor>| actor.as_ref().map(|actor| actor.fiber);
        let is_mutex = self.label.kind == MUTEX;
        let is_replaced = |earlier: &mut Release| match is_mutex {
            true => earlier.held_ns <= held_ns,
            false => fiber(&earlier.actor) == fiber(&actor),
        };
        while self.releases.pop_if(is_replaced).is_some() {}
        if self.releases.len() >= if is_mutex { MAX_HOLDS } else { 2 } {
            self.releases.remove(0);
        }
        self.releases.push(Release { actor, time_ns, held_ns });
    }

    /// The fiber that holds a mutex, if it took it at `since_ns` or later.
    pub fn holder(&self, since_ns: u64) -> Option<&Actor> {
        let taken = self.taken.as_ref().filter(|_| self.label.kind == MUTEX);
        taken.filter(|(_, time_ns)| *time_ns >= since_ns).map(|(actor, _)| actor)
    }

    /// The fiber that a wait over this period was for. Of the holders of a mutex, that is the
    /// slowest. Of several that put to another object, it is not known.
    pub fn awaited(&self, begin_ns: u64, end_ns: u64) -> Option<&Actor> {
        let mut during = self.releases.iter().filter(|release| release.time_ns >= begin_ns);
        let first = during.next().filter(|first| first.time_ns <= end_ns)?;
        first.actor.as_ref().filter(|_| self.label.kind == MUTEX || during.next().is_none())
    }
}

/// The most recently used objects.
#[derive(Default)]
pub struct Objects {
    recent: FxHashMap<Id, Object>,
    older: FxHashMap<Id, Object>,
}

impl Objects {
    pub fn insert(&mut self, object: Object) -> &mut Object {
        if self.recent.len() >= MIN_KEPT {
            self.older = mem::take(&mut self.recent);
        }
        self.recent.entry(object.label.id).insert_entry(object).into_mut()
    }

    pub fn get(&mut self, id: Id) -> Option<&mut Object> {
        if self.recent.contains_key(&id) {
            return self.recent.get_mut(&id);
        }
        let object = self.older.remove(&id)?;
        Some(self.insert(object))
    }

    /// Adds the object if its creation was not read, or has been forgotten.
    pub fn get_or_add(&mut self, id: Id) -> &mut Object {
        if self.get(id).is_none() {
            return self.insert(Object::new(id, OBJECT));
        }
        self.recent.get_mut(&id).expect("`get` has made it recent")
    }

    pub fn remove(&mut self, id: Id) -> Option<Object> {
        let older = self.older.remove(&id);
        self.recent.remove(&id).or(older)
    }
}
