//! The fields of a span: from its begin record, and from later records.

use std::sync::Arc;

use runtime_events::Value;
use runtime_events::tools::SHORTENED;

/// Fields that take no more memory than this are never shortened.
pub(crate) const SHORT_BYTES: usize = 384;
/// At this many, payloads are merged, which drops the values that were recorded again.
const MAX_PAYLOADS: usize = 8;
/// A shortened text keeps this many bytes.
const SHORT_TEXT_BYTES: usize = 48;
/// Of the open spans with large fields, the oldest and the latest keep this much whole.
const OLDEST_BYTES: usize = 24 << 20;
const LATEST_BYTES: usize = 4 << 20;
/// Open spans are checked each time that large fields of this size have been read.
pub(super) const CHECK_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub(super) struct Fields {
    pub payloads: Vec<Value>,
    /// Roughly the memory that `payloads` take.
    pub bytes: usize,
}

impl Fields {
    /// Returns the memory that this added, or 0 if the fields are still small.
    pub fn push(&mut self, payload: Value) -> usize {
        if self.payloads.len() >= MAX_PAYLOADS {
            self.payloads = Vec::from_iter(merged_fields(&self.payloads));
            self.bytes = self.payloads.iter().map(size_of_value).sum();
        }
        let bytes = size_of_value(&payload);
        self.bytes += bytes;
        // Most spans have one payload, and a vector's first growth would make room for four.
        self.payloads.reserve_exact(1);
        self.payloads.push(payload);
        if self.bytes > SHORT_BYTES { bytes } else { 0 }
    }

    /// Keeps the first fields that fit in [`SHORT_BYTES`], with long values cut.
    fn shorten(&mut self, mark: &Arc<str>) {
        let mut room = SHORT_BYTES - size_of::<Value>() - size_of_field(&Value::Bool(true));
        let fields = named_fields(&self.payloads).filter(|(name, _)| *name != SHORTENED);
        let fitting = fields.map_while(|(name, value)| {
            let value = shortened(value);
            room = room.checked_sub(size_of_field(&value))?;
            Some((name.into(), value))
        });
        let mut kept: Vec<_> = fitting.chain([(Arc::clone(mark), Value::Bool(true))]).collect();
        kept.shrink_to_fit();
        *self = Self::default();
        self.push(Value::Struct(kept));
    }
}

fn shortened(value: &Value) -> Value {
    match value {
        _ if size_of_value(value) <= size_of::<Value>() + SHORT_TEXT_BYTES => value.clone(),
        Value::Text(text) => {
            let start = (0..=SHORT_TEXT_BYTES).rev().find_map(|end| text.get(..end));
            Value::Text([start.unwrap_or_default(), "…"].concat())
        }
        _ => Value::Text("…".into()),
    }
}

/// Bounds the memory of open spans' large fields, each given with its span's begin. Returns whether
/// any had to be shortened.
pub(super) fn shorten_to_fit(mut large: Vec<(u64, &mut Fields)>) -> bool {
    large.sort_by_key(|(begin_ns, _)| *begin_ns);
    let mut later_bytes: usize = large.iter().map(|(_, fields)| fields.bytes).sum();
    let (mut bytes, mut has_shortened, mark) = (0, false, SHORTENED.into());
    for (_, fields) in large {
        bytes += fields.bytes;
        later_bytes -= fields.bytes;
        if bytes > OLDEST_BYTES && later_bytes > LATEST_BYTES {
            fields.shorten(&mark);
            has_shortened = true;
        }
    }
    has_shortened
}

fn size_of_field(value: &Value) -> usize {
    size_of::<Arc<str>>() + size_of_value(value)
}

fn size_of_value(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Sequence(items) | Value::Tuple(items) => items.iter().map(size_of_value).sum(),
            Value::Map(pairs) => {
                pairs.iter().map(|(key, value)| size_of_value(key) + size_of_value(value)).sum()
            }
            Value::Struct(fields) => fields.iter().map(|(_, value)| size_of_field(value)).sum(),
            Value::Variant(_, Some(fields)) => size_of_value(fields),
            _ => 0,
        }
}

/// The named fields of a span's or an event's payloads. If two have the same name, the later
/// one wins. A payload that is not a struct becomes the field `value`.
pub fn named_fields(payloads: &[Value]) -> impl Iterator<Item = (&str, &Value)> {
    payloads.iter().enumerate().flat_map(|(index, payload)| {
        let later = &payloads[index + 1..];
        fields_of(payload)
            .filter(|(name, _)| later.iter().flat_map(fields_of).all(|(other, _)| other != *name))
    })
}

fn fields_of(payload: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let (named, whole) = match payload {
        Value::Struct(fields) => (&fields[..], None),
        Value::Unit => (&[][..], None),
        _ => (&[][..], Some(("value", payload))),
    };
    named.iter().map(|(name, value)| (&**name, value)).chain(whole)
}

/// The payloads merged into one value. A single payload is returned unchanged.
pub fn merged_fields(payloads: &[Value]) -> Option<Value> {
    if payloads.len() <= 1 {
        return payloads.first().cloned();
    }
    let fields = named_fields(payloads).map(|(name, value)| (name.into(), value.clone()));
    Some(Value::Struct(fields.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_recorded_again_replaces_the_first() {
        let number = |name: &str, number| (name.into(), Value::Unsigned(number));
        let payloads = [
            Value::Struct(vec![number("id", 1), number("status", 0)]),
            Value::Struct(vec![number("status", 200)]),
            Value::Unit,
            Value::Bool(true),
        ];
        let fields: Vec<_> = named_fields(&payloads).map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(fields, ["id=1", "status=200", "value=true"]);
    }
}
