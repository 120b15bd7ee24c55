//! Opening and identifying files.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::{io, mem};

use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_COMPRESSION_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE,
    FILE_ID_INFO, FILE_INFO_BY_HANDLE_CLASS, FILE_STANDARD_INFO, FileCompressionInfo, FileIdInfo,
    FileStandardInfo, GetFileInformationByHandleEx,
};

use crate::sys::FileId;

/// Opens a file. A folder opens too, so that the caller can say what it is.
#[cfg_attr(on_demand, inline)]
pub fn open(path: &Path, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Opens a file only to ask about it, which no other handle's sharing mode forbids.
#[cfg_attr(on_demand, inline)]
fn open_to_query(path: &Path) -> Option<File> {
    File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).ok()
}

/// Removes a file that may be mapped. Where Windows refuses, it goes when its last handle is closed.
#[cfg_attr(on_demand, inline)]
pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    let on_close = |_| {
        File::options()
            .access_mode(DELETE)
            .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
            .open(path)
            .map(drop)
    };
    std::fs::remove_file(path).or_else(on_close)
}

/// # Safety
///
/// `T` must be the structure that belongs to `class`.
unsafe fn query<T>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> Option<T> {
    // SAFETY: zeros are valid in these structures, and the buffer has the size given.
    unsafe {
        let mut info: T = mem::zeroed();
        let (buffer, size) = ((&raw mut info).cast(), size_of::<T>() as u32);
        (GetFileInformationByHandleEx(file.as_raw_handle(), class, buffer, size) != 0)
            .then_some(info)
    }
}

impl FileId {
    /// Leaves out the creation time, which a renamed file can inherit from the last one of that
    /// name. NTFS does not reuse an id in any case.
    pub fn of(file: &File) -> Option<Self> {
        // SAFETY: the structure belongs to the class.
        let info = unsafe { query::<FILE_ID_INFO>(file, FileIdInfo) }?;
        let id = u128::from_le_bytes(info.FileId.Identifier);
        let device = info.VolumeSerialNumber ^ (id >> 64) as u64;
        Some(Self { device, inode: id as u64, created: None })
    }

    #[cfg_attr(on_demand, inline)]
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&open_to_query(path)?)
    }
}

pub(super) fn stored_bytes_of(file: &File) -> Option<u64> {
    // SAFETY: each structure belongs to its class. Only NTFS and ReFS have the first.
    let bytes = unsafe {
        let sparse = query::<FILE_COMPRESSION_INFO>(file, FileCompressionInfo);
        let plain = || query::<FILE_STANDARD_INFO>(file, FileStandardInfo);
        sparse.map(|info| info.CompressedFileSize).or_else(|| Some(plain()?.AllocationSize))
    };
    bytes?.try_into().ok()
}

/// The storage that a file occupies, which for a sparse file is less than its length.
#[cfg_attr(on_demand, inline)]
pub fn stored_bytes(path: &Path) -> Option<u64> {
    stored_bytes_of(&open_to_query(path)?)
}

/// A process may have millions of handles.
pub(crate) fn are_descriptors_scarce(_newest: &File) -> bool {
    false
}

/// Windows has no in-memory folder to recommend instead.
pub(crate) fn is_on_disk(_: &File) -> bool {
    false
}
