//! The work of each thread's open spans, kept in step with the span engine's stacks.

use std::rc::Rc;

use runtime_events::tools::{Event, Sample, Thread};

use super::tasks::Tasks;
use super::timeline::{Frame, Stint};
use super::window::Window;
use super::work::Work;
use crate::analysis::ByKey;
use crate::analysis::cpu::{Cpu, Reading};
use crate::analysis::spans::{Outcome, Span, SpanId};

/// A frame names at most this many of the spans around it, from the outermost.
const MAX_OUTER_FRAMES: usize = 16;

/// An open span or poll.
pub struct Open {
    event: &'static Event,
    id: SpanId,
    begin_ns: u64,
    is_poll: bool,
    /// From the wake to this poll, or to the poll of the task that it is part of.
    pub scheduled_ns: Option<u64>,
    /// With that of its children.
    cpu: Cpu,
    frame: Option<Rc<Frame>>,
    pub work: Work,
}

impl Open {
    fn new(span: &Span) -> Self {
        Self {
            event: span.event,
            id: span.id,
            begin_ns: span.begin_ns,
            is_poll: span.task.is_some(),
            scheduled_ns: None,
            cpu: Cpu::default(),
            frame: None,
            work: Work::default(),
        }
    }

    #[inline]
    fn is(&self, span: &Span) -> bool {
        self.id == span.id && self.begin_ns == span.begin_ns
    }
}

pub struct Stack {
    pub thread: Rc<Thread>,
    /// Those past `depth` are spare.
    slots: Vec<Open>,
    depth: usize,
    last_ns: u64,
    last_reading: Option<Reading>,
}

#[derive(Default)]
pub struct Threads {
    /// By ring.
    stacks: ByKey<Stack>,
}

impl Threads {
    /// A thread's stack, on which at least the spans `around` are open.
    #[inline]
    pub fn stack(&mut self, thread: &Thread, around: &[Span]) -> &mut Stack {
        let stack = self.stacks.get_or_insert_with(thread.ring, || Stack {
            thread: Rc::new(thread.clone()),
            slots: Vec::new(),
            depth: 0,
            last_ns: 0,
            last_reading: None,
        });
        if stack.depth < around.len() {
            stack.insert_missing(around, None);
        }
        stack
    }

    /// What every thread is in now, down to the depth that frames name.
    pub fn open_stints(&mut self, tasks: &Tasks) -> Vec<Stint> {
        let mut stints = Vec::new();
        for stack in self.stacks.values_mut() {
            for index in 0..stack.depth.min(MAX_OUTER_FRAMES) {
                stints.push(stack.stint(index, u64::MAX, Outcome::Unfinished, tasks));
            }
        }
        stints
    }

    pub fn find(&self, process: usize, tid: u32) -> Option<&Rc<Thread>> {
        let mut threads = self.stacks.values().map(|stack| &stack.thread);
        threads.find(|thread| (thread.process, thread.tid) == (process, tid))
    }

    pub fn forget(&mut self, process: usize) {
        let threads = self.stacks.values().map(|stack| &stack.thread);
        let rings: Vec<_> = threads.filter(|it| it.process == process).map(|it| it.ring).collect();
        for ring in rings {
            self.stacks.remove(ring);
        }
    }
}

impl Stack {
    #[inline]
    pub fn innermost(&mut self) -> Option<&mut Open> {
        self.slots[..self.depth].last_mut()
    }

    pub fn work_of(&mut self, id: SpanId) -> Option<&mut Work> {
        self.slots[..self.depth].iter_mut().rfind(|open| open.id == id).map(|open| &mut open.work)
    }

    /// Notes the time of a record.
    #[inline]
    pub fn advance(&mut self, time_ns: u64) {
        let pause = self.move_to(time_ns);
        if let Some(open) = self.innermost().filter(|open| pause.ns() > open.work.pause.ns()) {
            open.work.pause = pause.within(Window { begin_ns: open.begin_ns, end_ns: time_ns });
        }
    }

    /// Passes over a gap, and returns the time that it hides.
    pub fn skip_to(&mut self, time_ns: u64) -> Window {
        self.last_reading = None;
        self.move_to(time_ns)
    }

