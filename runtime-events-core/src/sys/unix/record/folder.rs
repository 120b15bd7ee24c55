//! The ring file's folder, and the files in it.

use std::ffi::{CStr, c_int};
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::locked_file::{is_locked, lock, space};
use super::{FolderPath, c_name, check};
use crate::sys::OwnedFile;

/// An open folder. Operations stay in this folder even if its path is replaced meanwhile.
pub(crate) struct Folder(File);

fn open_at(folder: c_int, path: &CStr, flags: c_int) -> io::Result<File> {
    // SAFETY: the path is a C string, and the new descriptor has no other owner.
    unsafe {
        let descriptor =
            check(libc::openat(folder, path.as_ptr(), flags | libc::O_CLOEXEC, 0o600))?;
        Ok(File::from_raw_fd(descriptor))
    }
}

pub(super) fn open_folder(path: &CStr, follow_link: bool) -> io::Result<File> {
    let link = if follow_link { 0 } else { libc::O_NOFOLLOW };
    open_at(libc::AT_FDCWD, path, libc::O_RDONLY | libc::O_DIRECTORY | link)
}

impl Folder {
    pub(crate) fn open(path: FolderPath, follow_link: bool) -> io::Result<Self> {
        open_folder(path.0, follow_link).map(Self)
    }

    /// Whether this user owns the folder, and nobody else has access to it.
    pub(crate) fn is_private(&self) -> bool {
        self.0
            .metadata()
            .is_ok_and(|folder| folder.uid() == super::user_id() && folder.mode() & 0o077 == 0)
    }

    /// Whether it is certain that no process holds the folder's lock.
    pub(crate) fn is_unlocked(&self) -> bool {
        is_locked(&self.0).is_ok_and(|is_locked| !is_locked)
    }

    /// The size of the folder's file system, if it reports one.
    pub(crate) fn capacity(&self) -> Option<u64> {
        space(&self.0).map(|(total, _)| total).filter(|total| *total > 0)
    }

    /// Creates a file that only this user may read and write, regardless of the umask.
    pub(crate) fn create_file(&self, name: &str) -> io::Result<File> {
        let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL | libc::O_NOFOLLOW;
        let file = open_at(self.0.as_raw_fd(), c_name(name).get(), flags)?;
        _ = file.set_permissions(Permissions::from_mode(0o600));
        Ok(file)
    }

    pub(crate) fn open_file(&self, name: &str) -> io::Result<File> {
        let flags = libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK;
        open_at(self.0.as_raw_fd(), c_name(name).get(), flags)
    }

    pub(crate) fn remove(&self, name: &str) {
        // SAFETY: the name is a C string.
        unsafe { libc::unlinkat(self.0.as_raw_fd(), c_name(name).get().as_ptr(), 0) };
    }

    /// Renames a file, unless the new name is taken.
    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (old, new) = (c_name(from), c_name(to));
        let (folder, old, new) = (self.0.as_raw_fd(), old.get().as_ptr(), new.get().as_ptr());
        // SAFETY: both names are C strings.
        let renamed = check(unsafe {
            #[cfg(target_os = "linux")]
            let status = libc::syscall(
                libc::SYS_renameat2,
                folder,
                old,
                folder,
                new,
                libc::RENAME_NOREPLACE,
            );
            #[cfg(target_os = "macos")]
            let status = libc::renameatx_np(folder, old, folder, new, libc::RENAME_EXCL);
            status
        });
        match renamed.as_ref().map_err(io::Error::raw_os_error) {
            Err(Some(libc::EINVAL | libc::ENOSYS | libc::ENOTSUP)) => {
                // SAFETY: both names are C strings.
                check(unsafe { libc::linkat(folder, old, folder, new, 0) })
                    .map(|_| self.remove(from))
            }
            _ => renamed.map(drop),
        }
    }

    /// Opens `name`, if it is a regular file that this user owns.
    pub(crate) fn owned_file(&self, name: &str) -> Option<OwnedFile> {
        let file = self.open_file(name).ok()?;
        let metadata =
            file.metadata().ok().filter(|file| file.is_file() && file.uid() == super::user_id())?;
        let modified = metadata.modified().ok()?;
        Some(OwnedFile { file, id: metadata.ino(), bytes: metadata.blocks() * 512, modified })
    }

    /// Runs `action` under the file's lock, if that is free and `name` still refers to the file.
    pub(crate) fn while_locked(&self, name: &str, owned_file: &OwnedFile, action: impl FnOnce()) {
        if lock(&owned_file.file, libc::LOCK_EX | libc::LOCK_NB).is_ok() {
            if self.owned_file(name).is_some_and(|now| now.id == owned_file.id) {
                action();
            }
            // Closing the file would not unlock it if another thread has forked meanwhile.
            _ = lock(&owned_file.file, libc::LOCK_UN);
        }
    }

    fn open_listing(&self) -> io::Result<File> {
        open_at(self.0.as_raw_fd(), c".", libc::O_RDONLY | libc::O_DIRECTORY)
    }

    /// Visits the folder's UTF-8 names. Avoids `readdir`, which allocates.
    #[cfg(target_os = "linux")]
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&str)) {
        const LENGTH_AT: usize = 16;
        const NAME_AT: usize = 19;
        let Ok(listing) = self.open_listing() else { return };
        let mut buffer = [0_u8; 1024];
        loop {
            let (start, len) = (buffer.as_mut_ptr(), buffer.len());
            // SAFETY: the buffer is valid for the length given.
            let filled =
                unsafe { libc::syscall(libc::SYS_getdents64, listing.as_raw_fd(), start, len) };
            let Ok(filled @ 1..) = usize::try_from(filled) else { return };
            let mut entries = &buffer[..filled];
            while entries.len() > NAME_AT {
                let len =
                    usize::from(u16::from_ne_bytes([entries[LENGTH_AT], entries[LENGTH_AT + 1]]));
                if let Ok(name) = std::str::from_utf8(super::until_nul(&entries[NAME_AT..])) {
                    visit(name);
                }
                entries = entries.get(len.max(NAME_AT)..).unwrap_or_default();
            }
        }
    }

    #[cfg(target_os = "macos")]
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&str)) {
        use std::os::fd::IntoRawFd;
        let Ok(listing) = self.open_listing() else { return };
        // SAFETY: the stream owns the descriptor, and an entry is used only until the next is read.
        unsafe {
            let stream = libc::fdopendir(listing.into_raw_fd());
            if !stream.is_null() {
                while let Some(entry) = libc::readdir(stream).as_ref() {
                    CStr::from_ptr(entry.d_name.as_ptr()).to_str().into_iter().for_each(&mut visit);
                }
                libc::closedir(stream);
            }
        }
    }
}
