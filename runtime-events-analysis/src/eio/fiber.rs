//! One fiber and the spans that are open in it. All of them are polled whenever the fiber runs.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::{Event, Frame, SpanStep};

use super::message::{Id, MUTEX, ROOT};
use super::objects::{Actor, Label, Object};
use super::output::{Change, Output};

/// Deeper spans and contexts are left out, since each costs time whenever its fiber runs.
const MAX_DEPTH: usize = 64;

pub struct Wait {
    pub begin_ns: u64,
    /// Empty if Eio did not say.
    pub operation: Box<str>,
    pub object: Option<Label>,
    /// The fiber that held the object, or put to it.
    pub awaited: OnceCell<Actor>,
}

impl Wait {
    pub fn write(&self, instance: u64, out: &mut Output<'_>) {
        if !self.operation.is_empty() {
            out.field(instance, "waiting_for", &*self.operation);
        }
        let Some(object) = &self.object else { return };
        out.field(instance, "waiting_on", object.to_string());
        if let Some(actor) = self.awaited.get() {
            let name = if object.kind == MUTEX { "held_by" } else { "woken_by" };
            out.field(instance, name, actor.to_string());
        }
    }
}

/// What began a span, and so what ends it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Fiber,
    EnterSpan,
    Context(Id),
}

struct Span {
    event: Arc<Event>,
    source: Source,
    /// `None` if the span is not wanted, or has not run yet.
    instance: Option<u64>,
    begin_ns: u64,
    poll_begin_ns: u64,
    busy_ns: u64,
    polls: u64,
    /// The longest wait so far, and its duration.
    longest: Option<(Rc<Wait>, u64)>,
}

impl Span {
    fn new(event: Arc<Event>, source: Source) -> Self {
        let (begin_ns, poll_begin_ns, busy_ns, polls) = Default::default();
        let (instance, longest) = (None, None);
        Self { event, source, instance, begin_ns, poll_begin_ns, busy_ns, polls, longest }
    }

    fn start(&mut self, step: SpanStep, out: &mut Output<'_>) {
        self.instance = out.new_instance(&self.event);
        self.begin_ns = out.time_ns;
        self.poll(step, out);
    }

    fn poll(&mut self, step: SpanStep, out: &mut Output<'_>) {
        let Some(instance) = self.instance else { return };
        self.poll_begin_ns = out.time_ns;
        self.polls += 1;
        out.step(&self.event, instance, step);
    }

    fn suspend(&mut self, out: &mut Output<'_>) {
        let Some(instance) = self.instance else { return };
        let poll_ns = out.time_ns - self.poll_begin_ns;
        self.busy_ns += poll_ns;
        out.step(&self.event, instance, SpanStep::Suspend { poll_ns });
    }

    /// Call this in a poll. Unless `is_whole`, some polls may not have been read.
    fn end(self, is_whole: bool, is_cancelled: bool, out: &mut Output<'_>) {
        let Some(instance) = self.instance else { return };
        if let Some((wait, _)) = self.longest.filter(|_| is_whole) {
            wait.write(instance, out);
        }
        let (poll_ns, wall_ns) = (out.time_ns - self.poll_begin_ns, out.time_ns - self.begin_ns);
        let busy_ns = is_whole.then_some(self.busy_ns + poll_ns);
        // A poll that was not read is what makes the engine take a span as partial.
        let polls = self.polls + u64::from(!is_whole);
        let end = SpanStep::End { poll_ns, wall_ns, busy_ns, polls, is_cancelled };
        out.step(&self.event, instance, end);
    }
}

pub struct Fiber {
    id: Id,
    /// The fiber's own span, then those inside it.
    spans: Vec<Span>,
    /// How many of the innermost `eio.enter_span`s are left out.
    hidden_spans: u32,
    /// The contexts that it has created and not left, outermost first.
    contexts: Vec<Id>,
    hidden_contexts: u32,
    /// The name of the context in which it was created.
    pub scope: Option<Rc<str>>,
    parent: Option<u64>,
    has_begin: bool,
    has_run: bool,
    /// Whether all of its records so far have been read.
    is_whole: bool,
    /// Records have been lost since it last ran, so it may have ended.
    pub is_stale: bool,
    /// The object for which it has just asked, and that was not ready.
    pub wanted: Option<Label>,
    /// The wait that it is in.
    pub wait: Option<Wait>,
    /// The wait that its current poll ended.
    pub last_wait: Option<Rc<Wait>>,
}

