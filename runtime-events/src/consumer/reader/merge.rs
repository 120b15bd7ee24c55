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
/// A timestamp further ahead than this is from another boot or time namespace, and is not held
/// back.
const FOREIGN_CLOCK_NS: u64 = 1_000_000_000;

/// How [`Reader::poll`] interleaves rings. Each ring's own order is always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A block at a time, oldest first. The fastest.
    ByBlock,
    /// By time.
    ByTime,
    /// By time, leaving the last two milliseconds of ring files for the next pass. Order then holds
    /// across passes, unless a writer was preempted in the middle of a record.
    Following,
}

/// An action scheduled for some timestamp of a pass. Ties run in the order of the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    /// Load a recording's next chunk, since it may hold the oldest record.
    Load(usize),
    Read(usize),
    /// Load a chunk that was postponed to limit memory use.
    LoadLate(usize),
}

/// The reader behind `rte` and the C library. A *pass* reads what the rings held when it began.
#[derive(Debug, Default)]
pub struct Reader {
    files: OpenFiles,
    /// The rest of this pass. An action's time is never later than that of its first item.
    actions: BinaryHeap<Reverse<(u64, Action)>>,
    /// When this pass began.
    now_ns: u64,
    /// Whether `copy_ahead` has already begun the next pass.
    is_refreshed: bool,
}

impl Reader {
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of(files: OpenFiles) -> Self {
        Self { files, ..Self::default() }
    }

    /// Uses this numbering for OCaml ring files added from now on, instead of detecting it.
    pub fn assume_numbering(&mut self, numbering: Numbering) {
        self.files.numbering = Some(numbering);
    }

    /// Adds a ring file or a recording, whatever its name. Adding a file again does nothing.
    pub fn add(&mut self, path: &Path) -> Result<(), Error> {
        self.files.add(path, None)
    }

    pub fn add_pid(&mut self, pid: u32) -> Result<(), Error> {
        self.files.add_pid(pid)
    }

    /// Copies up to 64 MiB of the next pass out of running processes' rings, so that writers cannot
    /// overwrite it while a slow sink works.
    pub fn copy_ahead(&mut self) -> Result<(), Error> {
        self.is_refreshed = true;
        self.files.copy_ahead()
    }

