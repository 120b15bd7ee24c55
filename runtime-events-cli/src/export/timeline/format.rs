//! The parts of a timeline, and the trait that each timeline format implements.

use std::io;

use runtime_events::Value;
use runtime_events::tools::{Event, StackSample};
use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::spans::{Outcome, named_fields};

use crate::term::Escaped;

/// A row of the timeline, with the pid and tid that the viewer shows for it.
#[derive(Clone, Copy)]
pub struct Track {
    /// Never zero.
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
}

#[derive(Clone, Copy)]
pub enum TrackKind<'a> {
    Process,
    Thread,
    /// An extra row for slices that would not nest on a thread. Slices on one lane never overlap.
    Lane {
        parent: u64,
    },
    Counter {
        parent: u64,
        notes: &'a Notes,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Span = 1,
    /// An async span, from its first poll to its end.
    Async,
    Poll,
    /// A phase of a language runtime, such as OCaml's collector.
    Runtime,
    Event,
    Lifecycle,
    Lost,
}

impl Category {
    pub const ALL: [Self; 7] = {
        use Category::*;
        [Span, Async, Poll, Runtime, Event, Lifecycle, Lost]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Span => "span",
            Self::Async => "async",
            Self::Poll => "poll",
            Self::Runtime => "runtime",
            Self::Event => "event",
            Self::Lifecycle => "lifecycle",
            Self::Lost => "lost",
        }
    }
}

/// An event's unit and doc comment, escaped for display.
#[derive(Default)]
pub struct Notes {
    pub unit: Option<String>,
    pub doc: Option<String>,
}

impl Notes {
    pub fn of(event: &Event) -> Self {
        let escaped = |text| Escaped(text).to_string();
        Self { unit: event.unit().map(escaped), doc: event.doc().map(escaped) }
    }

    /// The notes that are present, with their names as arguments.
    pub fn arguments(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [("rte_unit", &self.unit), ("rte_doc", &self.doc)];
        all.into_iter().filter_map(|(name, text)| Some((name, text.as_deref()?)))
    }
}

/// The name of a slice or an instant, escaped for display.
pub struct Label {
    /// Counts from 1, in the order of first use.
    pub id: u64,
    pub text: String,
    pub notes: Notes,
}

/// Escapes and numbers each label once.
#[derive(Default)]
pub struct Labels {
    /// Key 0 is the label for gaps. Each event key then has three labels, by outcome.
    known: ByKey<Label>,
    last_id: u64,
}

impl Labels {
    /// A span whose end was not seen gets a suffix. That makes it easy to spot, and keeps its
    /// duration, which is only a lower bound, out of the viewer's statistics.
    #[inline]
    pub fn of(&mut self, event: &Event, outcome: Outcome) -> &Label {
        let (variant, suffix) = match outcome {
            Outcome::Unfinished => (1, " (unfinished)"),
            Outcome::Lost => (2, " (end lost)"),
            _ => (3, ""),
        };
        let text = || (format!("{}{suffix}", Escaped(event.name())), Notes::of(event));
        self.get(3 * event.key() + variant, text)
    }

    pub fn gap(&mut self) -> &Label {
        self.get(0, || ("lost records".into(), Notes::default()))
    }

    #[inline]
    fn get(&mut self, key: usize, text: impl FnOnce() -> (String, Notes)) -> &Label {
        self.known.get_or_insert_with(key, || {
            self.last_id += 1;
            let (text, notes) = text();
            Label { id: self.last_id, text, notes }
        })
    }
}

/// One end of the arrow with this id.
#[derive(Clone, Copy)]
pub enum ArrowEnd {
    Tail {
        id: u64,
    },
    Head {
        id: u64,
        /// Whether the tail is known to be the first end on a slice that begins earlier.
        follows_tail: bool,
    },
}

impl ArrowEnd {
    pub fn head(id: u64) -> Self {
        Self::Head { id, follows_tail: false }
    }
}

/// A point on a track: an instant, or the begin of a slice.
pub struct Point<'a> {
    pub track: Track,
    pub time_ns: u64,
    pub label: &'a Label,
    pub category: Category,
    pub payloads: &'a [Value],
    /// The values that `rte` adds to the program's own fields.
    pub annotations: &'a [(&'static str, Value)],
    /// Tails come first, and an instant has no heads.
    pub arrows: &'a [ArrowEnd],
}

impl Point<'_> {
    /// The program's fields, then the annotations.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        named_fields(self.payloads)
            .chain(self.annotations.iter().map(|(name, value)| (*name, value)))
    }
}

/// Where a slice is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Thread,
    /// On a thread's track, inside a parent that begins at the same time.
    TiedWithParent,
    Lane,
}

/// A track is declared before its first use, and again when renamed. Inner slices come first.
pub trait TimelineFormat {
    /// Whether the format has a place for stack samples. If not, it gets none.
    const HAS_SAMPLES: bool = false;

    /// Called first. Timestamps are monotonic, and `utc_ns` is the UTC time of `time_ns`.
    fn clock(&mut self, time_ns: u64, utc_ns: Option<u64>) -> io::Result<()>;
    /// Called before `finish`, in order, for each later time at which UTC jumped from one
    /// time to another.
    fn utc_step(&mut self, time_ns: u64, utc_ns: [u64; 2]) -> io::Result<()>;
    fn track(&mut self, track: Track, kind: TrackKind<'_>, name: &str) -> io::Result<()>;
    fn slice(&mut self, begin: &Point<'_>, end_ns: u64, placement: Placement) -> io::Result<()>;
    fn instant(&mut self, point: &Point<'_>) -> io::Result<()>;
    /// `value` is finite.
    fn counter(&mut self, track: Track, name: &str, time_ns: u64, value: Number) -> io::Result<()>;
    fn sample(&mut self, _thread: Track, _time_ns: u64, _: &StackSample) -> io::Result<()> {
        Ok(())
    }
    fn finish(&mut self) -> io::Result<()>;
}
