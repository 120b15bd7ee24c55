//! What each thread has done since its last record, and since it last entered or left a span.

use std::mem;

use runtime_events::tools::{CpuCounters, CpuSample, Thread};
use runtime_events::{Record, RecordKind};

use crate::cpu::{CpuState, CpuTime, RESOLUTION_NS, counters_of};
use crate::explain::period::Period;
use crate::explain::role::Role;
use crate::spans::Span;

/// How many enclosing spans are searched for a poll.
const MAX_OUTER_SPANS: usize = 16;

/// A time in which a thread that polls futures was neither idle nor in a poll that has a span.
pub struct Unspanned {
    pub process: usize,
    pub tid: u32,
    pub period: Period,
    /// When the sync span around it began, or 0 if there is none.
    pub outer_begin_ns: u64,
    pub state: Option<CpuState>,
    pub cpu: Option<CpuTime>,
}

#[derive(Default)]
pub struct ThreadState {
    tid: u32,
    pub last_record_ns: u64,
    last_sample: Option<CpuCounters>,
    /// When the thread last entered or left a span, unless records are missing since.
    boundary_ns: Option<u64>,
    cpu_since_boundary: CpuTime,
    has_polled: bool,
    /// Whether the thread records its idle time, so that all other time is busy time.
    pub has_parked: bool,
}

impl ThreadState {
    /// Starts afresh if the ring has a new owner.
    #[inline]
    pub fn follow(&mut self, thread: &Thread) {
        if self.tid != thread.tid {
            *self =
                Self { tid: thread.tid, last_record_ns: self.last_record_ns, ..Self::default() };
        }
    }

    /// The CPU time since the previous sample.
    pub fn sample(&mut self, sample: &CpuSample<'_>) -> Option<CpuTime> {
        let counters = counters_of(sample);
        let cpu = CpuTime::new(counters.since(self.last_sample.replace(counters)?));
        self.cpu_since_boundary.add(cpu);
        Some(cpu)
    }

    /// Records are missing, because they were lost or recording was paused.
    pub fn interrupt(&mut self) {
        self.last_sample = None;
        self.boundary_ns = None;
    }

    /// A span or a poll begins. Returns the time before it, if that could have delayed a task.
    #[inline(always)]
    pub fn begin(
        &mut self,
        thread: &Thread,
        span: &Span,
        role: Role,
        around: &[Span],
    ) -> Option<Unspanned> {
        self.has_polled |= span.is_async();
        self.has_parked |= role == Role::Idle;
        let (begin_ns, cpu) = (self.boundary_ns, self.cpu_since_boundary);
        self.cross_boundary(span.begin_ns);
        let period = Period { begin_ns: begin_ns?, end_ns: span.begin_ns };
        if period.ns() < RESOLUTION_NS || !self.has_polled {
            return None;
        }
        self.unspanned(thread, period, cpu, around)
    }

    #[cold]
    fn unspanned(
        &self,
        thread: &Thread,
        period: Period,
        cpu: CpuTime,
        around: &[Span],
    ) -> Option<Unspanned> {
        let is_poll_or_park =
            |outer: &Span| outer.is_async() || Role::of(&outer.event) == Role::Idle;
        if around.iter().rev().take(MAX_OUTER_SPANS).any(is_poll_or_park) {
            return None;
        }
        let cpu = cpu.covering(period.ns());
        let state = cpu.map(|cpu| cpu.state(0));
        let outer_begin_ns = around.last().map_or(0, |outer| outer.begin_ns);
        let Thread { process, tid, .. } = *thread;
        // Without parks, a thread that is off the CPU may simply have nothing to do.
        (self.has_parked || state == Some(CpuState::Running)).then_some(Unspanned {
            process,
            tid,
            period,
            outer_begin_ns,
            state,
            cpu,
        })
    }

    /// Notes any record. Returns the time of the previous one.
    #[inline(always)]
    pub fn record(&mut self, record: &Record<'_>) -> u64 {
        if matches!(record.kind(), RecordKind::End | RecordKind::Suspend) {
            self.cross_boundary(record.time_ns());
        }
        mem::replace(&mut self.last_record_ns, record.time_ns())
    }

    #[inline]
    fn cross_boundary(&mut self, time_ns: u64) {
        self.boundary_ns = Some(time_ns);
        self.cpu_since_boundary = CpuTime::default();
    }
}
