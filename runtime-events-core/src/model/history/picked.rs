//! Names span instances across readings, and cuts a history down to some of them.

use super::KeptStep;

/// Identifies a span instance, or an event, within its process, in every reading of its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanKey {
    /// `None` for an async span.
    tid: Option<u32>,
    time_or_instance: u64,
}

impl SpanKey {
    /// The key of no span.
    pub const UNKNOWN: Self = Self::of_instance(0);

    pub const fn of_instance(instance: u64) -> Self {
        Self { tid: None, time_or_instance: instance }
    }

    /// For an event, or the begin of a sync span. A thread's timestamps never repeat.
    pub fn of_record(tid: u32, time_ns: u64) -> Self {
        Self { tid: Some(tid), time_or_instance: time_ns }
    }

    pub fn of_span(tid: u32, begin_ns: u64, instance: Option<u64>) -> Self {
        instance.map_or(Self::of_record(tid, begin_ns), Self::of_instance)
    }

    pub fn of_step(step: &KeptStep) -> Self {
        Self::of_span(step.tid, step.begin_ns, step.instance)
    }

    pub fn is_async(self) -> bool {
        self.tid.is_none()
    }
}

#[cfg(feature = "recordings")]
impl super::History {
    /// Leaves out the other open spans, and starts each incident at its first picked step.
    pub(crate) fn retain_picked(&mut self, picked: &std::collections::HashSet<SpanKey>) {
        use crate::format::history::parts::{Step, kind, parts};
        use crate::format::ring::FrameLabel;

        let instance_in =
            |label| Some(FrameLabel(label).instance()).filter(|&instance| instance != 0);
        self.open_spans.retain(|words| {
            let label = parts(words).next().and_then(|open| open.rest.first().copied());
            label.and_then(instance_in).is_some_and(|id| picked.contains(&SpanKey::of_instance(id)))
        });
        let is_picked = |step: Step| {
            let begin_ns = step.begin_ns.saturating_add_signed(self.shift_ns);
            picked.contains(&SpanKey::of_span(step.tid, begin_ns, instance_in(step.label)))
        };
        let from_first_picked = |words: &[u64]| {
            let mut steps = parts(words).filter(|part| part.kind == kind::STEP);
            let first = steps.find(|&part| Step::read(part).is_some_and(is_picked))?;
            Some(words[first.range().start..].into())
        };
        self.incidents =
            self.incidents.iter().filter_map(|words| from_first_picked(words)).collect();
    }
}
