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

pub(super) const MESSAGE: &str = "message";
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

    /// Receives an event's message, if it is a value to be formatted.
    fn put_message(&mut self, _value: &dyn fmt::Debug) {}
}

impl FieldSink for Vec<(String, Type)> {
    fn put<T: EventPayload>(&mut self, field: &Field, code: u8, _: T) {
        let suffix = if code == SOURCES_CODE { ".sources" } else { "" };
        self.push((format!("{field}{suffix}"), T::TYPE));
    }
}

impl FieldSink for Signature {
    #[inline]
    fn put<T>(&mut self, field: &Field, code: u8, _: T) {
        self.add((field.index() as u64) << 8 | u64::from(code));
    }
}

/// Encodes the values, and computes their signature in the same visit.
struct Encoding<'a, 'e> {
    out: &'a mut Encoder<'e>,
    signature: Signature,
    /// An event whose message is still to be written, which must come before its other fields.
    unwritten_message: Option<&'a Event<'a>>,
    has_one_message: bool,
}

impl Encoding<'_, '_> {
    #[inline]
    fn begin_field(&mut self, field: &Field, code: u8) {
        self.finish_message();
        self.signature.put(field, code, ());
    }

    #[inline]
    fn finish_message(&mut self) {
        if let Some(event) = self.unwritten_message.take() {
            find_and_encode_message(event, self.out);
        }
    }
}

#[cold]
fn find_and_encode_message(event: &Event<'_>, out: &mut Encoder<'_>) {
    out.formatted(format_args!("{}", Message(event)));
}

impl FieldSink for Encoding<'_, '_> {
    #[inline]
    fn put<T: EventPayload>(&mut self, field: &Field, code: u8, value: T) {
        self.begin_field(field, code);
        value.encode(self.out);
    }

    #[inline]
    fn put_text(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.begin_field(field, TEXT_CODE);
        self.out.formatted(format_args!("{value:?}"));
    }

    fn put_sources(&mut self, field: &Field, sources: Sources<'_>) {
        self.begin_field(field, SOURCES_CODE);
        self.out.formatted(format_args!("{sources}"));
    }

    #[inline]
    fn put_message(&mut self, value: &dyn fmt::Debug) {
        if self.has_one_message && self.unwritten_message.take().is_some() {
            self.out.formatted(format_args!("{value:?}"));
        }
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
    pub(super) fn signature(self) -> Signature {
        self.visit(Signature::default())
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

    /// Returns the signature. `messages` is how many of the callsite's fields are named `message`.
    #[inline]
    pub(super) fn encode(self, out: &mut Encoder<'_>, messages: usize) -> Signature {
        let mut unwritten_message = None;
        if let Self::Event(event) = self {
            level_of(event.metadata()).encode(out);
            match messages {
                0 => "".encode(out),
                _ => unwritten_message = Some(event),
            }
        }
        let (signature, has_one_message) = (Signature::default(), messages == 1);
        let mut encoding =
            self.visit(Encoding { out, signature, unwritten_message, has_one_message });
        encoding.finish_message();
        encoding.signature
    }
}

#[inline]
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
                match self.accepts(field) {
                    true => self.sink.put_text(field, value),
                    false => self.sink.put_message(value),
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
