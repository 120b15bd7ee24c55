//! Handles `fork`. The child releases its parent's file immediately, and creates its own only at
//! its first probe, so a fork followed by an exec leaves no file behind.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use crate::format::ocaml_ids::Lifecycle;
use crate::producer::file::recorder::{Inherited, Recorder};
use crate::producer::file::settings::Settings;
use crate::producer::writer::current;
use crate::producer::writer::thread::this_thread;
use crate::sys;

// These statics change only in a newly forked child, which has a single thread.
/// Null, or the leaked recorder of the nearest ancestor that had one.
static PARENT_RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(ptr::null_mut());
static OWN_PID: AtomicU32 = AtomicU32::new(0);
/// Saved at the fork, because a daemon's parent has exited by the time of the first probe.
static PARENT_PID: AtomicU32 = AtomicU32::new(0);
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);

pub(crate) fn in_parent() {
    if current::recorder().is_some() {
        // The payload is 0 because a fork handler is not given the child's pid.
        this_thread().lifecycle(Lifecycle::ForkParent, &[0]);
    }
}

pub(crate) fn in_child(parent: Option<&'static Recorder>) {
    this_thread().id.set(0);
    let inherited_pid = OWN_PID.swap(std::process::id(), Relaxed);
    PARENT_PID.store(parent.map_or(inherited_pid, |parent| parent.pid), Relaxed);
    let Some(recorder) = parent else { return };
    let _os_error = sys::SavedOsError::new();
    WAS_PAUSED.store(recorder.is_paused(), Relaxed);
    PARENT_RECORDER.store(ptr::from_ref(recorder).cast_mut(), Relaxed);
    current::FORKED_NS.store(sys::monotonic_ns(), Relaxed);
    // Every switch then reads as unbound, so each site binds to the child's file at its next probe.
    recorder.disown();
    this_thread().forget_ring();
}

/// The settings and state that this process inherits, if it was forked from a recording process.
pub(crate) fn inheritance() -> Option<(Settings<'static>, Inherited)> {
    // SAFETY: the pointer is null or came from a `&'static Recorder`.
    let parent = unsafe { PARENT_RECORDER.load(Relaxed).as_ref() }?;
    let forked_from = Some(PARENT_PID.load(Relaxed));
    Some((parent.settings, Inherited { forked_from, is_paused: WAS_PAUSED.load(Relaxed) }))
}
