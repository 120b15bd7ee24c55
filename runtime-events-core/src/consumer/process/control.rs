//! Changes another process's switches through its ring file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::clock::{ProcessClock, ReaderClock};
use super::discover::{self, is_recording};
use crate::atomics::{Relaxed, Release};
use crate::consumer::file::ring_file::RingFile;
use crate::format::file::word;
use crate::format::switch;
use crate::model::read_error;
use crate::{Error, ErrorKind, utc};

/// A running process's ring file, mapped for writing. Changes take effect at the next probe.
#[derive(Debug)]
pub struct Control {
    file: RingFile,
    /// The switches of each name, as of the last call of `names`.
    switches: BTreeMap<String, Vec<u16>>,
    /// Those of the names that were declared `disabled`.
    declared_disabled: BTreeSet<String>,
}

impl Control {
    /// Fails if the file is read-only, is a recording or OCaml's, or its process has ended.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let refuse = |kind, cause| {
            Err(Error::new(kind, format!("cannot control {}: {cause}", read_error::quoted(path))))
        };
        let file = discover::open(path, true)?;
        if is_recording(&file) {
            return refuse(ErrorKind::Unsupported, "it is a recording; name a running process");
        }
        let file = RingFile::map(path, file, true)?;
        if file.is_ocaml() {
            let cause = "OCaml's ring files have no switches; call `Runtime_events.pause` in the \
                         program, or filter when reading";
            return refuse(ErrorKind::Unsupported, cause);
        }
        if !file.is_alive(None) {
            return refuse(ErrorKind::NotFound, "its process has ended; name a running one");
        }
        Ok(Self { file, switches: BTreeMap::new(), declared_disabled: BTreeSet::new() })
    }

    /// Every name that has a switch, sorted.
    pub fn names(&mut self) -> Result<Vec<String>, Error> {
        self.file.check_size()?;
        self.switches.clear();
        for declared in self.file.names() {
            if declared.meaning.is_declared_disabled {
                self.declared_disabled.insert(declared.name.clone());
            }
            self.switches.entry(declared.name).or_default().push(declared.switch);
        }
        self.file.check_faults().map(|()| self.switches.keys().cloned().collect())
    }

    /// Whether one of the [`names`](Self::names) was declared `disabled`.
    pub fn is_declared_disabled(&self, name: &str) -> bool {
        self.declared_disabled.contains(name)
    }

    /// Enables or disables every event with this name. Returns whether anything changed.
    pub fn set_enabled(&mut self, name: &str, enabled: bool) -> Result<bool, Error> {
        self.file.check_size()?;
        if !self.switches.contains_key(name) {
            self.names()?;
        }
        let mut changed = None;
        for &index in self.switches.get(name).into_iter().flatten() {
            let Some(byte) = self.file.switches().get(usize::from(index)) else { continue };
            let was_enabled = byte.load(Relaxed) & switch::DISABLED == 0;
            *changed.get_or_insert(false) |= was_enabled != enabled;
            switch::set_bit(byte, switch::DISABLED, !enabled);
        }
        self.file.check_faults()?;
        changed.ok_or_else(|| {
            let message = format!("cannot switch {name:?}: no event has that name; see `rte list`");
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// Pauses or resumes all recording. Returns whether anything changed.
    pub fn set_paused(&mut self, paused: bool) -> Result<bool, Error> {
        self.file.check_size()?;
        let words = self.file.words();
        let changed = switch::set_paused(&words[word::PAUSED], self.file.switches(), paused);
        if changed {
            let log = &words[word::CONTROL_LOG];
            let clock = ProcessClock::new(&self.file, None, ReaderClock::Tools);
            let now_ns = clock.writer_now_ns();
            if self.file.field(word::UTC_OFFSET_NS) != 0 {
                utc::log_step(words, now_ns, || clock.writer_now_ns());
            }
            let entry = now_ns << 1 | u64::from(paused);
            // ORDERING: pairs with the fence in `RingFile::published`, so that a reader that sees
            // the count sees the entry.
            _ = words[word::CONTROL_COUNT].fetch_update(Release, Relaxed, |count| {
                log[count as usize % log.len()].store(entry, Relaxed);
                Some(count.wrapping_add(1))
            });
        }
        self.file.check_faults().map(|()| changed)
    }
}
