//! Standard output, or the file named by `-o`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anstyle::Style;

use super::style::{self, Painted};

const BUFFER_BYTES: usize = 64 * 1024;

/// A buffered output. Call [`Output::finish`], or a failure to write goes unnoticed.
pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    colored: bool,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new(Box::new(io::stdout()), style::wants_color(&io::stdout()))
    }

    /// Opens a file, and leaves it as it was until there is something to write.
    pub fn create(path: &Path) -> io::Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let file = Replacement { file, created: is_new.then(|| path.into()), begun: false };
        Ok(Self::new(Box::new(file), false))
    }

    fn new(target: Box<dyn Write + Send>, colored: bool) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, target), colored }
    }

    /// `text` in a style, where this output shows styles.
    pub fn paint<T: Display>(&self, style: Style, text: T) -> Painted<T> {
        Painted::new(self.colored, style, text)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A file that is emptied only when first written or flushed, so that a command which fails
/// before then destroys nothing and leaves nothing.
struct Replacement {
    file: File,
    /// The path, if there was no file before.
    created: Option<PathBuf>,
    begun: bool,
}

impl Replacement {
    fn begin(&mut self) -> io::Result<()> {
        // Pipes and devices have no length to set.
        if !std::mem::replace(&mut self.begun, true) && self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
        }
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.begin()?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.begin()
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let (Some(path), false) = (&self.created, self.begun) {
            _ = fs::remove_file(path);
        }
    }
}
