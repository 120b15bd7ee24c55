//! What a fork does to the recorder. The child lets go of its parent's file at once, and makes its
//! own only at its first probe, so a fork that is followed by an exec leaves nothing behind.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use crate::format::ocaml_ids::Lifecycle;
use crate::producer::file::recorder::{Inherited, Recorder};
use crate::producer::file::settings::Settings;
use crate::producer::writer::current;
use crate::producer::writer::thread::this_thread;
use crate::sys;

// These change only in a new child, which has one thread.
/// Null, or the leaked recorder of the nearest ancestor that had one.
static PARENTS: AtomicPtr<Recorder> = AtomicPtr::new(ptr::null_mut());
static OWN_PID: AtomicU32 = AtomicU32::new(0);
/// Asking the system later would not do: a daemon's parent is gone by then.
static PARENT_PID: AtomicU32 = AtomicU32::new(0);
static WAS_PAUSED: AtomicBool = AtomicBool::new(false);

pub(crate) fn in_parent() {
    if current::recorder().is_some() {
        // The C library does not tell a fork handler the child's pid.
        this_thread().lifecycle(Lifecycle::ForkParent, &[0]);
    }
}

pub(crate) fn in_child(parents: Option<&'static Recorder>) {
    this_thread().id.set(0);
    let inherited_pid = OWN_PID.swap(std::process::id(), Relaxed);
    PARENT_PID.store(parents.map_or(inherited_pid, Recorder::pid), Relaxed);
    let Some(recorder) = parents else { return };
    let _os_error = sys::SavedOsError::new();
    WAS_PAUSED.store(recorder.is_paused(), Relaxed);
    PARENTS.store(ptr::from_ref(recorder).cast_mut(), Relaxed);
    current::FORKED_NS.store(sys::monotonic_ns(), Relaxed);
    // Every switch now reads as unbound, so each site looks for the child's file when it next fires.
    recorder.disown();
    this_thread().forget_ring();
}

/// What this process starts with, if it was forked from one that recorded.
pub(crate) fn inheritance() -> Option<(Settings<'static>, Inherited)> {
    // SAFETY: the pointer is null or came from a `&'static Recorder`.
    let parents = unsafe { PARENTS.load(Relaxed).as_ref() }?;
    Some((
        parents.settings,
        Inherited {
            forked_from: Some(PARENT_PID.load(Relaxed)),
            is_paused: WAS_PAUSED.load(Relaxed),
        },
    ))
}
