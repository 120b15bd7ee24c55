//! The process's ring file with its private bookkeeping, and how one is made.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::catalog::{Catalog, TABLE_WORDS};
use super::folder::{FileName, RingFolder, file_name};
use super::settings::Settings;
use super::start_error::StartError;
use super::storage::{IDLE_RING_BYTES, Region, Storage, write_text};
use super::utc_anchor;
use crate::format::file::{HEADER_BYTES, Layout, word};
use crate::format::{WORD_BYTES, ring};
use crate::sys::{self, Folder, FolderPath, LockedFile, Mapping};
use crate::text::filter::Filter;

/// The private words for each ring, in `ring_states`.
pub(crate) const STATE_WORDS: usize = 8;
/// In `copy`, while the file has no name of its own.
const UNNAMED: u32 = u32::MAX;
/// The most address space spent on rings that `max_bytes` would not let all grow to their size.
const MAX_OVERBOOKED_BYTES: u64 = 4 << 30;

pub(crate) struct Recorder {
    pub(crate) storage: Storage,
    pub(crate) catalog: Catalog,
    pub(crate) ring_headers: Region,
    pub(crate) ring_states: &'static [AtomicU64],
    /// For a forked child to start with. A folder in it is absolute.
    pub(crate) settings: Settings<'static>,
    pub(crate) forked_from: Option<u32>,
    folder: FolderPath,
    pid: u32,
    temporary_name: FileName,
    /// The `n` of `<pid>.<n>.events`, or 0.
    copy: AtomicU32,
    has_written: AtomicBool,
}

/// What a forked child takes over from its parent, beside the settings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inherited {
    pub(crate) forked_from: Option<u32>,
    pub(crate) is_paused: bool,
}

impl Recorder {
    pub(crate) fn header(&self) -> &[AtomicU64] {
        &self.storage.words_from(0)[..HEADER_BYTES / WORD_BYTES]
    }

    pub(crate) fn count(&self, counter: usize, amount: u64) {
        self.header()[counter].fetch_add(amount, Relaxed);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.header()[word::PAUSED].load(Relaxed) != 0
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    /// True for one caller, which then writes `ring_start`.
    pub(crate) fn is_first_to_write(&self) -> bool {
        !self.has_written.swap(true, Relaxed)
    }

    fn name(&self) -> FileName {
        match self.copy.load(Relaxed) {
            UNNAMED => self.temporary_name,
            copy => file_name(self.pid, copy),
        }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.as_path().join(self.name().as_str())
    }

    /// Whether another thread has yet to give the file its name.
    pub(crate) fn is_unnamed(&self) -> bool {
        self.copy.load(Relaxed) == UNNAMED
    }

    /// The folder and the file, if its name still leads to it.
    fn locate(&self) -> Option<(Folder, FileName, File)> {
        let (folder, name) = (Folder::open(self.folder, true).ok()?, self.name());
        let file =
            folder.open_file(name.as_str()).ok().filter(|file| self.storage.file.is(file))?;
        Some((folder, name, file))
    }

    /// A new descriptor of the file, which does not share the lock.
    pub(crate) fn reopen(&self) -> Option<File> {
        self.locate()
            .map(|(_, _, file)| file)
            .or_else(|| sys::reopen(self.storage.file.get()?).ok())
    }

    /// Cuts a forked child off from its parent's file.
    pub(crate) fn disown(&self) {
        self.storage.disown(self.ring_headers.reserved() / ring::HEADER_BYTES + 1);
    }

    pub(crate) fn remove_file(&self) {
        if let Some((folder, name, _)) = self.locate() {
            folder.remove(name.as_str());
        }
    }
}

/// A complete recorder whose file still has a temporary name.
pub(crate) struct DraftRecorder {
    recorder: &'static Recorder,
    folder: RingFolder,
}

impl DraftRecorder {
    #[inline(never)]
    pub(crate) fn create(
        settings: Settings<'_>,
        inherited: Inherited,
    ) -> Result<Self, StartError<'_>> {
        let folder = RingFolder::open(settings.folder)?;
        folder.prune();
        let max_bytes =
            settings.max_bytes.or(folder.capacity().map(|bytes| bytes / 3)).unwrap_or(u64::MAX);
        let layout = layout(settings, max_bytes)?;
        let (name, file) = folder.create_temporary()?;
        let made = storage(&folder, file, layout, max_bytes).and_then(|storage| {
            let made = assemble(storage, &folder, name, settings, inherited);
            made.map_err(|error| StartError::AddressSpace { needed: layout.file_bytes, error })
        });
        let recorder = made.inspect_err(|_| folder.remove(name))?;
        write_header(recorder, inherited);
        Ok(Self { recorder, folder })
    }

