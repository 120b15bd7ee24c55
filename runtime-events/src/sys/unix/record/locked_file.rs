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

/// The bytes of a file's file system, and how many are free.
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

/// A signal must not pass for a full file system, which costs a ring its history.
#[cfg(target_os = "linux")]
fn allocate(file: c_int, range: &Range<usize>) -> io::Result<()> {
    const RETRIES: usize = 16;
    // SAFETY: it touches no memory.
    let attempt = || unsafe { libc::fallocate(file, 0, range.start as i64, range.len() as i64) };
    (0..RETRIES).fold(check(attempt()).map(drop), |result, _| match result {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => check(attempt()).map(drop),
        settled => settled,
    })
}

pub(super) fn lock(file: &File, operation: c_int) -> io::Result<()> {
    // SAFETY: it touches no memory.
    check(unsafe { libc::flock(file.as_raw_fd(), operation) }).map(drop)
}

/// Whether a live process records to this file.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match lock(file, libc::LOCK_SH | libc::LOCK_NB) {
        Ok(()) => lock(file, libc::LOCK_UN).map(|()| false),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
    }
}

/// The descriptor whose lock says that the process lives. On Linux a mapping made from it keeps the
/// lock too, so a program that closes all its descriptors does not pass for dead.
///
/// The program may close the descriptor and reuse its number, even for this same file. So each use
/// checks both the file's identity and the descriptor's offset, which another `open` does not share.
pub(crate) struct LockedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

/// The offset of a `LockedFile`'s descriptor, which is never read or written. Readers stop only at
/// multiples of 8.
const MARK_OFFSET: u64 = 0x7274_6531;

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl LockedFile {
    pub(crate) fn new(mut file: File) -> io::Result<Self> {
        // `try_clone` stays above the standard streams: were one closed, its text would land here.
        if file.as_raw_fd() <= libc::STDERR_FILENO {
            file = file.try_clone()?;
        }
        lock(&file, libc::LOCK_EX | libc::LOCK_NB)?;
        file.seek(SeekFrom::Start(MARK_OFFSET))?;
        Ok(Self { identity: identity(&file.metadata()?), file: ManuallyDrop::new(file) })
    }

    /// Whether `file` is this one.
    pub(crate) fn is(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|file| identity(&file) == self.identity)
    }

    /// The descriptor, unless the program has closed it.
    pub(crate) fn get(&self) -> Option<&File> {
        let mut file = &*self.file;
        (self.is(file) && file.stream_position().ok() == Some(MARK_OFFSET)).then_some(file)
    }

    /// Gives `range` storage, so that touching it cannot fault.
    pub(crate) fn reserve(&self, mapping: &Mapping, range: Range<usize>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            // This also maps the pages, which spares the write path their faults.
            match mapping.populate(range.clone()) {
                Err(error) if error.raw_os_error() == Some(libc::EFAULT) => {
                    return Err(io::Error::from_raw_os_error(libc::ENOSPC));
                }
                Err(error) if error.raw_os_error() != Some(libc::ENOMEM) => {}
                done => return done,
            }
            // Kernels before 5.14 come here.
            let file = self.get().ok_or(io::ErrorKind::NotFound)?.as_raw_fd();
            match super::uncancelled(|| allocate(file, &range)) {
                Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {}
                done => return done,
            }
        }
        // All that is left is to leave a wide margin, and to take the pages at once.
        const MARGIN: u64 = 16 << 20;
        let (_, free) = self.get().and_then(space).ok_or(io::ErrorKind::NotFound)?;
        if free < range.len() as u64 + MARGIN {
            return Err(io::Error::from_raw_os_error(libc::ENOSPC));
        }
        mapping.touch(range);
        Ok(())
    }

    /// Puts zeros where the file was, and lets go of the lock. Only the `written` bytes stay
    /// writable, since a system that does not overcommit sets memory aside for those.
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
            // SAFETY: the descriptor is ours, and every later use finds that it no longer is.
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

    /// `range` starts on a page. Zeros that may be written are shared: private ones would count
    /// against `ulimit -d`, and could leave the program unable to allocate.
    fn replace_with_zeros(&self, range: Range<usize>, protection: c_int) {
        let sharing =
            if protection == libc::PROT_READ { libc::MAP_PRIVATE } else { libc::MAP_SHARED };
        let flags = libc::MAP_FIXED | sharing | libc::MAP_ANON | libc::MAP_NORESERVE;
        let words = &self.words()[range.start / size_of::<u64>()..range.end / size_of::<u64>()];
        let start = words.as_ptr().cast_mut().cast();
        // SAFETY: the range is the mapping's own, and it stays mapped. It is seen only as atomics,
        // which may change.
        unsafe {
            libc::mmap(start, size_of_val(words), protection, flags, -1, 0);
            // A core dump would give every shared page storage.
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

/// Opens anew a file that may have lost its name.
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
        // SAFETY: this stands for a program that closes the descriptor and reuses its number.
        assert_eq!(unsafe { libc::dup2(reopened.as_raw_fd(), number) }, number);
        assert!(locked.get().is_none());
        drop(locked);
        // SAFETY: the descriptor is this test's since `dup2`.
        assert_eq!(unsafe { libc::close(number) }, 0);
    }
}
