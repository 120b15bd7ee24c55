//! A thread's recording state. Opens records on the hot path, and does the cold path's work.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use once_cell::race::OnceRef;

use super::clock::{BASELINE_NS, Clock, SystemClocks};
use super::current;
use super::history::ThreadHistory;
use super::lease::Lease;
use super::ring::{Owner, Slot, Writer};
use crate::format::file::word;
use crate::format::history::cpu::CpuCounters;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::record::{Header, PREFIX_WORDS, internal, ty};
use crate::producer::file::recorder::Recorder;
use crate::{sys, utc};

/// How long a thread that found no free ring waits before it tries again.
const RETRY_NS: u64 = 10_000_000;
/// How long a thread that records only lone events may go without a CPU sample.
const LONE_SAMPLE_NS: u64 = 10_000_000;

thread_local! {
    // Const-initialised and without a destructor, so it is usable at any point in a thread's life.
    static THREAD: ThreadState = const { ThreadState::new() };
}

#[derive(Clone, Copy)]
enum RingStatus {
    New,
    Writing(Lease),
    Refused { retry_ns: u64 },
    Ended,
}

/// What the cold path prepares for. An end is timed before its work and a begin after it, so that
/// the work falls outside the span.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Event,
    End,
    /// A begin, or a record that belongs to a span.
    Other,
}

pub(crate) struct ThreadState {
    pub(crate) writer: Writer,
    clock: Clock,
    pub(super) history: ThreadHistory,
    /// The bytes that this thread has allocated, shifted left as in a span guard's `state`.
    pub(crate) allocated: Cell<u64>,
    pub(crate) last_instance: Cell<u64>,
    /// Set while this thread starts the recorder, so that its own probes do not start another.
    pub(crate) is_starting: Cell<bool>,
    /// Stops a signal handler's probe from waiting for a lock that hook registration holds.
    pub(crate) has_begun_hook_registration: Cell<bool>,
    /// The cache of `startup::thread_id`: 0 until the first call, and again after a fork.
    pub(crate) id: Cell<u32>,
    ring_status: Cell<RingStatus>,
    /// Whether this thread is counted in `THREADS_WITHOUT_RING`. Only a failed probe counts it.
    is_counted_without_ring: Cell<bool>,
    sampled_ns: Cell<u64>,
    /// The state of the stack of open spans at that time.
    sampled_stack: Cell<u64>,
    samples: Cell<u64>,
    /// The timestamp of an end record being prepared. Records inserted before it must not be later.
    held_ns: Cell<Option<u64>>,
}

/// A record being written. The thread is marked busy until it is committed.
pub(crate) struct OpenRecord<'a> {
    slot: Slot<'a>,
    pub(crate) time_ns: u64,
}

impl<'a> Deref for OpenRecord<'a> {
    type Target = Slot<'a>;

    #[inline(always)]
    fn deref(&self) -> &Slot<'a> {
        &self.slot
    }
}

impl OpenRecord<'_> {
    #[inline(always)]
    pub(crate) fn commit(self, header: Header, words: usize) {
        self.commit_then(header, words, || {});
    }

    /// Like `commit`, and calls `then` while the thread is still marked busy.
    #[inline(always)]
    pub(crate) fn commit_then<R>(
        self,
        header: Header,
        words: usize,
        then: impl FnOnce() -> R,
    ) -> R {
        self.slot.commit_and_leave((header, words), self.time_ns, then)
    }

    #[inline(always)]
    pub(crate) fn abandon(self) {
        self.slot.abandon();
    }
}

/// Returns a reference because a closure passed to `LocalKey::with` is not reliably inlined, and
/// the write path needs its lengths to be compile-time constants.
#[inline(always)]
pub(crate) fn this_thread() -> &'static ThreadState {
    // SAFETY: the value has no destructor, so it lives as long as this thread. `ThreadState` is not
    // `Sync`, so the reference cannot leave the thread.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

impl ThreadState {
    const fn new() -> Self {
        Self {
            writer: Writer::new(),
            clock: Clock::new(),
            history: ThreadHistory::new(),
            allocated: Cell::new(0),
            last_instance: Cell::new(0),
            is_starting: Cell::new(false),
            has_begun_hook_registration: Cell::new(false),
            id: Cell::new(0),
            ring_status: Cell::new(RingStatus::New),
            is_counted_without_ring: Cell::new(false),
            sampled_ns: Cell::new(0),
            sampled_stack: Cell::new(0),
            samples: Cell::new(0),
            held_ns: Cell::new(None),
        }
    }