    /// Delivers what the rings hold now, and all of any recording. Returns the number of items.
    ///
    /// If `sink` breaks, the next call continues the same pass. A file that is truncated or
    /// unreadable causes one error and is closed; the next call continues with the other files.
    #[inline]
    pub fn poll(
        &mut self,
        order: Order,
        mut sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        if self.actions.is_empty() {
            self.begin_pass()?;
        }
        let mut items = 0;
        let mut next = self.next_stream(order)?;
        while let Some((mut index, mut limit_ns)) = next {
            let mut flow = ControlFlow::Continue(());
            // Take one item on the slow path, then stay on the fast path as long as possible.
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
                let paused_at = next_ns.filter(|_| flow.is_continue());
                match paused_at.and_then(|time_ns| self.switch_stream(index, time_ns, order)) {
                    Some(switched) => (index, limit_ns) = switched,
                    None => break,
                }
            }
            self.actions.push(Reverse((next_ns.unwrap_or(0), Action::Read(index))));
            next = if flow.is_continue() { self.next_stream(order)? } else { None };
        }
        Ok(items)
    }

    fn begin_pass(&mut self) -> Result<(), Error> {
        self.now_ns = sys::monotonic_ns();
        if !mem::take(&mut self.is_refreshed) {
            self.files.refresh()?;
        }
        self.schedule_ready();
        let replays = self.files.replays.unfinished();
        self.actions.extend(replays.map(|replay| Reverse((0, Action::Load(replay)))));
        Ok(())
    }

    fn schedule_ready(&mut self) {
        self.actions
            .extend(self.files.ready.drain(..).map(|index| Reverse((0, Action::Read(index)))));
    }

    /// Prepares the stream with the oldest item. Returns it and the time up to which to read it.
    fn next_stream(&mut self, order: Order) -> Result<Option<(usize, u64)>, Error> {
        let mut held = Vec::new();
        let next = self.find_stream(order, &mut held);
        self.files.ready.append(&mut held);
        next
    }

    fn find_stream(
        &mut self,
        order: Order,
        held: &mut Vec<usize>,
    ) -> Result<Option<(usize, u64)>, Error> {
        while let Some(Reverse((due_ns, action))) = self.actions.pop() {
            let (Action::Load(replay) | Action::LoadLate(replay)) = action else {
                let Action::Read(index) = action else { continue };
                match self.files.prepare(index).inspect_err(|_| held.push(index))? {
                    None => self.files.streams[index].is_scheduled = false,
                    Some(time_ns) if self.is_unsettled(index, time_ns, order) => held.push(index),
                    Some(time_ns)
                        if self.actions.peek().is_some_and(|due| due.0 < (time_ns, action)) =>
                    {
                        self.actions.push(Reverse((time_ns, action)));
                    }
                    Some(time_ns) => {
                        return Ok(Some((index, self.limit_ns(index, time_ns, order))));
                    }
                }
                continue;
            };
            let Some(oldest_ns) = self.files.replays.oldest_ns(replay) else { continue };
            if oldest_ns > due_ns {
                self.actions.push(Reverse((oldest_ns, Action::Load(replay))));
                continue;
            }
            // Streams held back for the next pass are also in `ready`, and must stay there.
            let waiting = mem::take(&mut self.files.ready);
            let loaded = self.files.load_chunk(replay);
            self.schedule_ready();
            self.files.ready = waiting;
            self.actions.push(Reverse(match loaded? {
                Some(drained_by_ns) => (drained_by_ns, Action::LoadLate(replay)),
                None => (due_ns, Action::Load(replay)),
            }));
        }
        Ok(None)
    }

    /// The fast path for switching streams, when both are at ordinary records.
    #[inline]
    fn switch_stream(&mut self, from: usize, time_ns: u64, order: Order) -> Option<(usize, u64)> {
        let &Reverse((due_ns, Action::Read(index))) = self.actions.peek()? else { return None };
        let (stream, events) = self.files.stream_and_events(index)?;
        let is_due = stream.peek(events)?.time_ns == due_ns && due_ns < time_ns;
        if !is_due || self.is_unsettled(index, due_ns, order) {
            return None;
        }
        *self.actions.peek_mut()? = Reverse((time_ns, Action::Read(from)));
        Some((index, self.limit_ns(index, due_ns, order)))
    }

    /// The time after which a stream's items are held back for the next pass, if any are.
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
        let next = self.actions.peek().filter(|_| order != Order::ByBlock);
        let next_ns = next.map_or(u64::MAX, |&Reverse((due_ns, _))| due_ns);
        next_ns.min(self.horizon_ns(stream, time_ns, order).unwrap_or(u64::MAX))
    }

    /// Discards everything written so far, and restarts the loss counts.
    pub fn skip_to_now(&mut self) -> Result<(), Error> {
        self.is_refreshed = false;
        for Reverse((_, action)) in self.actions.drain() {
            if let Action::Read(stream) = action {
                self.files.ready.push(stream);
            }
        }
        self.files.skip_to_now()
    }

    /// Whether every producer has ended and everything has been read.
    pub fn is_finished(&self) -> bool {
        self.files.is_finished()
    }

    /// Unmaps the files of processes that have ended and been read. Everything but their catalogs,
    /// which are large, remains available.
    pub fn release_finished(&mut self) {
        self.files.release_finished();
    }

    /// Frees a process's state, so that a long-running reader does not grow. Does nothing for a
    /// process from a recording.
    ///
    /// The indexes of the process and its rings are reused, as are the keys of events that are no
    /// longer referenced. Adding its file again reads it again.
    pub fn forget(&mut self, process: usize) {
        self.files.forget(process);
    }

    /// Whether this index belongs to a forgotten process and has not been reused.
    pub fn is_forgotten(&self, process: usize) -> bool {
        self.files.vacant_processes.contains(&process)
    }

    /// The total loss of all processes, including forgotten ones.
    pub fn loss(&self) -> Loss {
        self.files.loss()
    }

    /// Every process, in the order added, except where a forgotten process's index was reused.
    pub fn processes(&self) -> &[Process] {
        &self.files.processes
    }

    /// A process's events, sorted by name. Identical declarations are listed once.
    pub fn catalog(&mut self, process: usize) -> Result<Vec<Listing>, Error> {
        self.files.processes[process].catalog()
    }

    /// The open spans of each thread that has a ring. For OCaml, only spans whose begins have been
    /// read since the last gap.
    pub fn stacks(&mut self, process: usize) -> Result<Vec<Stack>, Error> {
        let OpenFiles { processes, streams, context, .. } = &mut self.files;
        processes[process].stacks(streams, context)
    }

    /// The first few warnings about skipped damage, and any about recordings that were cut off.
    pub fn warnings(&self) -> &[Error] {
        &self.files.context.warnings.0
    }
}
