//! Records panics from a panic hook, which then calls the program's own hook.
//!
//! A hook that the program sets later replaces ours, and an automatic start can happen at any
//! probe, even before the program sets its hook. So the first start from code chains ours again.

use std::cell::Cell;
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use once_cell::sync::OnceCell;

use super::startup;
use crate::format::catalog::EventKind;
use crate::payload::{EventPayload, Type, describe_struct, with_encoded_by};
use crate::producer::file::catalog::EventId;
use crate::producer::site::declaration::{Name, Site, SiteSchema};
use crate::producer::writer::events;

/// The two occasions for chaining the hook: an automatic start, and a start from code.
pub(crate) const AUTOMATIC_START: usize = 0;
pub(crate) const EXPLICIT_START: usize = 1;

const FIELDS: &[(&str, Type)] = &[
    ("message", <&str>::TYPE),
    ("file", <&str>::TYPE),
    ("line", u32::TYPE),
    ("column", u32::TYPE),
    // Innermost first, from inside the hook.
    #[cfg(native_frames)]
    ("frames", <&[u32]>::TYPE),
];

const SCHEMA: SiteSchema =
    SiteSchema::Described(|out| describe_struct(out, "Panic", FIELDS.iter().copied()));
pub(crate) static PANIC: Site =
    Site::new(Name::Literal("rust.panic"), EventKind::Custom, SCHEMA, "", 0);
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set while our outer hook calls the next one, so that our inner hook does not record again.
    static IS_RECORDED: Cell<bool> = const { Cell::new(false) };
}

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

pub(crate) fn has_panicked() -> bool {
    HAS_PANICKED.load(Relaxed)
}

/// Installs our hook before the current one. Boxing a closure with no captures does not allocate.
pub(crate) fn chain_hook<const OCCASION: usize>() {
    static IS_CHAINING: AtomicBool = AtomicBool::new(false);
    static PREVIOUS: [OnceCell<Hook>; 2] = [const { OnceCell::new() }; 2];
    let is_due = || PREVIOUS[OCCASION].get().is_none();
    // Setting a hook during a panic would panic, and racing threads would lose the program's hook.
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
#[inline(never)]
fn record_panic(info: &PanicHookInfo<'_>) {
    HAS_PANICKED.store(true, Relaxed);
    let recorder = startup::recorder().filter(|recorder| !recorder.is_paused());
    let Some((_, event)) = recorder.and_then(|recorder| PANIC.publish(recorder)) else { return };
    let owned = || info.payload().downcast_ref::<String>().map(String::as_str);
    let message =
        info.payload().downcast_ref::<&str>().copied().or_else(owned).unwrap_or("(not text)");
    let (file, line, column) =
        info.location().map_or(("", 0, 0), |at| (at.file(), at.line(), at.column()));
    #[cfg(native_frames)]
    let mut frames = [0; crate::sys::MAX_PANIC_FRAMES];
    #[cfg(native_frames)]
    let depth = crate::sys::native_frames(1, &mut frames);
    with_encoded_by(
        |out| {
            message.encode(out);
            file.encode(out);
            line.encode(out);
            column.encode(out);
            #[cfg(native_frames)]
            (&frames[..depth]).encode(out);
        },
        |encoded| events::custom(EventId(event), encoded),
    );
}
