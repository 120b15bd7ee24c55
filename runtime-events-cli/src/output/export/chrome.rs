//! Chrome's Trace Event Format: a JSON object with one event a line.

use std::io::{self, Write};

use super::write_json_fields;
use crate::analysis::export::timeline::{Fact, Mark, Nesting, TimelineFormat, Track, TrackKind};
use crate::output::json::{write_number, write_string};
use crate::output::units::utc;

pub struct Chrome<W> {
    out: W,
    separator: &'static str,
    last_async_id: u64,
}

impl<W: Write> Chrome<W> {
    pub fn new(out: W) -> Self {
        Self { out, separator: "\n", last_async_id: 0 }
    }

    /// Leaves the event's object open.
    fn open(&mut self, phase: &str, track: Track, name: &str) -> io::Result<()> {
        for part in [std::mem::replace(&mut self.separator, ",\n"), "{\"ph\":\"", phase] {
            self.out.write_all(part.as_bytes())?;
        }
        write_number(&mut self.out, "\",\"pid\":", track.pid)?;
        write_number(&mut self.out, ",\"tid\":", track.tid)?;
        self.text(",\"name\":", name)
    }

    fn open_mark(&mut self, phase: &str, mark: &Mark<'_>, time_ns: u64) -> io::Result<()> {
        self.open(phase, mark.track, &mark.label.text)?;
        self.text(",\"cat\":", mark.category.name())?;
        self.microseconds(",\"ts\":", time_ns)
    }

    fn close_with_arguments(&mut self, mark: &Mark<'_>) -> io::Result<()> {
        self.out.write_all(b",\"args\":{")?;
        let mut follows = write_json_fields(&mut self.out, mark.payloads)?;
        for &(name, fact) in mark.facts {
            self.text(if std::mem::replace(&mut follows, true) { "," } else { "" }, name)?;
            match fact {
                Fact::Number(number) => write_number(&mut self.out, ":", number)?,
                Fact::Word(word) => self.text(":", word)?,
                Fact::True => self.out.write_all(b":true")?,
            }
        }
        self.out.write_all(b"}}")
    }

    fn text(&mut self, key: &str, text: &str) -> io::Result<()> {
        self.out.write_all(key.as_bytes())?;
        write_string(&mut self.out, text)
    }

    fn microseconds(&mut self, key: &str, ns: u64) -> io::Result<()> {
        write_number(&mut self.out, key, ns / 1000)?;
        let digit = |place: u64| b'0' + (ns / place % 10) as u8;
        self.out.write_all(&[b'.', digit(100), digit(10), digit(1)])
    }

    /// A begin and an end find each other by an id that is local to their process.
    fn async_id(&mut self) -> io::Result<()> {
        write!(self.out, ",\"id2\":{{\"local\":\"{:#x}\"}}", self.last_async_id)
    }
}

impl<W: Write> TimelineFormat for Chrome<W> {
    fn clock(&mut self, time_ns: u64, utc_ns: Option<u64>) -> io::Result<()> {
        self.out.write_all(b"{\"displayTimeUnit\":\"ns\"")?;
        if let Some(utc_ns) = utc_ns {
            self.text(",\"otherData\":{\"utc\":", &utc(utc_ns))?;
            self.microseconds(",\"ts\":", time_ns)?;
            self.out.write_all(b"}")?;
        }
        self.out.write_all(b",\"traceEvents\":[")
    }

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) -> io::Result<()> {
        match kind {
            TrackKind::Process => self.open("M", track, "process_name")?,
            TrackKind::Thread => self.open("M", track, "thread_name")?,
            // The viewer makes these from the events' names.
            TrackKind::Lane { .. } | TrackKind::Counter { .. } => return Ok(()),
        }
        self.text(",\"args\":{\"name\":", name)?;
        self.out.write_all(b"}}")
    }

    fn slice(&mut self, begin: &Mark<'_>, end_ns: u64, nesting: Nesting) -> io::Result<()> {
        if nesting != Nesting::Lane {
            self.open_mark("X", begin, begin.time_ns)?;
            self.microseconds(",\"dur\":", end_ns - begin.time_ns)?;
            return self.close_with_arguments(begin);
        }
        self.last_async_id += 1;
        self.open_mark("b", begin, begin.time_ns)?;
        self.async_id()?;
        self.close_with_arguments(begin)?;
        self.open_mark("e", begin, end_ns)?;
        self.async_id()?;
        self.out.write_all(b"}")
    }

    fn instant(&mut self, mark: &Mark<'_>) -> io::Result<()> {
        self.open_mark("i", mark, mark.time_ns)?;
        self.out.write_all(b",\"s\":\"t\"")?;
        self.close_with_arguments(mark)
    }

    fn counter(&mut self, track: Track, name: &str, time_ns: u64, value: i128) -> io::Result<()> {
        self.open("C", track, name)?;
        self.microseconds(",\"ts\":", time_ns)?;
        write_number(&mut self.out, ",\"args\":{\"value\":", value)?;
        self.out.write_all(b"}}")
    }

    fn finish(&mut self) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")
    }
}
