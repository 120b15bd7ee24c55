//! Creates the process's ring file and the private state that goes with it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use once_cell::race::OnceRef;

use super::catalog::{Catalog, TABLE_WORDS};
use super::dead_files;
use super::folder::{FileName, RingFolder, file_name};
use super::history::History;
use super::settings::Settings;
use super::start_error::StartError;
use super::storage::{IDLE_RING_BYTES, Region, Storage, room_for_history, write_text};
use crate::format::file::{HEADER_BYTES, Layout, MAX_BUILD_ID_BYTES, checksum, crash, word};
use crate::format::history::HistoryLayout;
use crate::format::{WORD_BYTES, pack_words, ring};
use crate::sys::{self, Folder, FolderPath, OwnBinary};
use crate::utc;

/// How many private words each ring has in `Recorder::ring_states`.
pub(crate) const STATE_WORDS: usize = 8;
/// The value of `Recorder::copy` while the file still has its temporary name.
const UNNAMED: u32 = u32::MAX;
/// If a ring for every thread cannot be mapped, rings take this much address space, or `max_bytes`.
const FALLBACK_BYTES: u64 = 4 << 30;

pub(crate) struct Recorder {
    pub(crate) storage: Storage,
    pub(crate) catalog: Catalog,
    history: OnceRef<'static, History>,
    pub(crate) ring_headers: Region,
    pub(crate) ring_states: &'static [AtomicU64],
    /// The settings that a forked child inherits. A folder in them is an absolute path.
    pub(crate) settings: Settings<'static>,
    pub(crate) forked_from: Option<u32>,
    folder: FolderPath,
    pub(crate) pid: u32,
    temporary_name: FileName,
    /// The `n` of `<pid>.<n>.events`, or 0.
    copy: AtomicU32,
    has_written: AtomicBool,
}

/// What a forked child inherits from its parent, besides the settings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inherited {
    pub(crate) forked_from: Option<u32>,
    pub(crate) is_paused: bool,
}

impl Recorder {
    pub(crate) fn header(&self) -> &[AtomicU64] {
        &self.storage.words_from(0)[..HEADER_BYTES / WORD_BYTES]
    }

    /// The area is the first thing in the heap, if there was room for it.
    #[cfg(native_frames)]
    pub(crate) fn crash_area(&self) -> Option<&[AtomicU64]> {
        let heap = self.storage.layout.heap;
        let is_reserved = self.header()[word::CRASH_OFFSET].load(Relaxed) == heap as u64;
        is_reserved.then(|| &self.storage.words_from(heap)[..crash::WORDS])
    }

    pub(crate) fn history(&self) -> Option<&'static History> {
        self.history.get()
    }

    pub(crate) fn count(&self, counter: usize, amount: u64) {
        self.header()[counter].fetch_add(amount, Relaxed);
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.header()[word::PAUSED].load(Relaxed) != 0
    }

    /// Returns true to exactly one caller, which then writes the `ring_start` record.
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

    /// Whether the file still has its temporary name.
    pub(crate) fn is_unnamed(&self) -> bool {
        self.copy.load(Relaxed) == UNNAMED
    }

    /// Opens the folder and the file, if the file's name still refers to this recorder's file.
    fn locate(&self) -> Option<(Folder, FileName, File)> {
        let folder = Folder::open(self.folder, true).ok()?;
        let open = |name: FileName| {
            let file = folder.open_file(name.as_str()).ok()?;
            self.storage.file.is(&file).then_some((name, file))
        };
        // The thread that renamed the file may have been ended before it could say so.
        let (name, file) = open(self.name()).or_else(|| open(file_name(self.pid, 0)))?;
        Some((folder, name, file))
    }

    /// Opens a new descriptor for the file, which does not share the lock.
    pub(crate) fn reopen(&self) -> Option<File> {
        self.locate()
            .map(|(_, _, file)| file)
            .or_else(|| sys::reopen(self.storage.file.get()?).ok())
    }

    /// Disconnects a forked child from its parent's file.
    pub(crate) fn disown(&self) {
        self.storage.disown(self.ring_headers.reserved.load(Relaxed) / ring::HEADER_BYTES + 1);
    }

    pub(crate) fn remove_file(&self) {
        if let Some((folder, name, _)) = self.locate() {
            folder.remove(name.as_str());
        }
    }
}

