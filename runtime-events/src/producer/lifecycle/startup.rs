//! Which recorder the process has, and how it comes to have one.
//!
//! A start may happen inside any probe, so it cannot wait for another. Threads that race each make
//! a recorder under a temporary name; one wins, and the others throw theirs away.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::{exit, fork, panics};
use crate::format::switch;
use crate::producer::file::recorder::{DraftRecorder, Inherited, Recorder};
use crate::producer::file::settings::{Settings, is_start_requested};
use crate::producer::file::start_error::StartError;
use crate::producer::site::declaration::IDLE;
use crate::producer::site::registry;
use crate::producer::writer::current::{self, IS_COMPILED_IN};
use crate::producer::writer::thread::this_thread;
use crate::sys;

/// Threads inside `give_up`.
static GIVING_UP: AtomicU32 = AtomicU32::new(0);

/// The recorder, started now if the environment asks for it or this is a recorded process's child.
pub(crate) fn recorder() -> Option<&'static Recorder> {
    if !IS_COMPILED_IN {
        return None;
    }
    current::recorder().or_else(|| {
        if IDLE.load(Relaxed) == switch::UNBOUND {
            while_starting(start_unasked);
        }
        current::recorder()
    })
}

#[cold]
fn start_unasked() {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    let report = |started: Result<(), StartError<'_>>| {
        let Err(error) = started else { return };
        if current::recorder().is_none() && !HAS_COMPLAINED.swap(true, Relaxed) {
            error.print();
        }
    };
    match fork::inheritance() {
        Some((settings, inherited)) => report(install(settings, inherited)),
        None if is_start_requested() => Settings::DEFAULT.with_environment(|settings| {
            let started = settings.and_then(|settings| install(settings, Inherited::default()));
            report(started.map(|()| panics::chain_hook::<{ panics::BY_PROBE }>()));
        }),
        None => {}
    }
    if current::recorder().is_none() {
        give_up();
    }
}

/// Switches `IDLE` off, unless another thread starts the recorder meanwhile.
fn give_up() {
    // ORDERING: all in one order with `current::set`, the store in `install`, and the load in
    // `let_probes_in`. Either we see the recorder, or that store comes after ours and that load
    // sees us.
    GIVING_UP.fetch_add(1, SeqCst);
    if !current::is_set() {
        IDLE.store(switch::ON | switch::DISABLED, SeqCst);
        if current::is_set() {
            IDLE.store(switch::UNBOUND, SeqCst);
        }
    }
    // A fork may have set it to zero.
    _ = GIVING_UP.fetch_update(SeqCst, SeqCst, |threads| threads.checked_sub(1));
}

/// The recorder, once the thread that won the start has renamed its file. Probes never come here.
pub(crate) fn named(recorder: &Recorder) -> &Recorder {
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

/// Starts for a caller that can take an error. `settings` come from `Settings::with_environment`.
pub(crate) fn start(settings: Settings<'_>) -> Result<(), StartError<'_>> {
    if current::recorder().is_none() {
        let (settings, inherited) = fork::inheritance().unwrap_or((settings, Inherited::default()));
        while_starting(|| install(settings, inherited)).transpose()?;
    }
    let_probes_in();
    this_thread().position();
    Ok(())
}

/// Makes sure that the caller's next probe finds the recorder, which another thread may have only
/// just installed.
pub(crate) fn let_probes_in() {
    // ORDERING: both pair with `give_up`, as the store in `install` does.
    IDLE.store(switch::UNBOUND, SeqCst);
    wait_while(|| GIVING_UP.load(SeqCst) > 0);
}

/// Runs `action`, unless this thread is in the middle of a start already.
fn while_starting<R>(action: impl FnOnce() -> R) -> Option<R> {
    if this_thread().is_starting.replace(true) {
        return None;
    }
    let _os_error = sys::SavedOsError::new();
    let result = sys::uncancelled(action);
    this_thread().is_starting.set(false);
    current::count_dropped_while_starting();
    Some(result)
}

fn install(settings: Settings<'_>, inherited: Inherited) -> Result<(), StartError<'_>> {
    let draft = DraftRecorder::create(settings, inherited)?;
    for site in [&panics::PANIC].into_iter().chain(registry::sites()) {
        // One that finds no room is refused when it fires, since this draft may yet be discarded.
        site.publish(draft.recorder());
    }
    // From here on a fork must find its handler, or the child would share the parent's rings.
    install_process_hooks();
    if current::set(draft.recorder(), &(recorder as _)) {
        // ORDERING: pairs with the stores in `give_up`.
        IDLE.store(switch::UNBOUND, SeqCst);
        draft.publish();
    } else {
        // SAFETY: `set` failed, so no other code has seen the recorder.
        unsafe { draft.discard() };
    }
    Ok(())
}

/// The handlers for exit and fork. They leave a process that does not record as it is.
///
/// A thread can neither wait for another that is registering them nor go on without them, so each
/// thread that comes before one has finished registers them again.
pub(crate) fn install_process_hooks() {
    struct Hooks;
    impl sys::ProcessHooks for Hooks {
        fn at_exit(exit: sys::Exit) {
            exit::at_exit(exit);
        }

        fn after_fork_in_parent() {
            fork::in_parent();
        }

        fn after_fork_in_child() {
            fork::in_child(current::take());
            GIVING_UP.store(0, Relaxed);
            // ORDERING: pairs with loads of the switch in threads that the child makes later.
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

/// The system's id for this thread, without a system call each time.
#[cfg(feature = "sync")]
#[inline(always)]
pub(crate) fn thread_id() -> u32 {
    #[cold]
    fn ask() -> u32 {
        install_process_hooks();
        this_thread().id.set(sys::thread_id());
        this_thread().id.get()
    }
    match this_thread().id.get() {
        0 => ask(),
        id => id,
    }
}
