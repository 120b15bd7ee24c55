//! Records a span from its creation to its close.
//!
//! Most spans are entered right after creation, so the begin record is deferred until then and also
//! opens the first poll. It is written earlier, with an empty poll, if the callsite's spans are not
//! known to get entered, or as soon as another record has to refer to the instance.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use tracing_core::span::{Attributes, Record};

use super::callsite::Callsite;
use super::entered;
use super::fields::Values;
use super::table::{SpanKey, SpanSlot};
use crate::payload::{Encoded, Fit};
use crate::producer::{self, AsyncSpan, Cause, Outcome, Poll, Site};

/// The data for a span's begin record, kept until that is written.
#[derive(Default)]
pub(super) struct PendingBegin {
    /// `None` once the record is written.
    site: Option<&'static Site>,
    parent: Option<u64>,
    /// The length and fit of the fields, if there are any.
    fields: Option<(usize, Fit)>,
    /// The encoded fields. The slot's next span reuses the allocation.
    words: Vec<u64>,
}

pub(super) fn create(key: SpanKey, span: &Attributes<'_>) {
    let (callsite, values) = (Callsite::of(span.metadata()), Values::Span(span));
    let shape = callsite.shape(values);
    if !shape.site.enabled() {
        return;
    }
    let parent = match span.parent() {
        Some(parent) => SpanKey { id: parent.into_u64(), ..key }.find().and_then(instance_of),
        None if span.is_root() => None,
        None => entered::innermost(),
    };
    let store = |fields: Option<Encoded<'_>>| {
        let Some((slot, mut begin)) = key.claim(callsite) else { return };
        begin.site = Some(shape.site);
        begin.parent = parent;
        begin.fields = fields.map(|fields| (fields.len, fields.fit));
        if let Some(fields) = fields {
            fields.words.clone_into(&mut begin.words);
        }
        if !callsite.gets_entered.load(Relaxed) {
            begin.write_with_empty_poll(slot);
        }
    };
    // Formatting a value may create other spans, so it must happen before the slot is claimed.
    if shape.has_payload { shape.encode(values, |fields| store(Some(fields))) } else { store(None) }
}

pub(super) fn record_late_fields(key: SpanKey, values: &Record<'_>) {
    let Some(slot) = key.find().filter(|_| !values.is_empty()) else { return };
    let (Some(callsite), Some(instance)) = (slot.callsite(), instance_of(slot)) else { return };
    let values = Values::Late(values);
    let shape = callsite.shape(values);
    if shape.site.enabled() {
        shape.encode(values, |fields| producer::custom_in(shape.site.event(), instance, fields));
    }
}

pub(super) fn close(key: SpanKey) {
    let Some(slot) = key.find() else { return };
    if slot.begin.is_locked() {
        slot.free();
        return entered::abandon();
    }
    if let Some(mut span) = ensure_begun(slot) {
        span.close(if panicking() { Outcome::Panicked } else { Outcome::Done });
    }
    let was_entered = slot.was_entered.load(Relaxed);
    let gets_entered = slot.callsite().map(|callsite| &callsite.gets_entered);
    // Threads share the flag, so it is written only when it changes.
    if let Some(flag) = gets_entered.filter(|flag| flag.load(Relaxed) != was_entered) {
        flag.store(was_entered, Relaxed);
    }
    slot.free();
}

/// Returns the span in `slot`, first writing its begin record if that is still pending.
#[inline(always)]
fn ensure_begun(slot: &SpanSlot) -> Option<AsyncSpan> {
    if slot.instance().is_none() {
        slot.begin.try_lock()?.write_with_empty_poll(slot);
    }
    slot.span.get()
}

fn instance_of(slot: &SpanSlot) -> Option<u64> {
    ensure_begun(slot).map(|span| span.instance())
}

impl PendingBegin {
    /// Begins the span and its first poll, inside the instance `enclosing`. Returns `None` if the
    /// span has already begun, or has been disabled since its creation.
    #[inline]
    pub(super) fn write(&mut self, enclosing: Option<u64>) -> Option<(AsyncSpan, Poll)> {
        // Checking again also yields the right event id if the process has forked since.
        let site = self.site.take().filter(|site| site.enabled())?;
        let fields = self.fields.map(|(len, fit)| Encoded { words: &self.words, len, fit });
        let parent = self.parent.filter(|_| self.parent != enclosing);
        Some(AsyncSpan::begin(site.event(), fields, Cause { scheduled_ns: None, parent }))
    }

    #[cold]
    fn write_with_empty_poll(&mut self, slot: &SpanSlot) {
        if let Some((mut span, poll)) = self.write(entered::innermost()) {
            span.suspend(poll);
            slot.span.set(&span);
        }
    }
}
