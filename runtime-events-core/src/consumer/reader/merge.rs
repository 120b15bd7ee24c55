//! Merges a reader's streams by time.
//!
//! Rings are scanned one after another while their writers run, so a scan may find an effect in one
//! ring and miss its cause in another. A pass over running writers therefore stops at a *horizon*,
//! a time before the scan began. A record before the horizon took its timestamp before the scan, and
//! its causes were complete by then, so the scan found them. No writer is ever waited for.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{hint, mem};

use super::open_files::Reader;
use crate::Error;
use crate::model::Item;

/// How long a writer may take from reading the clock to finishing its record.
const SETTLING_NS: u64 = 2_000_000;
/// How far a thread's interpolated clock may be from the system clock.
const CLOCK_ERROR_NS: u64 = 5_000;
/// A timestamp further ahead is from another boot, and is not held back.
const FOREIGN_CLOCK_NS: u64 = 1_000_000_000;

/// How [`Reader::poll`] interleaves rings. Each ring's own order is always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A block at a time, oldest first. The fastest. With stack samples, it is by time.
    ByBlock,
    /// By time.
    ByTime,
    /// By time, leaving the last two milliseconds of ring files for the next pass. Order then holds
    /// across passes, unless a writer was preempted in the middle of a record.
    Following,
    /// By time, up to the moment at which the pass began, so no record comes before its cause. Other
    /// items come as soon as they are found, so a gap is ahead of the effects of its lost records.
    Causal,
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

/// The state of the merge in the current pass.
#[derive(Debug, Default)]
pub(super) struct Merge {
    /// The rest of this pass. An action's time is never later than that of its first item.
    actions: BinaryHeap<Reverse<(u64, Action)>>,
    /// The time after which items are left for the next pass, if any are.
    horizon_ns: Option<u64>,
    /// The stream that `next_by_time` is reading, and the time up to which it may.
    current: Option<(usize, u64)>,
    /// Whether `copy_ahead` has already begun the next pass.
    pub(super) is_refreshed: bool,
    /// Whether there are stack samples. Only time order puts them inside their threads' spans.
    pub(super) has_samples: bool,
    /// The time up to which running processes' samples have been queued, if they are sampled.
    pub(super) sampled_until_ns: Option<u64>,
}

impl Merge {
    /// Abandons the pass, and moves its streams back to `ready`.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn cancel(&mut self, ready: &mut Vec<usize>) {
        self.is_refreshed = false;
        ready.extend(self.current.take().map(|(stream, _)| stream));
        for Reverse((_, action)) in self.actions.drain() {
            if let Action::Read(stream) = action {
                ready.push(stream);
            }
        }
    }
}

impl Reader {
    /// Delivers what the rings hold now, and all of any recording. Returns the number of items.
    ///
    /// If `sink` breaks, the next call continues the same pass. A file that is truncated or
    /// unreadable causes one error and is closed; the next call continues with the other files.
    #[inline]
    pub fn poll(
        &mut self,
        order: Order,
        sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        #[cfg(feature = "recordings")]
        if self.redaction.is_some() {
            return self.poll_redacted(order, sink);
        }
        self.poll_recorded(order, sink)
    }

    /// [`poll`](Self::poll), without redaction.
    #[inline]
    pub(super) fn poll_recorded(
        &mut self,
        order: Order,
        mut sink: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        let is_by_block = order == Order::ByBlock;
        let order = if is_by_block && self.merge.has_samples { Order::ByTime } else { order };
        if self.merge.actions.is_empty() {
            self.begin_pass(order)?;
        }
        let mut items = 0;
        let mut next = self.next_stream(order)?;
        while let Some((mut index, mut limit_ns)) = next {
            let mut flow = ControlFlow::Continue(());
            // Take one item on the slow path, then stay on the fast path as long as possible.
            if let Some(item) = self.take(index) {
                items += 1;
                flow = sink(item);
            }
            let mut next_ns = None;
            while let Some((stream, events)) = self.stream_and_events(index) {
                next_ns = match flow {
                    ControlFlow::Break(()) => stream.peek(events).map(|next| next.time_ns),
                    ControlFlow::Continue(()) => stream.take_run(
                        events,
                        limit_ns,
                        #[inline(always)]
                        |record| {
                            items += 1;
                            flow = sink(Item::Record(record));
                            flow.is_continue()
                        },
                    ),
                };
                let paused_at = next_ns.filter(|_| flow.is_continue());
                match paused_at.and_then(|time_ns| self.switch_stream(index, time_ns, order)) {
                    Some(switched) => (index, limit_ns) = switched,
                    None => break,
                }
            }
            self.merge.actions.push(Reverse((next_ns.unwrap_or(0), Action::Read(index))));
            next = if flow.is_continue() { self.next_stream(order)? } else { None };
        }
        Ok(items)
    }

    /// Like one step of [`poll`](Self::poll) in [`Order::Causal`], for a caller that pulls. Returns
    /// the stream with the pass's next item, which the caller must take.
    #[inline]
    pub(crate) fn next_by_time(&mut self) -> Result<Option<usize>, Error> {
        if let Some((index, limit_ns)) = self.merge.current.take() {
            let peeked = self.stream_and_events(index).and_then(|(stream, all)| stream.peek(all));
            self.merge.current = peeked.and_then(|peeked| match peeked.time_ns {
                time_ns if time_ns <= limit_ns => Some((index, limit_ns)),
                time_ns => self.switch_stream(index, time_ns, Order::Causal),
            });
            if self.merge.current.is_none() {
                self.merge.actions.push(Reverse((0, Action::Read(index))));
            }
        }
        if self.merge.current.is_none() {
            self.merge.current = self.next_stream(Order::Causal)?;
        }
        Ok(self.merge.current.map(|(index, _)| index))
    }

