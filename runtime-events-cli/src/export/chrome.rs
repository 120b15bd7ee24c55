//! Chrome's Trace Event Format: a JSON object with one event a line.

use std::io::{self, Write};

use runtime_events_analysis::records::write_number;

use super::fields::write_json_fields;
use super::ties::Ties;
use crate::export::timeline::{Fact, Mark, Nesting, TimelineFormat, Track, TrackKind};
use crate::term::json::write_string;
use crate::term::units::utc;

pub struct Chrome<W> {
    out: W,
    /// The one that is being put together.
    event: Vec<u8>,
    ties: Ties,
    separator: &'static str,
    last_async_id: u64,
}

impl<W: Write> Chrome<W> {
    pub fn new(out: W) -> Self {
        Self { out, event: Vec::new(), ties: Ties::default(), separator: "\n", last_async_id: 0 }
    }

    /// Leaves the event's object open.
    fn open(&mut self, phase: &str, track: Track, name: &str) -> io::Result<()> {
        for part in [std::mem::replace(&mut self.separator, ",\n"), "{\"ph\":\"", phase] {
            self.event.write_all(part.as_bytes())?;
        }
        write_number(&mut self.event, "\",\"pid\":", track.pid)?;
        write_number(&mut self.event, ",\"tid\":", track.tid)?;
        self.text(",\"name\":", name)
    }

    fn open_mark(&mut self, phase: &str, mark: &Mark<'_>, time_ns: u64) -> io::Result<()> {
        self.open(phase, mark.track, &mark.label.text)?;
        self.text(",\"cat\":", mark.category.name())?;
        self.microseconds(",\"ts\":", time_ns)
    }

    fn close_with_arguments(&mut self, mark: &Mark<'_>) -> io::Result<()> {
        self.event.write_all(b",\"args\":{")?;
        let mut follows = write_json_fields(&mut self.event, mark.payloads)?;
        for &(name, fact) in mark.facts {
            self.text(if std::mem::replace(&mut follows, true) { "," } else { "" }, name)?;
            match fact {
                Fact::Number(number) => write_number(&mut self.event, ":", number)?,
                Fact::Word(word) => self.text(":", word)?,
                Fact::True => self.event.write_all(b":true")?,
            }
        }
        self.event.write_all(b"}}")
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

    /// A begin and an end find each other by an id that is local to their process.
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

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) -> io::Result<()> {
        match kind {
            TrackKind::Process => self.open("M", track, "process_name")?,
            TrackKind::Thread => self.open("M", track, "thread_name")?,
            // The viewer makes these from the events' names.
            TrackKind::Lane { .. } | TrackKind::Counter { .. } => return Ok(()),
        }
        self.text(",\"args\":{\"name\":", name)?;
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn slice(&mut self, begin: &Mark<'_>, end_ns: u64, nesting: Nesting) -> io::Result<()> {
        if nesting != Nesting::Lane {
            self.open_mark("X", begin, begin.time_ns)?;
            self.microseconds(",\"dur\":", end_ns - begin.time_ns)?;
            self.close_with_arguments(begin)?;
            self.ties.order(&mut self.event, 0, begin, nesting);
            return self.write_event();
        }
        self.last_async_id += 1;
        self.open_mark("b", begin, begin.time_ns)?;
        self.async_id()?;
        self.close_with_arguments(begin)?;
        self.open_mark("e", begin, end_ns)?;
        self.async_id()?;
        self.event.write_all(b"}")?;
        self.write_event()
    }

    fn instant(&mut self, mark: &Mark<'_>) -> io::Result<()> {
        self.open_mark("i", mark, mark.time_ns)?;
        self.event.write_all(b",\"s\":\"t\"")?;
        self.close_with_arguments(mark)?;
        self.write_event()
    }

    fn counter(&mut self, track: Track, name: &str, time_ns: u64, value: i128) -> io::Result<()> {
        self.open("C", track, name)?;
        self.microseconds(",\"ts\":", time_ns)?;
        write_number(&mut self.event, ",\"args\":{\"value\":", value)?;
        self.event.write_all(b"}}")?;
        self.write_event()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.ties.release_all(&mut self.event);
        self.event.write_all(b"\n]}\n")?;
        self.write_event()
    }
}
