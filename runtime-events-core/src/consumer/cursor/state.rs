//! What a cursor knows apart from records: its processes, their events and their open spans.

use std::path::PathBuf;

use super::Cursor;
use crate::Error;
use crate::format::catalog::EventKind;
use crate::model::{Listing, RecordKind};

/// A process that a cursor reads, as `rte ps` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedProcess {
    /// The process id, as in [`Record::pid`](crate::Record::pid).
    pub pid: u32,
    /// The program's name. Empty if unknown.
    pub program: String,
    /// The path at which the ring file or recording was opened.
    pub path: PathBuf,
    /// Whether the process is running. False for a process in a recording.
    pub running: bool,
    /// The exit status, if the process has recorded one. A process that is killed records none.
    pub exit_status: Option<i32>,
}

/// An event that a process has declared, as `rte list` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredEvent {
    /// The process that declared the event.
    pub pid: u32,
    /// The event's name. Events with different schemas may share one.
    pub name: String,
    /// The kind of the event's records, which for a span is [`RecordKind::Begin`]. `None` for an
    /// OCaml program's event until one of its records has been read.
    pub kind: Option<RecordKind>,
    /// The payload's type as text for people, such as `Done { status: u16 }`, if it has one.
    pub schema: Option<String>,
    /// The source file of the declaration, if it is known.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// Whether the event is switched on, ignoring any pause. `None` if unknown, as for OCaml.
    pub enabled: Option<bool>,
    /// Whether the event was declared with `id`: its value identifies something, and is no amount.
    pub is_id: bool,
    /// The text of the option `unit`.
    pub unit: Option<String>,
    /// The first paragraph of the declaration's doc comment, on one line.
    pub doc: Option<String>,
}

/// A span that a thread is in, as `rte stack` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenSpan {
    /// The thread's process.
    pub pid: u32,
    /// The thread's id, as in [`Record::tid`](crate::Record::tid).
    pub tid: u32,
    /// The thread's name.
    pub thread_name: String,
    /// How many of the thread's open spans are around this one.
    pub depth: usize,
    /// The span's name.
    pub name: String,
    /// When the span began or, for an async span, when its current poll began.
    pub begin_ns: u64,
    /// For an async span, its [instance](crate::Record::instance).
    pub instance: Option<u64>,
}

impl Cursor {
    /// Returns the processes that the cursor reads, in the order in which it found them. A process
    /// with several ring files appears once for each.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`read`](Self::read).
    #[cfg_attr(on_demand, inline)]
    pub fn processes(&mut self) -> Result<Vec<RecordedProcess>, Error> {
        self.refresh_files()?;
        let processes = self.reader.processes().iter().map(|process| {
            let (info, status) = (process.info(), process.status());
            RecordedProcess {
                pid: info.pid,
                program: info.program.clone(),
                path: info.path.clone(),
                running: status.alive && !info.recorded,
                exit_status: status.exit_status,
            }
        });
        Ok(processes.collect())
    }

    /// Returns the events that each process has declared, recorded yet or not, sorted by name
    /// within a process.
    ///
    /// A launched cursor with more than 64 processes forgets the events of the finished ones. It
    /// has no events until its program starts to record, so wait for that:
    ///
    /// ```no_run
    /// # use std::process::Command;
    /// let (child, mut cursor) = runtime_events::Cursor::launch(&mut Command::new("./app"))?;
    /// while cursor.processes()?.is_empty() && cursor.wait() {}
    /// let events = cursor.catalog()?;
    /// # Ok::<(), runtime_events::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`read`](Self::read).
    #[cfg_attr(on_demand, inline)]
    pub fn catalog(&mut self) -> Result<Vec<DeclaredEvent>, Error> {
        self.refresh_files()?;
        let mut events = Vec::new();
        for process in 0..self.reader.processes().len() {
            let pid = self.reader.processes()[process].info().pid;
            let listings = self.reader.catalog(process)?;
            events.extend(listings.into_iter().map(|listing| DeclaredEvent::new(pid, listing)));
        }
        Ok(events)
    }

    /// Returns the spans that each thread is in now, or was in when its process ended, wherever the
    /// cursor is. A thread's spans are together, outermost first, and at most 64.
    ///
    /// An async span between polls is on no thread. `runtime_events_analysis::Stacks` finds those
    /// too. For an OCaml program, only spans whose begins the cursor has read are known.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`read`](Self::read).
    #[cfg_attr(on_demand, inline)]
    pub fn open_spans(&mut self) -> Result<Vec<OpenSpan>, Error> {
        self.refresh_files()?;
        let mut spans = Vec::new();
        for process in 0..self.reader.processes().len() {
            for stack in self.reader.stacks(process)? {
                spans.extend(stack.frames.iter().enumerate().map(|(depth, frame)| OpenSpan {
                    pid: stack.thread.pid,
                    tid: stack.thread.tid,
                    thread_name: stack.thread.name.clone(),
                    depth,
                    name: frame.event.name().into(),
                    begin_ns: frame.begin_ns,
                    instance: frame.instance,
                }));
            }
        }
        Ok(spans)
    }

    /// Finds the processes and threads that have started since the last pass.
    #[cfg_attr(on_demand, inline)]
    fn refresh_files(&mut self) -> Result<(), Error> {
        self.abandon_pass();
        self.reader.refresh()
    }
}

impl DeclaredEvent {
    #[cfg_attr(on_demand, inline)]
    fn new(pid: u32, listing: Listing) -> Self {
        Self {
            pid,
            name: listing.name,
            kind: listing.kind.map(|kind| match kind {
                EventKind::Unit => RecordKind::Unit,
                EventKind::Int => RecordKind::Int,
                EventKind::Span => RecordKind::Begin,
                EventKind::Custom => RecordKind::Custom,
            }),
            schema: listing.schema.map(|schema| schema.to_string()),
            line: (!listing.file.is_empty()).then_some(listing.line),
            file: Some(listing.file).filter(|file| !file.is_empty()),
            enabled: listing.enabled,
            is_id: listing.meaning.is_id,
            unit: listing.meaning.unit,
            doc: listing.meaning.doc,
        }
    }
}
