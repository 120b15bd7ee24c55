//! Helpers that the export formats share for the fields of spans and events.

use std::borrow::Cow;
use std::io::{self, Write};

use runtime_events::tools::{Json, Numbers, distinct_keys};
use runtime_events::{Record, Value};
use runtime_events_analysis::records::write_number;

use crate::term::json;

pub fn write_json_object<'a>(
    out: &mut impl Write,
    fields: impl Iterator<Item = (impl Into<Cow<'a, str>>, &'a Value)>,
    numbers: Numbers,
) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (name, value)) in distinct_keys(fields).into_iter().enumerate() {
        out.write_all(if index > 0 { b"," } else { b"" })?;
        json::write_string(out, &name)?;
        out.write_all(b":")?;
        match value {
            Value::Text(text) => json::write_string(out, text)?,
            &Value::Unsigned(number) if i64::try_from(number).is_ok() => {
                write_number(out, "", number as u64)?
            }
            _ => json::write_value(out, Json(value, numbers))?,
        }
    }
    out.write_all(b"}")
}

/// Returns a record's payload, or an `rte_error` field if the payload cannot be decoded.
pub fn payload_of(record: &Record<'_>) -> Value {
    if !record.has_payload() {
        return Value::Unit;
    }
    record.value().unwrap_or_else(|error| {
        Value::Struct(vec![("rte_error".into(), Value::Text(error.to_string()))])
    })
}
