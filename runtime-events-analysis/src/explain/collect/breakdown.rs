//! Where a span's time went, in a size that does not depend on how much happened inside.
//!
//! A [`Breakdown`] holds its longest children as [`FinishedSpan`]s, each with its own breakdown.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::Record;
use runtime_events::tools::{self, Event, RawWake, Thread, WakeHop};
use rustc_hash::FxBuildHasher;

use super::payload::Payload;
use crate::cpu::CpuTime;
use crate::explain::kind::{Calls, Kind, VariantId};
use crate::explain::period::Period;
use crate::explain::report::{Activity, Label};
use crate::native::StackTally;
use crate::spans::{Outcome, Span, SpanEvent};

/// How many names of children are tracked. Past this, the name with the least time is dropped.
pub const MAX_CHILDREN: usize = 16;
const MAX_EVENT_NAMES: usize = 8;
const MAX_SUSPENSIONS: usize = 4;
/// How many functions a finished span keeps of its running samples, and of its blocked ones.
const MAX_FUNCTIONS: usize = 12;
/// A shorter span counts towards its parent's totals, but its detail is not kept.
pub const NOTABLE_NS: u64 = 20_000;
/// The most memory that one instance keeps, with everything inside it.
const MAX_BYTES: usize = 48 * 1024;
/// Children with less than 1/32 of their parent's time explain nothing.
const LEAST_SHARE: u64 = 32;

/// All of a span's direct children of one name.
#[derive(Clone)]
pub struct Child {
    pub event: SpanEvent,
    pub calls: u64,
    pub ns: u64,
    pub longest_ns: u64,
    pub longest: Option<Rc<FinishedSpan>>,
    /// The [`Breakdown::leaf`] of the longest child.
    leaf: usize,
}

impl Child {
    /// The children that a step of an incident stands for.
    pub fn kept(longest: Rc<FinishedSpan>) -> Self {
        let (calls, longest_ns) =
            (longest.kept.as_ref().map(|kept| kept.calls).unwrap_or_default(), longest.period.ns());
        Self {
            event: longest.event.clone(),
            calls: calls.count.max(1),
            ns: calls.ns.max(longest_ns),
            longest_ns,
            leaf: 0,
            longest: Some(longest),
        }
    }
}

/// The records of one event inside a span.
#[derive(Clone)]
pub struct EventSummary {
    pub event: Arc<Event>,
    pub count: u64,
    pub first: Option<Payload>,
}

/// The time between two polls of an async span.
#[derive(Clone)]
pub struct Suspension {
    pub period: Period,
    /// The time from the wake to the next poll, if the program records it.
    pub scheduled_ns: Option<u64>,
    /// The threads that ran the previous poll and the next.
    pub threads: [Rc<Thread>; 2],
    /// False if the span is still suspended.
    pub has_ended: bool,
}

/// The wake that ended a span's longest wait.
pub enum RecordedWake {
    Ring(Rc<RawWake>),
    History(Vec<WakeHop>),
}

#[derive(Default)]
pub struct Breakdown {
    pub fields: Vec<Payload>,
    /// `None` if the span's begin was not read.
    pub variant: Option<VariantId>,
    pub calls: Calls,
    pub children: Vec<Child>,
    /// The time in all children, including those whose names were dropped.
    pub children_ns: u64,
    /// The events inside the span, at any depth.
    pub events: Vec<EventSummary>,
    pub other_events: u64,
    /// The CPU samples taken while this was the innermost span.
    pub own_cpu: CpuTime,
    /// The stack samples of the same time.
    pub samples: Option<Box<StackTally>>,
    /// The longest time between two records while this was the innermost span.
    pub silence: Period,
    /// The few longest suspensions that no child accounts for.
    pub suspensions: Vec<Suspension>,
    pub runnable_ns: Option<u64>,
    pub wake: Option<RecordedWake>,
    /// The length of the wait that `wake` ended.
    pub wake_wait_ns: u64,
    /// Some polls are missing, because the async span's state was evicted to save memory.
    pub is_incomplete: bool,
}

impl Breakdown {
    /// Empties the breakdown of a sync span or a poll, and keeps its allocations.
    #[inline(always)]
    pub fn clear(&mut self) {
        clear(&mut self.fields);
        clear(&mut self.children);
        clear(&mut self.events);
        self.variant = None;
        self.calls = Calls::default();
        self.children_ns = 0;
        self.other_events = 0;
        self.own_cpu = CpuTime::default();
        self.samples = None;
        self.silence = Period::default();
    }

