//! Writing the history neither allocates nor changes `errno`.

use std::{io, thread};

use super::support::{SPANS_OF_EVERY_KIND, accounted, every_kind_of_span, fail, own_history};
use crate::support::allocator::CALLS;
use crate::support::{TestDir, os, program};

/// Runs `main` with ample room for the history, and with too little.
fn in_every_setting(main: fn()) {
    program(&TestDir::new(), main).run();
    program(&TestDir::new(), main).set("HISTORY_SIZE", "64K").set("HISTORY_KEY", "id").run();
}

/// Runs `check` in a new process, thread and forked child.
fn on_cold_paths(check: fn()) {
    check();
    thread::spawn(check).join().unwrap();
    #[cfg(target_os = "linux")]
    os::in_fork(check);
    let history = own_history();
    assert_eq!(accounted(&history), 2 * (10 * SPANS_OF_EVERY_KIND + 26 * 26));
    assert!(history.has_incidents());
}

/// Also has more routes than a span can have keys.
fn write_history() {
    (0..10).for_each(every_kind_of_span);
    for (first, second) in
        (b'a'..=b'z').flat_map(|first| (b'a'..=b'z').map(move |second| (first, second)))
    {
        fail(std::str::from_utf8(&[b'/', first, second]).unwrap(), 0);
    }
}

#[test]
fn no_slow_failed_or_async_span_allocates() {
    in_every_setting(|| {
        on_cold_paths(|| {
            let before = CALLS.get();
            write_history();
            assert_eq!(CALLS.get(), before);
        });
    });
}

#[test]
fn no_slow_failed_or_async_span_changes_errno() {
    in_every_setting(|| {
        on_cold_paths(|| {
            os::set_last_error(33);
            write_history();
            assert_eq!(io::Error::last_os_error().raw_os_error(), Some(33));
        });
    });
}
