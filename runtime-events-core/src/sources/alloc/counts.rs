//! Each thread counts locally, and periodically flushes its counts to the process-wide totals.
//!
//! Nothing here allocates or locks, and it all works at any point in a thread's life.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Large, LiveBytes, SIZE_CLASSES, Totals};
use crate::producer::{count_allocated, flush_at_exit, now_ns};

const LARGE_BYTES: u64 = 1 << 20;
/// A thread flushes once its calls have used up this budget. One large allocation always does.
const BUDGET: i64 = LARGE_BYTES as i64;
/// The budget that each call uses, in addition to its bytes.
const CALL_COST: u64 = 1024;
const INTERVAL_NS: u64 = 100_000_000;
const LARGE_PER_INTERVAL: u32 = 64;
/// How many times an exiting thread may record the totals, if other threads keep exiting meanwhile.
const MAX_EXIT_REPORTS: usize = 8;

/// Indexes of the counts that follow those of the size classes.
const ALLOCATED_BYTES: usize = SIZE_CLASSES;
const FREED_BYTES: usize = SIZE_CLASSES + 1;
const FREES: usize = SIZE_CLASSES + 2;
const COUNTS: usize = SIZE_CLASSES + 3;

// ORDERING: SeqCst throughout `flush`, `totals` and `end_thread`, so that if two threads exit
// together, at least one sees the counts of both.
static PROCESS: [AtomicU64; COUNTS] = [const { AtomicU64::new(0) }; COUNTS];
static THREADS_ENDED: AtomicU64 = AtomicU64::new(0);
static NEXT_REPORT_NS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
enum ThreadStage {
    New,
    Counting,
    /// The thread has no ring any more. It gets no budget, so later calls are flushed immediately.
    Ended,
}

struct ThreadCounts {
    counts: [Cell<u64>; COUNTS],
    budget: Cell<i64>,
    stage: Cell<ThreadStage>,
    large_until_ns: Cell<u64>,
    large_left: Cell<u32>,
}

thread_local! {
    // Const-initialised and without a destructor, so that access never allocates or fails.
    static THREAD: ThreadCounts = const {
        ThreadCounts {
            counts: [const { Cell::new(0) }; COUNTS],
            budget: Cell::new(0),
            stage: Cell::new(ThreadStage::New),
            large_until_ns: Cell::new(0),
            large_left: Cell::new(0),
        }
    };
}

#[inline(always)]
pub(super) fn allocated(bytes: u64) {
    count_allocated(bytes);
    let class = ((bytes | 1).ilog2() as usize).min(SIZE_CLASSES - 1);
    if THREAD.with(|thread| thread.count(class, ALLOCATED_BYTES, bytes)) {
        flush_and_report(bytes);
    }
}

#[inline(always)]
pub(super) fn freed(bytes: u64) {
    if THREAD.with(|thread| thread.count(FREES, FREED_BYTES, bytes)) {
        flush_and_report(0);
    }
}

/// Flushes this thread's counts and emits what is due. `allocated_bytes` is the current call's.
#[cold]
#[inline(never)]
fn flush_and_report(allocated_bytes: u64) {
    THREAD.with(|thread| {
        thread.flush();
        if thread.stage.get() == ThreadStage::Ended {
            return thread.budget.set(0);
        }
        thread.budget.set(BUDGET);
        if thread.stage.replace(ThreadStage::Counting) == ThreadStage::New {
            flush_at_exit(&(end_thread as fn()));
        }
        if allocated_bytes >= LARGE_BYTES && Large::enabled() && thread.may_record_large() {
            Large(allocated_bytes).emit();
        }
        if reports_enabled() && claim_report() {
            report(&totals());
        }
    });
}

fn end_thread() {
    THREAD.with(|thread| {
        thread.budget.set(0);
        if thread.stage.replace(ThreadStage::Ended) != ThreadStage::Counting {
            return;
        }
        thread.flush();
        THREADS_ENDED.fetch_add(1, SeqCst);
        // Repeat until no other thread has exited, so that the latest record is complete even if a
        // slower thread wrote it. Threads that are still running will report when they exit.
        for _ in 0..MAX_EXIT_REPORTS {
            let ended = THREADS_ENDED.load(SeqCst);
            report(&totals());
            if THREADS_ENDED.load(SeqCst) == ended {
                break;
            }
        }
    });
}

impl ThreadCounts {
    /// Counts one call, and returns whether the budget is used up.
    #[inline(always)]
    fn count(&self, calls_at: usize, bytes_at: usize, bytes: u64) -> bool {
        for (cell, amount) in [(&self.counts[calls_at], 1), (&self.counts[bytes_at], bytes)] {
            cell.set(cell.get().wrapping_add(amount));
        }
        self.budget.set(self.budget.get().wrapping_sub_unsigned(bytes + CALL_COST));
        self.budget.get() < 0
    }

    fn flush(&self) {
        for (ours, shared) in self.counts.iter().zip(&PROCESS).filter(|(ours, _)| ours.get() != 0) {
            shared.fetch_add(ours.take(), SeqCst);
        }
    }

    fn may_record_large(&self) -> bool {
        let now_ns = now_ns();
        if now_ns >= self.large_until_ns.get() {
            self.large_until_ns.set(now_ns + INTERVAL_NS);
            self.large_left.set(LARGE_PER_INTERVAL);
        }
        self.large_left.replace(self.large_left.get().saturating_sub(1)) > 0
    }
}

fn reports_enabled() -> bool {
    Totals::enabled() || LiveBytes::enabled()
}

/// True for one caller in each interval.
fn claim_report() -> bool {
    let now_ns = now_ns();
    let advance = |due_ns| (now_ns >= due_ns).then_some(now_ns + INTERVAL_NS);
    NEXT_REPORT_NS.fetch_update(Relaxed, Relaxed, advance).is_ok()
}

fn totals() -> Totals {
    let [sizes @ .., allocated_bytes, freed_bytes, frees] =
        PROCESS.each_ref().map(|count| count.load(SeqCst));
    let allocations = sizes.iter().copied().fold(0, u64::wrapping_add);
    Totals { allocations, frees, allocated_bytes, freed_bytes, sizes }
}

fn report(totals: &Totals) {
    totals.emit();
    // One thread may have flushed a free before another has flushed the allocation.
    LiveBytes(totals.allocated_bytes.saturating_sub(totals.freed_bytes)).emit();
}
