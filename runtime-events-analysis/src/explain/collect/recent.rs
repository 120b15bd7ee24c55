//! What the threads have been doing recently. The longer a span, the longer it is remembered.

use std::collections::VecDeque;
use std::rc::Rc;

use runtime_events::tools::Thread;
use runtime_events::{Record, Value};

use super::payload::Payload;
use super::threads::Unspanned;
use crate::cpu::CpuTime;
use crate::explain::period::Period;
use crate::explain::role::Role;
use crate::native::SampleLog;
use crate::spans::SpanEvent;

const MAX_SLICES: usize = 8192;
/// Thinning keeps this many of the latest slices for each power of four of duration. Notable
/// durations have at most 25 such classes, so thinning always makes room.
const KEPT_PER_CLASS: usize = 256;
const MAX_HANDOVERS: usize = 4096;
const MAX_LOSSES: usize = 4096;

/// A span with its fields, linked to the spans around it.
pub struct Frame {
    pub event: SpanEvent,
    pub fields: Vec<Payload>,
    pub outer: Option<Rc<Frame>>,
}

impl Frame {
    /// This frame, then the frames around it, innermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.outer.as_deref())
    }
}

/// A thread's time in one sync span or one poll.
pub struct ThreadSlice {
    pub period: Period,
    pub thread: Rc<Thread>,
    pub frame: Rc<Frame>,
    pub depth: usize,
    pub cpu: CpuTime,
    pub has_ended: bool,
}

impl ThreadSlice {
    /// Whether the span, or one around it, has this role.
    pub fn is_in(&self, role: Role) -> bool {
        self.frame.chain().any(|frame| Role::of(&frame.event) == role)
    }
}

struct Handover {
    process: usize,
    lock: Option<i128>,
    tid: u32,
    time_ns: u64,
}

struct Loss {
    process: usize,
    /// `None` if the losses of several threads were merged.
    tid: Option<u32>,
    period: Period,
}

#[derive(Default)]
pub struct Recent {
    pub slices: Vec<ThreadSlice>,
    pub unspanned: Vec<Unspanned>,
    pub samples: SampleLog,
    handovers: VecDeque<Handover>,
    losses: Vec<Loss>,
}

impl Recent {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.slices.len().max(self.unspanned.len()) >= MAX_SLICES || self.samples.is_full()
    }

    pub fn thin_out(&mut self) {
        thin_out(&mut self.slices, |slice| slice.period);
        thin_out(&mut self.unspanned, |unspanned| unspanned.period);
        self.samples.thin_out();
    }

    pub fn add_handover(&mut self, record: &Record<'_>) {
        if self.handovers.len() == MAX_HANDOVERS {
            self.handovers.pop_front();
        }
        let Thread { process, tid, .. } = *record.thread();
        let (lock, time_ns) = (record.int(), record.time_ns());
        self.handovers.push_back(Handover { process, lock, tid, time_ns });
    }

    /// The thread that held a lock for the longest unbroken part of `wait`, and that part. The
    /// `fields` of the `sync.wait` span name the lock, and its holder when the wait began.
    pub fn holder(&self, waiter: &Thread, fields: &Value, wait: Period) -> Option<(u32, Period)> {
        let number = |name| fields.get(name).and_then(Value::as_i128);
        let (lock, first) = (number("lock"), number("holder").and_then(|tid| tid.try_into().ok()));
        let during = self.handovers.iter().filter(|handover| {
            (handover.process, handover.lock) == (waiter.process, lock)
                && (wait.begin_ns..wait.end_ns).contains(&handover.time_ns)
        });
        let mut holds = vec![(first, wait)];
        for handover in during {
            holds.last_mut()?.1.end_ns = handover.time_ns;
            holds.push((Some(handover.tid), Period { begin_ns: handover.time_ns, ..wait }));
        }
        let (tid, hold) = holds.into_iter().max_by_key(|(_, hold)| hold.ns())?;
        Some((tid.filter(|&tid| tid != waiter.tid)?, hold))
    }

    pub fn add_loss(&mut self, thread: &Thread, period: Period) {
        let is_full = self.losses.len() >= MAX_LOSSES;
        match self.losses.iter_mut().rfind(|loss| is_full && loss.process == thread.process) {
            Some(last) => {
                last.tid = None;
                last.period.begin_ns = last.period.begin_ns.min(period.begin_ns);
                last.period.end_ns = last.period.end_ns.max(period.end_ns);
            }
            None => {
                self.losses.push(Loss { process: thread.process, tid: Some(thread.tid), period });
            }
        }
    }

    /// Whether any thread of a process lost records during `period`.
    pub fn any_lost(&self, process: usize, period: Period) -> bool {
        self.losses.iter().any(|loss| loss.process == process && loss.period.overlap_ns(period) > 0)
    }

    /// Whether another thread of the same process lost records during `period`.
    pub fn others_lost(&self, thread: &Thread, period: Period) -> bool {
        self.losses.iter().any(|loss| {
            loss.process == thread.process
                && loss.tid != Some(thread.tid)
                && loss.period.overlap_ns(period) > 0
        })
    }
}

fn thin_out<T>(list: &mut Vec<T>, period: impl Fn(&T) -> Period) {
    let class = |entry: &T| period(entry).ns().max(1).ilog2() as usize / 2;
    let mut left = [0; 32];
    list.iter().for_each(|entry| left[class(entry)] += 1);
    list.retain(|entry| {
        left[class(entry)] -= 1;
        left[class(entry)] < KEPT_PER_CLASS
    });
}
