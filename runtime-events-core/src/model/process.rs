//! A recorded process's identity, status and declared events.

use std::path::PathBuf;

use super::{
    Declaration, KeyAllocator, Meaning, RawCrash, Sampling, SavedNames, Stack, UtcStep, UtcSteps,
};
use crate::format::WORD_BYTES;
use crate::format::catalog::EventKind;
pub use crate::format::file::Ending;
use crate::format::file::{MAX_BUILD_ID_BYTES, word};
use crate::format::lock_slots::{LOCK_SLOTS, LastTaker, is_for_lock};
use crate::format::ocaml_ids::Numbering;
use crate::payload::Schema;
use crate::sys::inspect::path_from_bytes;

/// The runtime that wrote a ring file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runtime {
    /// This library, from Rust or through its C interface.
    #[default]
    Rust,
    Ocaml,
}

/// The properties of a process that do not change while it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProcessInfo {
    /// The ring file or recording being read.
    pub path: PathBuf,
    pub runtime: Runtime,
    /// The pid in the process's own namespace, or 0 if an OCaml file no longer contains it.
    pub pid: u32,
    /// In the same namespace as `pid`.
    pub parent_pid: Option<u32>,
    /// Empty if unknown, as is `host`.
    pub program: String,
    pub host: String,
    /// When recording started.
    pub start_ns: Option<u64>,
    /// What to add to a timestamp to get nanoseconds since 1970, until the first of `utc_steps`.
    pub utc_offset_ns: Option<i64>,
    /// Unlike the other fields, these grow while the process is read.
    pub utc_steps: UtcSteps,
    pub filter: StartFilter,
    /// `None` unless the process records native frames.
    pub binary: Option<Binary>,
    /// The names that a recording holds for frames in that binary.
    pub saved_names: SavedNames,
    pub ring_bytes: u64,
    /// How many threads can record at once.
    pub max_rings: usize,
    /// Whether the ring file is on a disk, where write-back can stall the writer.
    pub on_disk: bool,
    /// Whether the process was read from a recording.
    pub recorded: bool,
    /// How an OCaml file's ids map to names. Later records may reveal more.
    pub numbering: Numbering,
    /// Whether nothing is known of the numbering, from a record or from the user.
    pub numbering_assumed: bool,
}

/// The executable or shared object that holds the library, and that native frames point into.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binary {
    /// As the process saw it when recording started. Empty if unknown.
    pub path: PathBuf,
    /// Up to the first 32 bytes of the GNU build id. Empty if the binary has none.
    pub build_id: Vec<u8>,
    /// What the loader added to the addresses in the file.
    pub load_address: u64,
}

impl Binary {
    /// Returns `None` if a field is longer than any that a ring file can hold.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(path: &[u8], build_id: &[u8], load_address: u64) -> Option<Self> {
        let fits = path.len() <= word::BINARY_PATH.len() * WORD_BYTES
            && build_id.len() <= MAX_BUILD_ID_BYTES;
        let path = path_from_bytes(path).unwrap_or("".as_ref());
        fits.then(|| Self { path: path.into(), build_id: build_id.into(), load_address })
    }

    /// Whether this is the build that has the whole id `build_id`.
    #[cfg_attr(on_demand, inline)]
    pub fn is_build(&self, build_id: &[u8]) -> bool {
        !build_id.is_empty() && self.build_id == build_id[..build_id.len().min(MAX_BUILD_ID_BYTES)]
    }

    /// The memory that its path and build id take.
    #[cfg(feature = "recordings")]
    pub(crate) fn text_bytes(&self) -> usize {
        self.path.as_os_str().len() + self.build_id.len()
    }
}

/// The filter that chose which events were enabled when recording started.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StartFilter {
    /// Empty if there was no filter, or it is unknown. Of a very long one, only the first globs.
    pub globs: String,
    /// Whether it came from `RUNTIME_EVENTS_FILTER`, rather than from `Config`.
    pub is_variable: bool,
}

impl ProcessInfo {
    /// How the process numbers its phases and counters. This library numbers them as OCaml 5.3 does.
    pub(crate) fn known_numbering(&self) -> Numbering {
        if self.runtime == Runtime::Rust { Numbering::Upstream } else { self.numbering }
    }

    /// Converts a record's time to nanoseconds since 1970.
    #[cfg_attr(on_demand, inline)]
    pub fn utc_ns(&self, time_ns: u64) -> Option<u64> {
        time_ns.checked_add_signed(self.utc_offset_at(time_ns)?)
    }

