//! The ring file's folder, and the files in it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::MetadataExt;
use std::{mem, ptr};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, CreateHardLinkW, DELETE, DeleteFileW, FILE_ATTRIBUTE_DIRECTORY,
    FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, FILE_ATTRIBUTE_REPARSE_POINT, FILE_ATTRIBUTE_TEMPORARY,
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_SHARE_DELETE, FILE_WRITE_ATTRIBUTES, FindClose,
    FindFirstFileW, FindNextFileW, GetDiskFreeSpaceExW, MoveFileExW, OPEN_EXISTING,
    WIN32_FIND_DATAW,
};

use super::FolderPath;
use super::lock::{is_locked, lock, unlock};
use super::locked_file::SHARE_ALL;
use crate::sys::windows::files::stored_bytes_of;
use crate::sys::windows::security::{Rights, with_private_attributes};
use crate::sys::windows::wide::{Narrow, WideText};
use crate::sys::windows::{check, own};
use crate::sys::{FileId, OwnedFile};

/// Windows cannot lock a folder, so a launcher locks a file of this name in it.
pub(in crate::sys::windows) const LOCK_FILE_NAME: &str = "launcher.lock";

/// An open folder. Its handle does not share deletion, so nobody can replace it meanwhile.
pub(crate) struct Folder {
    handle: File,
    path: FolderPath,
}

/// Opens a file, or with `new` creates one.
fn open(
    path: &WideText,
    access: u32,
    sharing: u32,
    flags: u32,
    new: Option<&SECURITY_ATTRIBUTES>,
) -> io::Result<File> {
    let (attributes, creation) =
        new.map_or((ptr::null(), OPEN_EXISTING), |new| (ptr::from_ref(new), CREATE_NEW));
    let (path, no_template) = (path.as_ptr(), ptr::null_mut());
    // SAFETY: the path ends with a NUL, the attributes are valid or null, and the new handle has no
    // other owner.
    unsafe { own(CreateFileW(path, access, sharing, attributes, creation, flags, no_template)) }
        .map(File::from)
}

/// The total and free bytes that this user may have in a folder's file system.
pub(in crate::sys::windows) fn space(folder: &WideText) -> Option<(u64, u64)> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: the path ends with a NUL, and both numbers are valid for writes.
    check(unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &raw mut free, &raw mut total, &mut 0) })
        .ok()
        .map(|()| (total, free))
}

