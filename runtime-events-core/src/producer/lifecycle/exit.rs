//! Handles process exit and plugin unload. Nothing is unmapped, so other threads can keep writing.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{panics, startup};
use crate::format::file::{Ending, word};
use crate::format::ocaml_ids::Lifecycle;
use crate::producer::writer::current;
use crate::producer::writer::thread::{self, this_thread};
use crate::sys::{self, Exit};

/// The exit status of a Rust program whose main thread panicked.
const PANIC_STATUS: u8 = 101;

pub(crate) fn at_exit(exit: Exit) {
    // A child forked by a raw system call ran no fork handler, and must not touch this file.
    let pid = std::process::id();
    let Some(recorder) = current::recorder().filter(|recorder| recorder.pid == pid) else { return };
    // The program's handler for a crash has called `exit`, which does not make this a clean end.
    #[cfg(native_frames)]
    if super::crash::is_in_handler() {
        return;
    }
    thread::flush_before_exit();
    let (status, panicked) = match exit {
        Exit::Unload => (None, false),
        Exit::Process(Some(status)) => (Some(status), status == PANIC_STATUS),
        // The exit status is unknown, so any earlier panic may have caused the exit.
        Exit::Process(None) => (None, panics::has_panicked()),
    };
    let panicked = panicked || std::thread::panicking();
    let ending = match (panicked, recorder.settings.preserve) {
        (true, _) => Ending::Panicked,
        (false, true) => Ending::Preserved,
        (false, false) => Ending::Exited,
    };
    if !panicked {
        this_thread().lifecycle(Lifecycle::RingStop, &[]);
    }
    let header = recorder.header();
    header[word::EXIT_STATUS].store(status.map_or(0, |status| u64::from(status) + 1), Relaxed);
    header[word::END_NS].store(sys::monotonic_ns(), Relaxed);
    // ORDERING: pairs with the Acquire fence after a reader's load of this word, so that the reader
    // sees the two stores above.
    header[word::ENDING].store(ending as u64, Release);
    if sys::DO_THREADS_RUN_AT_EXIT {
        startup::wait_until_named(recorder);
    }
    if ending == Ending::Exited {
        recorder.remove_file();
    }
    // The process keeps running, and must not hold the storage and the lock forever.
    if exit == Exit::Unload {
        recorder.storage.disown(usize::MAX);
    }
}

/// Calls `flush` when this thread exits, possibly twice, and on the thread that exits the process.
/// The thread still has its ring then, so the allocator source can record its final counts.
///
/// This avoids a thread-local destructor, because registering one may allocate.
#[cfg(feature = "alloc")]
pub(crate) fn flush_at_exit(flush: &'static fn()) {
    let _os_error = sys::SavedOsError::new();
    let _ = thread::EXIT_FLUSH.set(flush);
    // The exit hook cancels the callback below if this library is unloaded.
    startup::install_process_hooks();
    sys::call_at_thread_exit::<thread::EndOfThread>();
}
