//! `Cursor`, which reads the rings of a process or a recording in turn.

mod active_stream;
pub(crate) mod callbacks;

use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::path::Path;

use self::active_stream::ActiveStream;
use self::callbacks::{Callbacks, Lost};
use crate::Error;
use crate::consumer::process::clock::ReaderClock;
use crate::consumer::process::item_stream::ItemStream;
use crate::consumer::reader::open_files::Reader;
use crate::model::{Item, Record};

/// Reads a process's records, while it runs or after it has ended.
///
/// A cursor starts at the oldest record. It never writes to the file, so any number of cursors can
/// read at once, and the producer waits for none of them. Each thread's records arrive in order. To
/// order records across threads, compare their [timestamps](Record::time_ns).
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut cursor = runtime_events::Cursor::attach(4711)?;
/// while !cursor.is_finished() {
///     while let Some(record) = cursor.read()? {
///         println!("{} {}", record.name(), record.value()?);
///     }
///     // A reader that spins slows the writer down.
///     std::thread::sleep(std::time::Duration::from_millis(1));
/// }
/// println!("{} records were lost", cursor.lost());
/// # Ok(()) }
/// ```
pub struct Cursor {
    reader: Reader,
    /// The index of the stream being read, which is the first of `turns`, or `NO_STREAM`.
    current: usize,
    /// The current stream, moved out of `reader` between calls of `read`.
    active: Option<ActiveStream>,
    /// The streams that may have more items in this pass, in round-robin order.
    turns: VecDeque<usize>,
    includes_lifecycle: bool,
    /// How many dropped records have been reported to callbacks.
    dropped_reported: u64,
    /// An error from `skip_to_now`, which the next read returns.
    deferred: Option<Error>,
}

const NO_STREAM: usize = usize::MAX;
/// The most records in one turn, so that one ring is not overwritten while another is drained.
const MAX_TURN: usize = 512;

impl Cursor {
    /// Opens all the ring files that a Rust or OCaml process has now, wherever they are. If the
    /// process has ended, looks for its files in `RUNTIME_EVENTS_DIR` and the default folder.
    ///
    /// # Errors
    ///
    /// Fails if there is no such process, it is not recording, or its files cannot be read.
    pub fn attach(pid: u32) -> Result<Self, Error> {
        Self::new(|reader| reader.add_pid(pid))
    }

