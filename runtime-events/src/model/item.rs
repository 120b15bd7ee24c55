//! Everything that a ring yields: records, and what a tool needs to make sense of them.

use std::sync::Arc;

use super::{Event, GapCause, ProcessInfo, Record};

/// A ring, and the thread that owned it at the time.
#[derive(Clone, Debug)]
pub struct Thread {
    /// The ring, numbered densely over all that a reader has open.
    pub ring: usize,
    /// The index in [`Reader::processes`](crate::tools::Reader::processes).
    pub process: usize,
    /// The process's id.
    pub pid: u32,
    /// The thread's id, or OCaml's domain number. Pauses from outside have a ring with 0 here.
    pub tid: u32,
    /// The thread's name, or `domain N`.
    pub name: String,
    /// The process.
    pub info: Arc<ProcessInfo>,
}

/// One thing read from a ring.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A record of an event.
    Record(Record<'a>),
    /// Who owns the ring and what it is in.
    Sync(SyncRecord<'a>),
    /// The thread's use of the CPU.
    Sample(Sample<'a>),
    /// Missing records.
    Gap(Gap<'a>),
}

impl<'a> Item<'a> {
    /// Whose it is.
    #[inline]
    #[must_use]
    pub fn thread(&self) -> &'a Thread {
        match *self {
            Self::Record(record) => record.thread(),
            Self::Sync(SyncRecord { thread, .. })
            | Self::Sample(Sample { thread, .. })
            | Self::Gap(Gap { thread, .. }) => thread,
        }
    }

    /// When it happened.
    #[inline]
    #[must_use]
    pub fn time_ns(&self) -> u64 {
        match *self {
            Self::Record(record) => record.time_ns(),
            Self::Sync(SyncRecord { time_ns, .. })
            | Self::Sample(Sample { time_ns, .. })
            | Self::Gap(Gap { time_ns, .. }) => time_ns,
        }
    }
}

/// Opens each ring, follows each gap, and in our files stands at each block and change of owner.
#[derive(Clone, Copy, Debug)]
pub struct SyncRecord<'a> {
    /// The owner from here on.
    pub thread: &'a Thread,
    /// When it was written.
    pub time_ns: u64,
    /// How many spans are open.
    pub depth: u32,
    /// The outermost of them, outermost first.
    pub frames: &'a [Frame],
}

/// Totals since the thread began.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// Whose they are.
    pub thread: &'a Thread,
    /// When they were taken.
    pub time_ns: u64,
    /// Time on a CPU.
    pub cpu_ns: u64,
    /// Times that the thread blocked.
    pub voluntary: Option<u64>,
    /// Times that it was preempted.
    pub involuntary: Option<u64>,
}

/// A stretch of a ring that is missing. A [`SyncRecord`] or another gap follows, if anything does.
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    /// The owner after the gap.
    pub thread: &'a Thread,
    /// The time of what follows, or else of what came before.
    pub time_ns: u64,
    /// Why it is missing.
    pub cause: GapCause,
    /// How many records it held, in our files.
    pub records: u64,
    /// How many words it had, in OCaml's.
    pub words: u64,
}

/// An open span.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Which span.
    pub event: Arc<Event>,
    /// When it began; for an async span, when this poll did.
    pub begin_ns: u64,
    /// The instance of an async span.
    pub instance: Option<u64>,
}

/// The spans that a thread is in.
#[derive(Clone, Debug)]
pub struct Stack {
    /// Whose they are.
    pub thread: Thread,
    /// How many there are.
    pub depth: u32,
    /// The outermost of them, outermost first.
    pub frames: Vec<Frame>,
}
