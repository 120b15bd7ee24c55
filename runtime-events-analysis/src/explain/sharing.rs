//! What `explain` knows that the HTML report's span trees need too.

use std::rc::{Rc, Weak};

use runtime_events::tools::{Event, ProcessInfo, RawWake, WakeHop};

use super::Explain;
use super::collect::breakdown::FinishedSpan;
use super::diagnose::waits::{Waits, sentence};
use super::kind::{Route, VariantId};
use super::role::Role;
use crate::spans::Span;
use crate::wakes::Wait;

/// Tells whether an instance may still become a finding.
#[derive(Clone)]
pub(crate) struct Candidate(Weak<FinishedSpan>);

impl Candidate {
    pub fn is_kept(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// What an instance was asked to do.
#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    /// A small number for its program, span and route.
    pub operation: usize,
    /// Whether it serves a URL. A call to a database or to another service also has a route.
    pub is_request: bool,
}

impl Explain {
    #[inline]
    fn purpose(&self, id: VariantId) -> Purpose {
        let (kinds, variant) = (&self.slowest.kinds, self.slowest.kinds.variant(id));
        let has_url = || match &kinds.operation(id).route {
            Route::Pattern(pattern) => pattern.contains('/'),
            _ => true,
        };
        let is_request = variant.has_route && has_url() && !variant.event.name().contains("client");
        Purpose { operation: variant.operation, is_request }
    }

    /// Whether an open span is a request, by the fields that it has so far.
    #[inline]
    pub(crate) fn is_request(&mut self, span: &Span) -> bool {
        let variant = self.breakdown(span).and_then(|breakdown| breakdown.variant);
        variant.is_some_and(|id| self.purpose(id).is_request)
    }

    /// What is known of the span or incident that was delivered last.
    #[inline]
    pub(crate) fn take_last(&mut self) -> (Option<Purpose>, Option<Candidate>) {
        let (variant, kept) = (self.slowest.last_variant.take(), self.slowest.last_kept.take());
        (variant.map(|id| self.purpose(id)), kept.map(Candidate))
    }

    /// For a poll that is about to end: the wake that ended a wait of this very span, and the time
    /// from its task's wake to the poll.
    #[inline]
    pub(crate) fn wake_of(&mut self, poll: &Span) -> (Option<Rc<RawWake>>, Option<u64>) {
        let state = self.open.of(poll);
        let is_own = state.was_waiting && !state.has_waiting_child;
        (state.wake.as_ref().filter(|_| is_own).cloned(), state.scheduled_ns)
    }

    /// Whether an event says nothing of the span that it is in.
    pub(crate) fn is_metric(event: &Event) -> bool {
        matches!(Role::of(event), Role::Metric | Role::Handover)
    }

    pub(crate) fn wait_names(&self) -> WaitNames<'_> {
        WaitNames(self.waits())
    }
}

/// Says what waits were for, in the words of a verdict.
pub(crate) struct WaitNames<'a>(Waits<'a>);

impl WaitNames<'_> {
    pub fn hops(&self, process: usize, wake: &RawWake) -> Vec<WakeHop> {
        self.0.events.decode(process, wake)
    }

    /// Completes "waited for", if the wake says anything.
    pub fn phrase(
        &mut self,
        hops: &[WakeHop],
        (waiter, instance): (&Event, Option<u64>),
        info: &ProcessInfo,
    ) -> Option<String> {
        let mut wait = Wait::new(hops, Some(waiter), (&mut self.0.symbols, info))?;
        if let Some(instance) = instance {
            wait.confirm_child(hops, instance, (&mut self.0.symbols, info));
        }
        let cause = sentence::cause(&wait, &self.0);
        match (cause.strip_prefix("for "), cause.strip_prefix("probably for ")) {
            (Some(what), _) => Some(what.into()),
            (_, Some(what)) => Some(format!("what was probably {what}")),
            _ => (!cause.is_empty()).then(|| format!("something, {cause}")),
        }
    }
}
