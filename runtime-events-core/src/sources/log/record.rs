//! Writes a message, with its key-values as further fields.

use std::fmt;

use log::Record;
use log::kv::{Error, Key, Source, Value, VisitSource, VisitValue};

use crate::format::catalog::Entry;
use crate::payload::{
    Encoded, Encoder, EventPayload, FLAT_LEVELS, Fit, Type, describe_struct, with_encoded_formatted,
};
use crate::producer::{Site, SiteSchema, custom};
use crate::sources::shape::{self, Shape, ShapeTable, Signature};

const TYPE_NAME: &str = "LogMessage";
const FIXED_FIELDS: [(&str, Type); 4] = [
    ("target", String::TYPE),
    ("message", String::TYPE),
    ("file", Option::<String>::TYPE),
    ("line", Line::TYPE),
];
pub(super) const PLAIN_SCHEMA: SiteSchema =
    SiteSchema::Described(|out| describe_struct(out, TYPE_NAME, FIXED_FIELDS.into_iter()));

static SHAPES: ShapeTable = ShapeTable::new();

/// This wrapper makes the plain schema differ from that of [`LogMessage`](super::LogMessage). If a
/// type's own schema is in the file, readers refuse to decode a longer one of that name as the type.
#[derive(crate::EventPayload)]
#[payload(crate = crate)]
struct Line(Option<u32>);

/// Writes `record` under the name of `plain`, the site for messages without key-values.
pub(super) fn write(plain: &'static Site, record: &Record<'_>) {
    let pairs = record.key_values();
    let encode_fixed = |out: &mut Encoder<'_>| {
        record.target().encode(out);
        out.formatted(*record.args());
        record.file().encode(out);
        Line(record.line()).encode(out);
    };
    let has_pairs = pairs.count() > 0;
    let shape = has_pairs.then(|| shape_of(plain, record)).flatten();
    match shape.filter(|shape| shape.has_payload && shape.site.enabled()) {
        Some(shape) => {
            let encode = |out: &mut Encoder<'_>| {
                encode_fixed(out);
                visit(pairs, out);
            };
            shape.encode(encode, |payload| custom(shape.site.event(), payload));
        }
        None => with_encoded_formatted(FLAT_LEVELS, encode_fixed, |payload| {
            let lacks_pairs = has_pairs && payload.fit == Fit::Whole;
            let fit = if lacks_pairs { Fit::Truncated } else { payload.fit };
            custom(plain.event(), Encoded { fit, ..payload });
        }),
    }
}

fn shape_of(plain: &Site, record: &Record<'_>) -> Option<&'static Shape> {
    let mut signature = Signature::default();
    signature.add(record.level() as u64);
    visit(record.key_values(), &mut signature);
    SHAPES.get(signature, || {
        let mut fields = Vec::new();
        visit(record.key_values(), &mut fields);
        let schema = &shape::schema(TYPE_NAME, &FIXED_FIELDS, fields);
        plain.with_entry(|entry| Shape::declare(signature, Entry { schema, ..entry }))
    })
}

/// Receives each key-value as a payload type. `code` is a distinct number for each such type.
trait PairSink {
    fn put<T: EventPayload>(&mut self, key: &str, code: u8, value: T);

    /// Receives a value that has not been formatted yet.
    fn put_text(&mut self, key: &str, _value: &dyn fmt::Display) {
        self.put(key, 0, "");
    }
}

impl PairSink for Signature {
    fn put<T>(&mut self, key: &str, code: u8, _: T) {
        self.add_text(key);
        self.add(code.into());
    }
}

impl PairSink for Vec<(String, Type)> {
    fn put<T: EventPayload>(&mut self, key: &str, _: u8, _: T) {
        self.push((key.into(), T::TYPE));
    }
}

impl PairSink for Encoder<'_> {
    fn put<T: EventPayload>(&mut self, _: &str, _: u8, value: T) {
        value.encode(self);
    }

    fn put_text(&mut self, _: &str, value: &dyn fmt::Display) {
        self.formatted(format_args!("{value}"));
    }
}

fn visit(pairs: &dyn Source, sink: &mut impl PairSink) {
    // Only a source's own code can fail, and the pairs before its failure are still wanted.
    _ = pairs.visit(&mut Visitor { sink, key: "" });
}

struct Visitor<'a, S> {
    sink: &'a mut S,
    /// The key of the value being visited.
    key: &'a str,
}

impl<'kvs, S: PairSink> VisitSource<'kvs> for Visitor<'_, S> {
    fn visit_pair(&mut self, key: Key<'kvs>, value: Value<'kvs>) -> Result<(), Error> {
        value.visit(Visitor { sink: &mut *self.sink, key: key.as_str() })
    }
}

macro_rules! visit_value {
    ($($code:literal $method:ident($ty:ty);)*) => {
        impl<S: PairSink> VisitValue<'_> for Visitor<'_, S> {
            fn visit_any(&mut self, value: Value<'_>) -> Result<(), Error> {
                self.sink.put_text(self.key, &value);
                Ok(())
            }

            $(fn $method(&mut self, value: $ty) -> Result<(), Error> {
                self.sink.put(self.key, $code, value);
                Ok(())
            })*
        }
    };
}

visit_value! {
    0 visit_str(&str);
    1 visit_bool(bool);
    2 visit_i64(i64);
    3 visit_u64(u64);
    4 visit_i128(i128);
    5 visit_u128(u128);
    6 visit_f64(f64);
}
