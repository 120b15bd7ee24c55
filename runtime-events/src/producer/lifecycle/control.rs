//! Asking about, and pausing, this process's own recorder.

use std::fs::File;
use std::path::PathBuf;

use super::startup;
use crate::format::file::word;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::switch;
use crate::producer::file::recorder::Recorder;
use crate::producer::writer::thread::this_thread;

/// Stops all probes until [`resume`]. Spans that are open still record their ends.
///
/// It does nothing unless recording has started.
pub fn pause() {
    set_paused(true, Lifecycle::RingPause);
}

/// Undoes [`pause`], or `rte pause`. Events that are switched off stay so.
pub fn resume() {
    set_paused(false, Lifecycle::RingResume);
}

fn set_paused(paused: bool, what: Lifecycle) {
    let Some(recorder) = startup::recorder() else { return };
    if switch::set_paused(&recorder.header()[word::PAUSED], recorder.storage.switches(), paused) {
        this_thread().lifecycle(what, &[0]);
    }
}

/// Whether recording has started and is not paused.
#[must_use]
pub fn is_active() -> bool {
    startup::recorder().is_some_and(|recorder| !recorder.is_paused())
}

/// The path of this process's ring file, once recording has started.
#[must_use]
pub fn path() -> Option<PathBuf> {
    named_recorder().map(Recorder::path)
}

/// The path, and a descriptor of the file that does not share its lock.
pub(crate) fn current_file() -> Option<(PathBuf, File)> {
    named_recorder().and_then(|recorder| Some((recorder.path(), recorder.reopen()?)))
}

fn named_recorder() -> Option<&'static Recorder> {
    startup::recorder().map(startup::named)
}

/// The index of this thread's ring, claimed now if it has none, and its `tail`.
pub(crate) fn ring_position() -> Option<(usize, u64)> {
    this_thread().position()
}
