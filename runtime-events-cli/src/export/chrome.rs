//! Chrome's Trace Event Format: a JSON object with one event a line.

use std::borrow::Cow;
use std::io::{self, Write};

use runtime_events::Value;
use runtime_events::tools::Numbers;
use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::records::write_number;

use super::fields::write_json_object;
use super::ties::Ties;
use super::timeline::{ArrowEnd, Notes, Placement, Point, TimelineFormat, Track, TrackKind};
use crate::term::json::write_string;
use crate::term::units::utc;

pub struct Chrome<W> {
    out: W,
    /// The JSON of the event that is being built.
    event: Vec<u8>,
    ties: Ties,
    separator: &'static str,
    last_async_id: u64,
    /// The id of the latest label that has been used.
    last_label: u64,
}

impl<W: Write> Chrome<W> {
    pub fn new(out: W) -> Self {
        let (event, ties) = Default::default();
        Self { out, event, ties, separator: "\n", last_async_id: 0, last_label: 0 }
    }

    /// Starts an event's JSON object. The caller closes it.
    fn open(&mut self, phase: &str, track: Track, name: &str) -> io::Result<()> {
        for part in [std::mem::replace(&mut self.separator, ",\n"), "{\"ph\":\"", phase] {
            self.event.write_all(part.as_bytes())?;
        }
        write_number(&mut self.event, "\",\"pid\":", track.pid)?;
        write_number(&mut self.event, ",\"tid\":", track.tid)?;
        self.text(",\"name\":", name)
    }

    fn open_timed(&mut self, phase: &str, point: &Point<'_>, time_ns: u64) -> io::Result<()> {
        self.open(phase, point.track, &point.label.text)?;
        self.text(",\"cat\":", point.category.name())?;
        self.microseconds(",\"ts\":", time_ns)
    }

    fn close_with_arguments(&mut self, point: &Point<'_>) -> io::Result<()> {
        self.arrow(point)?;
        self.event.write_all(b",\"args\":")?;
        // JSON cannot refer back to a text, so only the first use of a label has its notes.
        let mut notes = Vec::new();
        if point.label.id > self.last_label {
            self.last_label = point.label.id;
            let all = point.label.notes.arguments();
            notes.extend(all.map(|(name, text)| (name, Value::Text(text.into()))));
        }
        let arguments = point.arguments().chain(notes.iter().map(|(name, text)| (*name, text)));
        let arguments = arguments.map(|(name, value)| match is_nested_path(name, point) {
            true => (Cow::from(format!("{name}#2")), value),
            false => (Cow::from(name), value),
        });
        // Perfetto wraps a larger integer around.
        write_json_object(&mut self.event, arguments, Numbers::Int64)?;
        self.event.write_all(b"}")
    }

    /// An event can have only one end of an arrow, and a head without a tail is an error.
    fn arrow(&mut self, point: &Point<'_>) -> io::Result<()> {
        let first = point.arrows.iter().find_map(|end| match *end {
            ArrowEnd::Tail { id } => Some((id, "flow_out")),
            ArrowEnd::Head { id, follows_tail } => follows_tail.then_some((id, "flow_in")),
        });
        let Some((id, key)) = first else { return Ok(()) };
        write!(self.event, ",\"bind_id\":\"{id:#x}\",\"{key}\":true")
    }

    /// A counter's arguments must be numbers, so its notes go in a metadata event.
    fn describe_counter(&mut self, track: Track, name: &str, notes: &Notes) -> io::Result<()> {
        if notes.arguments().next().is_none() {
            return Ok(());
        }
        self.open("M", track, "rte_counter")?;
        self.text(",\"args\":{\"name\":", name)?;
        for (key, text) in notes.arguments() {
            self.text(&format!(",\"{key}\":"), text)?;
        }
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn write_event(&mut self) -> io::Result<()> {
        self.out.write_all(&self.event)?;
        self.event.clear();
        Ok(())
    }

    fn text(&mut self, key: &str, text: &str) -> io::Result<()> {
        self.event.write_all(key.as_bytes())?;
        write_string(&mut self.event, text)
    }

    fn microseconds(&mut self, key: &str, ns: u64) -> io::Result<()> {
        write_number(&mut self.event, key, ns / 1000)?;
        let digit = |place: u64| b'0' + (ns / place % 10) as u8;
        self.event.write_all(&[b'.', digit(100), digit(10), digit(1)])
    }

    /// Writes the id that pairs a begin with its end. The id is local to the process.
    fn async_id(&mut self) -> io::Result<()> {
        write!(self.event, ",\"id2\":{{\"local\":\"{:#x}\"}}", self.last_async_id)
    }
}

impl<W: Write> TimelineFormat for Chrome<W> {
    fn clock(&mut self, time_ns: u64, utc_ns: Option<u64>) -> io::Result<()> {
        self.event.write_all(b"{\"displayTimeUnit\":\"ns\"")?;
        if let Some(utc_ns) = utc_ns {
            self.text(",\"otherData\":{\"utc\":", &utc(utc_ns))?;
            self.microseconds(",\"ts\":", time_ns)?;
            self.event.write_all(b"}")?;
        }
        self.event.write_all(b",\"traceEvents\":[")?;
        self.write_event()
    }