/// A complete recorder whose file still has a temporary name.
pub(crate) struct DraftRecorder {
    pub(crate) recorder: &'static Recorder,
    folder: RingFolder,
}

impl DraftRecorder {
    #[inline(never)]
    pub(crate) fn create(
        settings: Settings<'_>,
        inherited: Inherited,
    ) -> Result<Self, StartError<'_>> {
        let folder = RingFolder::open(settings.folder)?;
        dead_files::prune(&folder.handle);
        let default_max_bytes = folder.handle.capacity().map_or(u64::MAX, |bytes| bytes / 3);
        let max_bytes = settings.max_bytes.unwrap_or(default_max_bytes);
        // Most threads write little, so there are more rings than could all be full.
        let wanted = (max_bytes / IDLE_RING_BYTES as u64).clamp(1, settings.max_threads);
        let fewer = (max_bytes.max(FALLBACK_BYTES) / settings.ring_bytes).min(wanted);
        let create = |ring_count, history_bytes| {
            let (layout, history) =
                layout(ring_count, settings.ring_bytes, history_bytes, max_bytes)?;
            let (name, file) = folder.create_temporary()?;
            let storage = Storage::create(&folder, file, (layout, history), max_bytes);
            let created = storage.and_then(|storage| {
                let needed = layout.heap_end + history.bytes();
                assemble(storage, &folder, name, settings, inherited)
                    .map_err(|error| StartError::AddressSpace { needed, error })
            });
            created.inspect_err(|_| folder.handle.remove(name.as_str()))
        };
        // Address space that suffices only for the rings must not keep a program from recording.
        let create = |ring_count| match create(ring_count, settings.history_bytes) {
            Err(_) if settings.history_bytes > 0 => create(ring_count, 0),
            created => created,
        };
        let recorder = match create(wanted) {
            Err(_) if fewer < wanted => create(fewer),
            created => created,
        }?;
        if recorder.storage.history.bytes() > 0 {
            let history = History::new(&recorder.storage, recorder.settings.history_key);
            _ = history.map(|history| recorder.history.set(history));
        }
        write_header(recorder, inherited);
        Ok(Self { recorder, folder })
    }

    /// Gives the file its final name, under which readers find it.
    pub(crate) fn publish(self) {
        if let Some(copy) = self.folder.publish(self.recorder.pid, self.recorder.temporary_name) {
            self.recorder.copy.store(copy, Relaxed);
        }
    }

    /// Removes the file and frees its address space.
    ///
    /// # Safety
    ///
    /// The `recorder` reference, and every copy of it, must never be used again.
    pub(crate) unsafe fn discard(self) {
        self.folder.handle.remove(self.recorder.temporary_name.as_str());
        // SAFETY: the recorder is leaked, so this is the only drop of its storage, and the caller
        // guarantees that nothing uses it afterwards.
        drop(unsafe { std::ptr::read(&raw const self.recorder.storage) });
    }
}

/// Computes the file's layout, and checks it against the process's resource limits. The history
/// shrinks to fit them.
fn layout(
    ring_count: u64,
    ring_bytes: u64,
    history_bytes: u64,
    max_bytes: u64,
) -> Result<(Layout, HistoryLayout), StartError<'static>> {
    let layout = Layout::new(ring_count as usize, ring_bytes as usize);
    let limits @ [file_limit, address_limit] = sys::size_limits();
    let spare = file_limit.min(address_limit / 2).saturating_sub(layout.heap_end as u64);
    let history_bytes = room_for_history(&layout, max_bytes).min(history_bytes.min(spare) as usize);
    let history = HistoryLayout::new(layout.heap_end, history_bytes);
    let needed = layout.heap_end + history.bytes();
    match limits {
        [limit, _] if needed as u64 > limit => Err(StartError::FileSizeLimit { needed, limit }),
        // Address space that the recorder maps is no longer available to the program.
        [_, limit] if needed as u64 > limit / 2 => {
            Err(StartError::AddressSpaceLimit { needed, limit })
        }
        _ => Ok((layout, history)),
    }
}