    #[inline]
    fn move_to(&mut self, time_ns: u64) -> Window {
        Window { begin_ns: std::mem::replace(&mut self.last_ns, time_ns), end_ns: time_ns }
    }

    /// Charges the time since the last sample to the innermost span.
    pub fn sample(&mut self, sample: &Sample<'_>) {
        let reading = Reading::of(sample);
        if let (Some(before), Some(open)) = (self.last_reading.replace(reading), self.innermost()) {
            let cpu = reading.since(before);
            open.cpu.add(cpu);
            open.work.own_cpu.add(cpu);
        }
    }

    /// Takes note of a new owner of the ring, or a new name.
    pub fn rename(&mut self, thread: &Thread) {
        if thread.tid != self.thread.tid {
            self.last_reading = None;
        }
        if thread.tid != self.thread.tid || thread.name != self.thread.name {
            self.thread = Rc::new(thread.clone());
        }
    }

    #[inline]
    pub fn push(&mut self, span: &Span) -> &mut Open {
        let inherited_ns = self.innermost().and_then(|outer| outer.scheduled_ns);
        if self.depth == self.slots.len() {
            self.slots.push(Open::new(span));
        }
        let open = &mut self.slots[self.depth];
        self.depth += 1;
        (open.event, open.id, open.begin_ns) = (span.event, span.id, span.begin_ns);
        (open.is_poll, open.cpu) = (span.task.is_some(), Cpu::default());
        open.scheduled_ns = span.task.and_then(|task| task.scheduled_ns).or(inherited_ns);
        open
    }

    /// Makes sure that the span which is ending has its slot, at `around.len()`.
    #[inline]
    pub fn align(&mut self, around: &[Span], ending: &Span) {
        if !self.slots[..self.depth].get(around.len()).is_some_and(|open| open.is(ending)) {
            self.insert_missing(around, Some(ending));
        }
    }

    /// The engine tells of every span that ends, but after loss some appear without a begin.
    #[cold]
    fn insert_missing(&mut self, around: &[Span], ending: Option<&Span>) {
        for (index, span) in around.iter().chain(ending).enumerate() {
            if !self.slots[..self.depth].get(index).is_some_and(|open| open.is(span)) {
                self.slots.insert(index, Open::new(span));
                self.depth += 1;
            }
        }
    }

    /// The thread, the work of the span at `index`, and that of the span around it.
    #[inline]
    pub fn ending(&mut self, index: usize) -> (&Rc<Thread>, &mut Work, Option<&mut Work>) {
        let (around, rest) = self.slots.split_at_mut(index);
        (&self.thread, &mut rest[0].work, around.last_mut().map(|outer| &mut outer.work))
    }

    #[inline]
    pub fn pop(&mut self, index: usize) {
        let (around, rest) = self.slots[..self.depth].split_at_mut(index);
        let open = &mut rest[0];
        if let Some(outer) = around.last_mut() {
            outer.cpu.add(open.cpu);
            outer.work.add_events_of(&open.work);
        }
        open.work.clear();
        open.frame = None;
        if rest.len() > 1 {
            rest.rotate_left(1);
        }
        self.depth -= 1;
    }

    /// The span at `index`, for the timeline.
    pub fn stint(&mut self, index: usize, end_ns: u64, outcome: Outcome, tasks: &Tasks) -> Stint {
        let frame = self.frame(index, tasks);
        let open = &self.slots[index];
        Stint {
            window: Window { begin_ns: open.begin_ns, end_ns },
            thread: Rc::clone(&self.thread),
            frame,
            depth: index,
            cpu: open.cpu,
            has_ended: outcome.is_measured(),
        }
    }

    fn frame(&mut self, index: usize, tasks: &Tasks) -> Rc<Frame> {
        if let Some(frame) = &self.slots[index].frame {
            return Rc::clone(frame);
        }
        let outer = index.min(MAX_OUTER_FRAMES).checked_sub(1).map(|it| self.frame(it, tasks));
        let open = &mut self.slots[index];
        let fields = match open.is_poll {
            true => tasks.fields(self.thread.process, open.id),
            false => &open.work.fields,
        };
        let frame = Rc::new(Frame { event: open.event, fields: fields.to_vec(), outer });
        Rc::clone(open.frame.insert(frame))
    }
}
