//! Joins a spawned task to the span that spawned it, and a request to the call that it served.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::{Rc, Weak};

use runtime_events::tools::Thread;
use runtime_events::{Record, Value};
use rustc_hash::FxHashMap;

use super::open::{Handle, OpenNodes};
use crate::overview::trees::node::Node;
use crate::spans::{Span, named_fields};

/// The spans of a call, each with the field that holds the call's id.
pub const CLIENT: (&str, &str) = ("http.client", "span_id");
pub const SERVER: (&str, &str) = ("http.request", "parent_id");
/// The most spawns whose tasks have not begun.
const MAX_SPAWNS: usize = 1 << 17;
const LEAST_SWEEP: usize = 1024;

/// The place for a call's request, and the process and time in which the call began.
type Call = (Weak<OnceCell<Rc<Node>>>, usize, u64);

#[derive(Default)]
pub struct Links {
    /// By process and the task's instance, the spawning span and the top of its tree.
    spawns: FxHashMap<(usize, u64), [Handle; 2]>,
    /// By id.
    calls: FxHashMap<u64, Call>,
    calls_after_sweep: usize,
}

/// Identifies a call, if `node` is the given side of one.
#[inline]
pub fn call_id(node: &Node, (name, id_field): (&str, &str)) -> Option<u64> {
    if node.event.name() != name {
        return None;
    }
    let payloads = node.field_values();
    let text = |wanted: &str| {
        let (_, value) = named_fields(&payloads).find(|(name, _)| *name == wanted)?;
        // A redacted id is the same in every call.
        value.as_str().filter(|id| !id.is_empty() && id.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let mut hasher = DefaultHasher::new();
    (text("trace_id")?, text(id_field)?).hash(&mut hasher);
    Some(hasher.finish())
}

impl Links {
    /// `record` is a `span.link` inside `spawner`.
    pub fn add_spawn(&mut self, record: &Record<'_>, spawner: Handle, open: &OpenNodes) {
        let Ok(link) = record.value() else { return };
        let is_spawn =
            matches!(link.get("kind"), Some(Value::Variant(kind, _)) if &**kind == "Spawn");
        let task = link.get("to").and_then(Value::as_i128).filter(|_| is_spawn);
        if self.spawns.len() >= MAX_SPAWNS {
            self.spawns.clear();
        }
        let key = task.map(|task| (record.thread().process, task as u64));
        self.spawns.extend(key.map(|key| (key, [spawner, open.top_of(spawner)])));
    }

    #[inline]
    pub fn join_spawner(
        &mut self,
        thread: &Thread,
        span: &Span,
        task: Handle,
        open: &mut OpenNodes,
    ) {
        let Some(info) = span.async_info.filter(|_| !self.spawns.is_empty()) else { return };
        let mut spawners =
            self.spawns.remove(&(thread.process, info.instance)).into_iter().flatten();
        if let Some(spawner) = spawners.find(|&handle| open.get(handle).is_some()) {
            open.adopt(spawner, task);
            open.get_mut(task).into_iter().for_each(|task| task.node().facts.is_spawned = true);
        }
    }

    /// Call this when a span has got fields.
    #[inline]
    pub fn note_call(&mut self, handle: Handle, open: &mut OpenNodes) {
        let Some(open) = open.get_mut(handle) else { return };
        let has_place = open.node.rare.as_ref().is_some_and(|rare| rare.remote.is_some());
        let Some(id) = (!has_place).then(|| call_id(&open.node, CLIENT)).flatten() else { return };
        if self.calls.len() >= (2 * self.calls_after_sweep).max(LEAST_SWEEP) {
            self.calls.retain(|_, (place, ..)| place.strong_count() > 0);
            self.calls_after_sweep = self.calls.len();
        }
        let node = open.node();
        let place = Rc::downgrade(node.rare().remote.insert(Rc::default()));
        self.calls.insert(id, (place, node.thread.process, node.facts.begin_ns));
    }

    /// Call this when a span has ended, and its node is complete.
    #[inline]
    pub fn answer_call(&mut self, handle: Handle, open: &OpenNodes) {
        let Some(node) = open.get(handle).filter(|_| !self.calls.is_empty()).map(|open| &open.node)
        else {
            return;
        };
        let call = call_id(node, SERVER).and_then(|id| self.calls.remove(&id));
        // A proxy passes its caller's id on, in a call that is inside this request.
        let call = call.filter(|&(_, process, begin_ns)| {
            process != node.thread.process || begin_ns < node.facts.begin_ns
        });
        if let Some(place) = call.and_then(|(place, ..)| place.upgrade()) {
            _ = place.set(Rc::clone(node));
        }
    }
}
