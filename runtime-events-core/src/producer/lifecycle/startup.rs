//! Starts the recorder, from code or automatically at the first probe.
//!
//! A start may happen inside any probe, so it cannot wait for another thread's start. Racing
//! threads each create a recorder under a temporary name; one wins, and the others discard theirs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::{exit, fork, panics};
use crate::format::switch;
use crate::producer::file::home;
use crate::producer::file::recorder::{Inherited, Recorder};
use crate::producer::file::settings::{Settings, is_start_requested};
use crate::producer::file::start_error::StartError;
use crate::producer::site::declaration::IDLE;
use crate::producer::site::registry;
use crate::producer::writer::current::{self, IS_COMPILED_IN};
use crate::producer::writer::thread::this_thread;
use crate::sys;

/// How many threads are inside `disable_probes`.
static DISABLING_THREADS: AtomicU32 = AtomicU32::new(0);

/// The recorder, started now if the environment asks for it or the parent process was recording.
pub(crate) fn recorder() -> Option<&'static Recorder> {
    if !IS_COMPILED_IN {
        return None;
    }
    current::recorder().or_else(|| {
        if IDLE.load(Relaxed) == switch::UNBOUND {
            while_starting(start_automatically);
        }
        current::recorder()
    })
}

#[cold]
fn start_automatically() {
    static HAS_REPORTED: AtomicBool = AtomicBool::new(false);
    let report = |started: Result<(), StartError<'_>>| {
        let Err(error) = started else { return };
        if current::recorder().is_none() && !HAS_REPORTED.swap(true, Relaxed) {
            error.print();
        }
    };
    match fork::inheritance() {
        Some((settings, inherited)) => report(install(settings, inherited)),
        None if is_start_requested() => Settings::DEFAULT.with_environment(|settings| {
            let started = settings.and_then(|settings| install(settings, Inherited::default()));
            report(started.map(|()| panics::chain_hook::<{ panics::AUTOMATIC_START }>()));
        }),
        None => {}
    }
    if current::recorder().is_none() {
        disable_probes();
    }
}

/// Disables the `IDLE` switch, unless another thread starts the recorder meanwhile.
fn disable_probes() {
    // ORDERING: SeqCst, in one total order with `current::set`, the store in `install` and the load
    // in `enable_probes`. Either we see the recorder, or that store comes after ours and that load
    // sees our increment.
    DISABLING_THREADS.fetch_add(1, SeqCst);
    if !current::is_set() {
        IDLE.store(switch::ON | switch::DISABLED, SeqCst);
        if current::is_set() {
            IDLE.store(switch::UNBOUND, SeqCst);
        }
    }
    // A fork may have reset the count to zero.
    _ = DISABLING_THREADS.fetch_update(SeqCst, SeqCst, |threads| threads.checked_sub(1));
}

/// Waits until the thread that won the start has renamed the file. Probes never call this.
pub(crate) fn wait_until_named(recorder: &Recorder) -> &Recorder {
    wait_while(|| recorder.is_unnamed());
    recorder
}

/// Waits for another thread to finish a short step, but gives up if that thread is stuck.
fn wait_while(condition: impl Fn() -> bool) {
    const MAX_SLEEPS: u32 = 2_000;
    if !this_thread().is_starting.get() {
        for _ in (0..MAX_SLEEPS).take_while(|_| condition()) {
            sys::uncancelled(|| std::thread::sleep(std::time::Duration::from_millis(1)));
        }
    }
}

/// Starts recording and returns any error. `settings` must come from `Settings::with_environment`.
pub(crate) fn start(settings: Settings<'_>) -> Result<(), StartError<'_>> {
    if current::recorder().is_none() {
        let (settings, inherited) = fork::inheritance().unwrap_or((settings, Inherited::default()));
        while_starting(|| install(settings, inherited)).transpose()?;
    }
    enable_probes();
    this_thread().ring_index();
    Ok(())
}

/// Ensures that the caller's next probe finds the recorder, which another thread may have only just
/// installed.
pub(crate) fn enable_probes() {
    // ORDERING: both pair with the accesses in `disable_probes`, as the store in `install` does.
    IDLE.store(switch::UNBOUND, SeqCst);
    wait_while(|| DISABLING_THREADS.load(SeqCst) > 0);
}

/// Runs `action`, unless this thread is already starting the recorder.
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
    let draft = home::create_recorder(settings, inherited)?;
    for site in [&panics::PANIC].into_iter().chain(registry::sites()) {
        // If a site does not fit, it is refused only when it fires: this draft may be discarded.
        site.publish(draft.recorder);
    }
    // The fork handler must be in place first, or a child would share its parent's rings.
    install_process_hooks();
    if current::set(draft.recorder, &(recorder as _)) {
        // ORDERING: pairs with the stores in `disable_probes`.
        IDLE.store(switch::UNBOUND, SeqCst);
        draft.publish();
    } else {
        // SAFETY: `set` failed, so no other code has seen the recorder.
        unsafe { draft.discard() };
    }
    Ok(())
}

/// Registers the exit and fork handlers, which do not affect a process that is not recording.
///
/// A thread can neither wait for another thread's registration nor continue without the handlers.
/// So every thread that arrives before a registration has finished registers them again.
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
            DISABLING_THREADS.store(0, Relaxed);
            // ORDERING: pairs with loads of the switch in threads that the child spawns later.
            IDLE.store(switch::UNBOUND, Release);
        }
    }
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    // ORDERING: the load pairs with the store, so that the C library's lists are seen complete.
    if !INSTALLED.load(Acquire) && !this_thread().has_begun_hook_registration.replace(true) {
        sys::install_process_hooks::<Hooks>();
        INSTALLED.store(true, Release);
    }
}

/// This thread's OS id, cached to avoid a system call each time.
#[cfg(any(feature = "sync", feature = "tokio"))]
#[inline(always)]
pub(crate) fn thread_id() -> u32 {
    #[cold]
    fn query() -> u32 {
        install_process_hooks();
        this_thread().id.set(sys::thread_id());
        this_thread().id.get()
    }
    match this_thread().id.get() {
        0 => query(),
        id => id,
    }
}
