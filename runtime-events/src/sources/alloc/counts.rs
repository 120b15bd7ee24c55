//! Each thread counts on its own, and now and then adds its counts to the process's.
//!
//! Nothing here allocates or takes a lock, and all of it works at any point of a thread's life.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Large, LiveBytes, SIZE_CLASSES, Totals};
use crate::producer::{count_allocated, exit_flush, now_ns};

const LARGE_BYTES: u64 = 1 << 20;
/// A thread hands in its counts once its calls have used this up. A large allocation always does.
const CREDIT: i64 = LARGE_BYTES as i64;
/// What a call costs besides its bytes.
const CALL_COST: u64 = 1024;
const INTERVAL_NS: u64 = 100_000_000;
const LARGE_PER_INTERVAL: u32 = 64;
/// How often an ending thread records the totals again because others ended meanwhile.
const LAST_REPORTS: usize = 8;

/// Indexes of the counts that follow those of the size classes.
const ALLOCATED_BYTES: usize = SIZE_CLASSES;
const FREED_BYTES: usize = SIZE_CLASSES + 1;
const FREES: usize = SIZE_CLASSES + 2;
const COUNTS: usize = SIZE_CLASSES + 3;

// ORDERING: SeqCst throughout, in `hand_in`, `totals` and `end_thread`, so that of two threads that
// end together at least one sees the counts of both.
static PROCESS: [AtomicU64; COUNTS] = [const { AtomicU64::new(0) }; COUNTS];
static THREADS_ENDED: AtomicU64 = AtomicU64::new(0);
static NEXT_REPORT_NS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    New,
    Counting,
    /// It has no ring any more, and gets no credit, so whatever it still frees is handed in at once.
    Ended,
}

struct Thread {
    counts: [Cell<u64>; COUNTS],
    credit: Cell<i64>,
    stage: Cell<Stage>,
    large_until_ns: Cell<u64>,
    large_left: Cell<u32>,
}

thread_local! {
    // Constant and without a destructor.
    static THREAD: Thread = const {
        Thread {
            counts: [const { Cell::new(0) }; COUNTS],
            credit: Cell::new(0),
            stage: Cell::new(Stage::New),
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
        settle(bytes);
    }
}

#[inline(always)]
pub(super) fn freed(bytes: u64) {
    if THREAD.with(|thread| thread.count(FREES, FREED_BYTES, bytes)) {
        settle(0);
    }
}

/// Hands in this thread's counts after a call that allocated so many bytes, and records what is due.
#[cold]
#[inline(never)]
fn settle(allocated_bytes: u64) {
    THREAD.with(|thread| {
        thread.hand_in();
        if thread.stage.get() == Stage::Ended {
            return thread.credit.set(0);
        }
        thread.credit.set(CREDIT);
        if thread.stage.replace(Stage::Counting) == Stage::New {
            exit_flush::register(&(end_thread as fn()));
        }
        if allocated_bytes >= LARGE_BYTES && Large::enabled() && thread.may_record_large() {
            Large(allocated_bytes).emit();
        }
        if is_reported() && claim_report() {
            report(&totals());
        }
    });
}

fn end_thread() {
    THREAD.with(|thread| {
        thread.credit.set(0);
        if thread.stage.replace(Stage::Ended) != Stage::Counting {
            return;
        }
        thread.hand_in();
        THREADS_ENDED.fetch_add(1, SeqCst);
        // So that the latest record is complete, even if a slower thread wrote it. Threads that
        // still run have their own last report to come.
        for _ in 0..LAST_REPORTS {
            let ended = THREADS_ENDED.load(SeqCst);
            report(&totals());
            if THREADS_ENDED.load(SeqCst) == ended {
                break;
            }
        }
    });
}

impl Thread {
    /// Counts one call, and says whether the credit is used up.
    #[inline(always)]
    fn count(&self, calls_at: usize, bytes_at: usize, bytes: u64) -> bool {
        for (cell, amount) in [(&self.counts[calls_at], 1), (&self.counts[bytes_at], bytes)] {
            cell.set(cell.get().wrapping_add(amount));
        }
        self.credit.set(self.credit.get().wrapping_sub_unsigned(bytes + CALL_COST));
        self.credit.get() < 0
    }

    fn hand_in(&self) {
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

fn is_reported() -> bool {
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
    // One thread may have handed in a free while another still holds back its allocation.
    LiveBytes(totals.allocated_bytes.saturating_sub(totals.freed_bytes)).emit();
}
