//! The incidents of the histories, as finished spans that can be judged like those from the rings.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use runtime_events::tools::{Blame, Cause, Culprit, KeptFields, KeptStep, KeptThread, SLOW_NS};
use rustc_hash::FxHashMap;

use super::breakdown::{Breakdown, Child, Context, FinishedSpan, KeptDetail, RecordedWake};
use super::payload::{Payload, merged, values};
use super::slowest::Slowest;
use crate::cpu::CpuTime;
use crate::explain::kind::{Kind, Kinds, VariantId};
use crate::explain::period::Period;
use crate::explain::report::{Activity, Label};
use crate::explain::role::Role;
use crate::spans::{KeptIncident, KeptSpan, Outcome, SpanEvent};
use crate::wakes::wraps_waker;

/// Past this many incidents, only the longest and the latest are kept, a quarter each.
const MAX_INCIDENTS: usize = 8192;

#[derive(Default)]
pub struct KeptIncidents {
    /// The incidents that the rings do not have in full.
    pub roots: Vec<Rc<FinishedSpan>>,
    /// By row and error, the latest failure and how many are kept, whatever the rings have.
    pub failures: FxHashMap<(usize, String), (Rc<FinishedSpan>, u64)>,
}

impl KeptIncidents {
    pub fn add(&mut self, kept: &KeptIncident, slowest: &mut Slowest) {
        let span = &kept.spans[0].span;
        let has_failed = matches!(span.outcome, Outcome::Failed | Outcome::Panicked);
        let is_needed =
            !kept.is_whole_in_rings && (span.duration_ns() > SLOW_NS || slowest.is_chosen());
        if !(has_failed || is_needed) || !slowest.is_wanted(&span.event) {
            return;
        }
        let root = finished_path(kept, slowest);
        slowest.last_variant = Some(root.kind.variant);
        slowest.last_kept = Some(Rc::downgrade(&root));
        if has_failed {
            // Incidents come oldest first.
            let fields = merged(&root.breakdown.fields);
            let error = fields.as_ref().and_then(|fields| fields.get("error"));
            let mut error = error.map(ToString::to_string).unwrap_or_default();
            error.retain(|c| !c.is_numeric());
            let key = (root.event.key(), error);
            if self.failures.len() < MAX_INCIDENTS || self.failures.contains_key(&key) {
                let earlier = self.failures.get(&key).map_or(0, |(_, count)| *count);
                self.failures.insert(key, (Rc::clone(&root), earlier + 1));
            }
        }
        self.roots.extend(is_needed.then_some(root));
        if self.roots.len() > MAX_INCIDENTS {
            self.roots.sort_by_key(|root| Reverse(root.period.ns()));
            self.roots[MAX_INCIDENTS / 4..].sort_by_key(|root| Reverse(root.period.end_ns));
            self.roots.truncate(MAX_INCIDENTS / 2);
        }
    }
}

fn payloads(fields: &[KeptFields]) -> Vec<Payload> {
    fields.iter().map(Payload::kept).collect()
}

/// The first step of an incident, linked to the others.
fn finished_path(kept: &KeptIncident, slowest: &mut Slowest) -> Rc<FinishedSpan> {
    let (incident, thread) = (&kept.incident, &kept.spans[0].thread);
    let mut outer: Option<VariantId> = None;
    let mut identify = |event: &SpanEvent, fields: &[KeptFields]| {
        let (fields, kinds) = (values(&payloads(fields)), &mut slowest.kinds);
        // Other late fields are results of the work, and do not say what it was.
        let is_route = Kinds::are_part_of_route(event, fields.get(1..).unwrap_or_default());
        let used = if is_route { fields.len() } else { fields.len().min(1) };
        let variant = kinds.identify(thread, event, &fields[..used], outer);
        *outer.insert(kinds.with_late_baseline(variant, &fields[used..]))
    };
    for (event, frame) in kept.around.iter().zip(&incident.around.frames) {
        identify(event, &frame.fields);
    }
    let steps = kept.spans.iter().zip(&incident.steps);
    let variants =
        Vec::from_iter(steps.clone().map(|(kept, step)| identify(&kept.span.event, &step.fields)));

    let outermost = (kept.around.first().zip(incident.around.frames.first()))
        .map(|(event, frame)| Label::new(event, merged(&payloads(&frame.fields))));
    let path = steps.zip(variants).rev().fold(None, |inner, ((span, step), variant)| {
        let mut finished =
            finished_step(span, step, slowest.kind_of_kept(variant, &span.span.event));
        if let Some(detail) =
            finished.kept.as_mut().filter(|_| span.span.id == kept.spans[0].span.id)
        {
            detail.outermost = outermost.clone();
        }
        match inner {
            Some(inner) => finished.breakdown.children.push(Child::kept(inner)),
            None => add_cause(&mut finished, kept),
        }
        Some(Rc::new(finished))
    });
    path.expect("an incident has a step")
}

