//! The ring file's folder, its lock and its storage.

use std::ffi::{CStr, c_int};
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::check;
use crate::sys::{Mapping, Occupant};

/// An open folder. What is done through it stays in it, even if its path is swapped meanwhile.
pub(crate) struct Folder(File);

fn open_at(folder: c_int, path: &CStr, flags: c_int) -> io::Result<File> {
    // SAFETY: the path is a C string, and the new descriptor has no other owner.
    unsafe {
        let descriptor =
            check(libc::openat(folder, path.as_ptr(), flags | libc::O_CLOEXEC, 0o600))?;
        Ok(File::from_raw_fd(descriptor))
    }
}

impl Folder {
    /// Makes a folder that only this user may enter.
    pub(crate) fn create(path: &CStr) -> io::Result<()> {
        // SAFETY: the path is a C string.
        check(unsafe { libc::mkdir(path.as_ptr(), 0o700) })?;
        // The umask may have taken some of the user's own rights.
        _ = Self::open(path, false)
            .and_then(|new| new.0.set_permissions(Permissions::from_mode(0o700)));
        Ok(())
    }

    pub(crate) fn open(path: &CStr, follow_link: bool) -> io::Result<Self> {
        let link = if follow_link { 0 } else { libc::O_NOFOLLOW };
        open_at(libc::AT_FDCWD, path, libc::O_RDONLY | libc::O_DIRECTORY | link).map(Self)
    }

    /// Whether it is this user's, and closed to all others.
    pub(crate) fn is_private(&self) -> bool {
        self.0
            .metadata()
            .is_ok_and(|folder| folder.uid() == super::user_id() && folder.mode() & 0o077 == 0)
    }

    /// The size of its file system, where that has one.
    pub(crate) fn capacity(&self) -> Option<u64> {
        space(&self.0).map(|(total, _)| total).filter(|total| *total > 0)
    }

    /// Makes a file that only this user may read and write, whatever the umask.
    pub(crate) fn create_file(&self, name: &CStr) -> io::Result<File> {
        let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL | libc::O_NOFOLLOW;
        let file = open_at(self.0.as_raw_fd(), name, flags)?;
        _ = file.set_permissions(Permissions::from_mode(0o600));
        Ok(file)
    }

    pub(crate) fn open_file(&self, name: &CStr) -> io::Result<File> {
        open_at(self.0.as_raw_fd(), name, libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK)
    }

    pub(crate) fn remove(&self, name: &CStr) {
        // SAFETY: the name is a C string.
        unsafe { libc::unlinkat(self.0.as_raw_fd(), name.as_ptr(), 0) };
    }

    /// Renames a file, unless the new name is taken.
    pub(crate) fn rename(&self, from: &CStr, to: &CStr) -> io::Result<()> {
        let (folder, old, new) = (self.0.as_raw_fd(), from.as_ptr(), to.as_ptr());
        // SAFETY: both names are C strings.
        unsafe {
            #[cfg(target_os = "linux")]
            let renamed = check(libc::syscall(
                libc::SYS_renameat2,
                folder,
                old,
                folder,
                new,
                libc::RENAME_NOREPLACE,
            ));
            #[cfg(target_os = "macos")]
            let renamed = check(libc::renameatx_np(folder, old, folder, new, libc::RENAME_EXCL));
            match renamed {
                Err(error)
                    if matches!(
                        error.raw_os_error(),
                        Some(libc::EINVAL | libc::ENOSYS | libc::ENOTSUP)
                    ) =>
                {
                    check(libc::linkat(folder, old, folder, new, 0)).map(|_| self.remove(from))
                }
                other => other.map(drop),
            }
        }
    }

    /// This user's plain file of that name.
    pub(crate) fn occupant(&self, name: &CStr) -> Option<Occupant> {
        let file = self.open_file(name).ok()?;
        let metadata =
            file.metadata().ok().filter(|file| file.is_file() && file.uid() == super::user_id())?;
        let modified = metadata.modified().ok()?;
        Some(Occupant { file, inode: metadata.ino(), bytes: metadata.blocks() * 512, modified })
    }

    /// Runs `action` under the file's lock, if that is free and `name` still leads to the file.
    pub(crate) fn while_seized(&self, name: &CStr, occupant: &Occupant, action: impl FnOnce()) {
        if lock(&occupant.file, libc::LOCK_EX | libc::LOCK_NB).is_ok() {
            if self.occupant(name).is_some_and(|now| now.inode == occupant.inode) {
                action();
            }
            // Closing would not do, if another thread has forked meanwhile.
            _ = lock(&occupant.file, libc::LOCK_UN);
        }
    }

    /// Visits the folder's names. `readdir` would allocate.
    #[cfg(target_os = "linux")]
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&CStr)) {
        const LENGTH_AT: usize = 16;
        const NAME_AT: usize = 19;
        let Ok(listing) = open_at(self.0.as_raw_fd(), c".", libc::O_RDONLY | libc::O_DIRECTORY)
        else {
            return;
        };
        let mut buffer = [0_u8; 1024];
        loop {
            // SAFETY: the buffer is valid for the length given.
            let filled = unsafe {
                libc::syscall(
                    libc::SYS_getdents64,
                    listing.as_raw_fd(),
                    buffer.as_mut_ptr(),
                    buffer.len(),
                )
            };
            let Ok(filled @ 1..) = usize::try_from(filled) else { return };
            let mut entries = &buffer[..filled];
            while entries.len() > NAME_AT {
                let len =
                    usize::from(u16::from_ne_bytes([entries[LENGTH_AT], entries[LENGTH_AT + 1]]));
                CStr::from_bytes_until_nul(&entries[NAME_AT..]).into_iter().for_each(&mut visit);
                entries = entries.get(len.max(NAME_AT)..).unwrap_or_default();
            }
        }
    }

    /// Visits the folder's names.
    #[cfg(target_os = "macos")]
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&CStr)) {
        use std::os::fd::IntoRawFd;
        let Ok(listing) = open_at(self.0.as_raw_fd(), c".", libc::O_RDONLY | libc::O_DIRECTORY)
        else {
            return;
        };
        // SAFETY: the stream owns the descriptor, and an entry is used only until the next is read.
        unsafe {
            let stream = libc::fdopendir(listing.into_raw_fd());
            if !stream.is_null() {
                while let Some(entry) = libc::readdir(stream).as_ref() {
                    visit(CStr::from_ptr(entry.d_name.as_ptr()));
                }
                libc::closedir(stream);
            }
        }
    }
}

/// The bytes of a file's file system, and how many are free.
fn space(file: &File) -> Option<(u64, u64)> {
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

fn lock(file: &File, operation: c_int) -> io::Result<()> {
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
/// The program may close the descriptor and reuse its number, so each use checks that it is ours.
pub(crate) struct LockedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl LockedFile {
    pub(crate) fn new(file: File) -> io::Result<Self> {
        // `try_clone` stays above the standard streams: were one closed, its text would land here.
        let file = if file.as_raw_fd() <= libc::STDERR_FILENO { file.try_clone()? } else { file };
        lock(&file, libc::LOCK_EX | libc::LOCK_NB)?;
        Ok(Self { identity: identity(&file.metadata()?), file: ManuallyDrop::new(file) })
    }

    /// Whether `file` is this one.
    pub(crate) fn is(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|file| identity(&file) == self.identity)
    }

    /// The descriptor, unless the program has closed it.
    pub(crate) fn get(&self) -> Option<&File> {
        self.is(&self.file).then_some(&self.file)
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

pub(crate) fn path_too_long() -> io::Error {
    io::Error::from_raw_os_error(libc::ENAMETOOLONG)
}