    fn utc_step(&mut self, time_ns: u64, [_, utc_ns]: [u64; 2]) -> io::Result<()> {
        self.open("M", Track { id: 1, pid: 0, tid: 0 }, "rte_utc")?;
        self.microseconds(",\"ts\":", time_ns)?;
        self.text(",\"args\":{\"utc\":", &utc(utc_ns))?;
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn track(&mut self, track: Track, kind: TrackKind<'_>, name: &str) -> io::Result<()> {
        match kind {
            TrackKind::Process => self.open("M", track, "process_name")?,
            TrackKind::Thread => self.open("M", track, "thread_name")?,
            // The viewer derives these tracks from the event names.
            TrackKind::Lane { .. } => return Ok(()),
            TrackKind::Counter { notes, .. } => return self.describe_counter(track, name, notes),
        }
        self.text(",\"args\":{\"name\":", name)?;
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn slice(&mut self, begin: &Point<'_>, end_ns: u64, placement: Placement) -> io::Result<()> {
        if placement != Placement::Lane {
            self.open_timed("X", begin, begin.time_ns)?;
            self.microseconds(",\"dur\":", end_ns - begin.time_ns)?;
            self.close_with_arguments(begin)?;
            self.ties.order(&mut self.event, 0, begin, placement);
            return self.write_event();
        }
        self.last_async_id += 1;
        self.open_timed("b", begin, begin.time_ns)?;
        self.async_id()?;
        self.close_with_arguments(begin)?;
        self.open_timed("e", begin, end_ns)?;
        self.async_id()?;
        self.event.write_all(b"}")?;
        self.write_event()
    }

    fn instant(&mut self, point: &Point<'_>) -> io::Result<()> {
        // Only a slice can have an arrow.
        let (phase, rest) = match point.arrows {
            [] => ("i", ",\"s\":\"t\""),
            _ => ("X", ",\"dur\":0"),
        };
        self.open_timed(phase, point, point.time_ns)?;
        self.event.write_all(rest.as_bytes())?;
        self.close_with_arguments(point)?;
        self.write_event()
    }

    fn counter(&mut self, track: Track, name: &str, time_ns: u64, value: Number) -> io::Result<()> {
        self.open("C", track, name)?;
        self.microseconds(",\"ts\":", time_ns)?;
        const KEY: &str = ",\"args\":{\"value\":";
        match value {
            Number::Int(value) | Number::Nanoseconds(value) => match i64::try_from(value) {
                Ok(value) => write_number(&mut self.event, KEY, value)?,
                Err(_) => self.text(KEY, &value.to_string())?,
            },
            float => write!(self.event, "{KEY}{:?}", float.as_f64())?,
        }
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.ties.release_all(&mut self.event);
        self.event.write_all(b"\n]}\n")?;
        self.write_event()
    }
}

/// Whether `name` is also the path to a value inside another argument. Perfetto flattens arguments
/// to keys such as `user.id` and `sizes[0]`, and keeps one value for each.
fn is_nested_path(name: &str, point: &Point<'_>) -> bool {
    let has_path = |value: &Value, path: &str| {
        let pointer = path.replace(['.', '['], "/").replace(']', "");
        let json = serde_json::from_str::<serde_json::Value>(&value.json().to_string());
        json.is_ok_and(|json| json.pointer(&pointer).is_some())
    };
    name.contains(['.', '['])
        && point.arguments().any(|(other, value)| {
            let path = name.strip_prefix(other).filter(|path| path.starts_with(['.', '[']));
            path.is_some_and(|path| has_path(value, path))
        })
}
