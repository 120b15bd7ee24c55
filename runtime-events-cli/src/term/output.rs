//! Standard output, or the file named by `-o`.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::Style;

use super::output_file::OutputFile;
use super::style::{self, Painted};

const BUFFER_BYTES: usize = 64 * 1024;

/// A buffered output. Call [`Output::finish`], or a file is discarded.
pub struct Output {
    writer: BufWriter<Destination>,
    colored: bool,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new(Destination::Stdout(io::stdout()), style::wants_color(&io::stdout()))
    }

    pub fn file(file: OutputFile) -> Self {
        Self::new(Destination::File(file), false)
    }

    fn new(target: Destination, colored: bool) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, target), colored }
    }

    /// Applies `style` to `text` if this output is coloured.
    pub fn paint<T: Display>(&self, style: Style, text: T) -> Painted<T> {
        Painted::new(self.colored, style, text)
    }

    /// Lets others read the output while it grows. See [`OutputFile::publish_early`].
    pub fn publish_early(&mut self) -> io::Result<()> {
        self.flushed_file()?.map_or(Ok(()), OutputFile::publish_early)
    }

    /// Whether others can read what has been flushed.
    pub fn is_published(&self) -> bool {
        !matches!(self.writer.get_ref(), Destination::File(file) if !file.is_published())
    }

    /// Completes the output. A file then replaces the earlier file of its name.
    pub fn finish(&mut self) -> io::Result<()> {
        self.flushed_file()?.map_or(Ok(()), OutputFile::publish)
    }

    fn flushed_file(&mut self) -> io::Result<Option<&mut OutputFile>> {
        self.writer.flush()?;
        Ok(match self.writer.get_mut() {
            Destination::Stdout(_) => None,
            Destination::File(file) => Some(file),
        })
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

enum Destination {
    Stdout(io::Stdout),
    File(OutputFile),
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout(stdout) => stdout.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout(stdout) => stdout.flush(),
            Self::File(file) => file.flush(),
        }
    }
}
