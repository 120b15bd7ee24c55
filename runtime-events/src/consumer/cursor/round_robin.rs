//! A consumer's place in a process's rings, or in a recording.

use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::path::Path;

use super::active_stream::ActiveStream;
use super::callbacks::{Callbacks, Lost};
use crate::Error;
use crate::consumer::reader::merge::Reader;
use crate::consumer::reader::open_files::OpenFiles;
use crate::model::{Item, Record};

/// Reads a process's records, while it runs or after it has died.
///
/// A cursor starts at the oldest record. It changes nothing in the file, so any number can read at
/// once, and the producer waits for none of them. Records come in order within each thread; between
/// threads, compare their [times](Record::time_ns).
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
    files: OpenFiles,
    /// The stream being read, which is the first of `turns`; or no stream's index.
    current: usize,
    /// That stream, between calls of `read`.
    active: Option<ActiveStream>,
    /// The streams that may have more in this pass. They take turns.
    turns: VecDeque<usize>,
    includes_lifecycle: bool,
    /// Dropped records that callbacks have been told of.
    dropped_told: u64,
    /// An error that `skip_to_now` met, for the next read.
    deferred: Option<Error>,
}

const NO_STREAM: usize = usize::MAX;
/// The most records in a turn, so that one ring is not lapped while all of another is read.
const MAX_TURN: usize = 512;

impl Cursor {
    /// Reads a Rust or OCaml process: all the files that it has now, wherever they are. For a dead
    /// process, looks in `RUNTIME_EVENTS_DIR` and the default folder.
    ///
    /// # Errors
    ///
    /// If there is no such process, it does not record, or its files may not be read.
    pub fn attach(pid: u32) -> Result<Self, Error> {
        Self::new(|files| files.add_pid(pid))
    }

