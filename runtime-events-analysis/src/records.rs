//! How records and gaps are classified, named and written as JSON, the same in every report.
//! The JSON of a record is written by hand, because there may be many millions.

use std::io::{self, Write};

use runtime_events::tools::{Event, Gap, GapCause, Origin, RawWake, Runtime, Thread};
use runtime_events::{DecodeError, Record, RecordKind, Value};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub use crate::eio::is_shown_by_spans;

/// Whether this is a unit, int or custom event. A span's late fields are not.
#[inline(always)]
pub fn is_event(record: &Record<'_>) -> bool {
    matches!(record.kind(), RecordKind::Unit | RecordKind::Int | RecordKind::Custom)
        && !record.is_late_fields()
}

/// Whether a thread in this span is asleep because it has nothing to do. Reports put such spans
/// last or leave them out, since their time would otherwise dwarf the work.
#[inline]
pub fn is_idle(event: &Event) -> bool {
    matches!(
        (event.origin(), event.name()),
        (Origin::User, "tokio.park" | "eio.suspend_domain")
            | (Origin::Phase, "domain_condition_wait")
    )
}

/// Whether a real thread owns the ring. The records of `rte pause` have a ring of their own.
pub fn has_owner(thread: &Thread) -> bool {
    thread.tid != 0 || thread.info.runtime != Runtime::Rust
}

/// Whether [`Record::value`] is worth showing.
pub fn has_value(record: &Record<'_>) -> bool {
    match record.kind() {
        RecordKind::Int | RecordKind::Lifecycle => record.int().is_some(),
        RecordKind::Alloc => true,
        _ => record.has_payload() && !record.omitted(),
    }
}

/// The payload without the `detail` of a wake, which is not for people to read.
pub fn readable_value(record: &Record<'_>) -> Result<Value, DecodeError> {
    let mut value = record.value()?;
    if let Value::Struct(fields) = &mut value
        && RawWake::is_event(record.event())
    {
        fields.retain(|(name, _)| &**name != "detail");
    }
    Ok(value)
}

/// The names of the flags that are set.
pub fn flags(record: &Record<'_>) -> impl Iterator<Item = &'static str> {
    let flags = [
        ("failed", record.failed()),
        ("cancelled", record.cancelled()),
        ("panicked", record.panicked()),
        ("outlived", record.is_outlived()),
        ("held_across_await", record.is_held()),
        ("truncated", record.truncated()),
    ];
    flags.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
}

/// How much was lost, and its unit. OCaml counts lost words, not records.
pub fn gap_size(gap: &Gap<'_>) -> (u64, &'static str) {
    if gap.words > 0 { (gap.words, "word") } else { (gap.records, "record") }
}

/// The code for a gap's cause in JSON and in exports.
pub fn cause_name(cause: GapCause) -> &'static str {
    match cause {
        GapCause::BeforeAttach => "before_attach",
        GapCause::FellBehind => "fell_behind",
        GapCause::Damaged => "damaged",
    }
}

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
        (",\"close_delay_ns\":", Some(record.close_delay_ns()).filter(|&delay_ns| delay_ns > 0)),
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
