//! What a timeline consists of, and what a file format must be able to write.

use std::io;

use runtime_events::Value;

/// A row of the timeline, with the ids that its process and its thread go by.
#[derive(Clone, Copy)]
pub struct Track {
    /// Above zero.
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
}

#[derive(Clone, Copy)]
pub enum TrackKind {
    Process,
    Thread,
    /// For slices that would not nest on a thread. Those of one lane never overlap.
    Lane {
        parent: u64,
    },
    Counter {
        parent: u64,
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

/// The name of a slice or an instant, fit to show.
pub struct Label {
    /// Counts from 1, in the order of first use.
    pub id: u64,
    pub text: String,
}

/// Something that the recorder knows of a slice, as opposed to the program's own fields.
#[derive(Clone, Copy)]
pub enum Fact {
    Number(u64),
    Word(&'static str),
    True,
}

/// What slices and instants have in common.
pub struct Mark<'a> {
    pub track: Track,
    pub time_ns: u64,
    pub label: &'a Label,
    pub category: Category,
    pub payloads: &'a [Value],
    pub facts: &'a [(&'static str, Fact)],
}

/// Where a slice stands among the others of its track.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Thread,
    /// On a thread, inside a slice that begins at the very same time.
    WithParent,
    Lane,
}

/// A track is declared before its use, and again if it is renamed. A slice follows those inside it.
pub trait TimelineFormat {
    /// Comes first. Times are monotonic; `utc_ns` is that of `time_ns`.
    fn clock(&mut self, time_ns: u64, utc_ns: Option<u64>) -> io::Result<()>;
    fn track(&mut self, track: Track, kind: TrackKind, name: &str) -> io::Result<()>;
    fn slice(&mut self, begin: &Mark<'_>, end_ns: u64, nesting: Nesting) -> io::Result<()>;
    fn instant(&mut self, mark: &Mark<'_>) -> io::Result<()>;
    fn counter(&mut self, track: Track, name: &str, time_ns: u64, value: i128) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}