impl Folder {
    pub(crate) fn open(path: FolderPath, follow_link: bool) -> io::Result<Self> {
        let link = if follow_link { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
        let (sharing, flags) = (SHARE_ALL & !FILE_SHARE_DELETE, FILE_FLAG_BACKUP_SEMANTICS | link);
        let handle = open(&path.join("")?, FILE_GENERIC_READ, sharing, flags, None)?;
        let attributes = handle.metadata()?.file_attributes();
        let is_link = !follow_link && attributes & FILE_ATTRIBUTE_REPARSE_POINT != 0;
        if is_link || attributes & FILE_ATTRIBUTE_DIRECTORY == 0 {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(Self { handle, path })
    }

    /// Whether no other user has access to the folder, administrators apart.
    pub(crate) fn is_private(&self) -> bool {
        Rights::of(&self.handle).is_some_and(|rights| rights.is_private())
    }

    /// Whether it is certain that no process holds the folder's lock.
    pub(crate) fn is_unlocked(&self) -> bool {
        is_free(self.open_file(LOCK_FILE_NAME))
    }

    /// The size of the folder's file system, if it reports one.
    pub(crate) fn capacity(&self) -> Option<u64> {
        space(&self.path.join("").ok()?).map(|(total, _)| total).filter(|total| *total > 0)
    }

    /// Creates a file that only this user may read and write, whatever the folder allows.
    pub(crate) fn create_file(&self, name: &str) -> io::Result<File> {
        let (path, access) = (self.path.join(name)?, FILE_GENERIC_READ | FILE_GENERIC_WRITE);
        // Windows avoids writing a temporary file to the disk while it has memory to spare.
        let flags = FILE_ATTRIBUTE_TEMPORARY | FILE_ATTRIBUTE_NOT_CONTENT_INDEXED;
        with_private_attributes(|private| open(&path, access, SHARE_ALL, flags, Some(private)))
    }

    fn open_entry(&self, name: &str, access: u32, flags: u32) -> io::Result<File> {
        open(&self.path.join(name)?, access, SHARE_ALL, flags | FILE_FLAG_OPEN_REPARSE_POINT, None)
    }

    pub(crate) fn open_file(&self, name: &str) -> io::Result<File> {
        self.open_entry(name, FILE_GENERIC_READ, 0)
    }

    /// Older versions of Windows refuse to delete a file that is mapped. It then goes when its last
    /// handle is closed.
    pub(crate) fn remove(&self, name: &str) {
        // SAFETY: the path ends with a NUL.
        let delete = |path: WideText| check(unsafe { DeleteFileW(path.as_ptr()) });
        if self.path.join(name).and_then(delete).is_err() {
            _ = self.open_entry(name, DELETE, FILE_FLAG_DELETE_ON_CLOSE);
        }
    }

    /// Renames a file, unless the new name is taken.
    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (old, new) = (self.path.join(from)?, self.path.join(to)?);
        // SAFETY: both paths end with a NUL.
        if unsafe { MoveFileExW(old.as_ptr(), new.as_ptr(), 0) } != 0 {
            return Ok(());
        }
        // A file that awaits deletion keeps its name, and gives other errors than `AlreadyExists`.
        if !self.open_entry(to, 0, 0).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        // A program that has the file open, such as a virus scanner, can forbid renaming it.
        // SAFETY: as above.
        check(unsafe { CreateHardLinkW(new.as_ptr(), old.as_ptr(), ptr::null()) })
            .map(|()| self.remove(from))
    }

    /// Opens `name`, if it is a regular file that this user owns.
    pub(crate) fn owned_file(&self, name: &str) -> Option<OwnedFile> {
        let file = self.open_entry(name, FILE_GENERIC_READ | FILE_WRITE_ATTRIBUTES, 0).ok()?;
        Rights::of(&file).filter(Rights::is_owned_by_user)?;
        let modified = file.metadata().ok().filter(|file| file.is_file())?.modified().ok()?;
        let (id, bytes) = (FileId::of(&file)?.inode, stored_bytes_of(&file)?);
        Some(OwnedFile { file, id, bytes, modified })
    }

    /// Runs `action` under the file's lock, if that is free and `name` still refers to the file.
    pub(crate) fn while_locked(&self, name: &str, owned_file: &OwnedFile, action: impl FnOnce()) {
        if lock(&owned_file.file).is_ok() {
            if self.owned_file(name).is_some_and(|now| now.id == owned_file.id) {
                action();
            }
            unlock(&owned_file.file);
        }
    }

    /// Visits the folder's names. Avoids `read_dir`, which allocates.
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&str)) {
        let Ok(pattern) = self.path.join("*") else { return };
        // SAFETY: the pattern ends with a NUL, zeros are a valid entry, and the search is open
        // until the last call.
        unsafe {
            let mut entry: WIN32_FIND_DATAW = mem::zeroed();
            let search = FindFirstFileW(pattern.as_ptr(), &raw mut entry);
            if search == INVALID_HANDLE_VALUE {
                return;
            }
            loop {
                let mut buffer = [0; 3 * 255];
                let name = std::str::from_utf8(Narrow(&entry.cFileName).encode(&mut buffer));
                name.into_iter().for_each(&mut visit);
                if FindNextFileW(search, &raw mut entry) == 0 {
                    break;
                }
            }
            FindClose(search);
        }
    }
}

/// Whether it is certain that nobody holds the lock of a file, given the attempt to open it.
pub(in crate::sys::windows) fn is_free(lock_file: io::Result<File>) -> bool {
    match lock_file.and_then(|file| is_locked(&file)) {
        Ok(is_locked) => !is_locked,
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}
