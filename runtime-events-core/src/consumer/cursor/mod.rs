//! `Cursor`, which reads rings in turn or by time.

mod active_stream;
pub(crate) mod callbacks;
pub(crate) mod follow;
#[cfg(feature = "tools")]
mod items;
mod open;
pub(crate) mod owned_record;
pub(crate) mod state;
#[cfg(feature = "tokio")]
pub(crate) mod stream;

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use self::active_stream::ActiveStream;
use self::callbacks::{Callbacks, Lost};
use crate::Error;
use crate::consumer::process::clock::ReaderClock;
use crate::consumer::process::item_stream::ItemStream;
use crate::consumer::reader::merge::Order;
use crate::consumer::reader::open_files::Reader;
use crate::model::{Item, Record};

/// Reads the records of processes, while they run or after they have ended.
///
/// A cursor starts at the oldest record. It never writes to a ring, so any number of cursors can
/// read at once, and the producer waits for none of them. Each thread's records arrive in order. To
/// match one thread's records with another's, call [`ordered`](Self::ordered).
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut records = runtime_events::Cursor::attach(4711)?.ordered().follow();
/// for record in &mut records {
///     let record = record?;
///     println!("{} {}", record.name(), record.value()?);
/// }
/// println!("{} records were lost", records.lost());
/// # Ok(()) }
/// ```
pub struct Cursor {
    reader: Reader,
    schedule: Schedule,
    /// The index of the stream being read, or `NO_STREAM`. In turn, it is the first of `turns`.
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
    /// How long the last wait was, or zero if a record has been read since.
    idle_sleep: Duration,
    /// Set at each pass and each gap, for `Follow` to clear.
    may_have_new_loss: bool,
}

/// How a cursor chooses the next ring.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Schedule {
    InTurn,
    ByTime,
    /// By time, after giving running writers a moment to finish their records.
    Settled,
    /// As the caller of `poll_items` says.
    Items,
}

const NO_STREAM: usize = usize::MAX;
/// The most records in one turn, so that one ring is not overwritten while another is drained.
const MAX_TURN: usize = 512;

impl Cursor {
    #[cfg_attr(on_demand, inline)]
    fn empty(clock: ReaderClock) -> Self {
        let mut reader = Reader::default();
        reader.clock = clock;
        Self {
            reader,
            schedule: Schedule::InTurn,
            current: NO_STREAM,
            active: None,
            turns: VecDeque::new(),
            includes_lifecycle: false,
            dropped_reported: 0,
            deferred: None,
            idle_sleep: Duration::ZERO,
            may_have_new_loss: false,
        }
    }

