//! Writes a fatal signal to the file's crash area. That needs no ring, so it works on any thread,
//! inside a probe, and whatever the filter and the pause flag say.
//!
//! The area holds one signal. It is written before the program's own handler runs, which may never
//! return, and erased if that handler recovers. The frames come last, since taking them may fail.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::startup;
use crate::format::file::crash;
use crate::producer::file::recorder::Recorder;
use crate::producer::file::storage::write_text;
use crate::producer::writer::current;
use crate::sys::{self, Fault, Stage};

/// For this long, a signal in the area is taken to be still on its way to ending the process.
const FRESH_NS: u64 = 200_000_000;

/// When the area was last written to.
static WRITTEN_NS: AtomicU64 = AtomicU64::new(0);
/// The instruction that the signal in the area interrupted.
static WRITTEN_AT: AtomicU64 = AtomicU64::new(0);

pub(crate) fn record_crashes() {
    sys::catch_fatal_signals(witness);
}

/// A child forked by a raw system call ran no fork handler, and must not touch its parent's file.
fn area(recorder: Option<&'static Recorder>) -> Option<&'static [AtomicU64]> {
    recorder.filter(|recorder| recorder.pid == std::process::id())?.crash_area()
}

/// The signal in the area, if this thread got it.
fn own_signal(area: &[AtomicU64]) -> Option<c_int> {
    let is_own = area[crash::STATE].load(Relaxed) != crash::NONE
        && area[crash::THREAD].load(Relaxed) == u64::from(sys::thread_id());
    is_own
        .then(|| area[crash::SIGNAL].load(Relaxed) as c_int)
        .filter(|signal| (1..64).contains(signal))
}

/// Whether this thread is inside the program's handler for a fatal signal.
pub(super) fn is_in_handler() -> bool {
    area(current::recorder()).and_then(own_signal).is_some_and(sys::is_handling)
}

fn witness(fault: &Fault, stage: Stage) -> bool {
    // A forked child that has had no probe gets its file here.
    let Some(area) = area(startup::recorder()) else { return true };
    let (state, own) = (area[crash::STATE].load(Relaxed), own_signal(area));
    let is_fresh = sys::monotonic_ns().saturating_sub(WRITTEN_NS.load(Relaxed)) < FRESH_NS;
    // A handler that aborts is not the cause.
    let follows_own =
        own.is_some_and(|signal| signal != fault.signal && fault.interrupts_handler_of(signal));
    let is_same = own == Some(fault.signal) && area[crash::ORIGIN].load(Relaxed) == fault.origin;
    let is_taken = state != crash::NONE && own.is_none() && is_fresh;
    match stage {
        _ if state == crash::FATAL && is_fresh => {}
        Stage::Recovered if is_same => area[crash::STATE].store(crash::NONE, Relaxed),
        Stage::Recovered => {}
        Stage::Handing if follows_own || is_taken => {}
        Stage::Handing => write(area, fault, crash::HANDED),
        // The other thread's handler is about to show whether its signal was the first fatal one.
        Stage::Fatal if is_taken => return false,
        Stage::Fatal if follows_own || is_same && WRITTEN_AT.load(Relaxed) == fault.instruction => {
            area[crash::STATE].store(crash::FATAL, Relaxed);
            WRITTEN_NS.store(sys::monotonic_ns(), Relaxed);
        }
        Stage::Fatal => write(area, fault, crash::FATAL),
    }
    true
}

fn write(area: &[AtomicU64], fault: &Fault, state: u64) {
    area[..crash::FRAMES.start].iter().for_each(|word| word.store(0, Relaxed));
    let flags = if fault.is_beside_stack_pointer { crash::IS_OVERFLOW } else { 0 };
    WRITTEN_NS.store(sys::monotonic_ns(), Relaxed);
    WRITTEN_AT.store(fault.instruction, Relaxed);
    for (index, value) in [
        (crash::SIGNAL, fault.signal as u64),
        (crash::CODE, i64::from(fault.code) as u64),
        (crash::ORIGIN, fault.origin),
        (crash::THREAD, sys::thread_id().into()),
        (crash::TIME_NS, WRITTEN_NS.load(Relaxed)),
        (crash::FLAGS, flags),
    ] {
        area[index].store(value, Relaxed);
    }
    // ORDERING: pairs with the Acquire fence after a reader's load of this word.
    area[crash::STATE].store(state, Release);
    write_text(&area[crash::THREAD_NAME], &sys::short_thread_name());

    sys::guard_witness();
    sys::describe_other_binary(fault.instruction, |name| write_text(&area[crash::LIBRARY], name));
    let mut depth = 0;
    let is_complete = sys::interrupted_frames(fault.instruction, &mut |frame| {
        area[crash::FRAMES][crash::slot_of(depth)].store(frame.into(), Relaxed);
        depth += 1;
        // ORDERING: as for the state. Another thread may end the process at any moment.
        area[crash::DEPTH].store(depth, Release);
    });
    area[crash::FLAGS].fetch_or(if is_complete { crash::IS_COMPLETE } else { 0 }, Relaxed);
    WRITTEN_NS.store(sys::monotonic_ns(), Relaxed);
}