impl Fiber {
    pub fn new(
        id: Id,
        context: Option<&Object>,
        parent: Option<u64>,
        out: &mut Output<'_>,
    ) -> Self {
        let scope = context.and_then(|context| context.scope.clone());
        let is_root = context.is_some_and(|context| context.label.kind == ROOT);
        let event = match &scope {
            Some(scope) => out.span_event(&format!("fiber in {scope}")),
            None if is_root && out.thread.tid == 0 => out.span_event("main fiber"),
            None if is_root => out.span_event("root fiber"),
            None => out.span_event("fiber"),
        };
        Self { scope, parent, has_begin: true, is_whole: true, ..Self::of_event(id, event) }
    }

    /// A fiber whose creation was not read. Its duration is too short, so it gets another name.
    pub fn without_begin(id: Id, out: &mut Output<'_>) -> Self {
        Self::of_event(id, out.span_event("fiber (begin lost)"))
    }

    fn of_event(id: Id, event: Arc<Event>) -> Self {
        Self {
            id,
            spans: vec![Span::new(event, Source::Fiber)],
            hidden_spans: 0,
            contexts: Vec::new(),
            hidden_contexts: 0,
            scope: None,
            parent: None,
            has_begin: false,
            has_run: false,
            is_whole: false,
            is_stale: false,
            wanted: None,
            wait: None,
            last_wait: None,
        }
    }

    /// What it counts for in the limit on memory.
    pub fn weight(&self) -> usize {
        self.spans.len()
    }

    pub fn begin_ns(&self) -> u64 {
        self.spans[0].begin_ns
    }

    /// The instances of the open spans that are wanted, outermost first.
    pub fn instances(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.spans.iter().filter_map(|span| span.instance)
    }

    /// The parent of whatever this fiber begins now.
    pub fn innermost(&self) -> Option<u64> {
        self.instances().next_back().or(self.parent)
    }

    pub fn actor(&self) -> Actor {
        let span = self.spans.last().map(|span| &span.event);
        let span = span.filter(|event| !matches!(event.name(), "fiber" | "fiber (begin lost)"));
        Actor { fiber: self.id, span: span.cloned() }
    }

