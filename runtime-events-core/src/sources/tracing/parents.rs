//! Finds a new span's parent: its nearest ancestor that is recorded.

use std::sync::atomic::Ordering::Relaxed;

use tracing_core::span::{Attributes, Id};
use tracing_core::{Dispatch, Subscriber, dispatcher};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, Registry};

use super::callsite::Callsite;
use super::table::SpanSlot;
use super::{Layer, entered, spans};

#[inline]
pub(super) fn find<S: Subscriber>(
    layer: &Layer,
    span: &Attributes<'_>,
    callsite: &Callsite,
    context: &Context<'_, S>,
) -> Option<u64> {
    let begun_instance = |slot: &SpanSlot| {
        slot.marks.has_child.store(true, Relaxed);
        spans::begun_instance(slot, entered::innermost)
    };
    if callsite.gets_held.load(Relaxed) {
        entered::end_held_from(callsite);
    }
    if !span.is_contextual() {
        let parent = span.parent()?;
        return begun_instance(recorded(layer, parent).or_else(|| ancestor(layer, parent)?)?);
    }
    // The subscriber's current span is wrong while a guard is held across an await. So it is used
    // only for what this thread's entries cannot show: the parent of a span that is not recorded.
    let innermost = entered::innermost();
    match context.current_span().id() {
        Some(current) if recorded(layer, current).is_none() => match ancestor(layer, current) {
            Some(Some(slot)) if !slot.marks.was_held.load(Relaxed) => begun_instance(slot),
            Some(None) => None,
            _ => innermost,
        },
        _ => innermost,
    }
}

#[inline]
fn recorded(layer: &Layer, id: &Id) -> Option<&'static SpanSlot> {
    layer.key(id).find().filter(|slot| slot.span.instance().is_some())
}

/// The nearest recorded ancestor of a span that a filter or a switch has left out. The outer
/// `None` means that there is no registry to ask.
#[cold]
fn ancestor(layer: &Layer, id: &Id) -> Option<Option<&'static SpanSlot>> {
    // `Context` can look up spans too, but only if the layer accepts no other kind of subscriber.
    let dispatch = match layer.dispatch.get() {
        Some(dispatch) => dispatch.upgrade()?,
        // `reload`, and older versions of the registry, do not tell a layer its subscriber.
        None => dispatcher::get_default(Dispatch::clone),
    };
    let span = dispatch.downcast_ref::<Registry>()?.span(id)?;
    Some(span.scope().find_map(|ancestor| recorded(layer, &ancestor.id())))
}
