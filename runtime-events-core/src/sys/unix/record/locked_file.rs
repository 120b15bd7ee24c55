//! The ring file's lock, and the reservation of its storage.

use std::ffi::c_int;
use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use super::check;
use crate::sys::Mapping;

/// The total and free bytes of the file system that holds `file`.
#[cfg(target_os = "linux")]
pub(super) fn space(file: &File) -> Option<(u64, u64)> {
    // SAFETY: zeros are a valid `statvfs`, and it is valid for writes.
    let system = unsafe {
        let mut system: libc::statvfs = std::mem::zeroed();
        check(libc::fstatvfs(file.as_raw_fd(), &raw mut system)).ok()?;
        system
    };
    let bytes = |blocks: libc::fsblkcnt_t| {
        u64::try_from(u128::from(blocks) * u128::from(system.f_frsize)).ok()
    };
    bytes(system.f_blocks).zip(bytes(system.f_bavail))
}

/// Avoids `fstatvfs`, which on macOS cuts the numbers of blocks to 32 bits.
#[cfg(target_os = "macos")]
pub(super) fn space(file: &File) -> Option<(u64, u64)> {
    // SAFETY: zeros are a valid `statfs`, and it is valid for writes.
    let system = unsafe {
        let mut system: libc::statfs = std::mem::zeroed();
        check(libc::fstatfs(file.as_raw_fd(), &raw mut system)).ok()?;
        system
    };
    let bytes = |blocks: u64| blocks.checked_mul(system.f_bsize.into());
    bytes(system.f_blocks).zip(bytes(system.f_bavail))
}

/// Retries on `EINTR`: mistaking a signal for a full file system would cost a ring its history.
#[cfg(target_os = "linux")]
fn allocate(file: c_int, range: &Range<usize>) -> io::Result<()> {
    const RETRIES: usize = 16;
    // SAFETY: the call accesses no memory.
    let attempt = || unsafe { libc::fallocate(file, 0, range.start as i64, range.len() as i64) };
    (0..RETRIES).fold(check(attempt()).map(drop), |result, _| match result {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => check(attempt()).map(drop),
        settled => settled,
    })
}

pub(super) fn lock(file: &File, operation: c_int) -> io::Result<()> {
    // SAFETY: the call accesses no memory.
    check(unsafe { libc::flock(file.as_raw_fd(), operation) }).map(drop)
}

/// Whether a running process is recording to this file.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match lock(file, libc::LOCK_SH | libc::LOCK_NB) {
        Ok(()) => lock(file, libc::LOCK_UN).map(|()| false),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
    }
}

/// The descriptor whose lock shows that the process is running. On Linux a mapping made from it
/// also keeps the lock, so a program that closes all its descriptors is not mistaken for dead.
///
/// The program may close the descriptor and reuse its number, even for this same file. So each use
/// checks both the file's identity and the descriptor's offset, which another `open` does not share.
pub(crate) struct LockedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

