//! The ring file's handle, and the reservation of its storage.
//!
//! Only a write gives a hole in a sparse file storage, so reserving writes zeros. Invariants:
//! 1. Nothing is stored in a unit of the file before that unit is `RESERVED`.
//! 2. Zeros are written to a unit only by the thread that made it `BEING_WRITTEN`.
//!
//! So the zeros never overwrite a record, even if threads race to reserve the same range.

use std::fs::File;
use std::ops::Range;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use std::{io, ptr, slice, thread};

use once_cell::race::OnceRef;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_GENERIC_READ, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, ReOpenFile,
};
use windows_sys::Win32::System::IO::DeviceIoControl;

use super::lock::{lock, unlock};
use crate::sys::windows::{check, own};
use crate::sys::{FileId, Mapping, leak, leak_zeroed};

/// NTFS gives a sparse file its storage in units of this size.
const UNIT_BYTES: usize = 64 << 10;
/// How long to wait for another thread's write of the same unit. Windows would make a write of our
/// own wait for it too. The limit matters only if that thread is suspended or was killed.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// Defined here, since their module in windows-sys would slow every build.
const FSCTL_SET_SPARSE: u32 = 0x0009_00c4;
const FSCTL_SET_COMPRESSION: u32 = 0x0009_c040;
const COMPRESSION_FORMAT_NONE: u16 = 0;

/// The states of a unit.
const HOLE: u8 = 0;
const BEING_WRITTEN: u8 = 1;
/// Still being written, after another thread has waited for `MAX_WAIT`.
const OVERDUE: u8 = 2;
const RESERVED: u8 = 3;

pub(super) const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

pub(crate) struct LockedFile {
    file: File,
    id: Option<FileId>,
    /// Created by the first reservation, which is made before other threads know of the file.
    units: OnceRef<'static, Units>,
}

struct Units {
    states: &'static [AtomicU8],
    zeros: &'static [u8],
}

impl Units {
    fn new(file_bytes: usize) -> io::Result<&'static Self> {
        let bytes = leak_zeroed::<AtomicU8>(UNIT_BYTES + file_bytes.div_ceil(UNIT_BYTES))?;
        let (zeros, states) = bytes.split_at(UNIT_BYTES);
        // SAFETY: nothing ever writes to these bytes.
        let zeros = unsafe { slice::from_raw_parts(zeros.as_ptr().cast(), zeros.len()) };
        leak(Self { states, zeros })
    }
}

impl LockedFile {
    /// Fails with `Unsupported` on a file system such as FAT, where the file would take its whole
    /// length at once.
    pub(crate) fn new(file: File) -> io::Result<Self> {
        lock(&file)?;
        // A file inherits its folder's compression, and compressed zeros would reserve nothing.
        _ = control(&file, FSCTL_SET_COMPRESSION, &COMPRESSION_FORMAT_NONE.to_le_bytes());
        control(&file, FSCTL_SET_SPARSE, &[1]).map_err(|_| io::ErrorKind::Unsupported)?;
        Ok(Self { id: FileId::of(&file), file, units: OnceRef::new() })
    }

    /// Whether `file` refers to the same file.
    pub(crate) fn is(&self, file: &File) -> bool {
        self.id.is_some() && FileId::of(file) == self.id
    }

    /// Always `Some`: unlike on Unix, programs do not close handles that are not theirs.
    pub(crate) fn get(&self) -> Option<&File> {
        Some(&self.file)
    }

    /// Reserves storage for `range`, so that touching it cannot raise `EXCEPTION_IN_PAGE_ERROR`.
    pub(crate) fn reserve(&self, mapping: &Mapping, range: Range<usize>) -> io::Result<()> {
        let file_bytes = size_of_val(mapping.words());
        let units = self.units.get_or_try_init(|| Units::new(file_bytes))?;
        for unit in range.start / UNIT_BYTES..range.end.div_ceil(UNIT_BYTES) {
            let (state, offset) = (&units.states[unit], unit * UNIT_BYTES);
            if claim(state)? {
                let zeros = &units.zeros[..UNIT_BYTES.min(file_bytes - offset)];
                let written = self.file.seek_write(zeros, offset as u64).and_then(|len| {
                    if len == zeros.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
                });
                // ORDERING: pairs with the Acquires in `claim`, so that the write is complete before
                // another thread stores to the unit.
                state.store(if written.is_ok() { RESERVED } else { HOLE }, Release);
                written?;
            }
        }
        Ok(())
    }

