//! Reads a process's identity and status from its ring file.

use std::ops::Range;

use super::ocaml::{opening_pid, ring_stop_ns};
use super::ring::RingView;
use super::ring_file::RingFile;
use crate::format::WORD_BYTES;
use crate::format::file::{crash, pid_in_name, word};
use crate::format::ocaml_ids::Numbering;
use crate::model::{Binary, Ending, Loss, ProcessInfo, RawCrash, Runtime, StartFilter, Status};
use crate::sys::{self, inspect};

impl RingFile {
    /// The pid, in our namespace, of the OCaml program that writes the file. OCaml takes no lock,
    /// and the pid found in the file may have been reused.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn ocaml_writer(&self, found_by_pid: Option<u32>) -> Option<u32> {
        let pid = found_by_pid.or_else(|| self.ocaml_pid()).filter(|_| self.is_ocaml())?;
        inspect::may_write(pid, self.id).then_some(pid)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_alive(&self, ocaml_writer: Option<u32>) -> bool {
        if self.is_ocaml() {
            return ocaml_writer.is_some_and(inspect::is_running);
        }
        // If the lock cannot be tested, fall back to the recorded ending and the pid.
        self.file.with(sys::is_locked).unwrap_or_else(|_| {
            self.field(word::ENDING) == 0
                && inspect::may_write(self.field(word::PID) as u32, self.id)
        })
    }

    /// Whether the process is known to be in our pid namespace.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn shares_our_pids(&self) -> bool {
        let namespace = self.field(word::PID_NAMESPACE);
        namespace != 0 && namespace == sys::pid_namespace()
    }

    /// OCaml's header has no pid. The file's name has it, as do the rings until they wrap around.
    #[cfg_attr(on_demand, inline)]
    fn ocaml_pid(&self) -> Option<u32> {
        let rings = if self.is_ocaml() { self.readable_rings() } else { 0 };
        let in_name = self.path.file_name().and_then(|name| pid_in_name(name.to_str()?));
        in_name.or_else(|| (0..rings).find_map(|ring| opening_pid(self.ring(ring))))
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn info(&self, ocaml_writer: Option<u32>) -> ProcessInfo {
        let ocaml = ProcessInfo {
            path: self.path.clone(),
            runtime: Runtime::Ocaml,
            pid: self.ocaml_pid().or(ocaml_writer).unwrap_or(0),
            program: ocaml_writer.and_then(inspect::program).unwrap_or_default(),
            ring_bytes: (self.geometry.ring_words * WORD_BYTES) as u64,
            max_rings: self.geometry.ring_count,
            on_disk: self.file.with(|file| Ok(inspect::is_on_disk(file))).unwrap_or(false),
            numbering: Numbering::Unknown,
            numbering_assumed: true,
            ..ProcessInfo::default()
        };
        if self.is_ocaml() {
            return ocaml;
        }
        let (start_ns, start_utc_ns) = (self.field(word::START_NS), self.field(word::START_UTC_NS));
        ProcessInfo {
            runtime: Runtime::Rust,
            pid: self.field(word::PID) as u32,
            parent_pid: Some(self.field(word::PARENT_PID) as u32),
            program: self.text(word::PROGRAM),
            host: self.text(word::HOST),
            start_ns: Some(start_ns),
            utc_offset_ns: (start_utc_ns != 0).then(|| start_utc_ns.wrapping_sub(start_ns) as i64),
            filter: self.start_filter(),
            binary: self.binary(),
            numbering: Numbering::Since53,
            numbering_assumed: false,
            ..ocaml
        }
    }

    #[cfg_attr(on_demand, inline)]
    fn binary(&self) -> Option<Binary> {
        let bytes = |words: Range<usize>| words.flat_map(|index| self.field(index).to_le_bytes());
        let id_bytes = self.field(word::BUILD_ID_BYTES).checked_sub(1)?;
        let build_id: Vec<u8> = bytes(word::BUILD_ID).take(id_bytes as usize).collect();
        let path: Vec<u8> = bytes(word::BINARY_PATH).take_while(|&byte| byte != 0).collect();
        Binary::new(&path, &build_id, self.field(word::LOAD_ADDRESS))
    }

    #[cfg_attr(on_demand, inline)]
    fn start_filter(&self) -> StartFilter {
        let mut globs = self.text(word::FILTER);
        if self.field(word::FILTER_BYTES) >= (word::FILTER.len() * WORD_BYTES) as u64 {
            // The last glob was cut short, and would look like a mistake.
            globs.truncate(globs.rfind(',').unwrap_or(0));
        }
        StartFilter { globs, is_variable: self.field(word::FILTER_IS_VARIABLE) != 0 }
    }

    /// Determine `alive` before calling, so that a dead process's final header values are read.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn status(&self, alive: bool, observed_ns: u64) -> Status {
        // When storage runs out, a thread can get a ring after others failed to get earlier ones.
        let is_used =
            |ring: RingView<'_>| ring.tail() != 0 || !self.is_ocaml() && ring.has_storage();
        let status = Status {
            alive,
            paused: self.field(word::PAUSED) != 0,
            ending: Ending::from_word(self.field(word::ENDING)),
            exit_status: self.field(word::EXIT_STATUS).checked_sub(1).map(|status| status as i32),
            end_ns: Some(self.field(word::END_NS)).filter(|&time| time != 0),
            crash: if alive || self.field(word::ENDING) != 0 { None } else { self.crash() },
            observed_ns,
            rings_used: (0..self.readable_rings()).filter(|&ring| is_used(self.ring(ring))).count(),
            threads_without_ring: self.field(word::THREADS_WITHOUT_RING),
            events_refused: self.field(word::EVENTS_REFUSED),
            rings_cut_short: self.field(word::RINGS_CUT_SHORT),
            lock_slots: std::array::from_fn(|slot| self.field(word::LOCK_SLOTS.start + slot)),
            ..Status::default()
        };
        let rings = if self.is_ocaml() && !alive { self.readable_rings() } else { 0 };
        let end_ns = (0..rings).find_map(|ring| ring_stop_ns(self.ring(ring)));
        if end_ns.is_some() { Status { ending: Ending::Exited, end_ns, ..status } } else { status }
    }

    #[cfg_attr(on_demand, inline)]
    fn crash(&self) -> Option<RawCrash> {
        let offset = usize::try_from(self.field(word::CRASH_OFFSET)).ok().filter(|&at| at != 0)?;
        let start = offset / WORD_BYTES;
        self.words().get(start..start + crash::WORDS)?;
        RawCrash::of_words(|index| self.published(start + index))
    }

    /// The records that never reached a ring.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn dropped(&self) -> Loss {
        Loss {
            dropped_reentrant: self.field(word::DROPPED_REENTRANT),
            dropped_no_ring: self.field(word::DROPPED_NO_RING),
            dropped_no_event: self.field(word::DROPPED_NO_EVENT),
            ..Loss::default()
        }
    }
}
