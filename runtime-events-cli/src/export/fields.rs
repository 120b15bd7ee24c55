//! The file formats of `rte export`.

pub mod chrome;
pub mod flame;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod perfetto;
mod ties;

use std::io::{self, Write};

use runtime_events::Value;

use super::json;
use crate::analysis::spans::named_fields;

/// Writes the members of a JSON object without its braces, and tells whether there were any.
fn write_json_fields(out: &mut impl Write, payloads: &[Value]) -> io::Result<bool> {
    let mut separator = "";
    for (name, value) in named_fields(payloads) {
        out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
        json::write_string(out, name)?;
        out.write_all(b":")?;
        match value {
            Value::Text(text) => json::write_string(out, text)?,
            Value::Unsigned(number) => json::write_number(out, "", *number)?,
            _ => json::write_value(out, value)?,
        }
    }
    Ok(!separator.is_empty())
}
