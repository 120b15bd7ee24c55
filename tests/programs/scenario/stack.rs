//! Programs that hang or die inside spans, and threads with long names.

use std::ffi::{c_int, c_void};
use std::future::pending;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::Duration;
use std::{ptr, thread};

use runtime_events::{event, scope, span};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("hang", hang),
    ("hang-deep", || descend(argument(1))),
    ("hang-wide", hang_wide),
    ("die-of-panic", die_of_panic),
    ("long-thread-name", long_thread_name),
    ("successive-thread-names", successive_thread_names),
    #[cfg(target_os = "linux")]
    ("thread-names-in-odd-places", thread_names_in_odd_places),
];

#[event("hang.tick")]
struct Tick(u64);

#[span("hang.fetch", fields(url))]
async fn fetch(url: &str) {
    pending::<()>().await;
}

/// Hangs two spans deep, with the given number of records after the outer span's begin. A second
/// thread hangs too.
fn hang() {
    let _serve = scope!("hang.serve", fields(port = 8080_u16));
    (0..argument(1)).for_each(|tick| Tick(tick).emit());
    let mut waiting = pin!(fetch("/slow"));
    assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let (stuck, is_stuck) = mpsc::channel();
    let flush = move || {
        let _flush = scope!("hang.flush");
        stuck.send(()).unwrap();
        loop {
            thread::park();
        }
    };
    thread::Builder::new().name("flusher".into()).spawn(flush).unwrap();
    is_stuck.recv().unwrap();
    let _query = scope!("hang.query", fields(table = "users"));
    checkpoint();
}

#[span("hang.level")]
fn descend(levels: u32) {
    if levels > 1 { descend(levels - 1) } else { checkpoint() }
}

fn hang_wide() {
    let _lookup = scope!("hang.lookup", fields(uuid = u128::MAX, attempt = 2_u8));
    checkpoint();
}

fn die_of_panic() {
    let _load = scope!("hang.load");
    panic!("no such table");
}

const WORKER: &str = "tokio-runtime-worker-1";

/// Joins explicitly, so that the next thread reuses this one's ring.
fn on_thread(name: &str, work: fn()) {
    thread::Builder::new().name(name.into()).spawn(work).unwrap().join().unwrap();
}

fn long_thread_name() {
    on_thread(WORKER, || {
        let _outer = scope!("outer");
        (0..5000).for_each(|_| drop(scope!("job")));
        checkpoint();
    });
}

fn successive_thread_names() {
    on_thread(WORKER, || drop(scope!("first")));
    on_thread("tokio-runtime-worker-2", || drop(scope!("second")));
    on_thread(&"é".repeat(100), || drop(scope!("endless")));
    on_thread("sixteen-byte-nam", || drop(scope!("sixteen")));
    on_thread("tokio-runtime-w", || {
        let _last = scope!("last");
        checkpoint();
    });
}

/// Each thread's first probe is in a place where `thread::current()` could allocate or panic.
#[cfg(target_os = "linux")]
fn thread_names_in_odd_places() {
    extern "C" fn destructor(_: *mut c_void) {
        drop(scope!("destructor"));
    }
    extern "C" fn foreign(_: *mut c_void) -> *mut c_void {
        drop(scope!("foreign"));
        ptr::null_mut()
    }
    extern "C" fn handler(_: c_int) {
        drop(scope!("handler"));
    }
    /// The recorder looks for a new name at a thread's 2nd, 4th and 8th CPU sample.
    fn let_the_name_be_checked() {
        for tick in 0..8 {
            thread::sleep(Duration::from_millis(3));
            Tick(tick).emit();
        }
    }

    // This key is newer than the standard library's, so the handle is destroyed first.
    // SAFETY: `key` is valid for writes, and the value is never used as a pointer.
    on_thread(WORKER, || unsafe {
        let mut key = 0;
        libc::pthread_key_create(&raw mut key, Some(destructor));
        libc::pthread_setspecific(key, ptr::dangling());
    });
    // SAFETY: `id` is valid for writes, and the thread is joined once. It inherits the short name.
    on_thread(WORKER, || unsafe {
        let mut id = 0;
        libc::pthread_create(&raw mut id, ptr::null(), foreign, ptr::null_mut());
        libc::pthread_join(id, ptr::null_mut());
    });
    // SAFETY: the child runs only a probe, which is safe after a fork.
    on_thread(WORKER, || unsafe {
        if libc::fork() == 0 {
            drop(scope!("forked"));
            libc::_exit(0);
        }
        libc::wait(ptr::null_mut());
    });
    on_thread(WORKER, || {
        // SAFETY: the handler runs only a probe.
        unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as libc::sighandler_t);
            libc::raise(libc::SIGUSR1);
        }
        let_the_name_be_checked();
        drop(scope!("after-handler"));
    });
    on_thread(WORKER, || {
        drop(scope!("before-renaming"));
        // SAFETY: the name is a C string of at most 16 bytes.
        unsafe { libc::pthread_setname_np(libc::pthread_self(), c"renamed-by-user".as_ptr()) };
        let_the_name_be_checked();
        drop(scope!("after-renaming"));
    });
}
