//! Opens, polls and frees cursors.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, TryLockError};

use runtime_events::tools::{Item, Order, files_in, files_of_pid, removed_files, uncancelled};
use runtime_events::{Cursor, ErrorKind};

use crate::arguments::{handle, path};
use crate::delivery::Delivery;
use crate::status::rtev_status::{self, *};
use crate::status::{CResult, fail, guarded_io, without_status};

/// A read position in a process's rings, with its callbacks. Free it with `rtev_free_cursor`.
pub struct rtev_cursor(Mutex<State>);

pub(crate) struct State {
    cursor: Cursor,
    pub(crate) delivery: Delivery,
    /// Whether the last poll stopped partway through the cursor's pass over the rings.
    is_in_pass: bool,
    /// How many records that never reached a ring have been reported to the loss callback.
    reported_drops: u64,
}

/// Creates a cursor at the oldest record of a Rust, C or OCaml process, running or exited.
///
/// A negative `pid` means this process. For any other, the ring files are taken from `folder`, or
/// searched for if `folder` is null. `*cursor` is null after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_create_cursor(
    folder: *const c_char,
    pid: c_int,
    cursor: *mut *mut rtev_cursor,
) -> rtev_status {
    guarded_io(|| {
        // SAFETY: C passes a writable pointer.
        let cursor = unsafe { handle(cursor, "cursor") }?;
        let files = match u32::try_from(pid) {
            Err(_) => own_files()?,
            // OCaml writes its files to the working directory.
            Ok(pid) if folder.is_null() => files_of_pid(pid)
                .or_else(|error| files_in_folder(Path::new("."), pid).map_err(|_| error))?,
            // SAFETY: C passes a string.
            Ok(pid) => files_in_folder(unsafe { path(folder, "folder") }?, pid)?,
        };
        *cursor = open(&files)?;
        Ok(())
    })
}

/// Creates a cursor at the oldest record of a ring file or a `.rte` recording. `*cursor` is null
/// after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_open_cursor(
    file: *const c_char,
    cursor: *mut *mut rtev_cursor,
) -> rtev_status {
    guarded_io(|| {
        // SAFETY: C passes a writable pointer and a string.
        let (cursor, file) = unsafe { (handle(cursor, "cursor")?, path(file, "file")?) };
        *cursor = open(&[file.into()])?;
        Ok(())
    })
}

/// Passes the records written before this call to the callbacks, oldest first, along with `data`.
///
/// Stops after `max_records` records (0 means no limit) or when a callback returns 0; the next poll
/// continues from there. Never blocks. Unless `consumed` is null, it is set to the number of
/// records read, including those that had no callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_read_poll(
    cursor: *mut rtev_cursor,
    data: *mut c_void,
    max_records: usize,
    consumed: *mut usize,
) -> rtev_status {
    let mut count = 0;
    // SAFETY: C passes a cursor that it has not freed.
    let status = guarded_io(|| unsafe { lock(cursor) }?.poll(data, max_records, &mut count));
    // SAFETY: C passes a writable pointer or null.
    if let Some(consumed) = unsafe { consumed.cast::<MaybeUninit<usize>>().as_mut() } {
        consumed.write(count);
    }
    status
}

/// Whether the process has exited and all its records have been read. Returns true if `cursor` is
/// null, so that a polling loop ends, and false while the cursor is being polled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_is_finished(cursor: *const rtev_cursor) -> bool {
    // SAFETY: C passes a cursor that it has not freed.
    let is_finished = || match unsafe { lock(cursor) } {
        Ok(state) => state.cursor.is_finished() && state.unreported_drops() == 0,
        Err(status) => status != RTEV_CURSOR_POLL_BUSY,
    };
    uncancelled(|| without_status(is_finished)).unwrap_or(true)
}

/// Gives the process time to write more, and returns true: call it before each poll. It sleeps for
/// 100 microseconds while records keep coming, and for up to 10 milliseconds while none do.
///
/// Returns false at once if `rtev_is_finished` would return true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_wait(cursor: *mut rtev_cursor) -> bool {
    // SAFETY: C passes a cursor that it has not freed.
    let wait = || match unsafe { lock(cursor) } {
        Ok(mut state) => state.unreported_drops() > 0 || state.cursor.wait(),
        Err(status) => status == RTEV_CURSOR_POLL_BUSY,
    };
    uncancelled(|| without_status(wait)).unwrap_or(false)
}

