//! Which recorder the process has, and how it comes to have one.
//!
//! A start may happen inside any probe, so it cannot wait for another. Threads that race each make
//! a recorder under a temporary name; one wins, and the others throw theirs away.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64};

use super::failure::Failure;
use super::recorder::{Draft, Origin, Recorder};
use super::settings::{Settings, is_start_requested};
use super::thread::this_thread;
use super::{IS_COMPILED_IN, ending, fork, panics};
use crate::format::file::word;
use crate::format::switch;
use crate::sys;

/// The switch of every site that has none in a file. It is off once a probe has found that nothing
/// asks for a start, and unbound otherwise, which sends probes here.
pub(super) static IDLE: AtomicU8 = AtomicU8::new(switch::UNBOUND);

/// Threads inside `give_up`.
static GIVING_UP: AtomicU32 = AtomicU32::new(0);

/// Null, or a leaked recorder.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(ptr::null_mut());
/// Records that were dropped before there was a file to count them in.
static DROPPED_WHILE_STARTING: AtomicU64 = AtomicU64::new(0);

/// The recorder, if there is one yet.
pub(super) fn current() -> Option<&'static Recorder> {
    // ORDERING: pairs with the exchange in `install`, so that the recorder is seen whole.
    // SAFETY: the pointer is null or came from a `&'static Recorder`.
    unsafe { RECORDER.load(Acquire).as_ref() }
}

/// The recorder, started now if the environment asks for it or this is a recorded process's child.
pub(super) fn recorder() -> Option<&'static Recorder> {
    if !IS_COMPILED_IN {
        return None;
    }
    current().or_else(|| {
        if IDLE.load(Relaxed) == switch::UNBOUND {
            while_starting(start_unasked);
        }
        current()
    })
}

#[cold]
fn start_unasked() {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    let started = match fork::inheritance() {
        Some((settings, origin)) => install(settings, origin),
        None if is_start_requested() => Settings::DEFAULT
            .with_environment()
            .and_then(|settings| install(settings, Origin::default()))
            .map(|()| panics::chain_hook::<{ panics::BY_PROBE }>()),
        None => Ok(()),
    };
    if current().is_some() {
        return;
    }
    if let Err(failure) = started {
        if !HAS_COMPLAINED.swap(true, Relaxed) {
            failure.print();
        }
    }
    give_up();
}

/// Switches `IDLE` off, unless another thread starts the recorder meanwhile.
fn give_up() {
    // ORDERING: all in one order with the exchange and the store in `install`, and the load in
    // `let_probes_in`. Either we see the recorder, or that store comes after ours and that load
    // sees us.
    GIVING_UP.fetch_add(1, SeqCst);
    if RECORDER.load(SeqCst).is_null() {
        IDLE.store(switch::ON | switch::DISABLED, SeqCst);
        if !RECORDER.load(SeqCst).is_null() {
            IDLE.store(switch::UNBOUND, SeqCst);
        }
    }
    // A fork may have set it to zero.
    _ = GIVING_UP.fetch_update(SeqCst, SeqCst, |threads| threads.checked_sub(1));
}

/// The recorder, once the thread that won the start has renamed its file. Probes never come here.
pub(super) fn named(recorder: &Recorder) -> &Recorder {
    wait_while(|| recorder.is_unnamed());
    recorder
}

/// Waits for another thread to take a short step, though not for one that is stuck.
fn wait_while(condition: impl Fn() -> bool) {
    const MAX_NAPS: u32 = 2_000;
    if !this_thread().is_starting.get() {
        for _ in (0..MAX_NAPS).take_while(|_| condition()) {
            sys::uncancelled(|| std::thread::sleep(std::time::Duration::from_millis(1)));
        }
    }
}

/// Starts for a caller that can take an error.
pub(super) fn start(settings: Settings<'_>) -> Result<(), Failure<'_>> {
    let settings = settings.with_environment()?;
    if current().is_none() {
        let (settings, origin) = fork::inheritance().unwrap_or((settings, Origin::default()));
        while_starting(|| install(settings, origin)).transpose()?;
    }
    let_probes_in();
    this_thread().position();
    Ok(())
}

/// Makes sure that the caller's next probe finds the recorder, which another thread may have only
/// just installed.
pub(super) fn let_probes_in() {
    // ORDERING: both pair with `give_up`, as the store in `install` does.
    IDLE.store(switch::UNBOUND, SeqCst);
    wait_while(|| GIVING_UP.load(SeqCst) > 0);
}

/// Runs `action`, unless this thread is in the middle of a start already.
fn while_starting<R>(action: impl FnOnce() -> R) -> Option<R> {
    if this_thread().is_starting.replace(true) {
        return None;
    }
    let _errno = sys::KeptErrno::new();
    let result = sys::uncancelled(action);
    this_thread().is_starting.set(false);
    if let Some(recorder) = current() {
        recorder.count(word::DROPPED_REENTRANT, DROPPED_WHILE_STARTING.swap(0, Relaxed));
    }
    Some(result)
}

fn install(settings: Settings<'_>, origin: Origin) -> Result<(), Failure<'_>> {
    let draft = Draft::create(settings, origin)?;
    // From here on a fork must find its handler, or the child would share the parent's rings.
    install_process_hooks();
    let ours = ptr::from_ref(draft.recorder()).cast_mut();
    // ORDERING: pairs with the loads in `current` and `give_up`.
    if RECORDER.compare_exchange(ptr::null_mut(), ours, SeqCst, SeqCst).is_ok() {
        IDLE.store(switch::UNBOUND, SeqCst);
        draft.publish();
    } else {
        // SAFETY: the exchange failed, so `ours` went nowhere.
        unsafe { draft.discard() };
    }
    Ok(())
}

/// The handlers for exit and fork. They leave a process that does not record as it is.
///
/// A thread can neither wait for another that is registering them nor go on without them, so each
/// thread that comes before one has finished registers them again.
pub(super) fn install_process_hooks() {
    struct Hooks;
    impl sys::ProcessHooks for Hooks {
        fn at_exit(exit: sys::Exit) {
            ending::at_exit(exit);
        }

        fn after_fork_in_parent() {
            fork::in_parent();
        }

        fn after_fork_in_child() {
            // ORDERING: pairs with the load in `current`, in threads that the child makes later.
            let parents = RECORDER.swap(ptr::null_mut(), AcqRel);
            // SAFETY: as in `current`.
            fork::in_child(unsafe { parents.as_ref() });
            GIVING_UP.store(0, Relaxed);
            // ORDERING: as above.
            IDLE.store(switch::UNBOUND, Release);
        }
    }
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    // ORDERING: the load pairs with the store, so that the C library's lists are seen complete.
    if !INSTALLED.load(Acquire) && !this_thread().has_begun_hooks.replace(true) {
        sys::install_process_hooks::<Hooks>();
        INSTALLED.store(true, Release);
    }
}

/// Adds to one of the header's counters.
pub(super) fn count(counter: usize, amount: u64) {
    match current() {
        Some(recorder) => recorder.count(counter, amount),
        None => count_if_starting(amount),
    }
}

/// Counts records as dropped if their probe ran inside this thread's start.
pub(super) fn count_if_starting(records: u64) {
    if this_thread().is_starting.get() {
        DROPPED_WHILE_STARTING.fetch_add(records, Relaxed);
    }
}
