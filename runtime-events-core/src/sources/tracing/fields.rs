//! Turns `tracing`'s values into a schema and a payload.
//!
//! Only visiting the fields reveals which ones have values and of what types, and that may differ
//! between calls at the same callsite.

use std::error::Error;
use std::fmt;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Record};
use tracing_core::{Event, Metadata};

use super::Level;
use crate::payload::{Encoder, EventPayload, Type};
use crate::sources::shape::{self, Signature};
use crate::text::FixedText;

const MESSAGE: &str = "message";
const TEXT_CODE: u8 = 1;
const SOURCES_CODE: u8 = 9;
/// The most sources that are recorded for one error. A faulty chain may have no end.
const MAX_SOURCES: usize = 32;

/// The values of one record.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Span(&'a Attributes<'a>),
    Late(&'a Record<'a>),
    Event(&'a Event<'a>),
}

/// Receives each value as a payload type. `code` is a distinct number for each such type.
trait FieldSink {
    fn put<T: EventPayload>(&mut self, field: &Field, code: u8, value: T);

    /// Receives a value that has not been formatted yet.
    fn put_text(&mut self, field: &Field, _value: &dyn fmt::Debug) {
        self.put(field, TEXT_CODE, "");
    }

    /// Receives the sources of the error in `field`, which become a field of their own.
    fn put_sources(&mut self, field: &Field, _sources: Sources<'_>) {
        self.put(field, SOURCES_CODE, "");
    }
}

impl FieldSink for Vec<(String, Type)> {
    fn put<T: EventPayload>(&mut self, field: &Field, code: u8, _: T) {
        let suffix = if code == SOURCES_CODE { ".sources" } else { "" };
        self.push((format!("{field}{suffix}"), T::TYPE));
    }
}

impl FieldSink for Signature {
    fn put<T>(&mut self, field: &Field, code: u8, _: T) {
        self.add((field.index() as u64) << 8 | u64::from(code));
    }
}

impl FieldSink for &mut Encoder<'_> {
    fn put<T: EventPayload>(&mut self, _: &Field, _: u8, value: T) {
        value.encode(self);
    }

    fn put_text(&mut self, _: &Field, value: &dyn fmt::Debug) {
        self.formatted(format_args!("{value:?}"));
    }

    fn put_sources(&mut self, _: &Field, sources: Sources<'_>) {
        self.formatted(format_args!("{sources}"));
    }
}

impl Values<'_> {
    #[inline]
    fn visit<S: FieldSink>(self, sink: S) -> S {
        let mut visitor = Visitor { sink, skips_message: matches!(self, Self::Event(_)) };
        self.record(&mut visitor);
        visitor.sink
    }

    #[inline]
    fn record(self, visitor: &mut impl Visit) {
        match self {
            Self::Span(span) => span.record(visitor),
            Self::Late(record) => record.record(visitor),
            Self::Event(event) => event.record(visitor),
        }
    }

    /// Calls `action` if `field` has a value. One that is not a string is formatted, to 16 bytes.
    #[inline(never)]
    pub(super) fn with_text_of(self, field: &Field, action: impl FnMut(&str)) {
        struct TextOf<'a, F>(&'a Field, F);
        impl<F: FnMut(&str)> Visit for TextOf<'_, F> {
            fn record_str(&mut self, field: &Field, text: &str) {
                if field == self.0 {
                    self.1(text);
                }
            }

            fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
                if field == self.0 {
                    self.1(FixedText::<16>::shortened(format_args!("{value:?}")).as_str());
                }
            }
        }
        self.record(&mut TextOf(field, action));
    }

    /// A hash that identifies the schema within one callsite. Computing it formats no values.
    #[inline]
    pub(super) fn signature(self) -> Signature {
        let mut signature = Signature::default();
        signature.add(u64::from(matches!(self, Self::Late(_))) << 32);
        match self {
            Self::Span(span) if span.fields().is_empty() => signature,
            _ => self.visit(signature),
        }
    }

    /// The schema, which is empty for a span without values, or if it would be too large.
    pub(super) fn schema(self) -> Vec<u8> {
        let fields = self.visit(Vec::new());
        match self {
            Self::Event(_) => {
                let fixed = [("level", Level::TYPE), (MESSAGE, String::TYPE)];
                shape::schema("TracingEvent", &fixed, fields)
            }
            Self::Span(_) if fields.is_empty() => Vec::new(),
            Self::Span(_) | Self::Late(_) => shape::schema("", &[], fields),
        }
    }

    pub(super) fn encode(self, out: &mut Encoder<'_>) {
        if let Self::Event(event) = self {
            level_of(event.metadata()).encode(out);
            out.formatted(format_args!("{}", Message(event)));
        }
        self.visit(out);
    }
}

fn level_of(metadata: &Metadata<'_>) -> Level {
    match *metadata.level() {
        tracing_core::Level::ERROR => Level::Error,
        tracing_core::Level::WARN => Level::Warn,
        tracing_core::Level::INFO => Level::Info,
        tracing_core::Level::DEBUG => Level::Debug,
        tracing_core::Level::TRACE => Level::Trace,
    }
}

struct Visitor<S> {
    sink: S,
    /// An event's message is encoded at a fixed position, so the visitor skips it.
    skips_message: bool,
}

impl<S> Visitor<S> {
    #[inline]
    fn accepts(&self, field: &Field) -> bool {
        !(self.skips_message && field.name() == MESSAGE)
    }
}

macro_rules! visit {
    ($($code:tt $method:ident($ty:ty);)*) => {
        impl<S: FieldSink> Visit for Visitor<S> {
            fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
                if self.accepts(field) {
                    self.sink.put_text(field, value);
                }
            }

            fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
                self.record_debug(field, &format_args!("{error}"));
                if let Some(source) = error.source() {
                    self.sink.put_sources(field, Sources(source));
                }
            }

            $(fn $method(&mut self, field: &Field, value: $ty) {
                if self.accepts(field) {
                    self.sink.put(field, $code, value);
                }
            })*
        }
    };
}

visit! {
    TEXT_CODE record_str(&str);
    2 record_bool(bool);
    3 record_i64(i64);
    4 record_u64(u64);
    5 record_i128(i128);
    6 record_u128(u128);
    7 record_f64(f64);
    8 record_bytes(&[u8]);
}

/// Displays an error and each of its sources, separated by colons.
struct Sources<'a>(&'a (dyn Error + 'static));

impl fmt::Display for Sources<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let later = std::iter::successors(self.0.source(), |&error| error.source());
        write!(f, "{}", self.0)?;
        later.take(MAX_SOURCES - 1).try_for_each(|error| write!(f, ": {error}"))
    }
}

/// Displays an event's `message` field, whatever its type and position.
struct Message<'a>(&'a Event<'a>);

impl fmt::Display for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = MessageWriter(f, Ok(()));
        self.0.record(&mut writer);
        writer.1
    }
}

struct MessageWriter<'a, 'f>(&'a mut fmt::Formatter<'f>, fmt::Result);

impl Visit for MessageWriter<'_, '_> {
    fn record_str(&mut self, field: &Field, text: &str) {
        self.record_debug(field, &format_args!("{text}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == MESSAGE {
            self.1 = self.1.and_then(|()| value.fmt(self.0));
        }
    }
}