    pub(crate) fn recorder(&self) -> &'static Recorder {
        self.recorder
    }

    /// Gives the file its name, under which readers find it.
    pub(crate) fn publish(self) {
        if let Some(copy) = self.folder.name_for(self.recorder.pid, self.recorder.temporary_name) {
            self.recorder.copy.store(copy, Relaxed);
        }
    }

    /// Removes the file and frees its address space.
    ///
    /// # Safety
    ///
    /// Nothing may use the result of `recorder` again.
    pub(crate) unsafe fn discard(self) {
        self.folder.remove(self.recorder.temporary_name);
        // SAFETY: the value is leaked, so this is its only drop, and the caller vouches for the rest.
        drop(unsafe { std::ptr::read(&raw const self.recorder.storage) });
    }
}

/// The file's layout, if the process's limits allow it.
fn layout(settings: Settings<'_>, max_bytes: u64) -> Result<Layout, StartError<'static>> {
    // Most threads write little, so there are more rings than could all be full.
    let idle_rings = max_bytes / IDLE_RING_BYTES as u64;
    let mappable_rings = max_bytes.max(MAX_OVERBOOKED_BYTES) / settings.ring_bytes;
    let ring_count = idle_rings.min(mappable_rings).clamp(1, settings.max_threads);
    let layout = Layout::new(ring_count as usize, settings.ring_bytes as usize);
    let needed = layout.file_bytes;
    match (sys::file_size_limit(), sys::address_space_limit()) {
        (limit, _) if needed as u64 > limit => Err(StartError::FileSizeLimit { needed, limit }),
        // What the recorder maps, the program cannot allocate.
        (_, limit) if needed as u64 > limit / 2 => {
            Err(StartError::AddressSpaceLimit { needed, limit })
        }
        _ => Ok(layout),
    }
}

fn storage(
    folder: &RingFolder,
    file: File,
    layout: Layout,
    max_bytes: u64,
) -> Result<Storage, StartError<'static>> {
    let failed = |operation| move |error| folder.failure(operation, error);
    let file = LockedFile::new(file).map_err(failed("lock a file in"))?;
    let to_map =
        file.get().ok_or(io::ErrorKind::NotFound.into()).map_err(failed("open a file in"))?;
    // While it had a closed standard stream's number, another thread may have printed to it.
    let sized = to_map.set_len(0).and_then(|()| to_map.set_len(layout.file_bytes as u64));
    sized.map_err(failed("size a file in"))?;
    let mapping =
        Mapping::writable(to_map, layout.file_bytes).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => {
                StartError::AddressSpace { needed: layout.file_bytes, error }
            }
            _ => folder.failure("map a file in", error),
        })?;
    let storage = Storage::new(layout, file, mapping, max_bytes.try_into().unwrap_or(usize::MAX));
    storage.reserve(0..layout.ring_headers).map_err(failed("reserve space in"))?;
    Ok(storage)
}

fn assemble(
    storage: Storage,
    folder: &RingFolder,
    temporary_name: FileName,
    settings: Settings<'_>,
    inherited: Inherited,
) -> io::Result<&'static Recorder> {
    let filter =
        std::str::from_utf8(sys::leak_bytes(settings.filter.as_bytes())?).unwrap_or_default();
    let layout = storage.layout;
    let (table, ring_states) =
        sys::leak_words(TABLE_WORDS + layout.ring_count * STATE_WORDS)?.split_at(TABLE_WORDS);
    let recorder = sys::leak(Recorder {
        catalog: Catalog::new(&layout, table, Filter(filter)),
        ring_headers: Region::at(layout.ring_headers),
        ring_states,
        storage,
        settings: Settings {
            folder: settings.folder.map(|_| folder.path.as_bytes()),
            filter,
            ..settings
        },
        forked_from: inherited.forked_from,
        folder: folder.path,
        pid: std::process::id(),
        temporary_name,
        copy: AtomicU32::new(UNNAMED),
        has_written: AtomicBool::new(false),
    })?;
    Ok(recorder)
}

fn write_header(recorder: &Recorder, inherited: Inherited) {
    let (start_ns, utc_ns) = utc_anchor::now();
    let identity = [
        (word::START_NS, start_ns),
        (word::START_UTC_NS, utc_ns),
        (word::PID, recorder.pid.into()),
        (word::PARENT_PID, sys::parent_pid().into()),
        (word::PID_NAMESPACE, sys::pid_namespace()),
        (word::PAUSED, inherited.is_paused.into()),
    ];
    let header = recorder.header();
    for (index, value) in recorder.storage.layout.header_words().into_iter().chain(identity) {
        header[index].store(value, Relaxed);
    }
    write_text(&header[word::PROGRAM], sys::program_name());
    write_text(&header[word::HOST], sys::host_name(&mut [0; 256]));
}
