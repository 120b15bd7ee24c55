//! Where ring files go unless the user chooses a folder: one for each user, in a shared folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::user_id;
use crate::text::FixedText;

/// A shared folder whose files are kept in memory.
pub(crate) const MEMORY_FOLDER: Option<&str> =
    if cfg!(target_os = "linux") { Some("/dev/shm") } else { None };

const PARENT: &str = if let Some(folder) = MEMORY_FOLDER { folder } else { "/tmp" };
/// A default folder's name is this prefix followed by the user's id.
const PREFIX: &str = "runtime-events-";

pub(crate) fn default_folder_text() -> FixedText<64> {
    FixedText::shortened(format_args!("{PARENT}/{PREFIX}{}", user_id()))
}

/// The entries that may be default folders, of any user.
#[cfg_attr(on_demand, inline)]
pub(crate) fn default_folder_candidates() -> Vec<PathBuf> {
    fs::read_dir(PARENT).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn is_default_folder(path: &Path) -> bool {
    let user = path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    user.is_some_and(|user| user.parse::<u32>().is_ok()) && path.parent() == Some(PARENT.as_ref())
}