    /// Makes the cursor merge all its threads and processes by time.
    ///
    /// - **A cause comes before its effect.** If one thread writes a record and then hands work to
    ///   another, through a lock, a channel or in any other way, that record comes before the ones
    ///   that the other thread then writes. This rests on timestamps, which on rare occasions swap
    ///   records less than about 100 ns apart or, in two processes, a few microseconds apart.
    /// - **Once the producers have ended,** timestamps never decrease.
    /// - **While they run,** no thread is waited for, so an idle or stopped one delays nothing. A
    ///   thread that is interrupted in the middle of a record delivers it late, with its true
    ///   timestamp. That record is the cause of none that overtook it.
    ///
    /// [`read`](Self::read) returns `None` only once it has delivered all that was written before
    /// the call. A loss is counted before any record that was written after the lost ones.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn ordered(mut self) -> Self {
        self.abandon_pass();
        self.schedule = Schedule::ByTime;
        self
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
            // Made anew, or the fast path would also pass its record through memory, and stall.
            let record = self.read_slowly::<true>()?;
            return Ok(record.map(|record| Record::new(record.words, record.event, record.thread)));
        };
        Ok(self.active.as_mut().and_then(|active| active.take_peeked(peeked)))
    }

    // Generic and not `#[inline]`, so that all of a crate's modules share one copy of the reader.
    #[cold]
    fn read_slowly<const SHARED: bool>(&mut self) -> Result<Option<Record<'_>>, Error> {
        self.put_back();
        let lifecycle = self.includes_lifecycle;
        if !self.seek_record(lifecycle, &mut |_| {})? {
            self.begin_pass()?;
            if !self.seek_record(lifecycle, &mut |_| {})? {
                return Ok(None);
            }
        }
        // Merging changes streams too often for moving one out of the reader to pay.
        if self.schedule != Schedule::InTurn {
            return Ok(self.take_record());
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

    #[cfg_attr(on_demand, inline)]
    fn begin_pass(&mut self) -> Result<(), Error> {
        self.may_have_new_loss = true;
        let order = match self.schedule {
            Schedule::InTurn => return self.reader.refresh(),
            Schedule::Settled if self.reader.is_live() => Order::Following,
            _ => Order::Causal,
        };
        self.reader.cancel_pass();
        self.reader.begin_pass(order)
    }

    /// Returns every stream to the reader, for the next pass to schedule.
    #[cfg_attr(on_demand, inline)]
    fn abandon_pass(&mut self) {
        self.put_back();
        self.current = NO_STREAM;
        self.reader.ready.extend(self.turns.drain(..));
        self.reader.cancel_pass();
    }

    #[cfg_attr(on_demand, inline)]
    fn put_back(&mut self) {
        if let Some(active) = self.active.take() {
            active.put_back(&mut self.reader);
        }
    }

    /// Passes records to the callbacks until the cursor has caught up or has read `max` records,
    /// and returns the number read. Unless the cursor is [`ordered`](Self::ordered), threads share
    /// `max` evenly, and take turns across calls.
    ///
    /// Reads only what was written before the call, so it returns even if a writer never pauses.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`read`](Self::read).
    #[cfg_attr(on_demand, inline)]
    pub fn read_poll(
        &mut self,
        callbacks: &mut Callbacks<'_>,
        max: Option<usize>,
    ) -> Result<usize, Error> {
        self.put_back();
        self.begin_pass()?;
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
            if self.schedule != Schedule::InTurn {
                self.take_record().inspect(|record| callbacks.dispatch(record));
                count += 1;
                continue;
            }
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
    #[cfg_attr(on_demand, inline)]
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
            let next = match self.schedule {
                Schedule::InTurn => self.next_in_turn()?,
                _ => self.reader.next_by_time()?,
            };
            let Some(index) = next else { return Ok(false) };
            if self.reader.streams[index].is_at_record(lifecycle) {
                self.current = index;
                self.idle_sleep = Duration::ZERO;
                return Ok(true);
            } else if let Some(Item::Gap(gap)) = self.reader.take(index) {
                self.may_have_new_loss = true;
                on_gap(Lost { tid: Some(gap.thread.tid), records: gap.records, words: gap.words });
            }
        }
    }

    /// The stream whose turn it is, prepared for its next item to be taken.
    #[cfg_attr(on_demand, inline)]
    fn next_in_turn(&mut self) -> Result<Option<usize>, Error> {
        loop {
            self.turns.extend(self.reader.ready.drain(..));
            let Some(&index) = self.turns.front() else {
                let Some(replay) = self.reader.replays.unfinished().next() else {
                    return Ok(None);
                };
                self.reader.load_chunk(replay)?;
                continue;
            };
            if self.reader.prepare(index)?.is_some() {
                return Ok(Some(index));
            }
            self.reader.streams[index].is_scheduled = false;
            self.turns.pop_front();
        }
    }

    #[cfg_attr(on_demand, inline)]
    fn take_record(&mut self) -> Option<Record<'_>> {
        let Item::Record(record) = self.reader.take(self.current)? else { return None };
        Some(record)
    }

    #[cfg_attr(on_demand, inline)]
    fn end_turn(&mut self) {
        self.turns.rotate_left(self.turns.len().min(1));
        self.current = NO_STREAM;
    }

    /// Discards the backlog. The cursor continues as if nothing had been written before, so
    /// [`lost`](Self::lost) restarts from 0.
    #[cfg_attr(on_demand, inline)]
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
    #[cfg_attr(on_demand, inline)]
    pub fn lost(&self) -> u64 {
        self.reader.loss().records()
    }

    /// Returns the number of 8-byte words lost from an OCaml program's rings, or 0 for a Rust
    /// program. OCaml does not count records, so [`lost`](Self::lost) is 0 for its programs.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn lost_words(&self) -> u64 {
        self.reader.loss().words()
    }

    /// Returns whether every producer has ended and all its records have been read.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn is_finished(&self) -> bool {
        self.deferred.is_none()
            && self.active.as_ref().is_none_or(ActiveStream::is_drained)
            && self.reader.is_finished()
    }

    /// Returns the first few warnings about damage that the cursor skipped, each with its offset
    /// and cause, and a warning if a recording was cut off or a [launched](Self::launch) program
    /// left a descendant that is not read.
    #[must_use]
    pub fn warnings(&self) -> &[Error] {
        self.reader.warnings()
    }

    /// The lost records that did reach a ring.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn overwritten(&self) -> u64 {
        self.lost() - self.reader.loss().dropped()
    }
}

impl fmt::Debug for Cursor {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> =
            self.reader.processes.iter().map(|process| &process.info.path).collect();
        f.debug_struct("Cursor")
            .field("files", &paths)
            .field("lost", &self.lost())
            .finish_non_exhaustive()
    }
}

// Programs rely on these, and a private field could take them away.
const _: fn(&Cursor) -> &(dyn Send + Sync) = |cursor| cursor;
