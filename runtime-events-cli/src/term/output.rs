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

    /// Opens a file, whose contents are kept until the first write or flush.
    pub fn create(path: &Path) -> io::Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let file = LazyFile { file, created: is_new.then(|| path.into()), is_truncated: false };
        Ok(Self::new(Box::new(file), false))
    }

    fn new(target: Box<dyn Write + Send>, colored: bool) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, target), colored }
    }

    /// Applies `style` to `text` if this output is coloured.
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

/// A file that is truncated only when first written or flushed. A command that fails before then
/// neither destroys an existing file nor leaves an empty one.
struct LazyFile {
    file: File,
    /// The file's path, if the file did not exist before.
    created: Option<PathBuf>,
    is_truncated: bool,
}

impl LazyFile {
    fn truncate_once(&mut self) -> io::Result<()> {
        // Pipes and devices cannot be truncated.
        if !std::mem::replace(&mut self.is_truncated, true) && self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
        }
        Ok(())
    }
}

impl Write for LazyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.truncate_once()?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.truncate_once()
    }
}

impl Drop for LazyFile {
    fn drop(&mut self) {
        if let (Some(path), false) = (&self.created, self.is_truncated) {
            _ = fs::remove_file(path);
        }
    }
}