fn assemble(
    storage: Storage,
    folder: &RingFolder,
    temporary_name: FileName,
    settings: Settings<'_>,
    inherited: Inherited,
) -> io::Result<&'static Recorder> {
    let leak = |text: &str| {
        sys::leak_bytes(text.as_bytes()).map(|bytes| std::str::from_utf8(bytes).unwrap_or_default())
    };
    let (filter, history_key) = (leak(settings.filter)?, leak(settings.history_key)?);
    let layout = storage.layout;
    let (table, ring_states) =
        sys::leak_zeroed(TABLE_WORDS + layout.ring_count * STATE_WORDS)?.split_at(TABLE_WORDS);
    let chosen_folder = settings.folder.map(|_| folder.path.as_bytes());
    sys::leak(Recorder {
        catalog: Catalog::new(&layout, table),
        history: OnceRef::new(),
        ring_headers: Region::at(layout.ring_headers),
        ring_states,
        storage,
        settings: Settings { folder: chosen_folder, filter, history_key, ..settings },
        forked_from: inherited.forked_from,
        folder: folder.path,
        pid: std::process::id(),
        temporary_name,
        copy: AtomicU32::new(UNNAMED),
        has_written: AtomicBool::new(false),
    })
}

fn write_header(recorder: &Recorder, inherited: Inherited) {
    let (start_ns, utc_ns) = utc::anchor(sys::monotonic_ns);
    let time_namespace = sys::time_namespace_offset_ns("self").map_or(0, |ns| ns << 1 | 1);
    let Settings { filter, is_filter_variable, .. } = recorder.settings;
    let identity = [
        (word::START_NS, start_ns),
        (word::START_UTC_NS, utc_ns),
        (word::UTC_OFFSET_NS, utc_ns.wrapping_sub(start_ns)),
        (word::TIME_NAMESPACE, time_namespace as u64),
        (word::FILTER_BYTES, filter.len() as u64),
        (word::FILTER_IS_VARIABLE, is_filter_variable.into()),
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
    write_text(&header[word::FILTER], filter.as_bytes());
    write_text(&header[word::HOST], sys::host_name(&mut [0; 256]));
    header[word::CHECKSUM].store(checksum(|index| header[index].load(Relaxed)), Relaxed);
    sys::describe_own_binary(|binary| write_binary(header, &binary));
    // Reserved now, since a crash may come when the file system is full.
    let Recorder { catalog, storage, .. } = recorder;
    if sys::HAS_NATIVE_FRAMES && catalog.allocate(storage, crash::WORDS * WORD_BYTES) == Some(0) {
        header[word::CRASH_OFFSET].store(storage.layout.heap as u64, Relaxed);
    }
}

fn write_binary(header: &[AtomicU64], binary: &OwnBinary<'_>) {
    let build_id = &binary.build_id[..binary.build_id.len().min(MAX_BUILD_ID_BYTES)];
    header[word::LOAD_ADDRESS].store(binary.load_address, Relaxed);
    header[word::BUILD_ID_BYTES].store(build_id.len() as u64 + 1, Relaxed);
    for (word, value) in header[word::BUILD_ID].iter().zip(pack_words(build_id)) {
        word.store(value, Relaxed);
    }
    if binary.path.len() < word::BINARY_PATH.len() * WORD_BYTES {
        write_text(&header[word::BINARY_PATH], binary.path);
    }
}