    /// Releases the lock. The mapping stays, since code that runs later in the unloading of a DLL
    /// may still reach a probe, and Windows cannot replace a mapping in one step.
    pub(crate) fn disown(&self, _mapping: &Mapping, _written: [Range<usize>; 2]) {
        unlock(&self.file);
    }
}

/// Sends the file system a request that has no output.
fn control(file: &File, request: u32, input: &[u8]) -> io::Result<()> {
    let (handle, len, none) = (file.as_raw_handle(), input.len() as u32, ptr::null_mut());
    // SAFETY: the input has the length given, and the handle is synchronous.
    check(unsafe {
        DeviceIoControl(handle, request, input.as_ptr().cast(), len, none, 0, &mut 0, none.cast())
    })
}

/// Whether the caller is to write the unit's zeros. False if it already has storage.
fn claim(state: &AtomicU8) -> io::Result<bool> {
    let mut waiting_since = None;
    loop {
        // ORDERING: both pair with the Release store in `reserve`.
        match state.compare_exchange(HOLE, BEING_WRITTEN, Acquire, Acquire) {
            Ok(_) => return Ok(true),
            Err(RESERVED) => return Ok(false),
            Err(OVERDUE) => return Err(io::ErrorKind::TimedOut.into()),
            Err(_) if waiting_since.get_or_insert_with(Instant::now).elapsed() > MAX_WAIT => {
                _ = state.compare_exchange(BEING_WRITTEN, OVERDUE, Relaxed, Relaxed);
            }
            Err(_) => thread::yield_now(),
        }
    }
}

/// Opens a new handle for a file that may have been deleted.
pub(crate) fn reopen(file: &File) -> io::Result<File> {
    // SAFETY: the call accesses no memory, and the new handle has no other owner.
    unsafe { own(ReOpenFile(file.as_raw_handle(), FILE_GENERIC_READ, SHARE_ALL, 0)) }
        .map(File::from)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::super::is_locked;
    use super::*;

    fn locked(len: usize) -> (tempfile::NamedTempFile, LockedFile, Mapping) {
        let named = tempfile::NamedTempFile::new().unwrap();
        let locked = LockedFile::new(named.reopen().unwrap()).unwrap();
        locked.file.set_len(len as u64).unwrap();
        let mapping = Mapping::writable(&locked.file, len).unwrap();
        (named, locked, mapping)
    }

    #[test]
    fn reserving_never_erases_what_a_racing_thread_has_stored() {
        const UNITS: usize = 64;
        const UNIT_WORDS: usize = UNIT_BYTES / 8;
        let (_named, locked, mapping) = locked(UNITS * UNIT_BYTES - 8);
        locked.reserve(&mapping, 0..8).unwrap();
        let barrier = Barrier::new(2);
        let store_in_each_unit = |word: usize| {
            let mut stored = Vec::new();
            for index in (0..UNITS).map(|unit| unit * UNIT_WORDS + word) {
                barrier.wait();
                // On a busy machine, the wait for the other thread may run out.
                if locked.reserve(&mapping, index * 8..index * 8 + 8).is_ok() {
                    mapping.words()[index].store(1, Relaxed);
                    stored.push(index);
                }
            }
            stored
        };
        let stored = thread::scope(|scope| {
            let other = scope.spawn(|| store_in_each_unit(1));
            [store_in_each_unit(0), other.join().unwrap()].concat()
        });
        assert!(stored.len() >= UNITS);
        assert!(stored.iter().all(|&index| mapping.words()[index].load(Relaxed) == 1));
        assert_eq!(locked.file.metadata().unwrap().len(), (UNITS * UNIT_BYTES - 8) as u64);
    }

    #[test]
    fn a_unit_whose_writer_is_stuck_is_refused_until_it_is_written() {
        let state = AtomicU8::new(HOLE);
        assert!(claim(&state).unwrap());
        assert!(claim(&state).is_err() && state.load(Relaxed) == OVERDUE);
        state.store(RESERVED, Relaxed);
        assert!(!claim(&state).unwrap());
    }

    #[test]
    fn the_lock_shows_until_it_is_released_and_does_not_stop_a_read() {
        let (named, locked, mapping) = locked(UNIT_BYTES);
        assert!(is_locked(named.as_file()).unwrap());
        assert_eq!(std::fs::read(named.path()).unwrap().len(), UNIT_BYTES);
        locked.disown(&mapping, [0..0, 0..0]);
        assert!(!is_locked(named.as_file()).unwrap());
    }
}
