//! Async spans, put together from their polls in any ring and in any order.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Event, Thread};

use super::span::{Outcome, Span, SpanId, Task};
use crate::analysis::DenseMap;

/// The most async spans that are remembered. One that is forgotten still counts when it ends.
const MAX_PENDING: usize = 100_000;

/// An async span that has not been handed on.
pub(super) struct Pending {
    pub span: Span,
    /// The thread that was last seen to run it.
    pub thread: Rc<Thread>,
    began: bool,
    polls_seen: u64,
    /// It ran inside another of its name, which counts for both.
    recursive: bool,
    /// The pass in which its end was read.
    ended_in: Option<u64>,
}

impl Pending {
    /// Takes its first begin, which has been pushed as `poll`.
    pub fn begin(&mut self, poll: &Span, begin: &Record<'_>, keeps_fields: bool) {
        self.began = true;
        self.span.begin_ns = poll.begin_ns;
        self.span.parent = begin.parent().map(SpanId::of_instance).or(poll.parent);
        if keeps_fields {
            self.span.add_fields(begin);
        }
    }

    #[inline]
    pub fn add_poll(&mut self, poll: &Span, around: &[Span], thread: &Rc<Thread>) {
        let span = &mut self.span;
        self.polls_seen += 1;
        self.recursive |= around
            .iter()
            .rev()
            .any(|outer| outer.event.key() == span.event.key() && outer.id != span.id);
        span.self_ns = span.self_ns.saturating_add(poll.self_ns);
        span.partial |= poll.partial;
        let task = span.task.get_or_insert_default();
        if let Some(scheduled_ns) = poll.task.and_then(|poll| poll.scheduled_ns) {
            task.scheduled_ns = Some(scheduled_ns.saturating_add(task.scheduled_ns.unwrap_or(0)));
        }
        // The end has the true totals.
        if self.ended_in.is_none() {
            (task.polls, task.busy_ns) =
                (self.polls_seen, task.busy_ns.saturating_add(poll.duration_ns()));
            span.begin_ns = span.begin_ns.min(poll.begin_ns);
            if poll.end_ns >= span.end_ns {
                (span.end_ns, self.thread) = (poll.end_ns, Rc::clone(thread));
            }
        }
    }

    #[inline]
    pub fn end(&mut self, end: &Record<'_>, thread: &Rc<Thread>, pass: u64) {
        let span = &mut self.span;
        (span.end_ns, span.outcome) = (end.time_ns(), Outcome::of(end));
        if let Some(wall_ns) = end.duration_ns() {
            span.begin_ns = span.end_ns.saturating_sub(wall_ns);
        }
        span.allocated_bytes = end.allocated_bytes();
        let task = span.task.get_or_insert_default();
        task.busy_ns = end.busy_ns().unwrap_or(task.busy_ns);
        task.polls = end.polls().unwrap_or(task.polls);
        (self.thread, self.ended_in) = (Rc::clone(thread), Some(pass));
    }

    pub fn has_ended(&self) -> bool {
        self.ended_in.is_some()
    }

    /// Whether its begin and every poll so far have been read.
    pub fn is_whole(&self) -> bool {
        self.began && self.span.task.is_some_and(|task| self.polls_seen >= task.polls)
    }

    /// Completes its figures.
    pub fn settle(&mut self) {
        self.span.partial |= !self.is_whole();
        self.span.total_ns = if self.recursive { 0 } else { self.span.duration_ns() };
    }
}

#[derive(Default)]
pub(super) struct Tasks {
    /// By process and instance.
    pending: DenseMap<(usize, u64), Pending>,
    /// Those that had ended when last seen, but had polls yet to be read.
    waiting: Vec<(usize, u64)>,
}

impl Tasks {
    #[inline]
    pub fn entry(
        &mut self,
        thread: &Rc<Thread>,
        instance: u64,
        event: &'static Event,
        time_ns: u64,
    ) -> &mut Pending {
        self.pending.entry((thread.process, instance)).or_insert_with(|| Pending {
            span: Span {
                task: Some(Task { instance, ..Task::default() }),
                ..Span::open(event, SpanId::of_instance(instance), time_ns)
            },
            thread: Rc::clone(thread),
            began: false,
            polls_seen: 0,
            recursive: false,
            ended_in: None,
        })
    }

    pub fn get_mut(&mut self, process: usize, instance: u64) -> Option<&mut Pending> {
        self.pending.get_mut(&(process, instance))
    }

    pub fn remove(&mut self, process: usize, instance: u64) {
        self.pending.swap_remove(&(process, instance));
    }

    pub fn values(&self) -> impl Iterator<Item = &Pending> {
        self.pending.values()
    }

    /// Notes that one has ended, but that other rings may still hold polls of it.
    pub fn wait_for_polls(&mut self, process: usize, instance: u64) {
        if self.waiting.len() >= 2 * MAX_PENDING {
            self.waiting.retain(|key| self.pending.contains_key(key));
        }
        self.waiting.push((process, instance));
    }

    /// Takes those whose end was read before `pass`: the polls that they still lack are lost.
    pub fn take_overdue(&mut self, pass: u64) -> Vec<Pending> {
        let mut overdue = Vec::new();
        self.waiting.retain(|key| match self.pending.get(key).and_then(|it| it.ended_in) {
            Some(ended_in) if ended_in >= pass => true,
            Some(_) => {
                overdue.extend(self.pending.swap_remove(key));
                false
            }
            None => false,
        });
        overdue
    }

    pub fn take_of_process(&mut self, process: usize) -> Vec<Pending> {
        let taken = self.pending.extract_if(.., |&(of, _), _| of == process);
        oldest_first(taken.map(|(_, pending)| pending))
    }

    /// If there are too many, lets go of the half that has been still the longest, and gives
    /// those of them that had ended. `forget` is told of the others, each only once.
    #[inline]
    pub fn take_excess(&mut self, mut forget: impl FnMut(&Pending)) -> Option<Vec<Pending>> {
        (self.pending.len() >= MAX_PENDING).then(|| {
            let mut times: Vec<_> = self.values().map(|pending| pending.span.end_ns).collect();
            let median = *times.select_nth_unstable(MAX_PENDING / 2).1;
            let taken = self.pending.extract_if(.., |_, pending| pending.span.end_ns <= median);
            let taken = taken.map(|(_, pending)| pending).inspect(|pending| {
                if pending.began && !pending.has_ended() {
                    forget(pending);
                }
            });
            oldest_first(taken.filter(Pending::has_ended))
        })
    }
}

fn oldest_first(taken: impl Iterator<Item = Pending>) -> Vec<Pending> {
    let mut taken: Vec<_> = taken.collect();
    taken.sort_unstable_by_key(|pending| (pending.span.begin_ns, pending.span.id));
    taken
}
