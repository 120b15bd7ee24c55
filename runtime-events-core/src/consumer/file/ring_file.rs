//! A mapped ring file, ours or OCaml's, whose header has been checked.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use super::geometry::{Geometry, OCAML_HEADER_WORDS};
use super::ring::{RingView, load_all};
use crate::atomics::{Acquire, AtomicU64, Relaxed, fence};
use crate::format::WORD_BYTES;
use crate::format::file::{HEADER_BYTES, MAGIC, word};
use crate::model::read_error;
use crate::sys::inspect::FaultWatch;
use crate::sys::{FileId, Mapping, ReadHandle};
use crate::{Error, ErrorKind};

/// How long to wait for a new file's header. OCaml creates its file under the final name.
const CREATION_TIME: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct RingFile {
    pub(crate) path: PathBuf,
    pub(crate) geometry: Geometry,
    pub(super) file: ReadHandle,
    pub(crate) id: Option<FileId>,
    /// How many rings are known to be used, whatever a damaged header says.
    pub(super) min_rings_used: usize,
    len: u64,
    /// The length at which the file was first found truncated, so that later checks fail too.
    truncated_len: OnceLock<u64>,
    // Declared before `mapping`, so that the watch ends before the addresses are unmapped.
    watch: FaultWatch,
    pub(super) mapping: Mapping,
}

impl RingFile {
    /// Maps `file`, which must have been opened for writing if `writable`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn map(path: &Path, file: File, writable: bool) -> Result<Self, Error> {
        let (geometry, len) = wait_for_header(path, &file)?;
        let map = if writable { Mapping::writable } else { Mapping::read_only };
        let mapping = map(&file, usize::try_from(len).unwrap_or(usize::MAX))
            .map_err(|error| cannot_map(path, len, &error))?;
        let id = FileId::of(&file);
        let file = ReadHandle::new(path, file);
        let watch = FaultWatch::new(mapping.words());
        let path = path.to_owned();
        Ok(Self {
            path,
            geometry,
            file,
            id,
            min_rings_used: 0,
            len,
            truncated_len: OnceLock::new(),
            watch,
            mapping,
        })
    }

    /// Call before reading the mapping: touching a truncated part raises `SIGBUS`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        // Seeking is the cheapest system call that returns the size.
        match self.file.with(|mut file| file.seek(SeekFrom::End(0))) {
            Ok(len) if len >= self.len => self.check_faults(),
            Ok(len) => Err(self.truncated(*self.truncated_len.get_or_init(|| len))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.check_faults(),
            Err(error) => Err(read_error::io("read", &self.path, &error)),
        }
    }

    /// Like `check_size`, before reading only headers. Makes no system call if faults are handled;
    /// a truncation that spares the headers is then reported once `check_size` has detected it.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn check_headers(&self) -> Result<(), Error> {
        if self.watch.is_guarded() { self.check_faults() } else { self.check_size() }
    }

    /// Call after reading the mapping: a handled fault leaves zeros in what was read.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn check_faults(&self) -> Result<(), Error> {
        let fault = self.watch.fault_offset().map(|offset| offset as u64);
        fault
            .or(self.truncated_len.get().copied())
            .map_or(Ok(()), |offset| Err(self.truncated(offset)))
    }

    #[cold]
    #[cfg_attr(on_demand, inline)]
    fn truncated(&self, offset: u64) -> Error {
        let cause = format!(
            "it was truncated while being read, and has nothing at offset {offset} of {}; \
             to free a ring file's space, remove it instead",
            self.len
        );
        read_error::reading(ErrorKind::Corrupt, &self.path, cause)
    }

    pub(crate) fn is_ocaml(&self) -> bool {
        self.geometry.catalog.is_none()
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        self.mapping.words()
    }

    /// A word of our extended header, or 0 for OCaml's files, which have none.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn field(&self, index: usize) -> u64 {
        if self.is_ocaml() { 0 } else { self.published(index) }
    }

    /// Loads a word that publishes other words.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn published(&self, index: usize) -> u64 {
        let value = self.words()[index].load(Relaxed);
        // ORDERING: pairs with the release of a count or an index word, which follows the stores of
        // the data that it publishes.
        fence(Acquire);
        value
    }

    /// How many rings have a header that may be read.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn readable_rings(&self) -> usize {
        let used = if self.is_ocaml() { u64::MAX } else { self.field(word::RINGS_USED) };
        (used.min(self.geometry.ring_count as u64) as usize).max(self.min_rings_used)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn ring(&self, ring: usize) -> RingView<'_> {
        let Geometry { ring_words, ring_header_words, ring_data, .. } = self.geometry;
        RingView {
            header: &self.words()[self.ring_header(ring)..][..ring_header_words],
            data: &self.words()[ring_data + ring * ring_words..][..ring_words],
        }
    }

    fn ring_header(&self, ring: usize) -> usize {
        self.geometry.ring_headers + ring * self.geometry.ring_header_words
    }

    /// The byte offset of a ring's header in the file.
    pub(crate) fn header_offset(&self, ring: usize) -> u64 {
        (self.ring_header(ring) * WORD_BYTES) as u64
    }

    /// The byte offset of a ring position in the file.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn offset(&self, ring: usize, position: u64) -> u64 {
        let start = self.geometry.ring_data + ring * self.geometry.ring_words;
        ((start + self.ring(ring).index(position)) * WORD_BYTES) as u64
    }

    /// The NUL-padded text in these words. Empty if they lie outside the file.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn text(&self, words: Range<usize>) -> String {
        padded_text(load_all(self.words().get(words).unwrap_or_default()))
    }
}