    /// What to add to this timestamp to get nanoseconds since 1970.
    #[cfg_attr(on_demand, inline)]
    pub fn utc_offset_at(&self, time_ns: u64) -> Option<i64> {
        self.utc_offset_ns.map(|first_ns| self.utc_steps.offset_at(time_ns).unwrap_or(first_ns))
    }

    /// Every known offset, in order, starting at time 0. Empty if UTC is unknown.
    #[cfg_attr(on_demand, inline)]
    pub fn utc_offsets(&self) -> Vec<UtcStep> {
        let Some(first_ns) = self.utc_offset_ns else { return Vec::new() };
        let known = self.utc_steps.known();
        let mut steps: Vec<_> =
            [(0, first_ns)].into_iter().chain(known.logged).chain(known.observed).collect();
        steps.sort_by_key(|&(time_ns, _)| time_ns);
        steps
    }
}

impl Ending {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn from_word(word: u64) -> Self {
        let known = [Self::Exited, Self::Preserved, Self::Panicked];
        known.into_iter().find(|&ending| ending as u64 == word).unwrap_or(Self::Unknown)
    }
}

/// A process's state at `observed_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Whether the process still holds its ring file.
    pub alive: bool,
    pub paused: bool,
    /// OCaml's `ring_stop` record counts as [`Ending::Exited`].
    pub ending: Ending,
    pub exit_status: Option<i32>,
    /// The signal that ended the process, if `rte` launched it.
    pub signal: Option<i32>,
    /// The last fatal signal that the process caught, if it has ended with no other ending.
    pub crash: Option<RawCrash>,
    /// When the process recorded `ending`, or else when `rte` last noted that it was running.
    pub end_ns: Option<u64>,
    /// On the same clock as the records.
    pub observed_ns: u64,
    /// Rings that have had an owner.
    pub rings_used: usize,
    pub threads_without_ring: u64,
    /// Events for which the catalog had no room.
    pub events_refused: u64,
    /// Rings that could not grow to their full size.
    pub rings_cut_short: u64,
    /// See [`Status::last_taker`]. Zeros if they are not known for this time.
    pub lock_slots: [u64; LOCK_SLOTS],
    /// `None` unless `rte` took stack samples, or tried to.
    pub sampling: Option<Sampling>,
}

impl Status {
    /// Who took the lock at this address last. Known only while a thread waits for it.
    pub fn last_taker(&self, lock: u64) -> Option<LastTaker> {
        let mut slots = self.lock_slots.into_iter().filter(|&slot| is_for_lock(slot, lock));
        let first = slots.next()?;
        slots.all(|slot| slot == first).then(|| LastTaker::of_slot(first))
    }

    /// The last time at which the process is known to have run. `None` if it recorded no end.
    pub fn last_alive_ns(&self) -> Option<u64> {
        if self.alive { Some(self.observed_ns) } else { self.end_ns }
    }
}

/// A declared event, whether or not it has fired.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub name: String,
    /// `None` for an OCaml program's event until one of its records has been read.
    pub kind: Option<EventKind>,
    /// The declaration's source file and line. Empty and 0 if unknown.
    pub file: String,
    pub line: u32,
    /// `None` if the event has no payload, or the file does not describe it.
    pub schema: Option<Schema>,
    /// The event's switch, ignoring any pause. `None` if unknown: OCaml has no switches.
    pub enabled: Option<bool>,
    /// The declaration's options and doc comment.
    pub meaning: Meaning,
}

/// A process's saved state, used when there is no ring file to query.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) status: Status,
    pub(crate) stacks: Vec<Stack>,
}

impl Listing {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(
        declared: Declaration,
        enabled: Option<bool>,
        keys: &mut KeyAllocator,
    ) -> Self {
        let Declaration { name, kind, file, line, schema: mut bytes, meaning, .. } = declared;
        let schema = keys.schema(&mut bytes).ok().filter(|_| !bytes.is_empty());
        Self { name, kind, file, line, schema, enabled, meaning }
    }

    /// Declarations with equal identities are the same event.
    pub(crate) fn identity(&self) -> (&str, Option<EventKind>, Option<&[u8]>) {
        (&self.name, self.kind, self.schema.as_ref().map(Schema::as_bytes))
    }
}
