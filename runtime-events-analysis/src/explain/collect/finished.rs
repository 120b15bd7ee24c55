//! A span instance that is over, with the longest of its children inside it.

use std::cell::OnceCell;
use std::mem::take;
use std::rc::Rc;

use runtime_events::tools::{Event, Thread};

use super::context::Context;
use super::names::Key;
use super::window::Window;
use super::work::Work;
use crate::analysis::spans::{Outcome, Span, Task};

/// The most bytes that one instance keeps, with everything inside it.
const MAX_WEIGHT: usize = 48 * 1024;
/// Children with less than this part of their parent's time explain nothing.
const LEAST_SHARE: u64 = 32;

pub struct Visit {
    pub event: &'static Event,
    pub key: Key,
    /// For an async span, the last to run it.
    pub thread: Rc<Thread>,
    pub window: Window,
    /// The time in no child.
    pub own_ns: u64,
    /// The part of that which it spent on a thread, rather than suspended.
    pub self_ns: u64,
    pub allocated_bytes: Option<u64>,
    pub outcome: Outcome,
    pub partial: bool,
    pub task: Option<Task>,
    pub work: Work,
    pub weight: usize,
    pub context: OnceCell<Box<Context>>,
}

impl Visit {
    /// Leaves `work` its events, which the parent has yet to count.
    pub fn new(key: Key, thread: &Rc<Thread>, span: &Span, work: &mut Work) -> Self {
        let own_ns = work.own_ns(span);
        let mut work = Work {
            fields: take(&mut work.fields),
            children: take(&mut work.children),
            events: work.events.clone(),
            suspensions: take(&mut work.suspensions),
            ..*work
        };
        prune(&mut work, span.duration_ns());
        Self {
            event: span.event,
            key,
            thread: Rc::clone(thread),
            window: Window::of(span),
            own_ns,
            self_ns: span.self_ns.min(own_ns),
            allocated_bytes: span.allocated_bytes,
            outcome: span.outcome,
            partial: span.partial || work.is_incomplete,
            task: span.task,
            weight: size_of::<Self>() + work.weight(),
            work,
            context: OnceCell::new(),
        }
    }

    /// The children whose detail is kept.
    pub fn inner(&self) -> impl Iterator<Item = &Rc<Self>> {
        self.work.children.iter().flat_map(|child| &child.longest)
    }
}

/// Drops the detail of the children that matter least. A chain that is too long by itself, as
/// recursion makes, loses a link.
fn prune(work: &mut Work, duration_ns: u64) {
    for child in work.children.iter_mut().filter(|child| child.ns < duration_ns / LEAST_SHARE) {
        child.longest = None;
    }
    while work.weight() > MAX_WEIGHT {
        let mut detailed: Vec<_> =
            work.children.iter_mut().filter(|child| child.longest.is_some()).collect();
        detailed.sort_by_key(|child| child.ns);
        match &mut detailed[..] {
            [] => break,
            [only] => {
                let link = only.longest.take();
                let inner = link.iter().flat_map(|link| link.inner());
                only.longest = inner.max_by_key(|visit| visit.window.ns()).cloned();
            }
            [least, ..] => least.longest = None,
        }
    }
}
