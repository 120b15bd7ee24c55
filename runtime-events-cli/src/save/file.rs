//! One recording, as it is written.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use runtime_events::tools::{Chunk, RECORDING_HEADER};

use crate::failure::{Failure, Result, reason};
use crate::input::Input;
use crate::term::units::counted;

pub struct RecordingFile {
    out: Box<dyn Write>,
    path: PathBuf,
    bytes: u64,
    records: u64,
    has_items: bool,
}

impl RecordingFile {
    /// Opens what `-o` names. An old file stays as it is until the first write.
    pub fn named(path: &Path, input: &mut Input) -> Result<Self> {
        if path == Path::new("-") && io::stdout().is_terminal() {
            return Err(Failure::usage(
                "cannot write a recording to a terminal; name a file with `-o`, or use a pipe",
            ));
        }
        Ok(Self::new(Box::new(input.create_output(path)?), path))
    }

    /// Makes a file that does not exist yet.
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create_new(path).map_err(|error| cannot("write", path, &error))?;
        Ok(Self::new(Box::new(file), path))
    }

    fn new(out: Box<dyn Write>, path: &Path) -> Self {
        Self { out, path: path.into(), bytes: 0, records: 0, has_items: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether it has more than states.
    pub fn has_items(&self) -> bool {
        self.has_items
    }

    /// The size that the file has once `chunk` is written.
    pub fn bytes_with(&self, chunk: &Chunk) -> u64 {
        self.bytes.max(RECORDING_HEADER.len() as u64) + chunk.bytes().len() as u64
    }

    /// Hands a chunk to the system, where it outlasts a kill.
    pub fn write(&mut self, chunk: &Chunk) -> Result {
        let header = if self.bytes == 0 { &RECORDING_HEADER[..] } else { &[] };
        let written = [header, chunk.bytes()].iter().try_for_each(|it| self.out.write_all(it));
        written.and_then(|()| self.out.flush()).map_err(|error| self.cut_off(error))?;
        self.bytes = self.bytes_with(chunk);
        self.records += chunk.records();
        self.has_items |= chunk.last_ns() > 0;
        Ok(())
    }

    fn cut_off(&self, error: io::Error) -> Failure {
        if error.kind() == io::ErrorKind::BrokenPipe {
            return error.into();
        }
        Failure::new(format_args!(
            "cannot write `{}`: {}; it is cut off after {}, which can be read; \
             make room, or keep within it with `--max-size`",
            self.path.display(),
            reason(&error),
            counted(self.records, "record")
        ))
    }
}

/// Whether `path` is a plain file that starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let mut start = RECORDING_HEADER.map(|_| 0);
    fs::symlink_metadata(path).is_ok_and(|file| file.is_file())
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == RECORDING_HEADER
}

pub fn cannot(operation: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::new(format_args!(
        "cannot {operation} `{}`: {}; choose a folder that you may write to with `-o`",
        path.display(),
        reason(error)
    ))
}