    /// The time that was spent outside all children.
    #[inline]
    pub fn own_ns(&self, span: &Span) -> u64 {
        let rest_ns = span.duration_ns().saturating_sub(self.children_ns);
        // Threads that are in a span together add up to more self time than it lasted.
        let self_ns = span.self_ns.min(span.duration_ns());
        if span.is_async() { rest_ns.max(self_ns) } else { rest_ns.min(self_ns) }
    }

    /// The event key of the descendant that has most of the time, mixed with the function that has
    /// most of its samples: a cheap first guess at the cause.
    #[inline]
    pub fn leaf(&self, span: &Span) -> usize {
        let heaviest = self.children.iter().max_by_key(|child| child.ns);
        heaviest.filter(|child| child.ns > self.own_ns(span)).map_or_else(
            || span.event.key() ^ self.samples.as_deref().map_or(0, hash_of_leader),
            |child| child.leaf,
        )
    }

    /// Counts a child. Returns its entry if it is the longest of its name so far.
    #[inline]
    pub fn add_child(&mut self, span: &Span, leaf: usize) -> Option<&mut Child> {
        let (event, ns) = (span.event.clone(), span.duration_ns());
        self.add_children(Child { event, calls: 1, ns, longest_ns: ns, longest: None, leaf })
    }

