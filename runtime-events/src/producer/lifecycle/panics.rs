//! Records panics, from a hook that goes on to call the program's own.
//!
//! A hook that the program sets later replaces ours. So that a start from the environment, which
//! comes at any probe, is no worse than one from code, each chains the hook once.

use std::cell::Cell;
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use once_cell::sync::OnceCell;

use super::startup;
use crate::format::catalog::EventKind;
use crate::payload::{self, EventPayload};
use crate::producer::file::catalog::EventId;
use crate::producer::site::declaration::{Name, Site};
use crate::producer::writer::events;

/// The occasions on which the hook is chained.
pub(crate) const BY_PROBE: usize = 0;
pub(crate) const BY_CALL: usize = 1;

pub(crate) static PANIC: Site =
    Site::new(Name::Literal("rust.panic"), EventKind::Custom, Some(describe_panic), "", 0);
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set while the outer of our two hooks calls the next, so that the inner records nothing.
    static IS_RECORDED: Cell<bool> = const { Cell::new(false) };
}

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

pub(crate) fn has_panicked() -> bool {
    HAS_PANICKED.load(Relaxed)
}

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
pub(crate) fn chain_hook<const OCCASION: usize>() {
    static IS_CHAINING: AtomicBool = AtomicBool::new(false);
    static PREVIOUS: [OnceCell<Hook>; 2] = [const { OnceCell::new() }; 2];
    let is_due = || PREVIOUS[OCCASION].get().is_none();
    // Changing the hook while panicking would panic, and two threads at once would lose the program's.
    // ORDERING: the swap pairs with the store below.
    if !is_due() || std::thread::panicking() || IS_CHAINING.swap(true, Acquire) {
        return;
    }
    if is_due() {
        PREVIOUS[OCCASION].get_or_init(panic::take_hook);
        panic::set_hook(Box::new(|info| {
            let was_recorded = IS_RECORDED.replace(true);
            if !was_recorded {
                record_panic(info);
            }
            if let Some(previous) = PREVIOUS[OCCASION].get() {
                previous(info);
            }
            IS_RECORDED.set(was_recorded);
        }));
    }
    // ORDERING: pairs with the swap above.
    IS_CHAINING.store(false, Release);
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
    payload::with_encoded_fields(&fields, |encoded| events::custom(EventId(event), encoded));
}