    /// Whether the merge's pass may have more items.
    pub(crate) fn is_in_pass(&self) -> bool {
        self.merge.current.is_some() || !self.merge.actions.is_empty()
    }

    /// Abandons the merge's pass. Its unread items stay in their streams.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn cancel_pass(&mut self) {
        self.merge.cancel(&mut self.ready);
    }

    /// Starts a pass of the merge. The last one must be complete or cancelled.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn begin_pass(&mut self, order: Order) -> Result<(), Error> {
        self.merge.horizon_ns = match order {
            Order::Following => {
                let settled_ns = self.clock.now_ns().saturating_sub(SETTLING_NS);
                Some(settled_ns.min(self.merge.sampled_until_ns.unwrap_or(u64::MAX)))
            }
            Order::Causal if self.is_live() => Some(self.horizon_of_now()),
            _ => None,
        };
        if !mem::take(&mut self.merge.is_refreshed) {
            self.refresh()?;
        }
        self.schedule_ready();
        let replays = self.replays.unfinished();
        self.merge.actions.extend(replays.map(|replay| Reverse((0, Action::Load(replay)))));
        Ok(())
    }

    /// A horizon that is after all the records written so far and, on return, before all that are
    /// still to begin, whichever way their threads' clocks err.
    #[cfg_attr(on_demand, inline)]
    fn horizon_of_now(&self) -> u64 {
        let (now_ns, started) = (self.clock.now_ns(), Instant::now());
        while started.elapsed() < Duration::from_nanos(2 * CLOCK_ERROR_NS) {
            hint::spin_loop();
        }
        now_ns.saturating_add(CLOCK_ERROR_NS)
    }

    #[cfg_attr(on_demand, inline)]
    fn schedule_ready(&mut self) {
        let reads = self.ready.drain(..).map(|index| Reverse((0, Action::Read(index))));
        self.merge.actions.extend(reads);
    }

    /// Prepares the stream with the oldest item. Returns it and the time up to which to read it.
    #[cfg_attr(on_demand, inline)]
    fn next_stream(&mut self, order: Order) -> Result<Option<(usize, u64)>, Error> {
        while let Some(Reverse((due_ns, action))) = self.merge.actions.pop() {
            let replay = match action {
                Action::Load(replay) | Action::LoadLate(replay) => replay,
                Action::Read(index) => {
                    let prepared = self.prepare(index).inspect_err(|_| self.ready.push(index));
                    let Some(time_ns) = prepared? else {
                        self.streams[index].is_scheduled = false;
                        continue;
                    };
                    if order == Order::Causal && !self.streams[index].is_at_record(true) {
                        return Ok(Some((index, 0)));
                    } else if self.is_unsettled(index, time_ns) {
                        self.ready.push(index);
                    } else if self.merge.actions.peek().is_some_and(|due| due.0 < (time_ns, action))
                    {
                        self.merge.actions.push(Reverse((time_ns, action)));
                    } else {
                        return Ok(Some((index, self.limit_ns(index, time_ns, order))));
                    }
                    continue;
                }
            };
            let Some(oldest_ns) = self.replays.oldest_ns(replay) else { continue };
            if oldest_ns > due_ns {
                self.merge.actions.push(Reverse((oldest_ns, Action::Load(replay))));
                continue;
            }
            let postponed = self.replays.full_until_ns().map(|ns| (ns, Action::LoadLate(replay)));
            if let Some(postponed) = postponed.filter(|&postponed| postponed > (due_ns, action)) {
                self.merge.actions.push(Reverse(postponed));
                continue;
            }
            // Streams held back for the next pass are in `ready`, and must stay there.
            let waiting = mem::take(&mut self.ready);
            let loaded = self.load_chunk(replay);
            self.schedule_ready();
            self.ready = waiting;
            loaded?;
            self.merge.actions.push(Reverse((due_ns, Action::Load(replay))));
        }
        Ok(None)
    }

    /// The fast path for switching streams, when both are at ordinary records.
    #[inline]
    fn switch_stream(&mut self, from: usize, time_ns: u64, order: Order) -> Option<(usize, u64)> {
        let &Reverse((due_ns, Action::Read(index))) = self.merge.actions.peek()? else {
            return None;
        };
        let (stream, events) = self.stream_and_events(index)?;
        let is_due = stream.peek(events)?.time_ns == due_ns && due_ns < time_ns;
        if !is_due || self.is_unsettled(index, due_ns) {
            return None;
        }
        *self.merge.actions.peek_mut()? = Reverse((time_ns, Action::Read(from)));
        Some((index, self.limit_ns(index, due_ns, order)))
    }

    /// The time after which a stream's items are held back for the next pass, if any are.
    #[inline]
    fn horizon_ns(&self, stream: usize, time_ns: u64) -> Option<u64> {
        self.merge.horizon_ns.filter(|horizon_ns| {
            time_ns < horizon_ns.saturating_add(FOREIGN_CLOCK_NS)
                && !self.streams[stream].thread.info.recorded
        })
    }

    #[inline]
    fn is_unsettled(&self, stream: usize, time_ns: u64) -> bool {
        self.horizon_ns(stream, time_ns).is_some_and(|horizon_ns| time_ns > horizon_ns)
    }

    #[inline]
    fn limit_ns(&self, stream: usize, time_ns: u64, order: Order) -> u64 {
        let next = self.merge.actions.peek().filter(|_| order != Order::ByBlock);
        let next_ns = next.map_or(u64::MAX, |&Reverse((due_ns, _))| due_ns);
        next_ns.min(self.horizon_ns(stream, time_ns).unwrap_or(u64::MAX))
    }
}
