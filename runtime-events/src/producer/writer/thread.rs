//! A thread's recording state: the hot way to open a record, and all that the cold way adds.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use once_cell::race::OnceRef;

use super::clock::{BASELINE_NS, Clock, SystemClocks};
use super::current;
use super::lease::Lease;
use super::ring::{Owner, Slot, Writer};
use crate::format::file::word;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::record::{Header, PREFIX_WORDS, internal, ty};
use crate::producer::file::recorder::Recorder;
use crate::sys;

/// How long a thread that got no ring waits before it asks again.
const RETRY_NS: u64 = 10_000_000;

thread_local! {
    // Constant and without a destructor, so it can be used at any point of a thread's life.
    static THREAD: ThreadState = const { ThreadState::new() };
}

#[derive(Clone, Copy)]
enum RingStatus {
    New,
    Writing(Lease),
    Refused { retry_ns: u64 },
    Ended,
}

/// When a record's time is read: so that the cold path's work lies outside the span.
#[derive(Clone, Copy)]
enum TimestampAt {
    BeforeWork,
    AfterWork,
}

pub(crate) struct ThreadState {
    pub(crate) writer: Writer,
    clock: Clock,
    /// Bytes that this thread has allocated, shifted as a span guard holds them.
    pub(crate) allocated: Cell<u64>,
    pub(crate) last_instance: Cell<u64>,
    /// Set while this thread starts the recorder, so that its own probes do not start another.
    pub(crate) is_starting: Cell<bool>,
    /// Keeps a signal handler's probe from waiting for a lock that the registration holds.
    pub(crate) has_begun_hooks: Cell<bool>,
    /// 0 until `thread_id` is first asked, and again after a fork.
    pub(crate) id: Cell<u32>,
    ring_status: Cell<RingStatus>,
    /// Whether a probe of this thread has found no ring. Lifecycle records do not count.
    has_gone_without: Cell<bool>,
    sampled_ns: Cell<u64>,
    samples: Cell<u64>,
    /// The time of an end that is being prepared. The records put in before it cannot be later.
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
        self.slot.commit_and_leave(header, words, self.time_ns);
    }

    #[inline(always)]
    pub(crate) fn abandon(self) {
        self.slot.abandon();
    }
}

/// A closure passed to `LocalKey::with` is not reliably inlined, which would cost the write path
/// its constant lengths.
#[inline(always)]
pub(crate) fn this_thread() -> &'static ThreadState {
    // SAFETY: the value has no destructor, so it lives as long as this thread, and `ThreadState` is not
    // `Sync`, so the reference cannot leave it.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

impl ThreadState {
    const fn new() -> Self {
        Self {
            writer: Writer::new(),
            clock: Clock::new(),
            allocated: Cell::new(0),
            last_instance: Cell::new(0),
            is_starting: Cell::new(false),
            has_begun_hooks: Cell::new(false),
            id: Cell::new(0),
            ring_status: Cell::new(RingStatus::New),
            has_gone_without: Cell::new(false),
            sampled_ns: Cell::new(0),
            samples: Cell::new(0),
            held_ns: Cell::new(None),
        }
    }

    /// Opens a record of up to `words`, if the block has room and the clock's anchor holds.
    ///
    /// Hot callers handle `None` by calling a function of their own that starts over with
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

