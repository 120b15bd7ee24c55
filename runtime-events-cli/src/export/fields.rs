//! Helpers that the export formats share for the fields of spans and events.

use std::io::{self, Write};

use runtime_events::{Record, Value};
use runtime_events_analysis::records::write_number;
use runtime_events_analysis::spans::named_fields;

use crate::term::json;

/// Writes the members of a JSON object without the braces. Returns whether there were any.
pub fn write_json_fields(out: &mut impl Write, payloads: &[Value]) -> io::Result<bool> {
    let mut separator = "";
    for (name, value) in named_fields(payloads) {
        out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
        json::write_string(out, name)?;
        out.write_all(b":")?;
        match value {
            Value::Text(text) => json::write_string(out, text)?,
            Value::Unsigned(number) => write_number(out, "", *number)?,
            _ => json::write_value(out, value)?,
        }
    }
    Ok(!separator.is_empty())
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
