//! Panics, and the end of the process. Nothing is ever unmapped, so other threads may write on.

use std::panic::{self, PanicHookInfo};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use once_cell::sync::OnceCell;

use super::site::{EventId, Name, Site};
use super::thread::this_thread;
use super::{probes, startup};
use crate::format::catalog::EventKind;
use crate::format::file::{Ending, word};
use crate::payload::{self, EventPayload};
use crate::sys;
use crate::vocabulary::Lifecycle;

/// What a Rust program exits with when its main thread panics.
const PANIC_STATUS: u8 = 101;

pub(super) static PANIC: Site =
    Site::new(Name::Literal("rust.panic"), EventKind::Custom, Some(describe_panic), "", 0);
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

fn describe_panic(buffer: &mut [u8]) -> Option<usize> {
    let fields = [
        ("message", <&str>::TYPE),
        ("file", <&str>::TYPE),
        ("line", u32::TYPE),
        ("column", u32::TYPE),
    ];
    payload::describe_struct(buffer, "Panic", fields.into_iter())
}

/// Records panics ahead of the hook that the program has now. A closure that captures nothing is
/// boxed without allocating.
pub(super) fn install_panic_hook() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    static PREVIOUS: OnceCell<Hook> = OnceCell::new();
    // Changing the hook while panicking would panic.
    if std::thread::panicking() || INSTALLED.swap(true, Relaxed) {
        return;
    }
    PREVIOUS.get_or_init(panic::take_hook);
    panic::set_hook(Box::new(|info| {
        record_panic(info);
        if let Some(previous) = PREVIOUS.get() {
            previous(info);
        }
    }));
}

/// Ignores the filter, so that `-*,http.*` does not hide why a program died.
fn record_panic(info: &PanicHookInfo<'_>) {
    HAS_PANICKED.store(true, Relaxed);
    let recorder = startup::recorder().filter(|recorder| !recorder.is_paused());
    let Some((_, event)) = recorder.and_then(|recorder| PANIC.publish(recorder)) else { return };
    let owned = || info.payload().downcast_ref::<String>().map(String::as_str);
    let message =
        info.payload().downcast_ref::<&str>().copied().or_else(owned).unwrap_or("(not text)");
    let (file, line, column) =
        info.location().map_or(("", 0, 0), |at| (at.file(), at.line(), at.column()));
    let fields = (&message, (&file, (&line, (&column, ()))));
    payload::with_encoded_fields(&fields, |encoded| probes::custom(EventId(event), encoded));
}

pub(super) fn at_exit(status: Option<u8>) {
    // A child made by a raw system call ran no fork handler, and must leave the file alone.
    let Some(recorder) = startup::current().filter(|recorder| recorder.pid() == std::process::id())
    else {
        return;
    };
    #[cfg(feature = "alloc")]
    super::last_words::write();
    // Without the status, any panic may have been the cause.
    let panicked = std::thread::panicking()
        || status.map_or(HAS_PANICKED.load(Relaxed), |status| status == PANIC_STATUS);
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
    // ORDERING: pairs with the Acquire fence after a reader's load of it, so it sees the two above.
    header[word::ENDING].store(ending as u64, Release);
    if ending == Ending::Exited {
        recorder.remove_file();
    }
}
