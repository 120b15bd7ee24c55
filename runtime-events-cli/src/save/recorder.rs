//! Streams every item to one file, or to a rotating set of files.

use std::mem;
use std::path::Path;
use std::time::{Duration, Instant};

use runtime_events::tools::{Chunk, Cut, Item, Reader};
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};

use super::chunker::Chunker;
use super::file::{RecordingFile, is_recording};
use super::rotation::Rotation;
use crate::failure::{Failure, Result};
use crate::input::{Input, Timer};
use crate::term::notice;
use crate::term::units::{bytes, count, counted, duration};

/// Killing `rte` loses at most this much of the recording.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// The maximum age of the stacks in a truncated file. Long, since a state can outweigh the records.
const STATE_PERIOD: Duration = Duration::from_secs(10);
const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

/// With `ROTATES`, it follows which spans are open, which makes it slower.
pub struct Recorder<const ROTATES: bool> {
    chunker: Chunker,
    /// Full chunks wait here for the next tick, because starting a file needs the reader.
    ready: Vec<Chunk>,
    file: RecordingFile,
    rotation: Option<Rotation>,
    /// The totals over all files.
    records: u64,
    bytes: u64,
    /// The value of `records` at the last state chunk.
    records_at_state: u64,
    started: Instant,
    flush: Timer,
    state: Timer,
    progress: Option<Timer>,
}

impl<const ROTATES: bool> Recorder<ROTATES> {
    /// `cap` limits the total size of all files.
    pub fn new(path: &Path, cap: Option<u64>, input: &mut Input) -> Result<Self> {
        let rotation = cap.map(|cap| Rotation::new(path, cap, input)).transpose()?;
        Ok(Self {
            chunker: Chunker::new(cap.unwrap_or(u64::MAX))?,
            ready: Vec::new(),
            file: RecordingFile::named(path, input)?,
            rotation,
            records: 0,
            bytes: 0,
            records_at_state: 0,
            started: Instant::now(),
            flush: Timer::new(FLUSH_PERIOD),
            state: Timer::new(STATE_PERIOD),
            progress: notice::can_show_progress().then(|| Timer::new(PROGRESS_PERIOD)),
        })
    }

    /// Closes the file, and reports what was saved.
    pub fn finish(mut self, reader: &mut Reader) -> Result {
        self.write_ready(reader)?;
        self.end_file(None, reader)?;
        notice::note(format_args!(
            "saved {} to `{}` ({}){}",
            counted(self.records, "record"),
            self.file.path.display(),
            bytes(self.file.bytes),
            self.rotation.as_ref().map(Rotation::describe).unwrap_or_default()
        ));
        Ok(())
    }

    #[cold]
    fn close_chunk(&mut self) -> Result {
        self.ready.extend(self.chunker.records()?);
        Ok(())
    }

    fn write_ready(&mut self, reader: &mut Reader) -> Result {
        if self.file.bytes == 0 {
            // When rotating, keep the last file of an earlier run as another part.
            if let Some(rotation) = &mut self.rotation
                && is_recording(&self.file.path)
            {
                self.file = rotation.next_file()?;
            }
            self.write_state(reader)?;
        }
        for chunk in mem::take(&mut self.ready) {
            if self.rotation.as_ref().is_some_and(|rotation| rotation.is_full(&self.file)) {
                self.rotate(&chunk, reader)?;
            }
            self.write(&chunk)?;
            self.chunker.release(&chunk);
        }
        Ok(())
    }

    /// Starts a new file, whose `first` chunk of records the caller writes.
    fn rotate(&mut self, first: &Chunk, reader: &mut Reader) -> Result {
        self.end_file(Some(&self.chunker.cut_before(first)), reader)?;
        let Some(rotation) = &mut self.rotation else { return Ok(()) };
        self.file = rotation.next_file()?;
        let prelude = self.chunker.prelude(Some(first), rotation.part_bytes() / 2)?;
        self.write_state(reader)?;
        self.write(&prelude)?;
        // An earlier file had these records too.
        self.records -= prelude.records();
        Ok(())
    }

    fn end_file(&mut self, cut: Option<&Cut>, reader: &mut Reader) -> Result {
        self.chunker.ending(cut, reader)?.iter().try_for_each(|chunk| self.write(chunk))?;
        self.file.finish()
    }

    fn write_state(&mut self, reader: &mut Reader) -> Result {
        self.records_at_state = self.records;
        let state = self.chunker.state(reader)?;
        self.write(&state)
    }

    fn write(&mut self, chunk: &Chunk) -> Result {
        if let Some(rotation) = &mut self.rotation {
            rotation.retention.make_room(self.file.bytes_with(chunk))?;
        }
        self.records += chunk.records();
        self.bytes += self.file.bytes_with(chunk) - self.file.bytes;
        self.file.write(chunk)
    }

    fn show_progress(&self, reader: &Reader) {
        let loss = reader.loss();
        let lost = match (loss.fell_behind, loss.words_fell_behind) {
            (records, 0) => count(records),
            (0, words) => counted(words, "word"),
            (records, words) => format!("{} and {}", count(records), counted(words, "word")),
        };
        notice::progress(format_args!(
            "recording for {}: {}, {}, {lost} lost; Ctrl-C stops",
            duration(self.started.elapsed().as_nanos() as u64),
            counted(self.records, "record"),
            bytes(self.bytes)
        ));
    }
}

impl<const ROTATES: bool> SpanSink<Failure> for Recorder<ROTATES> {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = ROTATES;

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        if self.chunker.push(item, ROTATES) { self.close_chunk() } else { Ok(()) }
    }

    fn opened(&mut self, process: usize, _: &mut Reader) -> Result {
        self.chunker.open(process);
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        let flushes = self.flush.is_due();
        if flushes {
            self.close_chunk()?;
        }
        self.write_ready(reader)?;
        if flushes && self.records_at_state < self.records && self.state.is_due() {
            self.write_state(reader)?;
        } else if flushes {
            let state = self.chunker.new_state(reader)?;
            self.write(&state)?;
        }
        self.file.publish_early()?;
        if self.progress.as_mut().is_some_and(Timer::is_due) {
            self.show_progress(reader);
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        self.close_chunk()?;
        self.write_ready(reader)?;
        let state = self.chunker.close(process, reader)?;
        let state = self.chunker.last_state(&state, None)?;
        self.write(&state)
    }
}
