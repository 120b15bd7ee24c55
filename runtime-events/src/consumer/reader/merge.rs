//! Reads any number of ring files and recordings as one, merged by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;
use std::ops::ControlFlow;
use std::path::Path;

use super::open_files::OpenFiles;
use crate::consumer::process::recorded_process::Process;
use crate::format::ocaml_ids::Numbering;
use crate::model::{Item, Listing, Loss, Stack};
use crate::{Error, sys};

/// How long a writer may take from reading the clock to finishing its record.
const SETTLING_NS: u64 = 2_000_000;
/// A time further ahead than this is of another boot or time namespace, and is not waited for.
const FOREIGN_CLOCK_NS: u64 = 1_000_000_000;

/// How [`Reader::poll`] interleaves rings. Each ring's own order is always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A block at a time, oldest first. The fastest.
    ByBlock,
    /// By time.
    ByTime,
    /// By time, leaving the last two milliseconds of ring files for the next pass. So the order
    /// holds from pass to pass, unless a writer was descheduled in the middle of a record.
    Following,
}

/// What to do at some time of a pass. At equal times they go in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// Load a recording's next chunk, since it may hold the oldest record.
    Load(usize),
    Read(usize),
    /// Load one that had to wait until memory was free.
    LoadLate(usize),
}

/// The tools' reader.
#[derive(Debug, Default)]
pub struct Reader {
    files: OpenFiles,
    /// What is left of this pass. A turn's time is never later than its first item's.
    turns: BinaryHeap<Reverse<(u64, Turn)>>,
    /// When this pass began.
    now_ns: u64,
    /// Whether `copy_ahead` has begun the next pass already.
    is_refreshed: bool,
}

