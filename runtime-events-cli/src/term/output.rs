//! Standard output, or the file named by `-o`.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::Style;

use super::output_file::OutputFile;
use super::style::{self, Painted};
use super::{Escaped, fit};

const BUFFER_BYTES: usize = 64 * 1024;
/// A field with less room than this on its line goes on the next.
const LEAST_FIELD_WIDTH: usize = 24;

/// A buffered output. Call [`Output::finish`], or a file is discarded.
pub struct Output {
    writer: BufWriter<Destination>,
    colored: bool,
    is_wide: bool,
    /// What has been written inside [`Output::wrapping`], and the column at which its text begins.
    unwrapped: Option<(Vec<u8>, usize)>,
    /// Set once something has been cut: the headings of the columns that were left out.
    cuts: Option<Vec<String>>,
    has_explained_cuts: bool,
}

impl Output {
    pub fn stdout() -> Self {
        Self::new(Destination::Stdout(io::stdout()), style::wants_color(&io::stdout()))
    }

    pub fn file(file: OutputFile) -> Self {
        Self::new(Destination::File(file), false)
    }

    fn new(target: Destination, colored: bool) -> Self {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, target);
        let (is_wide, unwrapped, cuts, has_explained_cuts) = Default::default();
        Self { writer, colored, is_wide, unwrapped, cuts, has_explained_cuts }
    }

    /// With `is_wide`, nothing is cut.
    pub fn wide(self, is_wide: bool) -> Self {
        Self { is_wide, ..self }
    }

    /// The width that tables must fit. A pipe or a file has none.
    pub(super) fn width(&self) -> Option<usize> {
        let is_stdout = matches!(self.writer.get_ref(), Destination::Stdout(_));
        (is_stdout && !self.is_wide).then(fit::terminal_width)?
    }

    pub fn is_wide(&self) -> bool {
        self.is_wide
    }

    /// In a terminal, makes the output end with a line that says how to see all.
    pub fn note_cut(&mut self) {
        if self.width().is_some() {
            self.cuts.get_or_insert_default();
        }
    }

    pub(super) fn note_left_out(&mut self, heading: &str) {
        let headings = self.cuts.get_or_insert_default();
        if !headings.iter().any(|known| known == heading) {
            headings.push(heading.into());
        }
    }

    /// Says how to see what has been cut, if anything has, and if that has not been said yet.
    pub fn explain_cuts(&mut self) -> io::Result<()> {
        let Some(headings) = self.cuts.take().filter(|_| !self.has_explained_cuts) else {
            return Ok(());
        };
        self.has_explained_cuts = true;
        let without = if headings.is_empty() { "" } else { ", without " };
        let text = format!("Cut to fit{without}{}; `--wide` shows all.", headings.join(", "));
        self.wrapping(0, |out| writeln!(out, "{}", out.paint(style::FAINT, text)))
    }

    /// In a terminal, continues the long lines of `write` on further lines, indented past
    /// `text_column`, and cuts their [fields](Self::write_field).
    pub fn wrapping(
        &mut self,
        text_column: usize,
        write: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(width) = self.width().filter(|_| self.unwrapped.is_none()) else {
            return write(self);
        };
        self.unwrapped = Some((Vec::new(), text_column));
        let written = write(self);
        let (bytes, _) = self.unwrapped.take().unwrap_or_default();
        for line in String::from_utf8_lossy(&bytes).lines() {
            writeln!(self, "{}", fit::wrap(line, width, text_column))?;
        }
        written
    }

    /// Writes a space and a recorded value, escaped. Inside [`Self::wrapping`], the value is cut to
    /// one line.
    pub fn write_field(&mut self, value: impl Display) -> io::Result<()> {
        let Some(((bytes, text_column), width)) =
            self.unwrapped.as_ref().and_then(|unwrapped| Some((unwrapped, self.width()?)))
        else {
            return write!(self, " {}", Escaped(value));
        };
        let line = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let room = width.saturating_sub(fit::shown_width(&String::from_utf8_lossy(line)) + 1);
        let whole = Escaped(value).to_string();
        let (space, room) = match room >= LEAST_FIELD_WIDTH.min(fit::shown_width(&whole)) {
            true => (" ", room),
            false => ("  ", width.saturating_sub(text_column + 2).max(LEAST_FIELD_WIDTH)),
        };
        let shown = fit::cut(&whole, room);
        if shown != whole {
            self.note_cut();
        }
        write!(self, "{space}{shown}")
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
        self.explain_cuts()?;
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
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.unwrapped {
            Some((unwrapped, _)) => unwrapped.write_all(bytes),
            None => self.writer.write_all(bytes),
        }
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