    /// Opens a record of up to `words`, if the block has room and the clock's anchor is valid.
    ///
    /// On `None`, hot callers tail-call a function of their own that starts over with
    /// `open_slowly`. With nothing to do after that call, they have no registers to save.
    #[inline(always)]
    pub(crate) fn open_quickly(&self, words: usize) -> Option<OpenRecord<'_>> {
        let ticks = sys::ticks();
        let slot = self.writer.enter_slot(words)?;
        let Some(ns) = self.clock.scale(ticks) else {
            slot.abandon();
            return None;
        };
        Some(OpenRecord { slot, time_ns: self.clock.stamp(ns) })
    }

    /// Opens an event's record of up to `words`, or else counts it as dropped.
    #[inline(always)]
    pub(crate) fn open_slowly(&self, words: usize) -> Option<OpenRecord<'_>> {
        self.open_prepared(words, self.prepare(words, 1, Purpose::Event)?)
    }

    #[inline(always)]
    fn open_prepared(&self, words: usize, time_ns: u64) -> Option<OpenRecord<'_>> {
        Some(OpenRecord { slot: self.writer.slot(words)?, time_ns })
    }

    /// Opens a record of up to `words`. If it cannot be written, `weight` records count as dropped.
    #[inline(always)]
    pub(crate) fn open(&self, words: usize, weight: u64) -> Option<OpenRecord<'_>> {
        match self.open_quickly(words) {
            Some(open) => Some(open),
            None => self.open_prepared(words, self.prepare(words, weight, Purpose::Other)?),
        }
    }

    /// Like `open`, for the end of a span.
    #[inline(always)]
    pub(crate) fn open_end(&self, words: usize) -> Option<OpenRecord<'_>> {
        match self.open_quickly(words) {
            Some(open) => Some(open),
            None => self.open_prepared(words, self.prepare(words, 1, Purpose::End)?),
        }
    }

    /// Sets the busy mark, makes room for a record, and returns its timestamp.
    #[cold]
    #[inline(never)]
    fn prepare(&self, words: usize, weight: u64, purpose: Purpose) -> Option<u64> {
        if !self.writer.try_enter() {
            current::count(word::DROPPED_REENTRANT, weight);
            return None;
        }
        let _os_error = sys::SavedOsError::new();
        let time_ns = self.with_lease(|lease| self.prepare_ring(lease, words, purpose));
        if time_ns.is_none() {
            current::count(word::DROPPED_NO_RING, weight);
            let is_refused = matches!(self.ring_status.get(), RingStatus::Refused { .. });
            if is_refused && !self.is_counted_without_ring.replace(true) {
                current::count(word::THREADS_WITHOUT_RING, 1);
            }
            self.writer.leave_cold_path(false);
        }
        time_ns
    }

    fn prepare_ring(&self, lease: Lease, words: usize, purpose: Purpose) -> u64 {
        let mut now_ns = self.now_ns();
        self.held_ns.set((purpose == Purpose::End).then_some(now_ns));
        let is_lone = purpose == Purpose::Event && self.is_lone(now_ns);
        if is_lone {
            utc::log_step(lease.file_header(), now_ns, sys::monotonic_ns);
        } else if now_ns.saturating_sub(self.sampled_ns.get()) >= BASELINE_NS {
            self.sample(lease, now_ns);
            now_ns = self.now_ns();
        }
        if self.make_room(lease, words) {
            now_ns = self.now_ns();
        }
        if is_lone {
            // The next record may begin a span, and so must come this way for its sample.
            self.clock.expire();
        }
        self.held_ns.set(None);
        self.clock.stamp(now_ns)
    }

    /// Whether an event now needs no CPU sample, which would be most of its cost: no span has been
    /// open since the last sample, which is recent, and the event is not one of a burst.
    fn is_lone(&self, now_ns: u64) -> bool {
        let stack = self.writer.stack_state();
        stack.depth() == 0
            && stack.0 == self.sampled_stack.get()
            && now_ns.saturating_sub(self.clock.last_ns()) >= BASELINE_NS
            && now_ns.saturating_sub(self.sampled_ns.get()) < LONE_SAMPLE_NS
    }

    /// Opens the next block if this one has no room for `words`. Returns whether it did.
    fn make_room(&self, lease: Lease, words: usize) -> bool {
        let is_full = self.writer.slot(words).is_none();
        if is_full {
            // SAFETY: this is reached only through `prepare` and `with_busy_mark`, which took the
            // busy mark, so no `OpenRecord` exists. Every slot created since then has been dropped.
            unsafe { self.writer.next_block(self.stamp_now(), |words| lease.reserve(words)) };
        }
        is_full
    }

    fn now_ns(&self) -> u64 {
        self.held_ns.get().unwrap_or_else(|| self.clock.read(&SystemClocks))
    }

    fn stamp_now(&self) -> u64 {
        self.clock.stamp(self.now_ns())
    }

    /// Runs `action` on this thread's ring, if it has one or can get one.
    fn with_lease<R>(&self, action: impl FnOnce(Lease) -> R) -> Option<R> {
        let lease = self.lease()?;
        let result = action(lease);
        // ORDERING: pairs with a fork in a signal handler on this thread. If one came before this
        // point, the child may have renewed its anchor, and would stay on its parent's ring.
        compiler_fence(SeqCst);
        if !current::recorder().is_some_and(|recorder| lease.is_from(recorder)) {
            self.reset_ring_status();
        }
        Some(result)
    }

    /// Makes the next probe take the cold path, and claim a ring there.
    fn reset_ring_status(&self) {
        self.clock.expire();
        self.history.detach();
        self.ring_status.set(RingStatus::New);
    }

    /// This thread's ring, claimed now if it has none.
    fn lease(&self) -> Option<Lease> {
        match self.ring_status.get() {
            RingStatus::Writing(lease) => Some(lease),
            RingStatus::Refused { retry_ns } if sys::monotonic_ns() < retry_ns => None,
            RingStatus::Ended => None,
            RingStatus::New | RingStatus::Refused { .. } => {
                self.claim(current::recorder_or_restart()?)
            }
        }
    }

    fn claim(&self, recorder: &'static Recorder) -> Option<Lease> {
        let Some(lease) = Lease::claim(recorder) else {
            self.ring_status.set(RingStatus::Refused { retry_ns: sys::monotonic_ns() + RETRY_NS });
            return None;
        };
        self.ring_status.set(RingStatus::Writing(lease));
        self.writer.detach();
        sys::call_at_thread_exit::<EndOfThread>();
        let (progress, last_ns) = lease.previous_progress();
        self.clock.stamp(last_ns);
        // SAFETY: as in `make_room`.
        unsafe { self.writer.attach(lease.ring(), progress) };
        this_thread().history.attach(lease, sys::thread_id());
        self.announce(lease);
        if recorder.is_first_to_write() {
            self.write_lifecycle(lease, Lifecycle::RingStart, &[std::process::id().into()]);
            if let Some(parent) = recorder.forked_from {
                self.write_lifecycle(lease, Lifecycle::ForkChild, &[parent.into()]);
            }
        }
        self.write_lifecycle(lease, Lifecycle::DomainSpawn, &[sys::thread_id().into()]);
        Some(lease)
    }

    fn announce(&self, lease: Lease) {
        let owner = Owner { tid: sys::thread_id(), name: sys::thread_name() };
        // SAFETY: as in `make_room`.
        unsafe { self.writer.announce(owner, self.stamp_now(), |words| lease.reserve(words)) };
    }

    fn sample(&self, lease: Lease, now_ns: u64) {
        let last_record_ns = self.clock.last_ns();
        self.sampled_ns.set(now_ns);
        self.sampled_stack.set(self.writer.stack_state().0);
        self.samples.set(self.samples.get() + 1);
        // Check for a new thread name ever less often: threads that rename themselves do so early.
        if self.samples.get() > 1 && self.samples.get().is_power_of_two() {
            self.announce(lease);
        }
        let header = Header::new(ty::INTERNAL, internal::SAMPLE);
        let Some((cpu_ns, switches)) = sys::thread_usage() else { return };
        let [blocks, preemptions] = switches.unwrap_or_default();
        if let Some(lane) = self.history.lane() {
            let counters = CpuCounters { time_ns: now_ns, cpu_ns, blocks, preemptions };
            lane.sample(counters, last_record_ns);
        }
        let words = if switches.is_some() { 3 } else { 1 };
        self.write_uncounted(lease, header, &[cpu_ns, blocks, preemptions][..words]);
    }

    fn write_lifecycle(&self, lease: Lease, event: Lifecycle, payload: &[u64]) {
        self.write_uncounted(lease, Header::new(ty::LIFECYCLE, event.id()), payload);
    }

    fn write_uncounted(&self, lease: Lease, header: Header, payload: &[u64]) {
        let words = PREFIX_WORDS + payload.len();
        self.make_room(lease, words);
        if let Some(slot) = self.writer.slot(words) {
            slot.put_all(PREFIX_WORDS, payload);
            let time_ns = self.stamp_now();
            // A thread's first record in each millisecond follows a CPU sample or is a lone event.
            // Checking at both finds a step of UTC in time, at no cost to the hot path.
            utc::log_step(lease.file_header(), time_ns, sys::monotonic_ns);
            slot.commit(header, words, time_ns, false);
        }
    }

    /// Runs `action` with the busy mark set. Returns `None` if called from inside a probe.
    pub(super) fn with_busy_mark<R>(&self, action: impl FnOnce() -> Option<R>) -> Option<R> {
        if !self.writer.try_enter() {
            return None;
        }
        let _os_error = sys::SavedOsError::new();
        let result = action();
        self.writer.leave_cold_path(true);
        result
    }

    /// Writes a lifecycle record, regardless of the switches.
    pub(crate) fn lifecycle(&self, event: Lifecycle, payload: &[u64]) {
        self.with_busy_mark(|| {
            self.with_lease(|lease| self.write_lifecycle(lease, event, payload))
        });
    }

    /// The index of this thread's ring. Claims a ring if the thread has none.
    pub(crate) fn ring_index(&self) -> Option<usize> {
        self.with_busy_mark(|| self.with_lease(|lease| lease.index))
    }

    /// The current time, from the anchor if it is valid. Never renews it, so needs no busy mark.
    #[inline]
    pub(crate) fn peek_ns(&self) -> u64 {
        self.clock.scale(sys::ticks()).unwrap_or_else(sys::monotonic_ns)
    }

    #[cfg(feature = "tokio")]
    #[inline]
    pub(crate) fn last_record_ns(&self) -> u64 {
        self.clock.last_ns()
    }

    /// Resets the forking thread's state in the child. If the fork happened inside a probe, the
    /// thread first finishes that record, in memory that belongs to no file.
    pub(crate) fn forget_ring(&self) {
        self.with_busy_mark(|| Some(self.writer.detach()));
        self.reset_ring_status();
        self.is_counted_without_ring.set(false);
        self.sampled_ns.set(0);
    }
}