fn finished_step(kept: &KeptSpan, step: &KeptStep, kind: Kind) -> FinishedSpan {
    let (span, mut fields) = (&kept.span, payloads(&step.fields));
    fields.extend(step.lacks_fields().then(|| Payload::missing(&step.event)));
    let detail = KeptDetail {
        totals: step.totals,
        has_whole_fields: !step.lacks_fields() && step.fields.iter().all(|fields| !fields.is_cut),
        calls: step.calls,
        follows_gap: step.follows_gap(),
        cause: Cause::default(),
        short_call: None,
        outermost: None,
        polls: step.polls,
    };
    FinishedSpan {
        event: span.event.clone(),
        kind,
        instance: step.instance,
        thread: Rc::clone(&kept.thread),
        period: Period::of(span),
        own_ns: span.duration_ns().saturating_sub(step.children_ns).max(step.self_ns),
        self_ns: step.self_ns,
        allocated_bytes: span.allocated_bytes,
        outcome: span.outcome,
        partial: false,
        busy_ns: span.busy_ns(),
        polls: span.polls(),
        kept_open_by: None,
        breakdown: Breakdown { fields, children_ns: step.children_ns, ..Breakdown::default() },
        bytes: 0,
        context: OnceCell::new(),
        kept: Some(Box::new(detail)),
    }
}

/// Gives the last step its evidence.
fn add_cause(last: &mut FinishedSpan, kept: &KeptIncident) {
    let cause = kept.incident.cause;
    let mut spans = kept.around.iter().chain(kept.spans.iter().map(|step| &step.span.event));
    let has_wakes = cause.has(Cause::RECORDS_WAKES) || spans.any(|event| wraps_waker(event));
    last.breakdown.own_cpu = CpuTime::new(cause.cpu);
    last.breakdown.runnable_ns = has_wakes.then_some(cause.runnable_ns);
    let wake = &kept.incident.wake;
    last.breakdown.wake = (!wake.is_empty()).then(|| RecordedWake::History(wake.clone()));
    if let Some(detail) = &mut last.kept {
        (detail.cause, detail.short_call) = (cause, kept.short_call.clone());
    }
    let mut context = Context {
        was_worker_idle: cause.has(Cause::WORKER_WAS_IDLE),
        records_parks: cause.has(Cause::RECORDS_PARKS),
        ..Context::default()
    };
    if let Some((culprit, thread)) = &kept.incident.culprit {
        *match culprit.blame {
            Blame::Holder => &mut context.holder,
            Blame::Hog => &mut context.hog,
            Blame::Unspanned => &mut context.unspanned,
            Blame::Awaited => &mut context.awaited,
        } = Some(activity(culprit, thread, &kept.culprit));
    }
    last.context = OnceCell::from(Box::new(context));
}

fn activity(culprit: &Culprit, thread: &KeptThread, events: &[SpanEvent]) -> Activity {
    let period = Period { begin_ns: culprit.begin_ns, end_ns: culprit.end_ns };
    let frames = events.iter().zip(&thread.frames);
    Activity {
        tid: culprit.tid,
        thread: thread.name.clone(),
        path: frames
            .map(|(event, frame)| Label::new(event, merged(&payloads(&frame.fields))))
            .collect(),
        ns: culprit.delay_ns,
        calls: culprit.calls.into(),
        state: CpuTime::new(culprit.cpu).covering(period.ns()).map(|cpu| cpu.state(0)),
        idle: events.iter().any(|event| Role::of(event) == Role::Idle),
        gc: events.last().is_some_and(|event| Role::of(event) == Role::Phase),
        period,
        blamed: Period { begin_ns: period.end_ns.saturating_sub(culprit.delay_ns), ..period },
        ..Activity::default()
    }
}