    /// Opens a record of up to `words`. If it cannot be written, `weight` records count as dropped.
    #[inline(always)]
    pub(crate) fn open_slowly(&self, words: usize, weight: u64) -> Option<OpenRecord<'_>> {
        self.open_prepared(words, self.prepare(words, weight, TimestampAt::AfterWork)?)
    }

    #[inline(always)]
    fn open_prepared(&self, words: usize, time_ns: u64) -> Option<OpenRecord<'_>> {
        Some(OpenRecord { slot: self.writer.slot(words)?, time_ns })
    }

    /// Opens a record the quick way if it can be.
    #[inline(always)]
    pub(crate) fn open(&self, words: usize, weight: u64) -> Option<OpenRecord<'_>> {
        match self.open_quickly(words) {
            Some(open) => Some(open),
            None => self.open_slowly(words, weight),
        }
    }

    /// Like `open`, for the end of a span.
    #[inline(always)]
    pub(crate) fn open_end(&self, words: usize) -> Option<OpenRecord<'_>> {
        match self.open_quickly(words) {
            Some(open) => Some(open),
            None => self.open_prepared(words, self.prepare(words, 1, TimestampAt::BeforeWork)?),
        }
    }

    /// Sets the busy mark, makes room for a record, and returns its time.
    #[cold]
    #[inline(never)]
    fn prepare(&self, words: usize, weight: u64, timed: TimestampAt) -> Option<u64> {
        if !self.writer.try_enter() {
            current::count(word::DROPPED_REENTRANT, weight);
            return None;
        }
        let _os_error = sys::SavedOsError::new();
        let time_ns = self.with_lease(|lease| self.prepare_ring(lease, words, timed));
        if time_ns.is_none() {
            current::count(word::DROPPED_NO_RING, weight);
            let is_refused = matches!(self.ring_status.get(), RingStatus::Refused { .. });
            if is_refused && !self.has_gone_without.replace(true) {
                current::count(word::THREADS_WITHOUT_RING, 1);
            }
            self.writer.leave_cold_path(false);
        }
        time_ns
    }

    fn prepare_ring(&self, lease: Lease, words: usize, timed: TimestampAt) -> u64 {
        let mut now_ns = self.now_ns();
        self.held_ns.set(matches!(timed, TimestampAt::BeforeWork).then_some(now_ns));
        if now_ns.saturating_sub(self.sampled_ns.get()) >= BASELINE_NS {
            self.sample(lease, now_ns);
            now_ns = self.now_ns();
        }
        if self.make_room(lease, words) {
            now_ns = self.now_ns();
        }
        self.held_ns.set(None);
        self.clock.stamp(now_ns)
    }

    /// Opens the next block if this one has no room for `words`, and says whether it did.
    fn make_room(&self, lease: Lease, words: usize) -> bool {
        let is_full = self.writer.slot(words).is_none();
        if is_full {
            // SAFETY: only `prepare` and `exclusively` lead here, after taking the busy mark, which
            // an `OpenRecord` would have held. The slots made since then are gone.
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
        // ORDERING: pairs with a signal handler's fork, on this thread. One that came before this
        // point may have left the child to renew its anchor, and so to stay on its parent's ring.
        compiler_fence(SeqCst);
        if !current::recorder().is_some_and(|recorder| lease.is_from(recorder)) {
            self.start_over();
        }
        Some(result)
    }

    /// Makes the next probe take the cold path, and claim a ring there.
    fn start_over(&self) {
        self.clock.expire();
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
        let (progress, last_ns) = lease.handover();
        self.clock.stamp(last_ns);
        // SAFETY: as in `make_room`.
        unsafe { self.writer.attach(lease.ring(), progress) };
        self.announce(lease);
        if recorder.is_first_to_write() {
            self.note(lease, Lifecycle::RingStart, &[std::process::id().into()]);
            if let Some(parent) = recorder.forked_from {
                self.note(lease, Lifecycle::ForkChild, &[parent.into()]);
            }
        }
        self.note(lease, Lifecycle::DomainSpawn, &[sys::thread_id().into()]);
        Some(lease)
    }

    fn announce(&self, lease: Lease) {
        let owner = Owner { tid: sys::thread_id(), name: sys::thread_name() };
        // SAFETY: as in `make_room`.
        unsafe { self.writer.announce(owner, self.stamp_now(), |words| lease.reserve(words)) };
    }

    fn sample(&self, lease: Lease, now_ns: u64) {
        self.sampled_ns.set(now_ns);
        self.samples.set(self.samples.get() + 1);
        // Threads that rename themselves mostly do so early.
        if self.samples.get() > 1 && self.samples.get().is_power_of_two() {
            self.announce(lease);
        }
        let header = Header::new(ty::INTERNAL, internal::SAMPLE);
        match sys::thread_usage() {
            (cpu_ns, Some([voluntary, involuntary])) => {
                self.write_uncounted(lease, header, &[cpu_ns, voluntary, involuntary]);
            }
            (cpu_ns, None) => self.write_uncounted(lease, header, &[cpu_ns]),
        }
    }

    fn note(&self, lease: Lease, what: Lifecycle, payload: &[u64]) {
        self.write_uncounted(lease, Header::new(ty::LIFECYCLE, what.id()), payload);
    }

    fn write_uncounted(&self, lease: Lease, header: Header, payload: &[u64]) {
        let words = PREFIX_WORDS + payload.len();
        self.make_room(lease, words);
        if let Some(slot) = self.writer.slot(words) {
            slot.put_all(PREFIX_WORDS, payload);
            slot.commit(header, words, self.stamp_now(), false);
        }
    }

    /// Runs `action` under the busy mark, unless this is inside a probe.
    fn exclusively<R>(&self, action: impl FnOnce() -> Option<R>) -> Option<R> {
        if !self.writer.try_enter() {
            return None;
        }
        let _os_error = sys::SavedOsError::new();
        let result = action();
        self.writer.leave_cold_path(true);
        result
    }

    /// Writes a lifecycle record, whatever the switches say.
    pub(crate) fn lifecycle(&self, what: Lifecycle, payload: &[u64]) {
        self.exclusively(|| self.with_lease(|lease| self.note(lease, what, payload)));
    }

    /// The index of this thread's ring, claimed now if it has none, and its `tail`.
    pub(crate) fn position(&self) -> Option<(usize, u64)> {
        self.exclusively(|| self.with_lease(|lease| (lease.index, self.writer.tail())))
    }

    /// The time now, by the anchor if it holds. It does not renew it, so it needs no busy mark.
    #[inline]
    pub(crate) fn peek_ns(&self) -> u64 {
        self.clock.scale(sys::ticks()).unwrap_or_else(sys::monotonic_ns)
    }

    /// Makes the thread that forked a new one in the child. If it forked inside a probe, it
    /// finishes that record first, outside any file.
    pub(crate) fn forget_ring(&self) {
        self.exclusively(|| Some(self.writer.detach()));
        self.start_over();
        self.has_gone_without.set(false);
        self.sampled_ns.set(0);
    }
}

/// What `exit_flush::register` was given.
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
        thread.exclusively(|| {
            let RingStatus::Writing(lease) = thread.ring_status.replace(RingStatus::Ended) else {
                return None;
            };
            thread.note(lease, Lifecycle::DomainTerminate, &[sys::thread_id().into()]);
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
