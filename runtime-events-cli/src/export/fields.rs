//! The fields of spans and events, as exports write them.

use std::io::{self, Write};

use runtime_events::{Record, Value};
use runtime_events_analysis::records::write_number;
use runtime_events_analysis::spans::named_fields;

use crate::term::json;

/// Writes the members of a JSON object without its braces, and tells whether there were any.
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

/// A record's payload, or a field that tells why it cannot be read.
pub fn payload_of(record: &Record<'_>) -> Value {
    if !record.has_payload() {
        return Value::Unit;
    }
    record.value().unwrap_or_else(|error| {
        Value::Struct(vec![("rte_error".into(), Value::Text(error.to_string()))])
    })
}
