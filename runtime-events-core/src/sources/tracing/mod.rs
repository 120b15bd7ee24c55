//! Records the spans and events of the `tracing` crate, and so of every library that uses it.
//!
//! ```
//! use runtime_events::sources;
//! use tracing_subscriber::{filter::LevelFilter, prelude::*};
//!
//! let recorder = sources::tracing::layer().with_filter(LevelFilter::INFO);
//! tracing_subscriber::registry().with(recorder).init();
//! let _span = tracing::info_span!("request", path = "/", attempt = 1).entered();
//! tracing::info!(status = 200, "answered");
//! ```
//!
//! Without a filter of its own, the layer records every level. It then stores debug text that the
//! program never prints, including any secrets in it.
//!
//! A span keeps its name, and is recorded as one instance with a poll for each time it is entered.
//! An event is recorded under its `name:`, or else its target. Numbers and booleans keep their
//! types, and other values become text.

mod callsite;
mod entered;
mod fields;
mod parents;
mod spans;
mod table;

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing_core::dispatcher::{Dispatch, WeakDispatch};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, LevelFilter, Subscriber};
use tracing_subscriber::layer::Context;

use crate::producer::late_fields::Target;
use crate::producer::{self, IS_COMPILED_IN};
use crate::sources::link::{Link, LinkKind};
use crate::{DecodeError, EventPayload, RecordKind};
use callsite::Callsite;
use fields::Values;
use table::SpanKey;

/// The event that carries fields added to a span after its creation.
const LATE_FIELDS: &str = "tracing.fields";

/// Creates a layer that records every span and event that it receives.
///
/// That includes `debug!` and `trace!` messages, whatever other layers print, and so any secrets in
/// them. To limit it, add `.with_filter(LevelFilter::INFO)`.
#[must_use]
pub fn layer() -> Layer {
    static LAYERS: AtomicU64 = AtomicU64::new(1);
    if IS_COMPILED_IN {
        entered::listen_for_suspensions();
    }
    let number = LAYERS.fetch_add(1, Relaxed);
    Layer { number, max_level: LevelFilter::TRACE, dispatch: OnceLock::new() }
}

/// The layer that [`layer`] returns. It never filters what other layers receive.
#[derive(Debug)]
pub struct Layer {
    number: u64,
    max_level: LevelFilter,
    /// The subscriber, whose registry knows the parents of the spans that are not recorded.
    dispatch: OnceLock<WeakDispatch>,
}

// A panic cannot leave `dispatch` half changed: it is set once, and then only read.
impl UnwindSafe for Layer {}
impl RefUnwindSafe for Layer {}

impl Layer {
    /// Records only spans and events at `level` or more severe.
    ///
    /// `tracing` still creates the other spans. To avoid that cost, or to filter by target, use
    /// `with_filter` from [`tracing_subscriber::Layer`].
    #[must_use]
    pub fn with_max_level(mut self, level: impl Into<LevelFilter>) -> Self {
        self.max_level = level.into();
        self
    }

    #[inline]
    fn key(&self, id: &Id) -> SpanKey {
        SpanKey { layer: self.number, id: id.into_u64() }
    }
}

/// A layer that `reload` replaces gets no `on_close` for its open spans, so they are ended here.
impl Drop for Layer {
    fn drop(&mut self) {
        if IS_COMPILED_IN {
            table::each_key_of(self.number, close);
        }
    }
}

impl<S: Subscriber> tracing_subscriber::Layer<S> for Layer {
    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        _ = self.dispatch.set(dispatch.downgrade());
    }

    #[inline]
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if IS_COMPILED_IN && *span.metadata().level() <= self.max_level {
            let parent = |callsite: &_| parents::find(self, span, callsite, &context);
            spans::create(self.key(id), span, parent, entered::innermost);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            spans::record_late_fields(self.key(id), values, entered::innermost);
        }
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, _: Context<'_, S>) {
        let instance = |id| spans::begun_instance(self.key(id).find()?, entered::innermost);
        if let Some((from, to)) =
            IS_COMPILED_IN.then(|| instance(follows).zip(instance(id))).flatten()
        {
            Link { from, to, kind: LinkKind::FollowsFrom }.emit();
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            entered::enter(self.key(id));
        }
    }

    #[inline]
    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            entered::exit(self.key(id));
        }
    }

    #[inline]
    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            close(self.key(&id));
        }
    }

    #[inline]
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            record_event(event, self.max_level);
        }
    }
}

fn record_event(event: &Event<'_>, max_level: LevelFilter) {
    let (callsite, values) = (Callsite::of(event.metadata()), Values::Event(event));
    let is_failure = callsite.has_only_error && entered::fail_span_on_line_of(callsite);
    let is_wanted = *event.metadata().level() <= max_level;
    let Some(shape) = is_wanted.then(|| callsite.enabled_shape(values)).flatten() else { return };
    callsite.encode((values, shape), |shape, payload| {
        producer::custom(shape.site.event(), payload);
        // The history keeps no events, but a failure says little without its error.
        if let Some(span) = is_failure.then(Target::innermost).flatten() {
            span.keep(shape.site.event(), payload);
        }
    });
}

/// Whether this thread has entered a span that is being recorded.
#[cfg(feature = "tower")]
pub(super) fn is_in_span() -> bool {
    entered::innermost().is_some()
}

fn close(key: SpanKey) {
    if let Some(slot) = key.find() {
        entered::exit_all(slot);
        spans::close(slot, entered::innermost);
    }
}

/// The fields that start the payload of every `tracing` event. The event's own fields follow; read
/// them with [`Record::value`](crate::Record::value).
#[derive(EventPayload, Clone, Copy, Debug, PartialEq, Eq)]
#[payload(crate = crate)]
#[non_exhaustive]
pub struct TracingEvent<'a> {
    /// The event's level.
    pub level: Level,
    /// The event's message, or an empty string.
    pub message: &'a str,
}

/// How severe a [`TracingEvent`] is.
#[derive(EventPayload, Clone, Copy, Debug, PartialEq, Eq)]
#[payload(crate = crate)]
#[allow(missing_docs, reason = "the names are those of `tracing`")]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// A record of a `tracing` event, or of fields added to a span after its creation.
///
/// A consumer can match a span by declaring one with the same name and leading fields, as in
/// `#[event("request", span)] struct Request<'a> { path: &'a str }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tag<'a> {
    /// An event of any name.
    Event(TracingEvent<'a>),
    /// Fields that `Span::record` added to the record's [`instance`](crate::Record::instance).
    Fields,
}

impl crate::Tag for Tag<'_> {
    type Of<'a> = Tag<'a>;

    fn decode<'a>(record: &crate::Record<'a>) -> Result<Option<Tag<'a>>, DecodeError> {
        match record.kind() {
            RecordKind::Custom if record.name() == LATE_FIELDS => Ok(Some(Tag::Fields)),
            RecordKind::Custom => Ok(record.payload::<TracingEvent<'_>>()?.map(Tag::Event)),
            _ => Ok(None),
        }
    }
}
