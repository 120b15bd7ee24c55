//! Writes fields and annotations as Perfetto's typed debug annotations.

use std::borrow::Cow;

use runtime_events::Value;
use runtime_events::tools::{distinct_keys_by, non_finite_name};

use super::names::Names;
use super::proto::debug_annotation::*;
use super::proto::track_event::DEBUG_ANNOTATIONS;
use crate::export::protobuf::Message;
use crate::export::timeline::Point;
use crate::term::{Escaped, is_unsafe};

pub fn write(event: &mut Message, point: &Point<'_>, names: &mut Names) {
    write_fields(event, DEBUG_ANNOTATIONS, point.arguments(), names);
}

/// Writes the event's unit and doc comment, except where the program has a field of that name.
#[inline]
pub fn write_notes(event: &mut Message, point: &Point<'_>, names: &mut Names) {
    for (position, (name, text)) in point.label.notes.arguments().enumerate() {
        if point.arguments().all(|(field, _)| field != name) {
            event.nested(DEBUG_ANNOTATIONS, |annotation| {
                annotation.uint(NAME_IID, names.argument(name));
                annotation.uint(STRING_VALUE_IID, names.note(point.label, position, text));
            });
        }
    }
}

fn write_fields<'a>(
    parent: &mut Message,
    field_number: u32,
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
    names: &mut Names,
) {
    let escaped = fields.map(|(name, value)| match name.contains(is_unsafe) {
        true => (Cow::from(Escaped(name).to_string()), value),
        false => (Cow::from(name), value),
    });
    // Perfetto replaces the characters that it uses in the paths of nested arguments.
    let read_as = |byte| if matches!(byte, b'.' | b'[' | b']') { b'_' } else { byte };
    for (name, value) in distinct_keys_by(escaped, read_as) {
        parent.nested(field_number, |annotation| {
            annotation.uint(NAME_IID, names.argument(&name));
            write_value(annotation, value, names);
        });
    }
}

/// Perfetto's tables hold `i64` and finite floats, so other numbers go as text.
fn write_value(annotation: &mut Message, value: &Value, names: &mut Names) {
    match value {
        Value::Bool(flag) => annotation.uint(BOOL_VALUE, (*flag).into()),
        Value::Unsigned(number) if i64::try_from(*number).is_ok() => {
            annotation.uint(UINT_VALUE, *number as u64);
        }
        Value::Signed(number) if i64::try_from(*number).is_ok() => {
            annotation.uint(INT_VALUE, *number as u64);
        }
        Value::F32(number) => write_float(annotation, (*number).into()),
        Value::F64(number) => write_float(annotation, *number),
        Value::Text(text) => annotation.text(STRING_VALUE, text),
        Value::Struct(fields) if !fields.is_empty() => {
            let fields = fields.iter().map(|(name, value)| (&**name, value));
            write_fields(annotation, DICT_ENTRIES, fields, names);
        }
        Value::Sequence(items) | Value::Tuple(items) if !items.is_empty() => {
            for item in items {
                annotation.nested(ARRAY_VALUES, |element| write_value(element, item, names));
            }
        }
        _ => annotation.text(STRING_VALUE, &value.to_string()),
    }
}

fn write_float(annotation: &mut Message, number: f64) {
    match non_finite_name(number) {
        Some(name) => annotation.text(STRING_VALUE, name),
        None => annotation.double(DOUBLE_VALUE, number),
    }
}
