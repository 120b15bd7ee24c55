//! Opens, polls and frees cursors.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, TryLockError};

use runtime_events::ErrorKind;
use runtime_events::tools::{Item, Order, Reader, files_in, files_of_pid, uncancelled};

use crate::arguments::{handle, path};
use crate::delivery::Delivery;
use crate::status::rtev_status::{self, *};
use crate::status::{Outcome, fail, guarded_io, without_status};

/// A reader's place in a process's rings, and its callbacks. The caller owns it until
/// `rtev_free_cursor`.
pub struct rtev_cursor(Mutex<State>);

pub(crate) struct State {
    reader: Reader,
    pub(crate) delivery: Delivery,
    /// Whether the last poll stopped in the middle of the reader's pass.
    is_in_pass: bool,
    /// Records that never reached a ring, as far as the callback has been told of them.
    dropped_told: u64,
}

/// Makes a cursor at the oldest record of a Rust, C or OCaml process, alive or dead.
///
/// With a negative `pid` it reads this process. Otherwise it reads the files of `pid` in `folder`,
/// or wherever they are if `folder` is null. `*cursor` is null after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_create_cursor(
    folder: *const c_char,
    pid: c_int,
    cursor: *mut *mut rtev_cursor,
) -> rtev_status {
    guarded_io(|| {
        // SAFETY: C passes a place for a pointer.
        let cursor = unsafe { handle(cursor, "cursor") }?;
        let files = match u32::try_from(pid) {
            Err(_) => own_files()?,
            // The working folder is where OCaml leaves its files.
            Ok(pid) if folder.is_null() => files_of_pid(pid)
                .or_else(|error| files_in_folder(Path::new("."), pid).map_err(|_| error))?,
            // SAFETY: C passes text.
            Ok(pid) => files_in_folder(unsafe { path(folder, "folder") }?, pid)?,
        };
        *cursor = open(&files)?;
        Ok(())
    })
}

/// Makes a cursor at the oldest record of a ring file or a `.rte` recording. `*cursor` is null
/// after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_open_cursor(
    file: *const c_char,
    cursor: *mut *mut rtev_cursor,
) -> rtev_status {
    guarded_io(|| {
        // SAFETY: C passes a place for a pointer, and text.
        let (cursor, file) = unsafe { (handle(cursor, "cursor")?, path(file, "file")?) };
        *cursor = open(&[file.into()])?;
        Ok(())
    })
}

/// Gives the records that were written before this call to the callbacks, oldest first, with `data`.
///
/// It stops after `max_records` of them, unless that is 0, or when a callback returns 0; the next
/// poll goes on with the next record. It never waits. `consumed` may be null; if not, it is set to
/// the number of records read, whether or not they had a callback.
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
    // SAFETY: C passes a place for a number.
    if let Some(consumed) = unsafe { consumed.cast::<MaybeUninit<usize>>().as_mut() } {
        consumed.write(count);
    }
    status
}

/// Whether the process has gone and all that it wrote has been read. True if `cursor` is null, so
/// that a loop on it ends, and false while the cursor is being polled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_is_finished(cursor: *const rtev_cursor) -> bool {
    // SAFETY: C passes a cursor that it has not freed.
    let is_finished = || match unsafe { lock(cursor) } {
        Ok(state) => state.reader.is_finished() && state.dropped_untold() == 0,
        Err(status) => status != RTEV_CURSOR_POLL_BUSY,
    };
    uncancelled(|| without_status(is_finished)).unwrap_or(true)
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
        // SAFETY: `open` made it from a box, it is not being polled, and C gives it up.
        drop(unsafe { Box::from_raw(cursor) });
        Ok(())
    })
}

fn own_files() -> Outcome<Vec<PathBuf>> {
    let message = "cannot read this process: it is not recording; call `rtev_start` first";
    let file = runtime_events::path().ok_or_else(|| fail(RTEV_NO_CURRENT_RING, message))?;
    // A file that has been removed is still found among what the process has mapped.
    Ok(if file.exists() { vec![file] } else { files_of_pid(std::process::id())? })
}

fn files_in_folder(folder: &Path, pid: u32) -> Outcome<Vec<PathBuf>> {
    let prefix = format!("{pid}.");
    let mut files = files_in(folder)?;
    files.retain(|file| {
        let name = file.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| name.starts_with(&prefix) && name.ends_with(".events"))
    });
    if files.is_empty() {
        let folder = folder.display();
        let message = format!("`{folder}` has no `{pid}.events`; pass a null folder to search");
        return Err(fail(RTEV_OPEN_FAILURE, message));
    }
    Ok(files)
}

fn open(files: &[PathBuf]) -> Outcome<*mut rtev_cursor> {
    let mut reader = Reader::new();
    files.iter().try_for_each(|file| reader.add(file)).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => fail(RTEV_PATH_FAILURE, error),
        _ => error.into(),
    })?;
    let state = State { reader, delivery: Delivery::default(), is_in_pass: false, dropped_told: 0 };
    Ok(Box::into_raw(Box::new(rtev_cursor(Mutex::new(state)))))
}

/// Never waits, so that a callback which calls back in gets a status.
///
/// # Safety
///
/// `cursor` is null, or came from `open` and is not freed during `'a`.
pub(crate) unsafe fn lock<'a>(cursor: *const rtev_cursor) -> Outcome<MutexGuard<'a, State>> {
    // SAFETY: as the caller promises.
    let cursor = unsafe { cursor.as_ref() }
        .ok_or_else(|| fail(RTEV_CURSOR_NOT_OPEN, "`cursor` is null; create one first"))?;
    cursor.0.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => fail(
            RTEV_CURSOR_POLL_BUSY,
            "the cursor is being polled; use it when that has returned, or create another",
        ),
        TryLockError::Poisoned(_) => {
            fail(RTEV_INTERNAL_ERROR, "an earlier poll of this cursor panicked; free it")
        }
    })
}

impl State {
    fn poll(&mut self, data: *mut c_void, max_records: usize, count: &mut usize) -> Outcome {
        // A poll that stops early does not come to tell of them below.
        if !self.tell_of_dropped(data) {
            return Ok(());
        }
        // The rest of an old pass says nothing of what has been written since it began.
        for _ in 0..if self.is_in_pass { 2 } else { 1 } {
            self.is_in_pass = false;
            self.reader.poll(Order::ByTime, |item| {
                let goes_on = match item {
                    Item::Record(record) => {
                        *count += 1;
                        self.delivery.record(data, &record) && *count != max_records
                    }
                    Item::Gap(gap) => {
                        self.delivery.lost(data, gap.thread.tid, gap.records, gap.words)
                    }
                    Item::Sync(_) | Item::Sample(_) => true,
                };
                self.is_in_pass = !goes_on;
                if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            if self.is_in_pass {
                return Ok(());
            }
        }
        self.tell_of_dropped(data);
        Ok(())
    }

    fn dropped_untold(&self) -> u64 {
        self.reader.loss().dropped().saturating_sub(self.dropped_told)
    }

    /// Returns whether to go on.
    fn tell_of_dropped(&mut self, data: *mut c_void) -> bool {
        let untold = self.dropped_untold();
        self.dropped_told += untold;
        self.delivery.lost(data, 0, untold, 0)
    }
}
