//! What an event's name and schema say, worked out once so that most payloads need no decoding.

use std::cell::Cell;
use std::sync::Arc;

use runtime_events::tools::route::{METHODS, TEMPLATES, URLS};
use runtime_events::tools::{Event, EventKind, Style, TypeNode, reserved};

use crate::input::pick::condition::{Condition, WHOLE};

pub const TRACE_FIELD: &str = "trace_id";

pub struct Shape {
    pub event: Arc<Event>,
    /// Whether it is the span of a request that the program serves.
    pub is_request: bool,
    pub is_task: bool,
    pub is_link: bool,
    pub has_trace: bool,
    /// False if its payloads certainly have no field that a condition asks for.
    pub may_have_field: bool,
    /// Whether a payload has been searched for the names of fields.
    pub is_listed: Cell<bool>,
    first_end_ns: Cell<u64>,
    /// How many instances began after the first had ended.
    followers: Cell<u32>,
}

impl Shape {
    pub fn new(event: &Arc<Event>, conditions: &[Condition]) -> Self {
        let names = match event.schema().and_then(|schema| schema.nodes().first()) {
            Some(TypeNode::Struct(group))
                if group.style == Style::Named && !group.name.starts_with(reserved::PREFIX) =>
            {
                Some(Vec::from_iter(group.fields.iter().map(|(name, _)| &name[..])))
            }
            _ => None,
        };
        let has_any = |wanted: &[&str]| names.iter().flatten().any(|name| wanted.contains(name));
        let has_path = has_any(URLS) || has_any(TEMPLATES) || has_any(&["path"]);
        let has_route =
            has_any(METHODS) && has_path || has_any(&["http.route", "route", "rpc.method"]);
        let may_have = |condition: &Condition| match &names {
            _ if condition.level_in_name(event.name()).is_some() => true,
            Some(names) => names.iter().any(|name| condition.mentions(name)),
            None if event.kind() == EventKind::Int => {
                [WHOLE, event.name()].contains(&&*condition.field)
            }
            None => true,
        };
        Self {
            event: Arc::clone(event),
            is_request: event.kind() == EventKind::Span
                && has_route
                && !event.name().contains("client"),
            is_task: event.name() == "tokio.task",
            is_link: event.name() == "span.link",
            has_trace: has_any(&[TRACE_FIELD]),
            may_have_field: conditions.iter().any(may_have),
            is_listed: Cell::new(false),
            first_end_ns: Cell::new(u64::MAX),
            followers: Cell::new(0),
        }
    }

    pub fn note_begin(&self, time_ns: u64) {
        let follows = time_ns > self.first_end_ns.get();
        self.followers.set(self.followers.get().saturating_add(follows.into()));
    }

    pub fn note_end(&self, time_ns: u64) {
        self.first_end_ns.set(self.first_end_ns.get().min(time_ns));
    }

    /// Whether this many instances have followed the first, as jobs do, and main loops do not.
    /// Tasks of all kinds share one name.
    pub fn recurs(&self, times: u32) -> bool {
        !self.is_task && self.followers.get() >= times
    }
}