    /// The open polls of a running fiber.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        self.spans.iter().filter(|span| span.instance.is_some()).map(|span| Frame {
            event: Arc::clone(&span.event),
            begin_ns: span.poll_begin_ns,
            instance: span.instance,
        })
    }

    pub fn resume(&mut self, out: &mut Output<'_>) {
        self.is_stale = false;
        if !std::mem::replace(&mut self.has_run, true) {
            return self.start(out);
        }
        self.last_wait = self.wait.take().map(Rc::new);
        for span in &mut self.spans {
            if let Some(wait) = &self.last_wait {
                let waited_ns = out.time_ns - wait.begin_ns;
                if span.longest.as_ref().is_none_or(|&(_, longest_ns)| waited_ns > longest_ns) {
                    span.longest = Some((Rc::clone(wait), waited_ns));
                }
            }
            span.poll(SpanStep::Resume, out);
        }
    }

    fn start(&mut self, out: &mut Output<'_>) {
        let begin = SpanStep::Begin { parent: self.parent };
        self.spans[0].start(if self.has_begin { begin } else { SpanStep::Resume }, out);
        if let Some(instance) = self.spans[0].instance {
            out.field(instance, "fiber", self.id);
        }
    }

    pub fn suspend(&mut self, operation: &str, out: &mut Output<'_>) {
        self.spans.iter_mut().rev().for_each(|span| span.suspend(out));
        // `Mutex.try_lock` also asks for an object, and the next wait is then for something else.
        let is_for_object = operation.split_once('.').is_some_and(|(module, _)| {
            matches!(module, "Mutex" | "Promise" | "Semaphore" | "Stream" | "Switch" | "Sync")
        });
        let object = self.wanted.take().filter(|_| is_for_object);
        let (begin_ns, operation) = (out.time_ns, operation.into());
        self.wait = Some(Wait { begin_ns, operation, object, awaited: OnceCell::new() });
    }

    /// Gives the fiber its own name.
    pub fn rename(&mut self, name: &str, is_running: bool, out: &mut Output<'_>) {
        let suffix = if self.has_begin { "" } else { " (begin lost)" };
        let event = out.span_event(&format!("{name}{suffix}"));
        // A poll keeps the name that it began with.
        if is_running {
            self.spans.iter_mut().rev().for_each(|span| span.suspend(out));
        }
        if let Some(instance) = self.spans[0].instance {
            (out.apply)(Change::Rename(instance, &event));
        }
        self.spans[0].event = event;
        if is_running {
            match self.spans[0].instance {
                Some(_) => self.spans[0].poll(SpanStep::Resume, out),
                None => self.start(out),
            }
            self.spans[1..].iter_mut().for_each(|span| span.poll(SpanStep::Resume, out));
        }
    }

    /// Begins a span in a running fiber, or only counts it if there is no room.
    pub fn enter(&mut self, name: &str, source: Source, has_room: bool, out: &mut Output<'_>) {
        if !has_room || self.hidden_spans > 0 || self.spans.len() >= MAX_DEPTH {
            let is_counted = source == Source::EnterSpan;
            self.hidden_spans = self.hidden_spans.saturating_add(is_counted.into());
            return;
        }
        let mut span = Span::new(out.span_event(name), source);
        span.start(SpanStep::Begin { parent: self.innermost() }, out);
        if let Some(instance) = span.instance.filter(|_| span.event.name() != name) {
            out.field(instance, "name", name);
        }
        self.spans.push(span);
    }

    /// Ends the running fiber's innermost span from `source`, if its begin was read.
    pub fn exit(&mut self, source: Source, error: Option<&str>, out: &mut Output<'_>) {
        if source == Source::EnterSpan && self.hidden_spans > 0 {
            self.hidden_spans -= 1;
            return;
        }
        let Some(index) = self.spans.iter().rposition(|span| span.source == source) else { return };
        let span = self.spans.remove(index);
        if let Some((instance, error)) = span.instance.zip(error) {
            out.field(instance, "error", error);
        }
        self.spans[index..].iter_mut().rev().for_each(|inner| inner.suspend(out));
        span.end(true, false, out);
        self.spans[index..].iter_mut().for_each(|inner| inner.poll(SpanStep::Resume, out));
    }

    /// The innermost context that it has created.
    pub fn context(&self) -> Option<Id> {
        self.contexts.last().copied()
    }

    pub fn enter_context(&mut self, id: Id) {
        match self.contexts.len() < MAX_DEPTH {
            true => self.contexts.push(id),
            false => self.hidden_contexts = self.hidden_contexts.saturating_add(1),
        }
    }

    /// Returns the context that it has left, if that is known.
    pub fn exit_context(&mut self) -> Option<Id> {
        if self.hidden_contexts > 0 {
            self.hidden_contexts -= 1;
            return None;
        }
        self.contexts.pop()
    }

    /// Ends a running fiber. The spans that it has not left are cancelled.
    pub fn end(self, out: &mut Output<'_>) {
        for span in self.spans.into_iter().rev() {
            let is_inner = span.source != Source::Fiber;
            span.end(self.is_whole || is_inner, is_inner, out);
        }
    }

    /// Records are missing, in which the fiber may have left its spans and entered others.
    pub fn interrupt(&mut self, out: &mut Output<'_>) {
        let inner = self.spans.drain(1..).rev().filter_map(|span| span.instance);
        inner.for_each(|instance| (out.apply)(Change::Lose(instance)));
        self.contexts.clear();
        (self.hidden_spans, self.hidden_contexts) = (0, 0);
        (self.is_whole, self.is_stale) = (false, true);
        (self.wanted, self.wait, self.last_wait) = (None, None, None);
    }
}