    #[inline]
    fn add_children(&mut self, more: Child) -> Option<&mut Child> {
        self.children_ns = self.children_ns.saturating_add(more.ns);
        let key = more.event.key();
        if let Some(index) = self.children.iter().position(|child| child.event.key() == key) {
            let child = &mut self.children[index];
            child.calls += more.calls;
            child.ns = child.ns.saturating_add(more.ns);
            return (more.longest_ns > child.longest_ns).then(|| {
                child.longest_ns = more.longest_ns;
                child.longest = more.longest;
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

    pub fn add_event(&mut self, record: &Record<'_>, around: &[Span]) {
        self.count_event(record.event(), 1, || Payload::inside(record, around));
    }

    /// Adds the events of a span or poll that ran inside this one.
    #[inline(always)]
    pub fn add_events_of(&mut self, inner: &Self) {
        self.other_events += inner.other_events;
        inner.events.iter().for_each(|summary| self.add_summary(summary));
    }

    fn add_summary(&mut self, summary: &EventSummary) {
        self.count_event(&summary.event, summary.count, || summary.first.clone());
    }

    #[inline]
    fn count_event(
        &mut self,
        event: &Arc<Event>,
        count: u64,
        first: impl FnOnce() -> Option<Payload>,
    ) {
        let has_room = self.events.len() < MAX_EVENT_NAMES;
        match self.events.iter_mut().find(|summary| summary.event.key() == event.key()) {
            Some(summary) => summary.count += count,
            None if has_room => {
                self.events.push(EventSummary { event: Arc::clone(event), count, first: first() });
            }
            None => self.other_events += count,
        }
    }

    /// Forgets the children that ran on after `end_ns`. The span was not waiting for them.
    pub fn drop_children_after(&mut self, end_ns: u64) {
        let is_late = |child: &mut Child| {
            child.longest.as_ref().is_some_and(|longest| longest.period.end_ns > end_ns)
        };
        for child in self.children.extract_if(.., is_late) {
            self.children_ns = self.children_ns.saturating_sub(child.ns);
        }
    }

    /// Keeps a suspension if it is among the longest.
    #[inline(always)]
    pub fn add_suspension(&mut self, period: Period, make: impl FnOnce() -> Suspension) {
        if period.ns() >= NOTABLE_NS {
            self.add_notable_suspension(make());
        }
    }

    fn add_notable_suspension(&mut self, suspension: Suspension) {
        let longest = &mut self.suspensions;
        let rank = longest.partition_point(|other| other.period.ns() >= suspension.period.ns());
        if rank < MAX_SUSPENSIONS {
            longest.truncate(MAX_SUSPENSIONS - 1);
            longest.insert(rank, suspension);
        }
    }

    /// Keeps a wake if it ended the longest wait of this span, which began at `begin_ns`.
    pub fn add_wake(&mut self, wake: &Rc<RawWake>, begin_ns: u64) {
        let hop = wake.first();
        let ns = hop.waited_ns.min(hop.woken_ns.saturating_sub(begin_ns));
        if ns > self.wake_wait_ns.max(tools::LONG_WAIT_NS / 2) {
            (self.wake, self.wake_wait_ns) = (Some(RecordedWake::Ring(Rc::clone(wake))), ns);
        }
    }

    /// Adds a poll to its async span. The events of an outermost poll are needed nowhere else, so
    /// they are moved and not copied.
    #[inline(always)]
    pub fn absorb(&mut self, poll: &mut Self, is_outermost: bool) {
        let children_ns = self.children_ns.saturating_add(poll.children_ns);
        if !poll.children.is_empty() {
            self.take_children_of(poll);
        }
        self.children_ns = children_ns;
        self.calls = self.calls.with(poll.calls);
        if is_outermost && !poll.events.is_empty() {
            self.take_events_of(poll);
        }
        self.add_events_of(poll);
        self.own_cpu.add(poll.own_cpu);
        if let Some(more) = &poll.samples {
            self.samples.get_or_insert_default().merge(more);
        }
        if poll.silence.ns() > self.silence.ns() {
            self.silence = poll.silence;
        }
    }

    fn take_events_of(&mut self, poll: &mut Self) {
        for summary in poll.events.drain(..) {
            let is_new = self.events.iter().all(|known| known.event.key() != summary.event.key());
            if is_new && self.events.len() < MAX_EVENT_NAMES {
                self.events.push(summary);
            } else {
                self.add_summary(&summary);
            }
        }
    }

    fn take_children_of(&mut self, poll: &mut Self) {
        for child in poll.children.drain(..) {
            self.add_children(child);
        }
    }

    /// Roughly the heap memory that this keeps alive, apart from stack samples.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        let mut bytes = self.children.capacity() * size_of::<Child>()
            + self.events.capacity() * size_of::<EventSummary>();
        for payload in &self.fields {
            bytes += payload.memory_bytes();
        }
        for summary in &self.events {
            bytes += summary.first.as_ref().map_or(0, Payload::memory_bytes);
        }
        for child in &self.children {
            bytes += child.longest.as_ref().map_or(0, |finished| finished.bytes);
        }
        match &self.wake {
            Some(RecordedWake::Ring(wake)) => bytes + wake.memory_bytes(),
            _ => bytes,
        }
    }
}

/// Most lists are empty, and then this makes no call.
#[inline(always)]
fn clear<T>(list: &mut Vec<T>) {
    if !list.is_empty() {
        list.clear();
    }
}

#[cold]
fn hash_of_leader(samples: &StackTally) -> usize {
    let leader = samples.leader(samples.is_mostly_blocked());
    leader.map_or(0, |(function, _)| FxBuildHasher.hash_one(function) as usize)
}

/// What other threads and tasks were doing during a span.
#[derive(Default)]
pub struct Context {
    /// The holder of the lock that the span waited for.
    pub holder: Option<Activity>,
    /// The poll that occupied the worker while the span could have run.
    pub hog: Option<Activity>,
    /// The worker, if it was busy outside any span while the span could have run.
    pub unspanned: Option<Activity>,
    /// Whether the worker had nothing to do late in the longest suspension, which shows that the
    /// span was not ready to run.
    pub was_worker_idle: bool,
    /// Whether that worker records its idle time.
    pub records_parks: bool,
    /// A span on another thread that ended when this span's longest silence did.
    pub awaited: Option<Activity>,
    pub meanwhile: Vec<Activity>,
    pub more_threads: usize,
}

/// What only a span from the history has. Its one child, if it has one, is what explains it.
pub struct KeptDetail {
    /// The id of its totals.
    pub totals: u32,
    pub has_whole_fields: bool,
    pub calls: tools::Calls,
    /// Some levels between it and the span that holds it were left out.
    pub follows_gap: bool,
    pub cause: tools::Cause,
    pub short_call: Option<SpanEvent>,
    /// For an incident's first step, the outermost span around it.
    pub outermost: Option<Label>,
    /// For a `tracing` span, its entries.
    pub polls: u64,
}

/// A span instance that is over, with its longest children.
pub struct FinishedSpan {
    pub event: SpanEvent,
    pub kind: Kind,
    pub instance: Option<u64>,
    /// For an async span, the thread of its last poll.
    pub thread: Rc<Thread>,
    pub period: Period,
    /// The time that was spent outside all children.
    pub own_ns: u64,
    /// The part of `own_ns` that was spent on a thread, rather than suspended.
    pub self_ns: u64,
    pub allocated_bytes: Option<u64>,
    pub outcome: Outcome,
    pub partial: bool,
    pub busy_ns: Option<u64>,
    pub polls: Option<u64>,
    /// Set only if the span is unfinished.
    pub kept_open_by: Option<SpanEvent>,
    pub breakdown: Breakdown,
    pub bytes: usize,
    pub context: OnceCell<Box<Context>>,
    pub kept: Option<Box<KeptDetail>>,
}

impl FinishedSpan {
    /// Takes most of `breakdown`, but copies its events, which the parent has yet to count.
    pub fn new(kind: Kind, thread: &Rc<Thread>, span: &Span, breakdown: &mut Breakdown) -> Self {
        let own_ns = breakdown.own_ns(span);
        let mut breakdown = Breakdown {
            fields: take(&mut breakdown.fields),
            children: take(&mut breakdown.children),
            events: breakdown.events.clone(),
            suspensions: take(&mut breakdown.suspensions),
            wake: take(&mut breakdown.wake),
            samples: take(&mut breakdown.samples),
            ..*breakdown
        };
        if let Some(samples) = &mut breakdown.samples {
            samples.keep_heaviest(MAX_FUNCTIONS);
            let sampled_ns = [false, true].map(|is_blocked| samples.total(is_blocked).ns);
            breakdown.own_cpu = breakdown.own_cpu.settled(sampled_ns, span.self_ns.min(own_ns));
        }
        prune(&mut breakdown, span.duration_ns());
        Self {
            event: span.event.clone(),
            kind,
            instance: span.async_info.map(|info| info.instance),
            thread: Rc::clone(thread),
            period: Period::of(span),
            own_ns,
            self_ns: span.self_ns.min(own_ns),
            allocated_bytes: span.allocated_bytes,
            outcome: span.outcome,
            partial: span.partial || breakdown.is_incomplete,
            busy_ns: span.busy_ns(),
            polls: span.polls(),
            kept_open_by: span.kept_open_by.clone().filter(|_| !span.outcome.is_measured()),
            bytes: size_of::<Self>() + breakdown.bytes(),
            breakdown,
            context: OnceCell::new(),
            kept: None,
        }
    }

    /// The same for two copies of an instance, one from the rings and one from the history.
    pub fn identity(&self) -> (usize, usize, u64, u64) {
        (self.thread.process, self.event.event_key(), self.period.begin_ns, self.period.end_ns)
    }

    /// Higher for the better of two copies of an instance. The rings' copy has more detail than the
    /// history's, so it wins if it `is_complete`.
    pub fn rank_as_copy(&self, is_complete: bool) -> u8 {
        if self.kept.is_some() { 1 } else { 2 * u8::from(is_complete) }
    }

    /// The children whose detail is kept.
    pub fn inner(&self) -> impl Iterator<Item = &Rc<Self>> {
        self.breakdown.children.iter().flat_map(|child| &child.longest)
    }
}

/// Drops the detail of the children that matter least. If a single chain of children is too large,
/// as in deep recursion, one level of it is skipped.
fn prune(breakdown: &mut Breakdown, duration_ns: u64) {
    let least_ns = duration_ns / LEAST_SHARE;
    for child in breakdown.children.iter_mut().filter(|child| child.ns < least_ns) {
        child.longest = None;
    }
    while breakdown.bytes() > MAX_BYTES {
        let mut detailed: Vec<_> =
            breakdown.children.iter_mut().filter(|child| child.longest.is_some()).collect();
        detailed.sort_by_key(|child| child.ns);
        match &mut detailed[..] {
            [] => break,
            [only] => {
                let link = only.longest.take();
                let inner = link.iter().flat_map(|link| link.inner());
                only.longest = inner.max_by_key(|finished| finished.period.ns()).cloned();
            }
            [least, ..] => least.longest = None,
        }
    }
}
