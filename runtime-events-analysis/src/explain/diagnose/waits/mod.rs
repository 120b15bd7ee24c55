//! What an await waited for: the wake that ended it, and the task or request that it leads to.

mod links;
pub mod sentence;

use std::sync::Arc;

use runtime_events::Value;
use runtime_events::tools::{SHORTENED, WakerSpan, WakerState};

pub use self::links::{Instances, is_client};
use crate::collections::ByKey;
use crate::cpu::CpuState;
use crate::explain::collect::breakdown::{FinishedSpan, RecordedWake};
use crate::explain::collect::payload::{Payload, merged};
use crate::explain::period::Period;
use crate::explain::report::{self, Activity, Label};
use crate::spans::SpanEvent;
use crate::symbols::{NativeFrame, Symbols};
use crate::wakes::{Source, Wait, WakeEvents, Waker};

/// Reads the wakes of kept instances.
pub struct Waits<'a> {
    pub events: &'a WakeEvents,
    /// By event key.
    pub rows: &'a ByKey<SpanEvent>,
    pub symbols: Symbols,
}

impl Waits<'_> {
    /// The longest recorded wait of `span` itself.
    pub fn of(&mut self, span: &FinishedSpan) -> Option<Wait> {
        let hops = match span.breakdown.wake.as_ref()? {
            RecordedWake::Ring(wake) => &self.events.decode(span.thread.process, wake),
            RecordedWake::History(hops) => hops,
        };
        let mut wait = Wait::new(hops, Some(&span.event), (&mut self.symbols, &span.thread.info))?;
        if let Some(instance) = span.instance {
            wait.confirm_child(hops, instance, (&mut self.symbols, &span.thread.info));
        }
        wait.hop.waited_ns = period_of(&wait).overlap_ns(span.period);
        Some(wait)
    }

    pub fn label(&self, span: &WakerSpan) -> Label {
        let mut fields = merged(&Vec::from_iter(span.fields.iter().map(Payload::kept)));
        // A wake has room only for the first few fields of any span.
        if let Some(Value::Struct(all)) = &mut fields {
            all.retain(|(name, _)| &**name != SHORTENED);
        }
        let fields = fields.filter(|fields| *fields != Value::Struct(Vec::new()));
        let row =
            self.rows.get(span.event.key()).filter(|row| Arc::ptr_eq(row.shared(), &span.event));
        match row {
            Some(row) => Label::new(row, fields),
            None => Label::named(span.event.name().into(), &span.event, fields),
        }
    }

    pub fn path(&self, waker: &Waker) -> Vec<Label> {
        waker.spans.iter().map(|span| self.label(span)).collect()
    }

    /// A waker that held its worker.
    pub fn activity(&self, waker: &Waker, wait: &Wait) -> Activity {
        let (period, ns) = (period_of(wait), waker.hop.state_ns.min(wait.hop.waited_ns));
        Activity {
            tid: waker.hop.tid,
            thread: waker.thread_name.clone(),
            path: self.path(waker),
            ns,
            calls: 1,
            state: cpu_state(waker.hop.state),
            period,
            blamed: Period { begin_ns: period.end_ns.saturating_sub(ns), ..period },
            ..Activity::default()
        }
    }

    pub fn report(&self, wait: &Wait) -> report::Wait {
        let frame = |frame: &NativeFrame| match frame.file.as_ref().zip(frame.line) {
            Some((file, line)) => format!("{} at {file}:{line}", frame.function),
            None => frame.function.clone(),
        };
        let by = wait.waker().map(|waker| report::Waker {
            tid: waker.hop.tid,
            thread: waker.thread_name.clone(),
            path: self.path(waker),
            state: state_name(waker.hop.state),
            ns: waker.hop.state_ns,
            wait: waker.wait.as_ref().map(|wait| self.report(wait)),
        });
        report::Wait {
            kind: wait.kind.map(|kind| kind.name()),
            ns: wait.hop.waited_ns,
            waiters_ahead: wait.waiters_ahead,
            frames: wait.frames.iter().flatten().map(frame).collect(),
            by: by.map(Box::new),
        }
    }
}

fn period_of(wait: &Wait) -> Period {
    Period { begin_ns: wait.hop.begin_ns(), end_ns: wait.hop.woken_ns }
}

pub fn cpu_state(state: WakerState) -> Option<CpuState> {
    match state {
        WakerState::Running => Some(CpuState::Running),
        WakerState::Blocked => Some(CpuState::Blocked),
        WakerState::Preempted => Some(CpuState::Preempted),
        WakerState::OffCpu => Some(CpuState::OffCpu),
        _ => None,
    }
}

fn state_name(state: WakerState) -> Option<&'static str> {
    Some(match state {
        WakerState::Running => "running",
        WakerState::Blocked => "blocked",
        WakerState::Preempted => "preempted",
        WakerState::OffCpu => "off_cpu",
        WakerState::Suspended | WakerState::Queued => "waiting",
        WakerState::Unscheduled => "runnable",
        WakerState::Unknown => return None,
    })
}

/// Whether the span could not have run any sooner, however busy its worker was.
pub fn rules_out_hog(wait: &Wait) -> bool {
    match &wait.source {
        Source::Child { child, is_certain } => {
            *is_certain && !child.spans.is_empty() && child.hop.state != WakerState::Unscheduled
        }
        Source::Holder(holder) => cpu_state(holder.hop.state).is_some(),
        _ => false,
    }
}