#[cfg_attr(on_demand, inline)]
fn cannot_map(path: &Path, len: u64, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::OutOfMemory {
        return read_error::io("map", path, error);
    }
    let message = format!(
        "cannot map {}: its {len} bytes would exceed this process's limit on address space \
         (`ulimit -v`) or on mappings (vm.max_map_count); raise the limit, or read fewer files at once",
        read_error::quoted(path)
    );
    Error::new(ErrorKind::Io, message)
}

/// The text in NUL-padded words.
pub(crate) fn padded_text(words: impl Iterator<Item = u64>) -> String {
    let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The file's geometry and size. Waits up to `CREATION_TIME` for a new file's header.
#[cfg_attr(on_demand, inline)]
fn wait_for_header(path: &Path, mut file: &File) -> Result<(Geometry, u64), Error> {
    let io = |error| read_error::io("read", path, &error);
    let started = Instant::now();
    loop {
        // Read the clocks first, so that preemption of this thread cannot cause a false timeout.
        let (waited, now) = (started.elapsed(), SystemTime::now());
        let mut bytes = Vec::with_capacity(HEADER_BYTES);
        file.rewind().map_err(io)?;
        file.take(HEADER_BYTES as u64).read_to_end(&mut bytes).map_err(io)?;
        let metadata = file.metadata().map_err(io)?;
        let words = bytes.chunks_exact(WORD_BYTES).filter_map(|word| word.try_into().ok());
        let header: Vec<u64> = words.map(u64::from_ne_bytes).collect();
        let cause = match Geometry::parse(&header, metadata.len()) {
            Ok(geometry) => return Ok((geometry, metadata.len())),
            Err(cause) => cause,
        };
        let is_blank = |start: &[u64]| start[0] <= 1 && start.contains(&0);
        let is_unfinished =
            bytes.is_empty() || header.get(..OCAML_HEADER_WORDS - 1).is_some_and(is_blank);
        let is_unfinished = is_unfinished && header.get(word::MAGIC) != Some(&MAGIC);
        let age = metadata.modified().ok().and_then(|time| now.duration_since(time).ok());
        if !is_unfinished || age.unwrap_or_default().max(waited) > CREATION_TIME {
            return Err(read_error::reading(cause.kind(), path, cause));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
