//! One executable or library: its names and its unwind tables, loaded when a frame first needs them.
//!
//! Files are read, not mapped, so a rebuild that truncates one does no harm. All addresses here are
//! those of the file.

mod cache;
mod calls;
mod layout;
mod tables;

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runtime_events::tools::{Code, NativeFrame, NativeModule};
use runtime_events_analysis::symbols::Elf;
use rustc_hash::FxHashMap;

use super::proc::Task;
use cache::Version;
pub(super) use cache::{Cache, MappedFile};
use calls::{CALL_BYTES, OffsetTable};
use layout::Layout;
pub(super) use layout::{HEADER_BYTES, is_native};
pub(super) use tables::{Base, Rule, Stored, Tables};

/// Beyond this, a binary's file is opened again when it is needed.
const MAX_OPEN_FILES: usize = 192;
static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);
/// For each binary. A full cache of addresses starts again.
const MAX_CACHED_FRAMES: usize = 50_000;

enum Source {
    Open(File, Version),
    Closed(PathBuf, Version),
    Image(Vec<u8>),
}

impl Source {
    fn of_file(file: File, path: &Path, version: Version) -> Self {
        let add = |count| (count < MAX_OPEN_FILES).then_some(count + 1);
        match OPEN_FILES.fetch_update(Relaxed, Relaxed, add) {
            Ok(_) => Self::Open(file, version),
            Err(_) => Self::Closed(path.into(), version),
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if matches!(self, Self::Open(..)) {
            OPEN_FILES.fetch_sub(1, Relaxed);
        }
    }
}

pub(super) struct Binary {
    pub(super) module: Arc<NativeModule>,
    layout: Layout,
    source: Source,
    debug_files: Vec<PathBuf>,
    /// The lock only lets a target move to another thread.
    contents: Mutex<Contents>,
}

#[derive(Default)]
pub(super) struct Contents {
    is_loaded: bool,
    names: Option<Elf>,
    pub(super) tables: Option<Tables>,
    offset_table: OffsetTable,
    sites: FxHashMap<u64, Site>,
    /// By return address.
    callees: FxHashMap<u64, Option<Range<u64>>>,
    cached_frames: usize,
}

/// What is known of one instruction.
pub(super) struct Site {
    pub(super) frames: Vec<Arc<NativeFrame>>,
    pub(super) rule: Rule,
}

impl Binary {
    fn new(
        module: Arc<NativeModule>,
        layout: Layout,
        source: Source,
        debug_files: Vec<PathBuf>,
    ) -> Self {
        Self { module, layout, source, debug_files, contents: Mutex::default() }
    }

    /// Whether the process certainly has this build at `bias`.
    pub(super) fn is_loaded(&self, task: Task, bias: u64) -> bool {
        self.layout.notes.as_ref().is_some_and(|(address, notes)| {
            let mut buffer = vec![0; notes.len()];
            task.memory(address.wrapping_add(bias), &mut buffer).is_ok_and(|found| found == notes)
        })
    }

    fn holds_its_file(&self) -> bool {
        matches!(self.source, Source::Open(..))
    }

    pub(super) fn static_at(&self, address: u64) -> Option<String> {
        self.layout.data.iter().find(|data| data.contains(&address))?;
        self.contents().names.as_ref()?.static_at(address)
    }

    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        if !contents.is_loaded {
            *contents = Contents { is_loaded: true, ..self.load().unwrap_or_default() };
        }
        contents
    }

    fn load(&self) -> Option<Contents> {
        let read_unchanged = |file: &File, version| {
            let contents = self.read(file);
            (Version::of(&file.metadata().ok()?) == version).then_some(contents)
        };
        match &self.source {
            Source::Open(file, version) => read_unchanged(file, *version),
            Source::Closed(path, version) => {
                read_unchanged(&cache::reopen(path, *version)?, *version)
            }
            Source::Image(image) => Some(self.read(Cursor::new(image))),
        }
    }

    fn read(&self, mut file: impl Read + Seek) -> Contents {
        let names = Elf::read(&mut file, Arc::clone(&self.module), &self.debug_files);
        let offset_table = OffsetTable::read(&mut file).unwrap_or_default();
        Contents { names, offset_table, tables: Tables::read(file), ..Contents::default() }
    }

    /// The function that was called just before `return_address`, if the code says which.
    pub(super) fn callee(
        &self,
        contents: &mut Contents,
        return_address: u64,
    ) -> Option<Range<u64>> {
        let Contents { callees, offset_table, tables, .. } = contents;
        let find = || {
            let (Source::Open(file, _), mut code) = (&self.source, [0; CALL_BYTES]) else {
                return None;
            };
            let offset = self.layout.offset_of(return_address.checked_sub(CALL_BYTES as u64)?)?;
            file.read_exact_at(&mut code, offset).ok()?;
            let start = offset_table.callee(code, return_address)?;
            tables.as_ref()?.function_at(start).filter(|function| function.start == start)
        };
        callees.entry(return_address).or_insert_with(find).clone()
    }

    /// What to tell the user about a frame here that has no name.
    pub(super) fn note(&self) -> Option<String> {
        let path = &self.module.path;
        let contents = self.contents();
        let Some(names) = &contents.names else { return Some(unreadable_note(path)) };
        let remedy = match self.module.build_id.is_empty() {
            true => "",
            false => {
                ", install its debug symbols, or put an unstripped copy of the same build \
                      beside it, with `.debug` added to the name"
            }
        };
        names.is_stripped().then(|| {
            format!(
                "{path} is stripped, so its frames have addresses but no names. \
                 To get names, build it without `strip`{remedy}"
            )
        })
    }
}

impl Contents {
    pub(super) fn site(&mut self, module: &Arc<NativeModule>, address: u64) -> &Site {
        if self.cached_frames > MAX_CACHED_FRAMES {
            (self.sites, self.callees, self.cached_frames) = Default::default();
        }
        self.sites.entry(address).or_insert_with(|| {
            let rule = self.tables.as_ref().map_or(Rule::Unknown, |tables| tables.rule(address));
            let frame = NativeFrame { module: Arc::clone(module), address, ..Default::default() };
            let frames = match (rule, &self.names) {
                (Rule::Signal, _) => {
                    let function = "(signal handler called)".into();
                    vec![NativeFrame { function, code: Code::Standard, ..frame }]
                }
                (_, Some(names)) => names.frames_of(address),
                (_, None) => vec![frame],
            };
            self.cached_frames += frames.len();
            Site { frames: frames.into_iter().map(Arc::new).collect(), rule }
        })
    }
}

pub(super) fn unreadable_note(path: &str) -> String {
    format!(
        "{path} cannot be read, or was replaced after the program loaded it, so stacks end there. \
         To get past it, make it readable, run `rte` as root, or restart the program"
    )
}
