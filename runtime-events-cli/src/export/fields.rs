//! Helpers that the export formats share for the fields of spans and events.

use std::io::{self, Write};

use runtime_events::{Record, Value};
use runtime_events_analysis::records::write_number;

use crate::term::json;

pub fn write_json_object<'a>(
    out: &mut impl Write,
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (name, value)) in fields.enumerate() {
        out.write_all(if index > 0 { b"," } else { b"" })?;
        json::write_string(out, name)?;
        out.write_all(b":")?;
        match value {
            Value::Text(text) => json::write_string(out, text)?,
            Value::Unsigned(number) => write_number(out, "", *number)?,
            _ => json::write_value(out, value)?,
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
