//! Why the slowest instances of a span were slow, found in one pass and in bounded memory.
//!
//! 1. Each open span gathers its [`Work`], and leaves a summary with its parent.
//! 2. [`Names`] learns what is typical of each name, and keeps its slowest instances.
//! 3. The [`Timeline`] remembers what every thread was in. Before it forgets anything, the kept
//!    instances take from it what concerns them.
//! 4. At the end each is set against the typical, and those with one cause become one finding.

mod context;
mod diagnosis;
mod findings;
mod known;
mod names;
mod payload;
pub mod report;
mod tasks;
mod threads;
mod timeline;
mod typical;
mod visit;
mod window;
mod work;

use std::rc::Rc;

use runtime_events::tools::{Item, Reader, Thread};
use runtime_events::{Record, RecordKind};

use self::context::Surroundings;
use self::known::Role;
use self::names::Names;
use self::payload::Payload;
use self::report::Report;
use self::tasks::Tasks;
use self::threads::Threads;
use self::timeline::Timeline;
use self::visit::Visit;
use self::window::Window;
use self::work::Work;
use super::spans::{Outcome, Span, SpanSink};
use crate::failure::Result;

/// A shorter span counts towards its parent's figures, but nothing of its inside is kept.
const NOTABLE_NS: u64 = 20_000;

pub struct Explain {
    threads: Threads,
    tasks: Tasks,
    timeline: Timeline,
    names: Names,
    /// The payload of the begin that is being read.
    fields: Option<Payload>,
    /// The async spans of the process that is closing, which come outermost first.
    unfinished: Vec<(Rc<Thread>, Span)>,
}

impl Explain {
    /// `globs` name the spans to explain. Without any, those with the worst tails are chosen.
    pub fn new(globs: Option<String>) -> Self {
        Self {
            threads: Threads::default(),
            tasks: Tasks::default(),
            timeline: Timeline::default(),
            names: Names::new(globs),
            fields: None,
            unfinished: Vec::new(),
        }
    }

    /// The name of every span that was read.
    pub fn span_names(&self) -> impl Iterator<Item = &'static str> {
        self.names.iter().map(|name| name.event.name())
    }

    /// The `top` causes that cost the most time, or else the few that matter.
    pub fn report(&mut self, top: Option<usize>) -> Report {
        self.investigate();
        findings::report(&self.names, &self.timeline, top)
    }

    #[inline]
    fn record(&mut self, record: &Record<'_>, around: &[Span]) {
        let thread = record.thread();
        let stack = self.threads.stack(thread, around);
        stack.advance(record.time_ns());
        match (record.kind(), record.instance()) {
            (RecordKind::Begin, _) => self.fields = Payload::of(record),
            (RecordKind::Custom, Some(instance)) => {
                self.tasks.add_fields(thread.process, instance, Payload::of(record));
            }
            (RecordKind::Unit | RecordKind::Int | RecordKind::Custom, None) => {
                match self.names.role(record.event()) {
                    Role::Handover => self.timeline.add_handover(record),
                    Role::Metric => {}
                    _ => stack.innermost().into_iter().for_each(|it| it.work.add_event(record)),
                }
            }
            _ => {}
        }
    }

    /// Puts the span or poll that is ending on the timeline.
    #[inline]
    fn remember(&mut self, thread: &Thread, span: &Span, index: usize) {
        if span.duration_ns() >= NOTABLE_NS {
            if self.timeline.is_full() {
                self.investigate();
                self.timeline.thin_out();
            }
            let stack = self.threads.stack(thread, &[]);
            self.timeline.add(stack.stint(index, span.end_ns, span.outcome, &self.tasks));
        }
    }

    /// Gives the instances kept since the last time their context.
    fn investigate(&mut self) {
        let mut fresh = self.names.take_fresh().peekable();
        if fresh.peek().is_some() {
            let open = self.threads.open_stints(&self.tasks);
            let surroundings = Surroundings::new(&self.timeline, &open, &self.threads);
            fresh.for_each(|visit| surroundings.investigate(&visit));
        }
    }

    fn sync_span(&mut self, thread: &Thread, span: &Span, around: &[Span]) {
        self.threads.stack(thread, &[]).align(around, span);
        self.remember(thread, span, around.len());
        let stack = self.threads.stack(thread, &[]);
        let (owner, work, parent) = stack.ending(around.len());
        finish(&mut self.names, owner, span, work, parent);
        stack.pop(around.len());
    }

    fn async_span(&mut self, thread: &Thread, span: &Span) {
        let mut task = self.tasks.take(thread.process, span);
        let stack = self.threads.stack(thread, &[]);
        let owner = Rc::clone(task.last_thread().unwrap_or(&stack.thread));
        let parent = match self.tasks.awaiting(thread.process, task.host, Window::of(span)) {
            Some(parent) => Some(parent),
            None => task.host.and_then(|host| stack.work_of(host)),
        };
        finish(&mut self.names, &owner, span, &mut task.work, parent);
    }
}

