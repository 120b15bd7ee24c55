//! Records and payloads as JSON. Records are written by hand, because there may be many millions.

use std::io::{self, Write};

use runtime_events::tools::{Gap, Thread};
use runtime_events::{Record, Value};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::describe::{cause_name, flags, gap_size, has_value};

/// Writes the JSON object that `rte dump --json` prints for a record.
pub fn write_record_json(out: &mut Vec<u8>, record: &Record<'_>) -> io::Result<()> {
    write_opening(out, record.thread(), record.time_ns(), record.kind().name(), record.name())?;
    if let Some(int) = record.int() {
        write_number(out, ",\"value\":", int)?;
    } else if has_value(record) {
        match record.value() {
            Ok(value) => write!(out, ",\"value\":{}", value.json())?,
            Err(error) => write_string(out, ",\"error\":", &error.to_string())?,
        }
    }
    for (key, number) in [
        (",\"duration_ns\":", record.duration_ns()),
        (",\"instance\":", record.instance()),
        (",\"parent\":", record.parent()),
        (",\"busy_ns\":", record.busy_ns()),
        (",\"polls\":", record.polls()),
        (",\"scheduled_ns\":", record.scheduled_ns()),
        (",\"allocated_bytes\":", record.allocated_bytes()),
    ] {
        number.map_or(Ok(()), |number| write_number(out, key, number))?;
    }
    flags(record).try_for_each(|flag| write!(out, ",\"{flag}\":true"))?;
    out.write_all(b"}")
}

/// Writes the JSON object that `rte dump --json` prints for a gap.
pub fn write_gap_json(out: &mut Vec<u8>, gap: &Gap<'_>) -> io::Result<()> {
    write_opening(out, gap.thread, gap.time_ns, "lost", cause_name(gap.cause))?;
    let (amount, unit) = gap_size(gap);
    write!(out, ",\"value\":{amount},\"unit\":\"{unit}s\"}}")
}

fn write_opening(
    out: &mut Vec<u8>,
    thread: &Thread,
    time_ns: u64,
    kind: &str,
    name: &str,
) -> io::Result<()> {
    write_number(out, "{\"time_ns\":", time_ns)?;
    write_number(out, ",\"pid\":", thread.pid)?;
    write_number(out, ",\"tid\":", thread.tid)?;
    write_string(out, ",\"thread\":", &thread.name)?;
    write_string(out, ",\"kind\":", kind)?;
    write_string(out, ",\"name\":", name)
}

/// Writes `key`, which is already JSON text, and then an integer.
pub fn write_number(out: &mut impl Write, key: &str, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(key.as_bytes())?;
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

#[inline]
fn write_string(out: &mut Vec<u8>, key: &str, text: &str) -> io::Result<()> {
    out.write_all(key.as_bytes())?;
    Ok(serde_json::to_writer(out, text)?)
}

/// For `serialize_with`. Keeps the order of fields, and all the digits of a 128-bit number.
pub(crate) fn serialize_payload<S: Serializer>(
    payload: &Option<Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let json = payload.as_ref().map(|value| RawValue::from_string(value.json().to_string()));
    json.transpose().map_err(serde::ser::Error::custom)?.serialize(serializer)
}

/// For `skip_serializing_if`, on keys such as `partial` that appear only when set.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
