//! The work of the async spans that are unfinished.

use std::rc::Rc;

use runtime_events::tools::Thread;

use super::NOTABLE_NS;
use super::payload::Payload;
use super::window::Window;
use super::work::{Suspension, Work};
use crate::analysis::DenseMap;
use crate::analysis::spans::{Span, SpanId};

/// Past this many bytes, the half that has been still the longest is forgotten.
const MAX_WEIGHT: usize = 32 << 20;
const MAX_SUSPENSIONS: usize = 4;
const MAX_FIELD_RECORDS: usize = 16;

#[derive(Default)]
pub struct Task {
    pub work: Work,
    /// The span that awaits it, going by where it was last polled.
    pub host: Option<SpanId>,
    begin_ns: u64,
    /// The end of its last poll.
    suspended: Option<(u64, Rc<Thread>)>,
    polls: u64,
    /// As of its last poll.
    weight: usize,
}

impl Task {
    pub fn last_thread(&self) -> Option<&Rc<Thread>> {
        self.suspended.as_ref().map(|(_, thread)| thread)
    }
}

#[derive(Default)]
pub struct Tasks {
    /// By process and id.
    open: DenseMap<(usize, SpanId), Task>,
    weight: usize,
}

impl Tasks {
    /// A poll begins.
    pub fn resume(
        &mut self,
        thread: &Rc<Thread>,
        poll: &Span,
        fields: Option<Payload>,
        scheduled_ns: Option<u64>,
    ) {
        let task = self.entry(thread.process, poll);
        if let Some(fields) = fields {
            task.work.fields = vec![fields];
        }
        let Some((begin_ns, suspender)) = task.suspended.take() else {
            task.work.runnable_ns = task.work.runnable_ns.or(scheduled_ns.map(|_| 0));
            return;
        };
        let window = Window { begin_ns, end_ns: poll.begin_ns };
        let scheduled_ns = scheduled_ns.map(|ns| ns.min(window.ns()));
        if let Some(ns) = scheduled_ns {
            task.work.runnable_ns = Some(ns.saturating_add(task.work.runnable_ns.unwrap_or(0)));
        }
        if window.ns() >= NOTABLE_NS {
            let longest = &mut task.work.suspensions;
            let place = longest.partition_point(|it| it.window.ns() >= window.ns());
            if place < MAX_SUSPENSIONS {
                longest.truncate(MAX_SUSPENSIONS - 1);
                let threads = [suspender, Rc::clone(thread)];
                longest.insert(place, Suspension { window, scheduled_ns, threads });
            }
        }
    }

    /// A poll ends, having gathered `work`.
    pub fn suspend(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span], work: &mut Work) {
        let task = self.entry(thread.process, poll);
        task.work.absorb(work);
        task.suspended = Some((poll.end_ns, Rc::clone(thread)));
        task.polls += 1;
        // A sync span that is younger than it is only part of one poll of what awaits it.
        let host = around.iter().rfind(|it| it.task.is_some() || it.begin_ns <= task.begin_ns);
        task.host = host.map(|host| host.id).filter(|&host| host != poll.id);
        let weight = size_of::<Task>() + task.work.weight();
        let before = std::mem::replace(&mut task.weight, weight);
        self.weight = self.weight + weight - before;
        if self.weight > MAX_WEIGHT {
            self.forget_half();
        }
    }

    pub fn add_fields(&mut self, process: usize, instance: u64, more: Option<Payload>) {
        let task = self.open.get_mut(&(process, SpanId::of_instance(instance)));
        if let Some(task) = task.filter(|task| task.work.fields.len() < MAX_FIELD_RECORDS) {
            task.work.fields.extend(more);
        }
    }

    pub fn fields(&self, process: usize, id: SpanId) -> &[Payload] {
        self.open.get(&(process, id)).map_or(&[], |task| &task.work.fields)
    }

    /// Takes one that is over.
    pub fn take(&mut self, process: usize, span: &Span) -> Task {
        let mut task = self.open.swap_remove(&(process, span.id)).unwrap_or_default();
        self.weight -= task.weight;
        task.work.is_incomplete = span.task.is_some_and(|whole| task.polls < whole.polls);
        task
    }

    /// The work of an async `host`, whose suspensions during `child` that child now accounts for.
    pub fn awaiting(
        &mut self,
        process: usize,
        host: Option<SpanId>,
        child: Window,
    ) -> Option<&mut Work> {
        let work = &mut self.open.get_mut(&(process, host?))?.work;
        work.suspensions.retain(|it| it.window.overlap_ns(child) < it.window.ns());
        Some(work)
    }

    fn entry(&mut self, process: usize, poll: &Span) -> &mut Task {
        let new = || Task { begin_ns: poll.begin_ns, ..Task::default() };
        self.open.entry((process, poll.id)).or_insert_with(new)
    }

    #[cold]
    fn forget_half(&mut self) {
        let still_since = |task: &Task| task.suspended.as_ref().map_or(u64::MAX, |(ns, _)| *ns);
        let mut times: Vec<_> = self.open.values().map(still_since).collect();
        let median_ns = *times.select_nth_unstable(self.open.len() / 2).1;
        for (_, task) in self.open.extract_if(.., |_, task| still_since(task) <= median_ns) {
            self.weight -= task.weight;
        }
    }
}
