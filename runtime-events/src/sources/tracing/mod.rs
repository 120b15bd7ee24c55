//! Records the spans and events of the `tracing` crate, and so of every library that uses it.
//!
//! ```
//! use runtime_events::sources;
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(sources::tracing::layer()).init();
//! let _span = tracing::info_span!("request", path = "/", attempt = 1).entered();
//! tracing::info!(status = 200, "answered");
//! ```
//!
//! A span keeps its name, and is recorded as one instance with a poll for each time it is entered.
//! An event is recorded under its `name:`, or else its target. Numbers and booleans keep their
//! types, and other values become text.

mod callsite;
mod entered;
mod fields;
mod spans;
mod table;
mod try_lock;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, LevelFilter, Subscriber};
use tracing_subscriber::layer::Context;

use crate::producer::{self, IS_COMPILED_IN};
use crate::{DecodeError, EventPayload, RecordKind};
use callsite::Callsite;
use fields::Values;
use table::SpanKey;

/// The event that carries fields added to a span after its creation.
const LATE_FIELDS: &str = "tracing.fields";
/// 2⁶⁴ divided by the golden ratio. Multiplying by it spreads a number over the high bits.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Creates a layer that records every span and event that it receives.
#[must_use]
pub fn layer() -> Layer {
    static LAYERS: AtomicU64 = AtomicU64::new(1);
    Layer { number: LAYERS.fetch_add(1, Relaxed), max_level: LevelFilter::TRACE }
}

/// The layer that [`layer`] returns. It never filters what other layers receive.
#[derive(Debug)]
pub struct Layer {
    number: u64,
    max_level: LevelFilter,
}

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
            table::each_key_of(self.number, spans::close);
        }
    }
}

impl<S: Subscriber> tracing_subscriber::Layer<S> for Layer {
    #[inline]
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        if IS_COMPILED_IN && *span.metadata().level() <= self.max_level {
            spans::create(self.key(id), span);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        if IS_COMPILED_IN {
            spans::record_late_fields(self.key(id), values);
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
            spans::close(self.key(&id));
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if IS_COMPILED_IN && *event.metadata().level() <= self.max_level {
            let values = Values::Event(event);
            let shape = Callsite::of(event.metadata()).shape(values);
            if shape.site.enabled() {
                shape.encode(values, |payload| producer::custom(shape.site.event(), payload));
            }
        }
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
