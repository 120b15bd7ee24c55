//! The items that reading yields: records, sync records, CPU samples, gaps and stack samples.

use std::sync::Arc;

use super::{Event, GapCause, ProcessInfo, Record, StackSample};

/// A ring, and the thread that owned it when the item was written.
#[derive(Clone, Debug)]
pub struct Thread {
    /// The ring's index among all the rings that the reader has open.
    pub ring: usize,
    /// The index in [`Reader::processes`](crate::tools::Reader::processes).
    pub process: usize,
    pub pid: u32,
    /// The thread id, or OCaml's domain number. 0 for the log of pauses made by other processes.
    pub tid: u32,
    /// The thread's name, or `domain N`.
    pub name: String,
    pub info: Arc<ProcessInfo>,
    /// Set if the item is from a recording's prelude, and so only tells which spans were open.
    pub prelude: Option<PreludeTimes>,
}

impl Thread {
    /// A thread of this process of which nothing more is known.
    pub fn unknown(process: usize, info: &Arc<ProcessInfo>) -> Self {
        let (pid, name, info) = (info.pid, String::new(), Arc::clone(info));
        Self { ring: 0, process, pid, tid: 0, name, info, prelude: None }
    }
}

/// The period that a recording lacks, and that a prelude stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PreludeTimes {
    /// Where the records of the earlier files end, or 0 if none were read.
    pub begin_ns: u64,
    /// Where the recording's own records resume.
    pub end_ns: u64,
    /// When the last gap that the recorder itself met ended, or 0.
    pub(crate) gap_ns: u64,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[repr(u8)] // A tag of its own is quicker to test than one that is hidden in a field.
pub enum Item<'a> {
    Record(Record<'a>),
    Sync(SyncRecord<'a>),
    CpuSample(CpuSample<'a>),
    Gap(Gap<'a>),
    /// The thread has the sample's id and name, but its `ring` is that of all the process's samples.
    Sample(&'a Thread, &'a StackSample),
}

impl<'a> Item<'a> {
    /// The item's time within the period that was recorded: for an item of a prelude, its end.
    #[inline]
    pub fn covered_ns(&self) -> u64 {
        self.thread().prelude.map_or(self.time_ns(), |prelude| prelude.end_ns)
    }

    #[inline]
    pub fn thread(&self) -> &'a Thread {
        match *self {
            Self::Record(record) => record.thread(),
            Self::Sync(SyncRecord { thread, .. })
            | Self::CpuSample(CpuSample { thread, .. })
            | Self::Gap(Gap { thread, .. })
            | Self::Sample(thread, _) => thread,
        }
    }

    #[inline]
    pub fn time_ns(&self) -> u64 {
        match *self {
            Self::Record(record) => record.time_ns(),
            Self::Sync(SyncRecord { time_ns, .. })
            | Self::CpuSample(CpuSample { time_ns, .. })
            | Self::Gap(Gap { time_ns, .. })
            | Self::Sample(_, &StackSample { time_ns, .. }) => time_ns,
        }
    }
}

/// Names a ring's owner and open spans. One starts each ring and follows each gap. Our own files
/// also have one at each block and each change of owner.
#[derive(Clone, Copy, Debug)]
pub struct SyncRecord<'a> {
    pub thread: &'a Thread,
    pub time_ns: u64,
    /// The number of open spans.
    pub depth: u32,
    /// The outermost open spans, outermost first.
    pub frames: &'a [Frame],
}

/// A thread's CPU use, as totals since the thread began.
#[derive(Clone, Copy, Debug)]
pub struct CpuSample<'a> {
    pub thread: &'a Thread,
    pub time_ns: u64,
    pub cpu_ns: u64,
    /// Context switches because the thread blocked.
    pub voluntary: Option<u64>,
    /// Context switches because the thread was preempted.
    pub involuntary: Option<u64>,
}

/// A run of lost records. The ring's next item, if any, is a [`SyncRecord`] or another gap.
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    /// The owner after the gap.
    pub thread: &'a Thread,
    /// The time of the next item, or else of the previous one.
    pub time_ns: u64,
    pub cause: GapCause,
    /// The gap's size, in our own files.
    pub records: u64,
    /// The gap's size, in OCaml's files.
    pub words: u64,
}

/// An open span.
#[derive(Clone, Debug)]
pub struct Frame {
    pub event: Arc<Event>,
    /// When the span began or, for an async span, when the current poll began.
    pub begin_ns: u64,
    /// The instance of an async span.
    pub instance: Option<u64>,
}

/// A thread's open spans. `depth` and `frames` are as in [`SyncRecord`].
#[derive(Clone, Debug)]
pub struct Stack {
    pub thread: Thread,
    pub depth: u32,
    pub frames: Vec<Frame>,
}

/// Enough of a running thread's state to tell whether it has moved on.
#[derive(Clone, Debug)]
pub struct ThreadPosition {
    pub tid: u32,
    /// Grows with each record.
    pub tail: u64,
    /// The innermost of the open spans that a [`Stack`] would have.
    pub innermost: Option<Frame>,
}
