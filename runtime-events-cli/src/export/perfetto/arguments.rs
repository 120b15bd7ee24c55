//! Writes fields and annotations as Perfetto's typed debug annotations.

use runtime_events::Value;

use super::names::Names;
use super::proto::debug_annotation::*;
use super::proto::track_event::DEBUG_ANNOTATIONS;
use super::wire::Message;
use crate::export::timeline::Point;

pub fn write(event: &mut Message, point: &Point<'_>, names: &mut Names) {
    for (name, value) in point.arguments() {
        write_field(event, DEBUG_ANNOTATIONS, name, value, names);
    }
}

fn write_field(parent: &mut Message, field: u32, name: &str, value: &Value, names: &mut Names) {
    parent.nested(field, |annotation| {
        annotation.uint(NAME_IID, names.argument(name));
        write_value(annotation, value, names);
    });
}

fn write_value(annotation: &mut Message, value: &Value, names: &mut Names) {
    match value {
        Value::Bool(flag) => annotation.uint(BOOL_VALUE, (*flag).into()),
        Value::Unsigned(number) if u64::try_from(*number).is_ok() => {
            annotation.uint(UINT_VALUE, *number as u64);
        }
        Value::Signed(number) if i64::try_from(*number).is_ok() => {
            annotation.uint(INT_VALUE, *number as u64);
        }
        Value::F32(number) => annotation.double(DOUBLE_VALUE, (*number).into()),
        Value::F64(number) => annotation.double(DOUBLE_VALUE, *number),
        Value::Text(text) => annotation.text(STRING_VALUE, text),
        Value::Struct(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                write_field(annotation, DICT_ENTRIES, name, value, names);
            }
        }
        Value::Sequence(items) | Value::Tuple(items) if !items.is_empty() => {
            for item in items {
                annotation.nested(ARRAY_VALUES, |element| write_value(element, item, names));
            }
        }
        _ => annotation.text(STRING_VALUE, &value.to_string()),
    }
}
