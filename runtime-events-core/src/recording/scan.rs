//! Finds the chunks in a recording's file, and reads their bodies.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::format::recording::{
    ChunkHeader, MAGIC, MAX_BODY_BYTES, RECORDING_HEADER, VERSION, chunk,
};
use crate::model::read_error::{self, Warnings};
use crate::sys::ReadHandle;
use crate::{Error, ErrorKind};

/// How many bytes to read at a time when searching for a chunk.
const SEARCH_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub(crate) struct Recording {
    pub(crate) path: PathBuf,
    len: u64,
    file: ReadHandle,
}

/// A chunk whose header is valid.
#[derive(Clone, Debug)]
pub(crate) struct StoredChunk {
    pub(crate) recording: Arc<Recording>,
    pub(crate) offset: u64,
    pub(crate) header: ChunkHeader,
    /// Whether invalid bytes came directly before this chunk.
    pub(crate) follows_damage: bool,
}

impl Recording {
    /// Reads `len` bytes, or fewer at the end of the file.
    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(len);
        let read = self.file.with(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(len as u64).read_to_end(&mut bytes)
        });
        read.map_err(|error| read_error::io("read", &self.path, &error))?;
        Ok(bytes)
    }

    /// The first valid header at or after `offset`, with its offset.
    fn find_header(&self, mut offset: u64) -> Result<Option<(u64, ChunkHeader)>, Error> {
        let mut len = ChunkHeader::BYTES;
        while offset < self.len {
            let bytes = self.read(offset, len)?;
            let header_at = |at| Some((offset + at as u64, ChunkHeader::parse(&bytes[at..])?));
            if let Some(found) = (0..bytes.len()).find_map(header_at) {
                return Ok(Some(found));
            }
            offset += (len - ChunkHeader::BYTES + 1) as u64;
            len = SEARCH_BYTES;
        }
        Ok(None)
    }
}

/// Lists the complete chunks of a recording. Reads only headers.
pub(crate) fn scan(
    path: &Path,
    file: File,
    warnings: &mut Warnings,
) -> Result<Vec<StoredChunk>, Error> {
    let len = file.metadata().map_err(|error| read_error::io("read", path, &error))?.len();
    let file = ReadHandle::new(path, file);
    let recording = Arc::new(Recording { path: path.to_owned(), len, file });
    let start = recording.read(0, RECORDING_HEADER.len())?;
    if let Some(version) = start.get(MAGIC.len()..).and_then(|rest| rest.try_into().ok()) {
        let version = u64::from_le_bytes(version);
        if version != u64::from(VERSION) {
            let cause = format!(
                "it is a recording of version {version}, but this reader supports only version \
                 {VERSION}; use the release that wrote it, unless its header is damaged"
            );
            return Err(read_error::reading(ErrorKind::Unsupported, path, cause));
        }
    }

    if !start.starts_with(&MAGIC) {
        warnings.damage(path, 0, "it does not start as a recording does");
    }

    let (mut chunks, mut offset) = (Vec::new(), start.len() as u64);
    let mut has_ended = false;
    while let Some((found_at, header)) = recording.find_header(offset)? {
        let follows_damage = found_at > offset;
        if follows_damage {
            warnings.damage(path, offset, "no chunk starts there");
        }
        let end = found_at + ChunkHeader::BYTES as u64 + u64::from(header.stored_bytes);
        has_ended = header.kind == chunk::END && end <= len;
        if end > len {
            break;
        }
        let recording = recording.clone();
        chunks.push(StoredChunk { recording, offset: found_at, header, follows_damage });
        offset = end;
    }
    if !has_ended || offset < len {
        let what = format!(
            "was cut off, or is still being written: it is read up to its last whole chunk, \
             which ends at offset {offset} of {len}"
        );
        warnings.note_first(path, what);
    }
    Ok(chunks)
}

impl StoredChunk {
    /// The decompressed body. The inner error describes damage.
    pub(crate) fn body(&self) -> Result<Result<Vec<u8>, &'static str>, Error> {
        Ok(decompress(&self.header, &self.read()?))
    }

    /// The body as it is stored.
    pub(crate) fn read(&self) -> Result<Vec<u8>, Error> {
        let (stored_bytes, body_bytes) =
            (self.header.stored_bytes as usize, self.header.body_bytes as usize);
        if stored_bytes.max(body_bytes) > MAX_BODY_BYTES {
            let cause = format!(
                "the chunk at offset {} is over the format's limit of {} MiB; record it again",
                self.offset,
                MAX_BODY_BYTES >> 20
            );
            return Err(read_error::reading(ErrorKind::LimitReached, &self.recording.path, cause));
        }
        let stored = self.recording.read(self.offset + ChunkHeader::BYTES as u64, stored_bytes)?;
        if stored.len() < stored_bytes {
            let error = io::Error::other("it was truncated while being read");
            return Err(read_error::io("read", &self.recording.path, &error));
        }
        Ok(stored)
    }
}

/// The error describes damage.
pub(crate) fn decompress(header: &ChunkHeader, stored: &[u8]) -> Result<Vec<u8>, &'static str> {
    if crc32fast::hash(stored) != header.stored_checksum {
        return Err("the chunk fails its checksum");
    }
    zstd::bulk::decompress(stored, header.body_bytes as usize)
        .map_err(|_| "the chunk does not decompress")
}
