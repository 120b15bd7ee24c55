//! A recording that is being written.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use runtime_events::tools::{Chunk, RECORDING_HEADER};

use crate::failure::{Failure, Result, reason};
use crate::input::Input;
use crate::term::units::counted;
use crate::term::{Output, OutputFile};

pub struct RecordingFile {
    out: Output,
    pub path: PathBuf,
    pub bytes: u64,
    pub records: u64,
    /// Whether the file contains any items, and not only state chunks.
    pub has_items: bool,
}

impl RecordingFile {
    /// Opens the file given with `-o`. An existing file is untouched until this one is published.
    pub fn named(path: &Path, input: &mut Input) -> Result<Self> {
        if path == Path::new("-") && io::stdout().is_terminal() {
            return Err(Failure::usage(
                "cannot write a recording to a terminal; name a file with `-o`, or use a pipe",
            ));
        }
        Ok(Self::new(input.create_output(path)?, path))
    }

    /// Creates a new file, and fails if `path` exists.
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create_new(path).map_err(|error| file_failure("write", path, &error))?;
        Ok(Self::new(Output::file(OutputFile::direct(file)), path))
    }

    fn new(out: Output, path: &Path) -> Self {
        Self { out, path: path.into(), bytes: 0, records: 0, has_items: false }
    }

    /// The size that the file will have once `chunk` is written.
    pub fn bytes_with(&self, chunk: &Chunk) -> u64 {
        self.bytes.max(RECORDING_HEADER.len() as u64) + chunk.bytes().len() as u64
    }

    /// Writes and flushes a chunk, so that the chunk survives if `rte` is killed.
    pub fn write(&mut self, chunk: &Chunk) -> Result {
        let header = if self.bytes == 0 { &RECORDING_HEADER[..] } else { &[] };
        let written = self.out.write_all(header).and_then(|()| self.out.write_all(chunk.bytes()));
        written.and_then(|()| self.out.flush()).map_err(|error| self.write_failure(error))?;
        self.bytes = self.bytes_with(chunk);
        self.records += chunk.records();
        self.has_items |= chunk.last_ns() > 0;
        Ok(())
    }

    /// Lets others read the file while it grows.
    pub fn publish_early(&mut self) -> Result {
        self.out.publish_early().map_err(|error| self.write_failure(error))
    }

    pub fn finish(&mut self) -> Result {
        self.out.finish().map_err(|error| self.write_failure(error))
    }

    fn write_failure(&self, error: io::Error) -> Failure {
        if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::Interrupted) {
            return error.into();
        }
        if !self.out.is_published() {
            return Failure::new(format_args!(
                "cannot write `{}`: {}; nothing was saved or replaced; \
                 make room, or choose another place with `-o FILE`",
                self.path.display(),
                reason(&error)
            ));
        }
        Failure::new(format_args!(
            "cannot write `{}`: {}; it is cut off after {}, which can be read; \
             free some space, or limit the size with `--max-size`",
            self.path.display(),
            reason(&error),
            counted(self.records, "record")
        ))
    }
}

/// Whether `path` is a regular file that starts with the header of a recording.
pub fn is_recording(path: &Path) -> bool {
    let mut start = RECORDING_HEADER.map(|_| 0);
    fs::symlink_metadata(path).is_ok_and(|file| file.is_file())
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == RECORDING_HEADER
}

pub fn file_failure(operation: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::new(format_args!(
        "cannot {operation} `{}`: {}; choose a folder that you may write to with `-o`",
        path.display(),
        reason(error)
    ))
}