    /// Reads a ring file, or with the feature `recordings` a `.rte` recording.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, is neither, has a damaged header or is of an unknown version. A file
    /// that is still being created is first given two seconds.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(|files| files.add(path.as_ref(), None))
    }

    pub(crate) fn of_ring_file(
        path: &Path,
        file: File,
        only_ring: Option<usize>,
    ) -> Result<Self, Error> {
        Self::new(|files| files.add_ring_file(path, file, None, only_ring))
    }

    fn new(add: impl FnOnce(&mut OpenFiles) -> Result<(), Error>) -> Result<Self, Error> {
        let mut files = OpenFiles::default();
        add(&mut files)?;
        Ok(Self {
            files,
            current: NO_STREAM,
            active: None,
            turns: VecDeque::new(),
            includes_lifecycle: false,
            dropped_told: 0,
            deferred: None,
        })
    }

    /// Also delivers the recorder's own records: starts and ends of threads, forks and pauses.
    ///
    /// They are left out by default because no probe wrote them, and [`lost`](Self::lost) does not
    /// count them.
    pub fn include_lifecycle(&mut self, include: bool) {
        self.includes_lifecycle = include;
    }

    /// The next record, or `None` if the cursor has caught up for now. Never blocks.
    ///
    /// # Errors
    ///
    /// If the file has been truncated or cannot be read. A damaged block is no error: it is
    /// skipped, and counted in [`lost`](Self::lost).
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
            self.files.refresh()?;
            if !self.seek_record(lifecycle, &mut |_| {})? {
                return Ok(None);
            }
        }
        let stream = self.files.stream_and_events(self.current);
        Ok(match stream.and_then(|(stream, events)| stream.peek(events)) {
            Some(peeked) => self
                .active
                .insert(ActiveStream::take(&mut self.files, self.current))
                .take_peeked(peeked),
            None => self.take_record(),
        })
    }

    fn put_back(&mut self) {
        if let Some(active) = self.active.take() {
            active.put_back(&mut self.files);
        }
    }

    /// Gives records to the listeners until the cursor has caught up or `max` have been read, and
    /// returns how many were. Threads share `max` evenly, and take turns from call to call.
    ///
    /// It reads only what was written before the call, so it returns beside a busy writer too.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn read_poll(
        &mut self,
        callbacks: &mut Callbacks<'_>,
        max: Option<usize>,
    ) -> Result<usize, Error> {
        self.put_back();
        self.files.refresh()?;
        let dropped = self.files.loss().dropped();
        if dropped > self.dropped_told {
            callbacks.tell_of(Lost { tid: None, records: dropped - self.dropped_told, words: 0 });
            self.dropped_told = dropped;
        }
        let lifecycle = self.includes_lifecycle || callbacks.wants_lifecycle();
        let (max, mut count) = (max.unwrap_or(usize::MAX), 0);
        let (mut whose_turn, mut turn_ends) = (NO_STREAM, 0);
        while count < max && self.seek_record(lifecycle, &mut |lost| callbacks.tell_of(lost))? {
            if self.current != whose_turn || count == turn_ends {
                let share = (max / self.turns.len()).clamp(1, MAX_TURN);
                (whose_turn, turn_ends) = (self.current, count + share.min(max - count));
            }
            self.take_record().inspect(|record| callbacks.dispatch(record));
            count += 1;
            while count < turn_ends {
                let Some((stream, events)) = self.files.stream_and_events(self.current) else {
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
        if self.files.streams.get(self.current).is_some_and(|it| it.is_between_segments()) {
            self.end_turn();
        }
        self.current = NO_STREAM;
        loop {
            self.turns.extend(self.files.woken.drain(..));
            let Some(&index) = self.turns.front() else {
                let Some(replay) = self.files.replays.unfinished().next() else {
                    return Ok(false);
                };
                self.files.load_chunk(replay)?;
                continue;
            };
            let has_item = self.files.prepare(index)?.is_some();
            let stream = &mut self.files.streams[index];
            if !has_item {
                stream.is_scheduled = false;
                self.turns.pop_front();
            } else if stream.is_at_counted_record()
                || (lifecycle && stream.is_at_lifecycle_record())
            {
                self.current = index;
                return Ok(true);
            } else if let Some(Item::Gap(gap)) = self.files.take(index) {
                on_gap(Lost { tid: Some(gap.thread.tid), records: gap.records, words: gap.words });
            }
        }
    }

    fn take_record(&mut self) -> Option<Record<'_>> {
        let Item::Record(record) = self.files.take(self.current)? else { return None };
        Some(record)
    }

    fn end_turn(&mut self) {
        self.turns.rotate_left(self.turns.len().min(1));
        self.current = NO_STREAM;
    }

    /// For `runtime-events-analysis`: a reader that continues from here, and any error that the next
    /// read would have returned.
    #[doc(hidden)]
    pub fn into_reader(mut self) -> (Reader, Result<(), Error>) {
        self.put_back();
        self.files.woken.extend(self.turns);
        (Reader::of(self.files), self.deferred.map_or(Ok(()), Err))
    }

    /// Drops the backlog. The cursor goes on as if nothing had been written before, so
    /// [`lost`](Self::lost) starts again from 0.
    pub fn skip_to_now(&mut self) {
        self.put_back();
        (self.current, self.dropped_told) = (NO_STREAM, 0);
        self.deferred = self.deferred.take().or(self.files.skip_to_now().err());
    }

    /// How many records were written and will not be delivered.
    ///
    /// Whenever the cursor has caught up, this and the records delivered add up to all that the
    /// program's probes wrote. It counts what was overwritten, before the cursor opened or since,
    /// what the producer had to drop, and what was in damaged blocks.
    #[must_use]
    pub fn lost(&self) -> u64 {
        self.files.loss().records()
    }

    /// How many 8-byte words of an OCaml program's rings were lost. OCaml keeps no count of
    /// records, so [`lost`](Self::lost) is 0 there. For a Rust program this is 0.
    #[must_use]
    pub fn lost_words(&self) -> u64 {
        self.files.loss().words()
    }

    /// Whether the producer has gone and all that it wrote has been read.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.deferred.is_none()
            && self.active.as_ref().is_none_or(ActiveStream::is_drained)
            && self.files.is_finished()
    }

    /// The first few cases of damage that the cursor has read past, each with its offset and cause,
    /// and whether a recording was cut off.
    #[must_use]
    pub fn warnings(&self) -> &[Error] {
        &self.files.context.warnings.0
    }

    /// Lost records that had been in a ring.
    pub(crate) fn overwritten(&self) -> u64 {
        self.lost() - self.files.loss().dropped()
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.files.processes.iter().map(|it| &it.info.path).collect();
        f.debug_struct("Cursor")
            .field("files", &paths)
            .field("lost", &self.lost())
            .finish_non_exhaustive()
    }
}
