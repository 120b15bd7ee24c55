//! What a reader needs to launch a program: a locked folder, and the program's end.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::process::Child;

use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

use super::process::has_ended;
use crate::sys::windows::record::{
    LOCK_FILE_NAME, create_private_folder, is_free, space, wait_for_lock,
};
use crate::sys::windows::wide::WideText;

/// Creates a folder that only this user can enter. It is locked while the returned file is open.
#[cfg_attr(on_demand, inline)]
pub(crate) fn create_locked_folder(path: &Path) -> io::Result<File> {
    create_private_folder(path.to_str().ok_or(io::ErrorKind::InvalidInput)?)?;
    let mut options = File::options();
    options.write(true).create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    let file = options.open(path.join(LOCK_FILE_NAME))?;
    // Another launcher may be testing the lock, which takes it for a moment.
    wait_for_lock(&file).map(|()| file)
}

/// Whether it is certain that no launcher holds the folder's lock.
#[cfg_attr(on_demand, inline)]
pub(crate) fn is_folder_unlocked(path: &Path) -> bool {
    is_free(File::open(path.join(LOCK_FILE_NAME)))
}

/// The free space in a folder's file system, or 0 if that is unknown.
#[cfg_attr(on_demand, inline)]
pub(crate) fn free_bytes(folder: &Path) -> u64 {
    let path = WideText::new(format_args!(r"{}\", folder.display()));
    path.ok().as_ref().and_then(space).map_or(0, |(_, free)| free)
}

/// The longest ring file that a launched program should create in `folder`. Windows sets page tables
/// aside for the whole of a mapping, and NTFS may want free space for all of it.
#[cfg_attr(on_demand, inline)]
pub(crate) fn largest_shared_file(folder: &Path) -> u64 {
    (free_bytes(folder) / 3).min(5 << 30)
}

/// Notices the end of a child of this process. The handle keeps its pid from being reused.
#[derive(Debug)]
pub(crate) struct ChildWatch(Option<OwnedHandle>);

impl ChildWatch {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(child: &Child) -> Self {
        Self(child.as_handle().try_clone_to_owned().ok())
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn has_ended(&self) -> bool {
        self.0.as_ref().is_none_or(has_ended)
    }
}

/// Descendants are not looked for: Windows has no supported way to read another's environment.
pub(crate) fn start_ticks(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn find_descendant(_mark: &[u8], _since_ticks: u64, _likely: u32) -> Option<u32> {
    None
}
