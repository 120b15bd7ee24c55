//! Records a span from its creation to its close.
//!
//! Most spans are entered right after creation, so the begin record is deferred until then and also
//! opens the first poll. It is written earlier, with an empty poll, if the callsite's spans are not
//! known to get entered, or as soon as another record has to refer to the instance.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use tracing_core::span::{Attributes, Record};

use super::callsite::Callsite;
use super::fields::Values;
use super::table::{PendingBegin, SpanKey, SpanSlot};
use crate::payload::Encoded;
use crate::producer::{Closing, Outcome, SharedPoll};
use crate::sources::shape::Shape;

/// Returns the instance that this thread entered last.
pub(super) type Enclosing = fn() -> Option<u64>;

thread_local! {
    /// The parent of the span that this thread closed last, and when that span and its own children
    /// ended. If that span was all that kept its parent open, the parent closes next.
    static LAST_CLOSED: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

#[inline]
pub(super) fn create(
    key: SpanKey,
    span: &Attributes<'_>,
    parent: impl FnOnce(&Callsite) -> Option<u64>,
    enclosing: Enclosing,
) {
    let (callsite, values) = (Callsite::of(span.metadata()), Values::Span(span));
    let Some(shape) = callsite.enabled_shape(values) else { return };
    let (parent, has_failed) = (parent(callsite), reports_failure(callsite, values));
    let store = |shape: &'static Shape, fields: Encoded<'_>| {
        let fields = shape.has_payload.then_some(fields);
        let Some((slot, mut begin)) = key.claim(callsite) else { return };
        slot.span.reset(shape.site.event());
        slot.parent.store(parent.unwrap_or(0), Relaxed);
        slot.marks.has_failed.store(has_failed == Some(true), Relaxed);
        begin.site = Some(shape.site);
        begin.is_root = !span.is_contextual();
        begin.fields = fields.map(|fields| (fields.len, fields.fit));
        if let Some(fields) = fields {
            fields.words.clone_into(&mut begin.words);
        }
        if !callsite.gets_entered.load(Relaxed) {
            drop(begin);
            begin_without_entry(slot, enclosing);
        }
    };
    // Formatting a value may create other spans, so it must happen before the slot is claimed.
    callsite.encode((values, shape), store);
}

pub(super) fn record_late_fields(key: SpanKey, values: &Record<'_>, enclosing: Enclosing) {
    let Some(slot) = key.find().filter(|_| !values.is_empty()) else { return };
    let Some(callsite) = slot.callsite() else { return };
    let values = Values::Late(values);
    if let Some(has_failed) = reports_failure(callsite, values) {
        slot.marks.has_failed.store(has_failed, Relaxed);
    }
    let Some(instance) = begun_instance(slot, enclosing) else { return };
    let Some(shape) = callsite.enabled_shape(values) else { return };
    callsite.encode((values, shape), |shape, fields| {
        slot.span.target(instance).add(shape.site.event(), fields);
    });
}

/// Whether `otel.status_code` is "error", in any case. `None` if the values do not set it.
#[inline]
fn reports_failure(callsite: &Callsite, values: Values<'_>) -> Option<bool> {
    let mut is_error = None;
    values.with_text_of(callsite.status_code.as_ref()?, |code| {
        is_error = Some(code.trim_matches('"').eq_ignore_ascii_case("error"));
    });
    is_error
}

/// The span's instance id, after writing its begin record if that is still pending.
#[inline(always)]
pub(super) fn begun_instance(slot: &SpanSlot, enclosing: Enclosing) -> Option<u64> {
    if let Some(instance) = closed_early(slot) {
        return Some(instance);
    }
    if !slot.span.has_begun() {
        begin_without_entry(slot, enclosing);
    }
    slot.span.instance()
}

/// Writes the begin record with an empty poll.
#[inline(never)]
fn begin_without_entry(slot: &SpanSlot, enclosing: Enclosing) {
    try_begin(slot, enclosing).as_ref().map(SharedPoll::suspend);
}

/// The span's instance, if that was closed early and the span has not been entered since.
#[inline]
fn closed_early(slot: &SpanSlot) -> Option<u64> {
    Some(slot.closed_instance.load(Relaxed)).filter(|&id| id != 0 && !slot.span.has_begun())
}

/// Writes the begin record, unless it has been written or another thread is writing it.
#[inline(always)]
pub(super) fn try_begin(
    slot: &SpanSlot,
    enclosing: impl FnOnce() -> Option<u64>,
) -> Option<SharedPoll> {
    if slot.span.has_begun() {
        return None;
    }
    let begin = slot.begin.try_lock()?;
    if slot.span.has_begun() || slot.span.instance().is_none() {
        return None;
    }
    write_begin(slot, &begin, enclosing())
}

#[inline(always)]
fn write_begin(
    slot: &SpanSlot,
    begin: &PendingBegin,
    enclosing: Option<u64>,
) -> Option<SharedPoll> {
    // Checking again also yields the right event id if the process has forked since.
    let Some(site) = begin.site.filter(|site| site.enabled()) else {
        slot.span.clear();
        return None;
    };
    let fields = begin.fields.map(|(len, fit)| Encoded { words: &begin.words, len, fit });
    // A span that merely has no parent in `tracing` still nests in any native span around it.
    let parent = slot.parent.load(Relaxed);
    let is_implied = parent == enclosing.unwrap_or(0) && !(parent == 0 && begin.is_root);
    Some(slot.span.begin(site.event(), fields, (!is_implied).then_some(parent)))
}

#[inline]
pub(super) fn close(slot: &SpanSlot, enclosing: Enclosing) {
    let marks = &slot.marks;
    if closed_early(slot).is_none() && begun_instance(slot, enclosing).is_some() {
        write_close(slot);
    }
    let was_entered = marks.was_entered.load(Relaxed);
    let gets_entered = slot.callsite().map(|callsite| &callsite.gets_entered);
    // Threads share the flag, so it is written only when it changes.
    if let Some(flag) = gets_entered.filter(|flag| flag.load(Relaxed) != was_entered) {
        flag.store(was_entered, Relaxed);
    }
    slot.free();
}

/// Ends the instance of a span that `tracing` may never close. If the span is entered again, that
/// begins a second instance.
#[cold]
pub(super) fn close_early(slot: &SpanSlot) {
    if let Some(site) = slot.begin.try_lock().and_then(|begin| begin.site) {
        write_close(slot);
        slot.closed_instance.store(slot.span.instance().unwrap_or(0), Relaxed);
        slot.span.reset(site.event());
    }
}

#[inline]
fn write_close(slot: &SpanSlot) {
    let marks = &slot.marks;
    // A span that has been exited may be closed by any code, whose panic is not its own.
    let outcome = if marks.has_panicked.load(Relaxed) || !slot.span.has_exited() && panicking() {
        Outcome::Panicked
    } else if marks.has_failed.load(Relaxed) {
        Outcome::Failed
    } else {
        Outcome::Done
    };
    let (last_parent, last_end_ns) = LAST_CLOSED.get();
    let children_end_ns = if slot.span.instance() == Some(last_parent) { last_end_ns } else { 0 };
    let was_held = marks.was_held.load(Relaxed);
    // Where some guards are held, others may be held without any sign of it.
    let may_be_held = slot.callsite().is_some_and(|callsite| callsite.gets_held.load(Relaxed));
    let is_busy_time_known = !may_be_held && !marks.was_interrupted.load(Relaxed);
    let closing = Closing { outcome, was_held, is_busy_time_known, children_end_ns };
    if let Some(end_ns) = slot.span.close(&closing) {
        LAST_CLOSED.set((slot.parent.load(Relaxed), end_ns.max(children_end_ns)));
    }
}
