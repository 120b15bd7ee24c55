//! Pauses, resumes and queries this process's recorder.

use std::fs::File;
use std::path::PathBuf;

use super::startup;
use crate::format::file::word;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::switch;
use crate::producer::writer::thread::this_thread;

/// Stops all probes until [`resume`]. Spans that are open still record their ends.
///
/// Does nothing unless recording has started.
pub fn pause() {
    set_paused(true, Lifecycle::RingPause);
}

/// Undoes [`pause`] or `rte pause`. Disabled events stay disabled.
pub fn resume() {
    set_paused(false, Lifecycle::RingResume);
}

fn set_paused(paused: bool, event: Lifecycle) {
    let Some(recorder) = startup::recorder() else { return };
    if switch::set_paused(&recorder.header()[word::PAUSED], recorder.storage.switches(), paused) {
        this_thread().lifecycle(event, &[0]);
    }
}

/// Whether recording has started and is not paused.
#[must_use]
pub fn is_active() -> bool {
    startup::recorder().is_some_and(|recorder| !recorder.is_paused())
}

/// The path of this process's ring file, once recording has started.
///
/// In a program started by [`Cursor::launch`](crate::Cursor::launch), the path soon names no file,
/// because the launcher unlinks the file once it has opened it. To read this process's records, use
/// [`Cursor::current`](crate::Cursor::current).
#[must_use]
pub fn path() -> Option<PathBuf> {
    startup::recorder().map(|recorder| startup::wait_until_named(recorder).path())
}

/// The ring file's path, and a descriptor for it that does not share its lock.
pub(crate) fn current_file() -> Option<(PathBuf, File)> {
    let recorder = startup::wait_until_named(startup::recorder()?);
    Some((recorder.path(), recorder.reopen()?))
}

pub(crate) fn own_ring_index() -> Option<usize> {
    this_thread().ring_index()
}