impl Reader {
    /// A reader of nothing yet.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of(files: OpenFiles) -> Self {
        Self { files, ..Self::default() }
    }

    /// Takes this numbering for the OCaml ring files added from now on, instead of detecting it.
    pub fn assume_numbering(&mut self, numbering: Numbering) {
        self.files.numbering = Some(numbering);
    }

    /// Adds a ring file or a recording, whatever its name. Adding a file again does nothing.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, is neither, has a damaged header or is of an unknown version.
    pub fn add(&mut self, path: &Path) -> Result<(), Error> {
        self.files.add(path, None)
    }

    /// Adds all of a process's files.
    ///
    /// # Errors
    ///
    /// As [`files_of_pid`](crate::tools::files_of_pid) and [`add`](Self::add).
    pub fn add_pid(&mut self, pid: u32) -> Result<(), Error> {
        self.files.add_pid(pid)
    }

    /// Copies up to 64 MiB of the next pass out of running processes' rings, so that they cannot
    /// overwrite it while a slow sink works.
    ///
    /// # Errors
    ///
    /// If a file has been truncated.
    pub fn copy_ahead(&mut self) -> Result<(), Error> {
        self.is_refreshed = true;
        self.files.copy_ahead()
    }

    /// Delivers what the rings hold now, and all of any recording. Returns how many items that was.
    ///
    /// If `sink` breaks, the next call goes on with the same pass.
    ///
    /// # Errors
    ///
    /// If a file has been truncated or cannot be read. That file is given up; the next call goes
    /// on with the others.
    #[inline]
    pub fn poll(
        &mut self,
        order: Order,
        mut sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        if self.turns.is_empty() {
            self.begin_pass()?;
        }
        let mut items = 0;
        let mut next = self.next_stream(order)?;
        while let Some((mut index, mut limit_ns)) = next {
            let mut flow = ControlFlow::Continue(());
            // The slow path takes one item; then the fast one runs for as long as it may.
            if let Some(item) = self.files.take(index) {
                items += 1;
                flow = sink(item);
            }
            let mut next_ns = None;
            while let Some((stream, events)) = self.files.stream_and_events(index) {
                next_ns = None;
                while let Some(peeked) = stream.peek(events) {
                    if flow.is_break() || peeked.time_ns > limit_ns {
                        next_ns = Some(peeked.time_ns);
                        break;
                    }
                    let Some(record) = stream.take_peeked(peeked, events) else { break };
                    items += 1;
                    flow = sink(Item::Record(record));
                }
                let rival = next_ns.filter(|_| flow.is_continue());
                match rival.and_then(|time_ns| self.hand_over(index, time_ns, order)) {
                    Some(turn) => (index, limit_ns) = turn,
                    None => break,
                }
            }
            self.turns.push(Reverse((next_ns.unwrap_or(0), Turn::Read(index))));
            next = if flow.is_continue() { self.next_stream(order)? } else { None };
        }
        Ok(items)
    }

    fn begin_pass(&mut self) -> Result<(), Error> {
        self.now_ns = sys::monotonic_ns();
        if !mem::take(&mut self.is_refreshed) {
            self.files.refresh()?;
        }
        self.schedule_woken();
        self.turns.extend(self.files.replays.unfinished().map(|it| Reverse((0, Turn::Load(it)))));
        Ok(())
    }

    fn schedule_woken(&mut self) {
        self.turns.extend(self.files.woken.drain(..).map(|it| Reverse((0, Turn::Read(it)))));
    }

    /// The stream that has the oldest item, prepared, and the time up to which it may go on.
    fn next_stream(&mut self, order: Order) -> Result<Option<(usize, u64)>, Error> {
        let mut held = Vec::new();
        let next = self.find_stream(order, &mut held);
        self.files.woken.append(&mut held);
        next
    }

    fn find_stream(
        &mut self,
        order: Order,
        held: &mut Vec<usize>,
    ) -> Result<Option<(usize, u64)>, Error> {
        while let Some(Reverse((due_ns, turn))) = self.turns.pop() {
            let (Turn::Load(replay) | Turn::LoadLate(replay)) = turn else {
                let Turn::Read(index) = turn else { continue };
                match self.files.prepare(index).inspect_err(|_| held.push(index))? {
                    None => self.files.streams[index].is_scheduled = false,
                    Some(time_ns) if self.is_unsettled(index, time_ns, order) => held.push(index),
                    Some(time_ns) if self.turns.peek().is_some_and(|it| it.0 < (time_ns, turn)) => {
                        self.turns.push(Reverse((time_ns, turn)));
                    }
                    Some(time_ns) => {
                        return Ok(Some((index, self.limit_ns(index, time_ns, order))));
                    }
                }
                continue;
            };
            let Some(oldest_ns) = self.files.replays.oldest_ns(replay) else { continue };
            if oldest_ns > due_ns {
                self.turns.push(Reverse((oldest_ns, Turn::Load(replay))));
                continue;
            }
            // Streams held for the next pass wait in `woken` too, and stay there.
            let waiting = mem::take(&mut self.files.woken);
            let loaded = self.files.load_chunk(replay);
            self.schedule_woken();
            self.files.woken = waiting;
            self.turns.push(Reverse(match loaded? {
                Some(drained_by_ns) => (drained_by_ns, Turn::LoadLate(replay)),
                None => (due_ns, Turn::Load(replay)),
            }));
        }
        Ok(None)
    }

    /// The quick way from one stream to the next, where both stand at plain records.
    #[inline]
    fn hand_over(&mut self, from: usize, time_ns: u64, order: Order) -> Option<(usize, u64)> {
        let &Reverse((due_ns, Turn::Read(index))) = self.turns.peek()? else { return None };
        let (stream, events) = self.files.stream_and_events(index)?;
        let is_due = stream.peek(events)?.time_ns == due_ns && due_ns < time_ns;
        if !is_due || self.is_unsettled(index, due_ns, order) {
            return None;
        }
        *self.turns.peek_mut()? = Reverse((time_ns, Turn::Read(from)));
        Some((index, self.limit_ns(index, due_ns, order)))
    }

    /// The time from which a stream's items wait for the next pass, if any do.
    #[inline]
    fn horizon_ns(&self, stream: usize, time_ns: u64, order: Order) -> Option<u64> {
        let waits = order == Order::Following
            && time_ns < self.now_ns.saturating_add(FOREIGN_CLOCK_NS)
            && !self.files.streams[stream].thread.info.recorded;
        waits.then(|| self.now_ns.saturating_sub(SETTLING_NS))
    }

    #[inline]
    fn is_unsettled(&self, stream: usize, time_ns: u64, order: Order) -> bool {
        self.horizon_ns(stream, time_ns, order).is_some_and(|horizon_ns| time_ns > horizon_ns)
    }

    #[inline]
    fn limit_ns(&self, stream: usize, time_ns: u64, order: Order) -> u64 {
        let rival = self.turns.peek().filter(|_| order != Order::ByBlock);
        let rival_ns = rival.map_or(u64::MAX, |&Reverse((due_ns, _))| due_ns);
        rival_ns.min(self.horizon_ns(stream, time_ns, order).unwrap_or(u64::MAX))
    }

    /// Drops all that has been written so far, and counts loss from here.
    ///
    /// # Errors
    ///
    /// If a file has been truncated.
    pub fn skip_to_now(&mut self) -> Result<(), Error> {
        self.is_refreshed = false;
        let turns = self.turns.drain().map(|Reverse((_, turn))| turn);
        self.files
            .woken
            .extend(turns.filter_map(|it| if let Turn::Read(it) = it { Some(it) } else { None }));
        self.files.skip_to_now()
    }

    /// Whether every producer has gone and all is read.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.files.is_finished()
    }

    /// Unmaps the files of processes that have ended and been read. All that this reader tells of
    /// them stays as it is, but for their catalogs, which are large.
    pub fn release_finished(&mut self) {
        self.files.release_finished();
    }

    /// Frees all that is known of a process, for a reader that outlasts any number of them. One
    /// from a recording is kept.
    ///
    /// Its index and those of its rings go to later processes, and the keys of events that nobody
    /// holds any more go to other names. Adding its file again reads it again.
    pub fn forget(&mut self, process: usize) {
        self.files.forget(process);
    }

    /// Whether this index belongs to a forgotten process, and to no later one yet.
    #[must_use]
    pub fn is_forgotten(&self, process: usize) -> bool {
        self.files.is_forgotten(process)
    }

    /// The loss of every process together, the forgotten ones included.
    #[must_use]
    pub fn loss(&self) -> Loss {
        self.files.loss()
    }

    /// Every process, in the order in which they were added, unless some were forgotten.
    #[must_use]
    pub fn processes(&self) -> &[Process] {
        &self.files.processes
    }

    /// A process's events, sorted by name. One that is declared twice alike is listed once.
    ///
    /// # Errors
    ///
    /// If its file has been truncated.
    pub fn catalog(&mut self, process: usize) -> Result<Vec<Listing>, Error> {
        self.files.processes[process].catalog()
    }

    /// The open spans of each thread that has a ring. For OCaml they are those whose begins have
    /// been read since the last gap.
    ///
    /// # Errors
    ///
    /// If its file has been truncated.
    pub fn stacks(&mut self, process: usize) -> Result<Vec<Stack>, Error> {
        let OpenFiles { processes, streams, context, .. } = &mut self.files;
        processes[process].stacks(streams, context)
    }

    /// The first few cases of damage that were read past, and recordings that were cut off.
    #[must_use]
    pub fn warnings(&self) -> &[Error] {
        &self.files.context.warnings.0
    }
}
