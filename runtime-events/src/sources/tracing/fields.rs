//! Turns `tracing`'s values into a schema and a payload.
//!
//! Only visiting the fields reveals which ones have values and of what types, and that may differ
//! between calls at the same callsite.

use std::fmt;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Record};
use tracing_core::{Event, Metadata};

use super::Level;
use crate::format::catalog::MAX_SCHEMA_BYTES;
use crate::payload::{Encoder, EventPayload, Type, describe_struct};

const MESSAGE: &str = "message";
const TEXT_CODE: u8 = 1;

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
}

impl FieldSink for Vec<(&'static str, Type)> {
    fn put<T: EventPayload>(&mut self, field: &Field, _: u8, _: T) {
        self.push((field.name(), T::TYPE));
    }
}

impl FieldSink for &mut Encoder<'_> {
    fn put<T: EventPayload>(&mut self, _: &Field, _: u8, value: T) {
        value.encode(self);
    }

    fn put_text(&mut self, _: &Field, value: &dyn fmt::Debug) {
        self.formatted(format_args!("{value:?}"));
    }
}

impl Values<'_> {
    #[inline]
    fn visit<S: FieldSink>(self, sink: S) -> S {
        let mut visitor = Visitor { sink, skips_message: matches!(self, Self::Event(_)) };
        match self {
            Self::Span(span) => span.record(&mut visitor),
            Self::Late(record) => record.record(&mut visitor),
            Self::Event(event) => event.record(&mut visitor),
        }
        visitor.sink
    }

    /// A hash that identifies the schema within one callsite. Computing it formats no values.
    #[inline]
    pub(super) fn signature(self) -> u64 {
        struct Signature(u64);
        impl FieldSink for Signature {
            fn put<T>(&mut self, field: &Field, code: u8, _: T) {
                let mixed =
                    self.0.rotate_left(23) ^ ((field.index() as u64) << 8 | u64::from(code));
                self.0 = mixed.wrapping_mul(super::HASH_MULTIPLIER);
            }
        }
        match self {
            Self::Span(span) if span.fields().is_empty() => 0,
            _ => self.visit(Signature(u64::from(matches!(self, Self::Late(_))) << 32)).0,
        }
    }

    /// The schema: empty for a span without values, and `None` if it is too large.
    pub(super) fn schema(self) -> Option<Vec<u8>> {
        let mut fields = self.visit(Vec::new());
        let mut name = "";
        match self {
            Self::Event(_) => {
                name = "TracingEvent";
                for (field, _) in fields.iter_mut().filter(|(field, _)| *field == "level") {
                    *field = "fields.level";
                }
                fields.splice(..0, [("level", Level::TYPE), (MESSAGE, String::TYPE)]);
            }
            Self::Span(_) if fields.is_empty() => return Some(Vec::new()),
            Self::Span(_) | Self::Late(_) => {}
        }
        let mut schema = vec![0; MAX_SCHEMA_BYTES];
        let len = describe_struct(&mut schema, name, fields.into_iter())?;
        schema.truncate(len);
        Some(schema)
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
