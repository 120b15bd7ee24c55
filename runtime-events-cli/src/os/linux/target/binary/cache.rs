//! Finds the very file that a process has mapped, and opens each file once.

use std::fs::{self, File, Metadata};
use std::io::Cursor;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runtime_events::tools::{NativeModule, open_without_blocking};
use rustc_hash::FxHashMap;

use super::super::proc::Task;
use super::layout::Layout;
use super::{Binary, Source};

/// Binaries that no target maps any more are kept up to this number.
const MAX_UNUSED: usize = 16;
const MAX_BINARIES: usize = 4096;
const VDSO: &str = "[vdso]";

/// An executable line of `/proc/PID/maps`.
pub struct MappedFile<'a> {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub device: u64,
    pub inode: u64,
    pub path: &'a Path,
    pub is_deleted: bool,
}

impl MappedFile<'_> {
    pub fn module(&self, build_id: Vec<u8>) -> Arc<NativeModule> {
        Arc::new(NativeModule { path: self.path.to_string_lossy().into(), build_id })
    }
}

/// Tells a file from any other, and from itself once it has been written to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Version {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Version {
    pub(super) fn of(file: &Metadata) -> Self {
        let modified = (file.mtime(), file.mtime_nsec());
        Self { device: file.dev(), inode: file.ino(), size: file.len(), modified }
    }
}

#[derive(Default)]
pub struct Cache {
    by_file: FxHashMap<(Version, PathBuf), Arc<Binary>>,
    /// By the device and inode that `maps` shows, for when no path leads to the file any more.
    by_mapping: FxHashMap<(u64, u64), (Version, PathBuf)>,
}

impl Cache {
    /// Returns the binary, and what its addresses are shifted by in this process.
    pub fn open(&mut self, task: Task, mapped: &MappedFile) -> Option<(u64, Arc<Binary>)> {
        let place = |binary: Arc<Binary>| {
            Some((binary.layout.bias(mapped.start..mapped.end, mapped.offset)?, binary))
        };
        if mapped.path == Path::new(VDSO) {
            return place(self.vdso(mapped)?);
        }
        let relative = mapped.path.strip_prefix("/").ok()?;
        let paths = [
            Path::new(&task.path("root")).join(relative),
            // In a chroot, `maps` shows the path from our root.
            mapped.path.into(),
            task.path("exe").into(),
            // Only root may follow these.
            format!("/proc/{}/map_files/{:x}-{:x}", task.tid, mapped.start, mapped.end).into(),
        ];
        for path in paths {
            // Merely opening a device can act on it.
            let Some(file) = fs::metadata(&path).ok().filter(Metadata::is_file) else { continue };
            let is_same_inode = file.ino() == mapped.inode;
            let key = (Version::of(&file), mapped.path.to_path_buf());
            let known = self.by_file.get(&key).cloned();
            let binary = known.or_else(|| open_file(task, &path, key.0, mapped));
            let Some((bias, binary)) = binary.and_then(place) else { continue };
            // On overlayfs and btrfs, `maps` and `stat` give different devices for one file.
            let is_in_place = !mapped.is_deleted && path.ends_with(relative);
            if is_same_inode && (file.dev() == mapped.device || is_in_place)
                || binary.is_loaded(task, bias)
            {
                self.insert(key.clone(), &binary)?;
                self.by_mapping.insert((mapped.device, mapped.inode), key);
                return Some((bias, binary));
            }
        }
        let known = self.by_file.get(self.by_mapping.get(&(mapped.device, mapped.inode))?)?;
        // The inode may have been reused, unless we hold the file open.
        let is_same = |(bias, binary): &(u64, Arc<Binary>)| {
            binary.is_loaded(task, *bias) || mapped.is_deleted && binary.holds_its_file()
        };
        place(Arc::clone(known)).filter(is_same)
    }

    /// Every 64-bit process has the same vDSO, so ours serves even if its memory is refused.
    fn vdso(&mut self, mapped: &MappedFile) -> Option<Arc<Binary>> {
        let key = (Version::default(), VDSO.into());
        if !self.by_file.contains_key(&key) {
            let image = own_vdso()?;
            let layout = Layout::read(Cursor::new(&image))?;
            let module = mapped.module(layout.build_id.clone());
            let binary = Binary::new(module, layout, Source::Image(image), Vec::new());
            self.by_file.insert(key.clone(), Arc::new(binary));
        }
        self.by_file.get(&key).cloned()
    }

    fn insert(&mut self, key: (Version, PathBuf), binary: &Arc<Binary>) -> Option<()> {
        if self.by_file.contains_key(&key) {
            return Some(());
        }
        let is_used = |binary: &Arc<Binary>| Arc::strong_count(binary) > 1;
        if self.by_file.values().filter(|binary| !is_used(binary)).count() >= MAX_UNUSED {
            self.by_file.retain(|_, binary| is_used(binary));
            self.by_mapping.retain(|_, key| self.by_file.contains_key(key));
        }
        (self.by_file.len() < MAX_BINARIES).then(|| _ = self.by_file.insert(key, binary.clone()))
    }
}

fn open_file(
    task: Task,
    path: &Path,
    version: Version,
    mapped: &MappedFile,
) -> Option<Arc<Binary>> {
    let file = reopen(path, version)?;
    let layout = Layout::read(&file)?;
    let debug_files = debug_files(task, mapped.path, &layout.build_id);
    let module = mapped.module(layout.build_id.clone());
    let source = Source::of_file(file, path, version);
    Some(Arc::new(Binary::new(module, layout, source, debug_files)))
}

pub(super) fn reopen(path: &Path, version: Version) -> Option<File> {
    let is_same = |file: Metadata| Version::of(&file) == version;
    fs::metadata(path).is_ok_and(is_same).then_some(())?;
    open_without_blocking(path, false).ok().filter(|file| file.metadata().is_ok_and(is_same))
}

/// Where the symbols of a stripped binary may be, for us and for the process.
fn debug_files(task: Task, binary: &Path, build_id: &[u8]) -> Vec<PathBuf> {
    let Some((first, rest)) = build_id.split_first() else { return Vec::new() };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let installed = format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug");
    let beside = format!("{}.debug", binary.display());
    let root = format!("/proc/{}/root", task.tid);
    let both = |path: String| [format!("{root}{path}").into(), path.into()];
    [installed, beside].into_iter().flat_map(both).collect()
}

fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.split_whitespace().nth(5) == Some(VDSO))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
    // SAFETY: the kernel maps the vDSO readable, for the life of the process, and never changes it.
    Some(unsafe { std::slice::from_raw_parts(start? as *const u8, end? - start?) }.into())
}
