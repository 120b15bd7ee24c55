//! What is known of a recorded process, apart from its records.

use std::path::PathBuf;

use super::{Declaration, Stack};
use crate::format::catalog::EventKind;
pub use crate::format::file::Ending;
use crate::format::ocaml_ids::Numbering;
use crate::payload::Schema;

/// What wrote a ring file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// This library, from Rust or through its C interface.
    Rust,
    /// OCaml 5.
    Ocaml,
}

/// The facts that stay the same over a process's life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessInfo {
    /// The ring file or recording being read.
    pub path: PathBuf,
    /// What wrote the rings.
    pub runtime: Runtime,
    /// The pid in the process's own namespace, or 0 for an OCaml file that no longer tells.
    pub pid: u32,
    /// The parent's pid, in the same namespace.
    pub parent_pid: Option<u32>,
    /// Empty where it is not known.
    pub program: String,
    /// Empty where it is not known.
    pub host: String,
    /// When recording started.
    pub start_ns: Option<u64>,
    /// What to add to a record's time for nanoseconds since 1970.
    pub utc_offset_ns: Option<i64>,
    /// The size of each ring.
    pub ring_bytes: u64,
    /// How many threads can record at once.
    pub max_rings: usize,
    /// Whether the ring file is on a disk, where write-back can stall the writer.
    pub on_disk: bool,
    /// Whether this comes from a recording.
    pub recorded: bool,
    /// How phases are named. While it is assumed, later records may correct it.
    pub numbering: Numbering,
    /// Whether no record has yet shown the numbering, and nobody has stated it.
    pub numbering_assumed: bool,
}

impl ProcessInfo {
    /// A record's time as nanoseconds since 1970.
    #[must_use]
    pub fn utc_ns(&self, time_ns: u64) -> Option<u64> {
        time_ns.checked_add_signed(self.utc_offset_ns?)
    }
}

impl Ending {
    pub(crate) fn from_word(word: u64) -> Self {
        let said = [Self::Exited, Self::Preserved, Self::Panicked];
        said.into_iter().find(|&ending| ending as u64 == word).unwrap_or(Self::Unknown)
    }
}

/// A process at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Whether it still holds its file.
    pub alive: bool,
    /// Whether recording is paused.
    pub paused: bool,
    /// What it said of its own end. OCaml's `ring_stop` record counts as [`Ending::Exited`].
    pub ending: Ending,
    /// Its exit status, where it could tell.
    pub exit_status: Option<i32>,
    /// When it said so.
    pub end_ns: Option<u64>,
    /// When this status was taken, on the clock of the records.
    pub observed_ns: u64,
    /// Rings that have had an owner.
    pub rings_used: usize,
    /// Threads that found no ring.
    pub threads_without_ring: u64,
    /// Events that found no room in the catalog.
    pub events_refused: u64,
    /// Rings that could not grow to their full size.
    pub rings_cut_short: u64,
}

/// A declared event, fired or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// Its name.
    pub name: String,
    /// `None` for an OCaml program's event of which no record has been read.
    pub kind: Option<EventKind>,
    /// The source file that declares it, or nothing.
    pub file: String,
    /// The line there, or 0.
    pub line: u32,
    /// `None` where it has no payload, or the file does not describe one.
    pub schema: Option<Schema>,
    /// Its switch, whatever the pause. `None` where that is not known: OCaml has no switches.
    pub enabled: Option<bool>,
}

/// What a ring file would be asked for, kept for when there is none.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) status: Status,
    pub(crate) catalog: Vec<Listing>,
    pub(crate) stacks: Vec<Stack>,
}

impl Listing {
    pub(crate) fn new(declared: &Declaration, enabled: Option<bool>) -> Self {
        let Declaration { name, kind, file, line, schema, .. } = declared;
        let schema = Schema::parse(schema).ok().filter(|_| !schema.is_empty());
        Self { name: name.clone(), kind: *kind, file: file.clone(), line: *line, schema, enabled }
    }

    /// Declarations that agree in this are one event.
    pub(crate) fn identity(&self) -> (&str, Option<EventKind>, Option<&[u8]>) {
        (&self.name, self.kind, self.schema.as_ref().map(Schema::as_bytes))
    }
}
