//! A span's life, from its creation to its close.
//!
//! Most spans are entered as soon as they are made, so the begin waits for that, and doubles as the
//! first poll. It is written at once, with an empty poll, where the callsite's spans are not known to
//! get entered, and as soon as anything has to refer to the instance.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use tracing_core::span::{Attributes, Record};

use super::callsite::Callsite;
use super::entered;
use super::fields::Values;
use super::table::{Key, Slot};
use crate::payload::{Encoded, Fit};
use crate::producer::{self, AsyncSpan, Cause, Outcome, Poll, Site};

#[derive(Default)]
pub(super) struct State {
    /// What the begin needs, until it is written.
    waiting: Option<Begin>,
    /// The words of `waiting`'s fields. The slot's next span reuses the room.
    fields: Vec<u64>,
    pub(super) span: Option<AsyncSpan>,
    was_entered: bool,
}

struct Begin {
    site: &'static Site,
    parent: Option<u64>,
    /// The length and fit of its fields, if it has any.
    fields: Option<(usize, Fit)>,
}

pub(super) fn create(key: Key, span: &Attributes<'_>) {
    let (callsite, values) = (Callsite::of(span.metadata()), Values::Span(span));
    let shape = callsite.shape(values);
    if !shape.site.enabled() {
        return;
    }
    let parent = match span.parent() {
        Some(parent) => Key { id: parent.into_u64(), ..key }.find().and_then(instance_of),
        None if span.is_root() => None,
        None => entered::innermost(),
    };
    let store = |fields: Option<Encoded<'_>>| {
        let Some((slot, mut state)) = key.claim(callsite) else { return };
        if let Some(fields) = fields {
            state.fields.clear();
            state.fields.extend_from_slice(fields.words);
        }
        let fields = fields.map(|fields| (fields.len, fields.fit));
        state.waiting = Some(Begin { site: shape.site, parent, fields });
        (state.span, state.was_entered) = (None, false);
        if !callsite.gets_entered.load(Relaxed) {
            state.begin_now(slot);
        }
    };
    // Formatting a value may make spans of its own, so it comes before the slot is taken.
    if shape.has_payload { shape.encode(values, |fields| store(Some(fields))) } else { store(None) }
}

pub(super) fn record_later(key: Key, values: &Record<'_>) {
    let Some(slot) = key.find().filter(|_| !values.is_empty()) else { return };
    let (Some(callsite), Some(instance)) = (slot.callsite(), instance_of(slot)) else { return };
    let values = Values::Later(values);
    let shape = callsite.shape(values);
    if shape.site.enabled() {
        shape.encode(values, |fields| producer::custom_in(shape.site.event(), instance, fields));
    }
}

pub(super) fn close(key: Key) {
    let Some(slot) = key.find() else { return };
    let state = slot.state.try_lock();
    slot.free();
    let Some(mut state) = state else { return entered::abandon() };
    state.begin_now(slot);
    if let Some(span) = &mut state.span {
        span.close(if panicking() { Outcome::Panicked } else { Outcome::Done });
    }
    let gets_entered = slot.callsite().map(|callsite| &callsite.gets_entered);
    // Threads share the flag, so it is written only when it changes.
    if let Some(flag) = gets_entered.filter(|flag| flag.load(Relaxed) != state.was_entered) {
        flag.store(state.was_entered, Relaxed);
    }
}

/// The span's instance, which it begins now if need be.
fn instance_of(slot: &Slot) -> Option<u64> {
    slot.instance().or_else(|| {
        slot.state.try_lock()?.begin_now(slot);
        slot.instance()
    })
}

impl State {
    /// Begins a poll inside the instance `around`. `None` if the span is not recorded after all.
    #[inline]
    pub(super) fn enter(&mut self, slot: &Slot, around: Option<u64>) -> Option<Poll> {
        self.was_entered = true;
        match &mut self.span {
            Some(span) => Some(span.resume(None)),
            None => self.begin(slot, around),
        }
    }

    #[inline]
    fn begin(&mut self, slot: &Slot, around: Option<u64>) -> Option<Poll> {
        // Asking again gives the right id in a child that has forked since.
        let Begin { site, parent, fields } = self.waiting.take().filter(|it| it.site.enabled())?;
        let fields = fields.map(|(len, fit)| Encoded { words: &self.fields, len, fit });
        let cause = Cause { scheduled_ns: None, parent: parent.filter(|_| parent != around) };
        let (span, poll) = AsyncSpan::begin(site.event(), fields, cause);
        slot.instance.store(span.instance(), Relaxed);
        self.span = Some(span);
        Some(poll)
    }

    #[inline]
    fn begin_now(&mut self, slot: &Slot) {
        #[cold]
        fn with_empty_poll(state: &mut State, slot: &Slot) {
            let poll = state.begin(slot, entered::innermost());
            if let Some((span, poll)) = state.span.as_mut().zip(poll) {
                span.suspend(poll);
            }
        }
        if self.waiting.is_some() {
            with_empty_poll(self, slot);
        }
    }
}
