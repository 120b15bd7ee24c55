//! A process's executable mappings, and the binary behind each.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use runtime_events::tools::{NativeFrame, NativeModule, monotonic_ns};
use rustc_hash::FxHashSet;

use super::binary::{self, Binary, Cache, MappedFile};
use super::proc::{self, Task};

/// How often a sample at an unknown address may cause a refresh.
const MIN_REFRESH_NS: u64 = 100_000_000;
const MAX_NOTES: usize = 16;

pub(super) struct Mapping {
    pub(super) start: u64,
    end: u64,
    /// The address in the process, less that in the file.
    pub(super) bias: u64,
    /// Without a binary, only the module's path is known.
    pub(super) binary: Result<Arc<Binary>, Arc<NativeModule>>,
    /// It replaced another binary, and perf has not yet said so. A sample may be of either.
    pub(super) is_disputed: bool,
}

pub(super) struct Maps {
    pid: u32,
    /// In order of address.
    mappings: Vec<Mapping>,
    is_foreign: bool,
    has_changed: bool,
    refreshed_ns: u64,
    noted: FxHashSet<String>,
    notes: Vec<String>,
}

impl Maps {
    pub(super) fn new(pid: u32) -> Self {
        Self {
            pid,
            mappings: Vec::new(),
            is_foreign: false,
            has_changed: false,
            refreshed_ns: 0,
            noted: FxHashSet::default(),
            notes: Vec::new(),
        }
    }

    pub(super) fn at(&self, address: u64) -> Option<&Mapping> {
        let after = self.mappings.partition_point(|mapping| mapping.start <= address);
        self.mappings[..after].last().filter(|mapping| address < mapping.end)
    }

    pub(super) fn static_at(&self, address: u64) -> Option<String> {
        self.mappings.iter().find_map(|mapping| {
            mapping.binary.as_ref().ok()?.static_at(address.wrapping_sub(mapping.bias))
        })
    }

    pub(super) fn note_change(&mut self) {
        self.has_changed = true;
        self.mappings.iter_mut().for_each(|mapping| mapping.is_disputed = false);
    }

    /// Returns whether it read the mappings, as does `refresh_if_old`.
    pub(super) fn refresh_if_changed(&mut self, cache: &mut Cache) -> bool {
        self.has_changed && self.refresh(cache).is_ok()
    }

    pub(super) fn refresh_if_old(&mut self, cache: &mut Cache) -> bool {
        monotonic_ns() - self.refreshed_ns > MIN_REFRESH_NS && self.refresh(cache).is_ok()
    }

    /// Returns a thread that was alive. Once the process has ended, its last mappings stay.
    pub(super) fn refresh(&mut self, cache: &mut Cache) -> io::Result<u32> {
        let was_told = std::mem::take(&mut self.has_changed);
        self.refreshed_ns = monotonic_ns();
        let (task, text) = self.read()?;
        let mut header = [0; binary::HEADER_BYTES];
        let program = File::open(task.path("exe")).and_then(|mut exe| exe.read_exact(&mut header));
        self.is_foreign = program.is_ok() && !binary::is_native(&header);

        let files = text.split(|&byte| byte == b'\n').filter_map(parse_executable);
        let mappings = files.map(|file| {
            let (start, end) = (file.start, file.end);
            let (bias, binary) = match cache.open(task, &file).filter(|_| !self.is_foreign) {
                Some((bias, binary)) => (bias, Ok(binary)),
                None => (start.wrapping_sub(file.offset), Err(file.module(Vec::new()))),
            };
            let disputes = |old: &Mapping| match (&old.binary, &binary) {
                (Ok(before), Ok(now)) if before.module == now.module && old.bias == bias => {
                    old.is_disputed
                }
                (before, _) => before.is_ok(),
            };
            let first = self.mappings.partition_point(|old| old.end <= start);
            let mut overlapped = self.mappings[first..].iter().take_while(|old| old.start < end);
            let is_disputed = !was_told && overlapped.any(disputes);
            Mapping { start, end, bias, binary, is_disputed }
        });
        let mappings = mappings.collect();
        // If it ended meanwhile, its files could not be opened.
        if !self.mappings.is_empty() && fs::read_link(task.path("root")).is_err() {
            return Err(proc::gone());
        }
        self.mappings = mappings;
        Ok(task.tid)
    }

    fn read(&self) -> io::Result<(Task, Vec<u8>)> {
        for tid in proc::tids(self.pid)? {
            let task = Task { pid: self.pid, tid };
            match fs::read(task.path("maps")) {
                Ok(text) if !text.is_empty() => return Ok((task, text)),
                Err(error) if task.state().is_ok_and(|state| !matches!(state, 'Z' | 'X')) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Err(proc::gone())
    }

    /// Whether the mappings at `starts` still hold the same builds.
    pub(super) fn still_has(&self, task: Task, starts: &[u64]) -> bool {
        starts.iter().all(|&start| {
            self.at(start).is_some_and(|mapping| {
                mapping.binary.as_ref().is_ok_and(|binary| binary.is_loaded(task, mapping.bias))
            })
        })
    }

    /// Fails if the process's memory cannot be read, or not understood.
    pub(super) fn check_memory(&self, task: Task) -> io::Result<()> {
        if self.is_foreign {
            let reason = "it is a 32-bit program, or one for a processor that is not supported";
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
        // Rights are checked before the address is.
        match task.memory(0, &mut [0]) {
            Err(error) if error.raw_os_error() != Some(libc::EFAULT) => Err(error),
            _ => Ok(()),
        }
    }

    /// Notes why `frame`, which is at `address`, has no name.
    pub(super) fn note_unnamed(&mut self, address: u64, frame: &NativeFrame) {
        let path = &frame.module.path;
        if self.is_foreign || self.noted.len() == MAX_NOTES || self.noted.contains(path) {
            return;
        }
        let note = match self.at(address).map(|mapping| &mapping.binary) {
            Some(Ok(binary)) => binary.note(),
            Some(Err(_)) if path.starts_with('/') => Some(binary::unreadable_note(path)),
            _ => None,
        };
        if let Some(note) = note {
            self.noted.insert(path.clone());
            self.notes.push(note);
        }
    }

    pub(super) fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }
}

/// Parses `START-END r-xp OFFSET MAJOR:MINOR INODE   PATH`.
fn parse_executable(line: &[u8]) -> Option<MappedFile<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = next()?.split_once('-')?;
    next().filter(|permissions| permissions.contains('x'))?;
    let offset = hex(next()?)?;
    let (major, minor) = next()?.split_once(':')?;
    let device = libc::makedev(hex(major)? as u32, hex(minor)? as u32);
    let inode = next()?.parse().ok()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let kept = path.strip_suffix(b" (deleted)");
    let (path, is_deleted) = (Path::new(OsStr::from_bytes(kept.unwrap_or(path))), kept.is_some());
    Some(MappedFile { start: hex(start)?, end: hex(end)?, offset, device, inode, path, is_deleted })
}
