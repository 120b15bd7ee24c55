//! Workers' idle time, and the runtime's metrics.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio::runtime::{Builder, Handle};

use super::{AliveTasks, GlobalQueueDepth, Park, Workers};
use crate::SpanGuard;
use crate::producer::{IS_COMPILED_IN, Suspension, note_suspension, now_ns};

const METRICS_INTERVAL_NS: u64 = 50_000_000;

thread_local! {
    static PARKED: Cell<Option<SpanGuard>> = const { Cell::new(None) };
    static METRICS_DUE_NS: Cell<u64> = const { Cell::new(0) };
}

/// Makes the runtime record each [`Park`] of a worker, and its metrics as counters.
///
/// Each worker records the metrics at most every 50 ms, when it parks or when it polls a task
/// started by [`spawn`](super::spawn).
///
/// This replaces the builder's `on_thread_park` and `on_thread_unpark` callbacks.
pub fn instrument(builder: &mut Builder) -> &mut Builder {
    static RUNTIMES: AtomicU32 = AtomicU32::new(0);
    if !IS_COMPILED_IN {
        return builder;
    }
    let park = Park { runtime: RUNTIMES.fetch_add(1, Relaxed) };
    // `try_with`, because the runtime may be run from the destructor of another thread-local.
    builder
        .on_thread_park(move || {
            note_suspension(Suspension::AllTasks);
            record_metrics_if_due(now_ns());
            let _ = PARKED.try_with(|parked| parked.set(Some(park.enter())));
        })
        .on_thread_unpark(|| drop(PARKED.try_with(Cell::take)))
}

#[inline]
pub(super) fn record_metrics_if_due(time_ns: u64) {
    if time_ns >= METRICS_DUE_NS.get() && crate::is_active() {
        record_metrics();
    }
}

#[cold]
fn record_metrics() {
    METRICS_DUE_NS.set(now_ns() + METRICS_INTERVAL_NS);
    let Ok(runtime) = Handle::try_current() else { return };
    let metrics = runtime.metrics();
    Workers(metrics.num_workers() as u64).emit();
    AliveTasks(metrics.num_alive_tasks() as u64).emit();
    GlobalQueueDepth(metrics.global_queue_depth() as u64).emit();
    #[cfg(target_has_atomic = "64")]
    {
        let workers = || 0..metrics.num_workers();
        let busy_ns = |worker| metrics.worker_total_busy_duration(worker).as_nanos() as u64;
        super::BusyNs(workers().map(busy_ns).sum()).emit();
        super::Parks(workers().map(|worker| metrics.worker_park_count(worker)).sum()).emit();
    }
}
