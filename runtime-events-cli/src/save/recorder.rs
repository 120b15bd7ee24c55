//! Streams the items of the time window to one file, or to a rotating set of files.

use std::mem;
use std::path::Path;
use std::time::{Duration, Instant};

use runtime_events::tools::{Chunk, Cut, History, HistoryAreas, Item, Reader};
use runtime_events_analysis::periods::ProcessWindow;
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};

use super::chunker::Chunker;
use super::file::{RecordingFile, is_recording};
use super::rotation::Rotation;
use super::selection::{Change, Selection};
use crate::failure::{Failure, Result};
use crate::input::{Input, Timer};
use crate::term::notice;
use crate::term::units::{bytes, count, counted, duration};

/// Killing `rte` loses at most this much of the recording.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// The maximum age of the stacks in a truncated file. Long, since a state can outweigh the records.
const STATE_PERIOD: Duration = Duration::from_secs(10);
const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

/// A chunk that is waiting to be written.
enum Ready {
    Records(Chunk),
    /// A prelude, or a copy of a history.
    Earlier(Chunk),
}

/// With `TRACKS`, it follows which spans are open. That is slower, but rotation and windows need it.
pub struct Recorder<const TRACKS: bool> {
    chunker: Chunker,
    /// Full chunks wait here for the next tick, because starting a file needs the reader.
    ready: Vec<Ready>,
    selection: Option<Selection>,
    follows: bool,
    /// Whether the items being pushed are outside the window.
    is_skipping: bool,
    /// Whether records were left out that no prelude stands for yet.
    needs_prelude: bool,
    /// Set once the window has ended.
    cut: Option<Cut>,
    file: RecordingFile,
    rotation: Option<Rotation>,
    /// The totals over all files.
    records: u64,
    bytes: u64,
    /// The value of `records` at the last state chunk.
    records_at_state: u64,
    /// Whether a history was saved that makes up for lost records.
    has_saved_past: bool,
    started: Instant,
    flush: Timer,
    state: Timer,
    progress: Option<Timer>,
}

impl<const TRACKS: bool> Recorder<TRACKS> {
    /// `cap` limits the total size of all files.
    pub fn new(path: &Path, cap: Option<u64>, input: &mut Input) -> Result<Self> {
        let rotation = cap.map(|cap| Rotation::new(path, cap, input)).transpose()?;
        Ok(Self {
            chunker: Chunker::new(cap.unwrap_or(u64::MAX))?,
            ready: Vec::new(),
            selection: input.has_window().then(Selection::default),
            follows: input.follows(),
            is_skipping: input.has_window(),
            needs_prelude: false,
            cut: None,
            file: RecordingFile::named(path, input)?,
            rotation,
            records: 0,
            bytes: 0,
            records_at_state: 0,
            has_saved_past: false,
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
            "saved {}{} to `{}` ({}){}",
            counted(self.records, "record"),
            if self.has_saved_past { " and the history" } else { "" },
            self.file.path.display(),
            bytes(self.file.bytes),
            self.rotation.as_ref().map(Rotation::describe).unwrap_or_default()
        ));
        Ok(())
    }

    #[cold]
    fn close_chunk(&mut self) -> Result {
        let Some(chunk) = self.chunker.records()? else { return Ok(()) };
        if !self.is_skipping {
            self.ready.push(Ready::Records(chunk));
            return Ok(());
        }
        self.needs_prelude = true;
        // A new file may yet start at a chunk that is waiting.
        if self.ready.is_empty() {
            self.chunker.release(&chunk);
        }
        Ok(())
    }

    /// Starts or stops saving, if the window begins or ends before `item`.
    #[inline(never)]
    fn select(&mut self, item: &Item<'_>) -> Result {
        if let Some(change) = self.selection.as_mut().and_then(|selection| selection.advance(item))
        {
            self.close_chunk()?;
            self.add_prelude()?;
            self.cut = match change {
                Change::Start => None,
                Change::Stop(time_ns) => Some(self.chunker.cut_at(time_ns).exact()),
            };
            self.is_skipping = self.cut.is_some();
        }
        // A process that starts after the window has no place in the file.
        if self.cut.is_none() && !self.chunker.is_open(item.thread().process) {
            self.chunker.open(item.thread().process);
        }
        Ok(())
    }

