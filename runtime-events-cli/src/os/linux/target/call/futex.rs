//! Tells what a futex is. Locks, condition variables, channels and parked threads all wait in the
//! same call, so only the functions that made it can tell.

use std::sync::Arc;

use runtime_events::tools::{Code, NativeFrame};
use runtime_events_analysis::native::Place;

use super::super::maps::Maps;
use super::Object;

/// The starts of function names, for each kind.
const WAITERS: &[(&str, &[&str])] = &[
    (
        "lock",
        &[
            "std::sys::sync::mutex::",
            "std::sys::sync::rwlock::",
            "std::sys::locks::futex_mutex::",
            "std::sys::locks::futex_rwlock::",
            "parking_lot::raw_mutex::",
            "parking_lot::raw_rwlock::",
            "lll_lock_wait",
            "lll_mutex_lock",
            "pthread_mutex_",
            "pthread_rwlock_",
        ],
    ),
    (
        "condition variable",
        &[
            "std::sys::sync::condvar::",
            "std::sync::condvar::",
            "std::sync::poison::condvar::",
            "parking_lot::condvar::",
            "pthread_cond_",
        ],
    ),
    ("channel", &["std::sync::mpmc::", "std::sync::mpsc::", "crossbeam_channel::"]),
    ("semaphore", &["sem_wait", "sem_timedwait", "sem_clockwait", "new_sem_wait"]),
    ("thread", &["pthread_join", "pthread_clockjoin", "pthread_timedjoin"]),
];
/// Functions that wait on behalf of any of those.
const HELPERS: &[&str] = &["parking_lot_core::"];

pub(super) fn object(
    arguments: [u64; 6],
    frames: &[Arc<NativeFrame>],
    maps: &Maps,
) -> Option<Object> {
    match (kind(frames), maps.static_at(arguments[0])) {
        (Some(kind @ ("lock" | "condition variable")), Some(name)) => Some((kind, name)),
        (Some(kind), _) => Some((kind, String::new())),
        (None, Some(name)) => Some(("static", name)),
        (None, None) => None,
    }
}

/// The innermost waiter decides, since a condition variable also takes its lock again.
fn kind(frames: &[Arc<NativeFrame>]) -> Option<&'static str> {
    for frame in frames {
        let place = Place::of(frame);
        let path = place.path().trim_start_matches("__GI_").trim_start_matches('_');
        let is_any = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
        if let Some((kind, _)) = WAITERS.iter().find(|(_, starts)| is_any(starts)) {
            return Some(kind);
        }
        let is_joining = path.starts_with("std::sys::") && path.ends_with("Thread::join");
        if is_joining {
            return Some("thread");
        }
        // What is further out did not make this call.
        if frame.code != Code::Standard && !is_any(HELPERS) || path.starts_with("(signal") {
            break;
        }
    }
    None
}