/// The offset that marks a `LockedFile`'s descriptor, which is never read or written through. A
/// reader's descriptor cannot match, since its offset is always a multiple of 8.
const MARK_OFFSET: u64 = 0x7274_6531;

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl LockedFile {
    pub(crate) fn new(mut file: File) -> io::Result<Self> {
        // If a standard stream was closed, the file may have its number and would receive its
        // output. `try_clone` returns a higher number.
        if file.as_raw_fd() <= libc::STDERR_FILENO {
            file = file.try_clone()?;
        }
        lock(&file, libc::LOCK_EX | libc::LOCK_NB)?;
        file.seek(SeekFrom::Start(MARK_OFFSET))?;
        Ok(Self { identity: identity(&file.metadata()?), file: ManuallyDrop::new(file) })
    }

    /// Whether `file` refers to the same file.
    pub(crate) fn is(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|file| identity(&file) == self.identity)
    }

    /// The descriptor, unless the program has closed it.
    pub(crate) fn get(&self) -> Option<&File> {
        let mut file = &*self.file;
        (self.is(file) && file.stream_position().ok() == Some(MARK_OFFSET)).then_some(file)
    }

    /// Reserves storage for `range`, so that touching it cannot raise `SIGBUS`.
    pub(crate) fn reserve(&self, mapping: &Mapping, range: Range<usize>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            // This also maps the pages, which avoids page faults on the write path.
            match mapping.populate(range.clone()) {
                Err(error) if error.raw_os_error() == Some(libc::EFAULT) => {
                    return Err(io::Error::from_raw_os_error(libc::ENOSPC));
                }
                Err(error) if error.raw_os_error() != Some(libc::ENOMEM) => {}
                done => return done,
            }
            // The fallback for kernels before 5.14.
            let file = self.get().ok_or(io::ErrorKind::NotFound)?.as_raw_fd();
            match super::uncancelled(|| allocate(file, &range)) {
                Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {}
                done => return done,
            }
        }
        // The last resort: require plenty of free space, and touch the pages immediately. macOS has
        // nothing better, since `F_PREALLOCATE` adds storage at a file's end and fills no hole.
        const MARGIN: u64 = 16 << 20;
        let (_, free) = self.get().and_then(space).ok_or(io::ErrorKind::NotFound)?;
        if free < range.len() as u64 + MARGIN {
            return Err(io::Error::from_raw_os_error(libc::ENOSPC));
        }
        mapping.touch(range);
        Ok(())
    }

    /// Replaces the mapping with zeros, and releases the lock. Only the `written` ranges stay
    /// writable, since a system that does not overcommit sets memory aside for writable pages.
    pub(crate) fn disown(&self, mapping: &Mapping, written: [Range<usize>; 2]) {
        let [first, second] = written;
        mapping.replace_with_zeros(first.end..second.start, libc::PROT_READ);
        for range in [first, second] {
            mapping.replace_with_zeros(range, libc::PROT_READ | libc::PROT_WRITE);
        }
        self.close();
    }

    fn close(&self) {
        if let Some(file) = self.get() {
            // SAFETY: we own the descriptor, and every later `get` detects that it was closed.
            unsafe { libc::close(file.as_raw_fd()) };
        }
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        self.close();
    }
}

impl Mapping {
    #[cfg(target_os = "linux")]
    fn populate(&self, range: Range<usize>) -> io::Result<()> {
        const MADV_POPULATE_WRITE: c_int = 23;
        // SAFETY: `sysconf` touches no memory, and the advice changes no contents.
        unsafe {
            let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let address = self.words().as_ptr().wrapping_byte_add(start).cast_mut().cast();
            check(libc::madvise(address, range.end - start, MADV_POPULATE_WRITE)).map(drop)
        }
    }

    /// `range` must start on a page boundary. Writable zeros are mapped shared: private ones would
    /// count against `ulimit -d`, and could leave the program unable to allocate.
    fn replace_with_zeros(&self, range: Range<usize>, protection: c_int) {
        let sharing =
            if protection == libc::PROT_READ { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
        let flags = libc::MAP_FIXED | sharing | libc::MAP_ANON | libc::MAP_NORESERVE;
        let words = &self.words()[range.start / size_of::<u64>()..range.end / size_of::<u64>()];
        let start = words.as_ptr().cast_mut().cast();
        // SAFETY: the range lies within this mapping, and stays mapped. It is accessed only through
        // atomics, whose values may change.
        unsafe {
            libc::mmap(start, size_of_val(words), protection, flags, -1, 0);
            // A core dump would otherwise allocate every shared page.
            #[cfg(target_os = "linux")]
            libc::madvise(start, size_of_val(words), libc::MADV_DONTDUMP);
        }
    }

    fn touch(&self, range: Range<usize>) {
        for offset in range.step_by(4096) {
            self.words()[offset / size_of::<u64>()]
                .fetch_add(0, std::sync::atomic::Ordering::Relaxed);
        }
    }
}

/// Opens a new descriptor for a file that may have been deleted. Fails without `/proc`: the
/// `/dev/fd` of macOS would duplicate the descriptor, and a reader would then release its lock.
pub(crate) fn reopen(file: &File) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_descriptor_reopened_on_the_same_file_under_the_same_number_is_left_open() {
        let named = tempfile::NamedTempFile::new().unwrap();
        let locked = LockedFile::new(named.reopen().unwrap()).unwrap();
        let (number, reopened) = (locked.get().unwrap().as_raw_fd(), named.reopen().unwrap());
        // SAFETY: this simulates a program that closes the descriptor and reuses its number.
        assert_eq!(unsafe { libc::dup2(reopened.as_raw_fd(), number) }, number);
        assert!(locked.get().is_none());
        drop(locked);
        // SAFETY: this test has owned the descriptor since `dup2`.
        assert_eq!(unsafe { libc::close(number) }, 0);
    }
}