    /// Saves the spans that are open after the records that were left out, if any were.
    fn add_prelude(&mut self) -> Result {
        if mem::take(&mut self.needs_prelude) {
            let max_bytes = self.rotation.as_ref().map_or(u64::MAX, |parts| parts.part_bytes() / 2);
            self.ready.push(Ready::Earlier(self.chunker.prelude(None, max_bytes)?));
        }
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
        for ready in mem::take(&mut self.ready) {
            let chunk = match ready {
                Ready::Records(chunk) => chunk,
                Ready::Earlier(prelude) => {
                    self.write_prelude(&prelude)?;
                    continue;
                }
            };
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
        self.write_prelude(&prelude)
    }

    fn write_prelude(&mut self, prelude: &Chunk) -> Result {
        self.write(prelude)?;
        // These records are from an earlier file, or from before the window.
        self.records -= prelude.records();
        Ok(())
    }

    /// The part of a process's history that is in the window.
    fn history(
        &self,
        process: usize,
        reader: &mut Reader,
        areas: HistoryAreas,
    ) -> Result<Option<History>> {
        let mut history = reader.history(process, areas)?;
        if let Some((history, selection)) = history.as_mut().zip(self.selection.as_ref()) {
            history.retain_periods(|begin_ns, end_ns| {
                selection.windows.overlaps(process, begin_ns, end_ns)
            });
        }
        Ok(history)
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

impl<const TRACKS: bool> SpanSink<Failure> for Recorder<TRACKS> {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = TRACKS;
    const APPLIES_WINDOW: bool = true;

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.selection.get_or_insert_default().windows.set(process, window);
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        if TRACKS && self.selection.is_some() {
            self.select(item)?;
        }
        if self.chunker.push(item, TRACKS) { self.close_chunk() } else { Ok(()) }
    }

    fn opened(&mut self, process: usize, reader: &mut Reader) -> Result {
        if self.selection.is_none() {
            self.chunker.open(process);
        }
        // The history may have forgotten these by the end, and `rte` may be killed before then.
        let opened = &reader.processes()[process];
        let has_past =
            opened.loss().before_attach > 0 && opened.status().alive && !opened.info().recorded;
        if self.follows && has_past && !TRACKS {
            let areas = HistoryAreas { open_spans: false, ..HistoryAreas::ALL };
            if let Some(history) = self.history(process, reader, areas)? {
                self.ready.push(Ready::Earlier(self.chunker.history_of(
                    process,
                    reader,
                    &history,
                    u64::MAX,
                )?));
            }
        }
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
        // A process that is stuck may have open spans in the window, but no items.
        if self.cut.is_none() {
            self.add_prelude()?;
        }
        self.write_ready(reader)?;
        let history = self.history(process, reader, HistoryAreas::ALL)?;
        let is_in_file = self.cut.is_none()
            || self.chunker.is_open(process)
            || history.as_ref().is_some_and(History::has_incidents);
        // The window may have ended although no later item came.
        let end_ns = self.selection.as_ref().map(|selection| selection.windows.end_ns(process));
        let silent_cut = end_ns
            .filter(|&end_ns| self.cut.is_none() && end_ns < u64::MAX)
            .map(|end_ns| self.chunker.cut_at(end_ns).exact());
        let state = self.chunker.close(process, reader)?;
        if !is_in_file {
            return Ok(());
        }
        history.iter().for_each(|history| self.chunker.note_frames(&state, history));
        let last_state =
            self.chunker.last_state(&state, self.cut.as_ref().or(silent_cut.as_ref()))?;
        self.write(&last_state)?;
        let Some(history) = history else { return Ok(()) };
        self.has_saved_past |=
            history.areas.incidents && reader.processes()[process].loss().records() > 0;
        let max_bytes = self.rotation.as_ref().map_or(u64::MAX, |parts| parts.part_bytes() / 2);
        let history = self.chunker.history(&state, &history, max_bytes)?;
        self.write(&history)
    }
}