/// Frees a cursor, unless it is being polled. No other thread may be about to use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_free_cursor(cursor: *mut rtev_cursor) -> rtev_status {
    guarded_io(|| {
        // SAFETY: C passes a cursor that it has not freed.
        match unsafe { lock(cursor) }.map(drop) {
            Ok(()) | Err(RTEV_INTERNAL_ERROR) => {}
            refused => return refused,
        }
        // SAFETY: `open` created the cursor from a box, no poll is running, and C gives it up.
        drop(unsafe { Box::from_raw(cursor) });
        Ok(())
    })
}

fn own_files() -> CResult<Vec<PathBuf>> {
    let message = "cannot read this process: it is not recording; call `rtev_start` first";
    let file = runtime_events::path().ok_or_else(|| fail(RTEV_NO_CURRENT_RING, message))?;
    // A deleted file can still be found through the process's memory mappings.
    Ok(if file.exists() { vec![file] } else { files_of_pid(std::process::id())? })
}

fn files_in_folder(folder: &Path, pid: u32) -> CResult<Vec<PathBuf>> {
    let prefix = format!("{pid}.");
    let listed = files_in(folder);
    let mut files = listed.as_ref().cloned().unwrap_or_default();
    files.retain(|file| {
        let name = file.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| name.starts_with(&prefix) && name.ends_with(".events"))
    });
    if files.is_empty() {
        let removed = removed_files(Some(folder));
        files = files_of_pid(pid).unwrap_or_default();
        files.retain(|file| removed.contains(file));
    }
    if files.is_empty() {
        listed?;
        let folder = folder.display();
        let message = format!("`{folder}` has no `{pid}.events`; pass a null folder to search");
        return Err(fail(RTEV_OPEN_FAILURE, message));
    }
    Ok(files)
}

fn open(files: &[PathBuf]) -> CResult<*mut rtev_cursor> {
    let mut cursor = Cursor::for_tools();
    files.iter().try_for_each(|file| cursor.also_open(file)).map_err(|error| {
        match error.kind() {
            ErrorKind::InvalidInput => fail(RTEV_PATH_FAILURE, error),
            _ => error.into(),
        }
    })?;
    let state =
        State { cursor, delivery: Delivery::default(), is_in_pass: false, reported_drops: 0 };
    Ok(Box::into_raw(Box::new(rtev_cursor(Mutex::new(state)))))
}

/// Locks the cursor without blocking, so that a callback which re-enters gets an error status.
///
/// # Safety
///
/// `cursor` must be null, or come from `open` and not be freed during `'a`.
pub(crate) unsafe fn lock<'a>(cursor: *const rtev_cursor) -> CResult<MutexGuard<'a, State>> {
    // SAFETY: guaranteed by the caller.
    let cursor = unsafe { cursor.as_ref() }
        .ok_or_else(|| fail(RTEV_CURSOR_NOT_OPEN, "`cursor` is null; create one first"))?;
    cursor.0.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => fail(
            RTEV_CURSOR_POLL_BUSY,
            "the cursor is being polled; wait until the poll returns, or create another",
        ),
        TryLockError::Poisoned(_) => {
            fail(RTEV_INTERNAL_ERROR, "an earlier poll of this cursor panicked; free it")
        }
    })
}

impl State {
    fn poll(&mut self, data: *mut c_void, max_records: usize, count: &mut usize) -> CResult {
        // Report drops first, because a poll that stops early never reaches the report at the end.
        if !self.report_drops(data) {
            return Ok(());
        }
        // Finishing an interrupted pass misses what was written since it began, so run another.
        for _ in 0..if self.is_in_pass { 2 } else { 1 } {
            self.is_in_pass = false;
            self.cursor.poll_items(Order::Causal, |item| {
                let proceed = match item {
                    Item::Record(record) => {
                        *count += 1;
                        self.delivery.record(data, &record) && *count != max_records
                    }
                    Item::Gap(gap) => {
                        self.delivery.lost(data, gap.thread.tid, gap.records, gap.words)
                    }
                    _ => true,
                };
                self.is_in_pass = !proceed;
                if proceed { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            if self.is_in_pass {
                return Ok(());
            }
        }
        self.report_drops(data);
        Ok(())
    }

    fn unreported_drops(&self) -> u64 {
        self.cursor.reader().loss().dropped().saturating_sub(self.reported_drops)
    }

    /// Returns whether the poll should continue.
    fn report_drops(&mut self, data: *mut c_void) -> bool {
        let count = self.unreported_drops();
        self.reported_drops += count;
        self.delivery.lost(data, 0, count, 0)
    }
}