/// Counts an instance towards its name and its parent, keeping its detail if either wants it.
#[inline]
fn finish(
    names: &mut Names,
    thread: &Rc<Thread>,
    span: &Span,
    work: &mut Work,
    parent: Option<&mut Work>,
) {
    let (key, leaf) = (names.key(span, work), work.leaf(span));
    let is_among_slowest = names.observe(key, span, work, leaf);
    let child = parent.and_then(|parent| parent.add_child(span, leaf));
    let child = child.filter(|_| span.duration_ns() >= NOTABLE_NS);
    if is_among_slowest || child.is_some() {
        let visit = Rc::new(Visit::new(key, thread, span, work));
        if let Some(child) = child {
            child.longest = Some(Rc::clone(&visit));
        }
        if is_among_slowest {
            names.keep(visit, leaf);
        }
    }
}

impl SpanSink for Explain {
    #[inline]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        match item {
            Item::Record(record) => self.record(record, around),
            Item::Sample(sample) => self.threads.stack(sample.thread, around).sample(sample),
            Item::Sync(sync) => self.threads.stack(sync.thread, around).rename(sync.thread),
            Item::Gap(gap) => {
                let lost = self.threads.stack(gap.thread, around).skip_to(gap.time_ns);
                self.timeline.add_loss(gap.thread, lost);
            }
        }
        Ok(())
    }

    #[inline]
    fn begin(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        let stack = self.threads.stack(thread, around);
        let fields = self.fields.take();
        match span.task {
            None => stack.push(span).work.fields.extend(fields),
            Some(_) => {
                let scheduled_ns = stack.push(span).scheduled_ns;
                self.tasks.resume(&stack.thread, span, fields, scheduled_ns);
            }
        }
        Ok(())
    }

    fn poll(&mut self, thread: &Thread, poll: &Span, around: &[Span]) -> Result {
        self.threads.stack(thread, &[]).align(around, poll);
        self.remember(thread, poll, around.len());
        let stack = self.threads.stack(thread, &[]);
        let (owner, work, _) = stack.ending(around.len());
        self.tasks.suspend(owner, poll, around, work);
        stack.pop(around.len());
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        match span.task {
            None => self.sync_span(thread, span, around),
            Some(_) if span.outcome == Outcome::Unfinished && self.names.are_chosen() => {
                let thread = Rc::clone(&self.threads.stack(thread, &[]).thread);
                self.unfinished.push((thread, span.clone()));
            }
            Some(_) => self.async_span(thread, span),
        }
        Ok(())
    }

    fn closed(&mut self, process: usize, _: &mut Reader) -> Result {
        while let Some((thread, span)) = self.unfinished.pop() {
            self.async_span(&thread, &span);
        }
        self.investigate();
        self.threads.forget(process);
        Ok(())
    }
}