/// The callback that was passed to `flush_at_exit`.
pub(crate) static EXIT_FLUSH: OnceRef<'static, fn()> = OnceRef::new();

pub(crate) fn flush_before_exit() {
    if let Some(flush) = EXIT_FLUSH.get() {
        flush();
    }
}

pub(crate) struct EndOfThread;

impl sys::Callback for EndOfThread {
    fn call() {
        flush_before_exit();
        let thread = this_thread();
        thread.with_busy_mark(|| {
            let RingStatus::Writing(lease) = thread.ring_status.replace(RingStatus::Ended) else {
                return None;
            };
            thread.write_lifecycle(lease, Lifecycle::DomainTerminate, &[sys::thread_id().into()]);
            thread.history.lane().inspect(|lane| lane.return_all_notes());
            thread.history.detach();
            lease.release(thread.writer.detach(), thread.stamp_now());
            Some(())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::super::ring::{Progress, Ring, Writer};
    use crate::format::ring::{BLOCK_WORDS, HEADER_WORDS};

    #[test]
    fn the_limit_of_one_ring_gives_no_slot_in_the_next() {
        let words = |len| &*Vec::from_iter((0..len).map(|_| Default::default())).leak();
        let writer = Writer::new();
        let attach = |tail| {
            let header = words(HEADER_WORDS).try_into().unwrap();
            let progress = Progress { tail, ..Progress::default() };
            // SAFETY: no slot outlives its statement.
            unsafe { writer.attach(Ring { header, data: words(BLOCK_WORDS) }, progress) };
        };
        attach(9 * BLOCK_WORDS as u64 + 8);
        writer.leave_cold_path(true);
        writer.enter_slot(8).unwrap().abandon();
        attach(BLOCK_WORDS as u64 - 2);
        assert!(writer.enter_slot(8).is_none());
    }
}