    /// Opens a ring file or, with the feature `recordings`, a `.rte` recording.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened, is of neither kind, has a damaged header or has an
    /// unsupported version. Waits up to two seconds for a file that is still being created.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(|reader| reader.add(path.as_ref()))
    }

    pub(crate) fn of_ring_file(
        path: &Path,
        file: File,
        only_ring: Option<usize>,
    ) -> Result<Self, Error> {
        Self::new(|reader| reader.add_ring_file(path, file, None, only_ring))
    }

    fn new(add: impl FnOnce(&mut Reader) -> Result<(), Error>) -> Result<Self, Error> {
        let mut reader = Reader::default();
        reader.clock = ReaderClock::Own;
        add(&mut reader)?;
        Ok(Self {
            reader,
            current: NO_STREAM,
            active: None,
            turns: VecDeque::new(),
            includes_lifecycle: false,
            dropped_reported: 0,
            deferred: None,
        })
    }

    /// Sets whether to deliver lifecycle records: thread starts and ends, forks and pauses.
    ///
    /// Lifecycle records are omitted by default, because no probe wrote them and
    /// [`lost`](Self::lost) does not count them.
    pub fn include_lifecycle(&mut self, include: bool) {
        self.includes_lifecycle = include;
    }

    /// Returns the next record, or `None` if the cursor has caught up for now. Never blocks.
    ///
    /// # Errors
    ///
    /// Fails if the file has been truncated or cannot be read. A damaged block is not an error: the
    /// cursor skips it and counts its records in [`lost`](Self::lost).
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Record<'_>>, Error> {
        let Some(peeked) = self.active.as_ref().and_then(ActiveStream::peek) else {
            return self.read_slowly();
        };
        Ok(self.active.as_mut().and_then(|active| active.take_peeked(peeked)))
    }

    #[cold]
    fn read_slowly(&mut self) -> Result<Option<Record<'_>>, Error> {
        self.put_back();
        let lifecycle = self.includes_lifecycle;
        if !self.seek_record(lifecycle, &mut |_| {})? {
            self.reader.refresh()?;
            if !self.seek_record(lifecycle, &mut |_| {})? {
                return Ok(None);
            }
        }
        let stream = self.reader.stream_and_events(self.current);
        Ok(match stream.and_then(|(stream, events)| stream.peek(events)) {
            Some(peeked) => {
                let active = ActiveStream::take(&mut self.reader, self.current);
                self.active.insert(active).take_peeked(peeked)
            }
            None => self.take_record(),
        })
    }

    fn put_back(&mut self) {
        if let Some(active) = self.active.take() {
            active.put_back(&mut self.reader);
        }
    }

    /// Passes records to the callbacks until the cursor has caught up or has read `max` records,
    /// and returns the number read. Threads share `max` evenly, and take turns across calls.
    ///
    /// Reads only what was written before the call, so it returns even if a writer never pauses.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`read`](Self::read).
    pub fn read_poll(
        &mut self,
        callbacks: &mut Callbacks<'_>,
        max: Option<usize>,
    ) -> Result<usize, Error> {
        self.put_back();
        self.reader.refresh()?;
        let dropped = self.reader.loss().dropped();
        if dropped > self.dropped_reported {
            let records = dropped - self.dropped_reported;
            callbacks.report_lost(Lost { tid: None, records, words: 0 });
            self.dropped_reported = dropped;
        }
        let lifecycle = self.includes_lifecycle || callbacks.wants_lifecycle;
        let (max, mut count) = (max.unwrap_or(usize::MAX), 0);
        let (mut turn_stream, mut turn_ends) = (NO_STREAM, 0);
        while count < max && self.seek_record(lifecycle, &mut |lost| callbacks.report_lost(lost))? {
            if self.current != turn_stream || count == turn_ends {
                let share = (max / self.turns.len()).clamp(1, MAX_TURN);
                (turn_stream, turn_ends) = (self.current, count + share.min(max - count));
            }
            self.take_record().inspect(|record| callbacks.dispatch(record));
            count += 1;
            while count < turn_ends {
                let Some((stream, events)) = self.reader.stream_and_events(self.current) else {
                    break;
                };
                let Some(peeked) = stream.peek(events) else { break };
                stream.take_peeked(peeked, events).inspect(|record| callbacks.dispatch(record));
                count += 1;
            }
            // A CPU sample or the end of a block stops the loop above, but not the turn.
            if count == turn_ends {
                self.end_turn();
            }
            self.current = NO_STREAM;
        }
        Ok(count)
    }

    /// Moves to the next record of this pass. Returns whether there is one.
    fn seek_record(
        &mut self,
        lifecycle: bool,
        on_gap: &mut dyn FnMut(Lost),
    ) -> Result<bool, Error> {
        self.deferred.take().map_or(Ok(()), Err)?;
        if self.reader.streams.get(self.current).is_some_and(ItemStream::is_between_segments) {
            self.end_turn();
        }
        self.current = NO_STREAM;
        loop {
            self.turns.extend(self.reader.ready.drain(..));
            let Some(&index) = self.turns.front() else {
                let Some(replay) = self.reader.replays.unfinished().next() else {
                    return Ok(false);
                };
                self.reader.load_chunk(replay)?;
                continue;
            };
            let has_item = self.reader.prepare(index)?.is_some();
            let stream = &mut self.reader.streams[index];
            if !has_item {
                stream.is_scheduled = false;
                self.turns.pop_front();
            } else if stream.is_at_record(lifecycle) {
                self.current = index;
                return Ok(true);
            } else if let Some(Item::Gap(gap)) = self.reader.take(index) {
                on_gap(Lost { tid: Some(gap.thread.tid), records: gap.records, words: gap.words });
            }
        }
    }

    fn take_record(&mut self) -> Option<Record<'_>> {
        let Item::Record(record) = self.reader.take(self.current)? else { return None };
        Some(record)
    }

    fn end_turn(&mut self) {
        self.turns.rotate_left(self.turns.len().min(1));
        self.current = NO_STREAM;
    }

    /// For `runtime-events-analysis`: a reader that continues from here, and any deferred error.
    #[doc(hidden)]
    pub fn into_reader(mut self) -> (Reader, Result<(), Error>) {
        self.put_back();
        self.reader.ready.extend(self.turns);
        (self.reader, self.deferred.map_or(Ok(()), Err))
    }

    /// Discards the backlog. The cursor continues as if nothing had been written before, so
    /// [`lost`](Self::lost) restarts from 0.
    pub fn skip_to_now(&mut self) {
        self.put_back();
        self.current = NO_STREAM;
        self.dropped_reported = 0;
        self.deferred = self.deferred.take().or(self.reader.skip_to_now().err());
    }

    /// Returns the number of records that were written but will not be delivered.
    ///
    /// This counts records that were overwritten (before or after the cursor opened), dropped by
    /// the producer, or in damaged blocks. Whenever the cursor has caught up, lost and delivered
    /// records add up to everything that the program's probes wrote.
    #[must_use]
    pub fn lost(&self) -> u64 {
        self.reader.loss().records()
    }

    /// Returns the number of 8-byte words lost from an OCaml program's rings, or 0 for a Rust
    /// program. OCaml does not count records, so [`lost`](Self::lost) is 0 for its programs.
    #[must_use]
    pub fn lost_words(&self) -> u64 {
        self.reader.loss().words()
    }

    /// Returns whether the producer has ended and all its records have been read.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.deferred.is_none()
            && self.active.as_ref().is_none_or(ActiveStream::is_drained)
            && self.reader.is_finished()
    }

    /// Returns the first few warnings about damage that the cursor skipped, each with its offset
    /// and cause, and a warning if a recording was cut off.
    #[must_use]
    pub fn warnings(&self) -> &[Error] {
        self.reader.warnings()
    }

    /// The lost records that did reach a ring.
    pub(crate) fn overwritten(&self) -> u64 {
        self.lost() - self.reader.loss().dropped()
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> =
            self.reader.processes.iter().map(|process| &process.info.path).collect();
        f.debug_struct("Cursor")
            .field("files", &paths)
            .field("lost", &self.lost())
            .finish_non_exhaustive()
    }
}
