//! Records as lines of JSON, put together by hand because there may be many millions.

use std::io::{self, Write};

use runtime_events::Record;
use runtime_events::tools::{Gap, Thread};

use super::json::{self, write_number};
use super::records::{cause_name, flags, gap_size, has_value};

pub fn write_record(out: &mut impl Write, record: &Record<'_>) -> io::Result<()> {
    write_opening(out, record.thread(), record.time_ns(), record.kind().name(), record.name())?;
    if let Some(int) = record.int() {
        write_number(out, ",\"value\":", int)?;
    } else if has_value(record) {
        match record.value() {
            Ok(value) => {
                out.write_all(b",\"value\":")?;
                json::write_value(out, &value)?;
            }
            Err(error) => {
                out.write_all(b",\"error\":")?;
                json::write_string(out, &error.to_string())?;
            }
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
    out.write_all(b"}\n")
}

pub fn write_gap(out: &mut impl Write, gap: &Gap<'_>) -> io::Result<()> {
    write_opening(out, gap.thread, gap.time_ns, "lost", cause_name(gap.cause))?;
    let (amount, unit) = gap_size(gap);
    writeln!(out, ",\"value\":{amount},\"unit\":\"{unit}s\"}}")
}

fn write_opening(
    out: &mut impl Write,
    thread: &Thread,
    time_ns: u64,
    kind: &str,
    name: &str,
) -> io::Result<()> {
    write_number(out, "{\"time_ns\":", time_ns)?;
    write_number(out, ",\"pid\":", thread.pid)?;
    write_number(out, ",\"tid\":", thread.tid)?;
    for (key, text) in [(",\"thread\":", &*thread.name), (",\"kind\":", kind), (",\"name\":", name)]
    {
        out.write_all(key.as_bytes())?;
        json::write_string(out, text)?;
    }
    Ok(())
}
