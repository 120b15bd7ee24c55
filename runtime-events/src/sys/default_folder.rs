//! Where ring files go unless the program or its environment chooses a folder.

use super::user_id;

/// Where every user's default folder lies.
pub const DEFAULT_FOLDER_PARENT: &str = if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" };
/// A default folder's name is this and the user's id.
pub const DEFAULT_FOLDER_PREFIX: &str = "runtime-events-";

/// This user's default folder.
#[must_use]
pub fn default_folder() -> std::path::PathBuf {
    default_folder_text().as_str().into()
}

pub(crate) fn default_folder_text() -> crate::text::FixedText<64> {
    crate::text::FixedText::shortened(format_args!(
        "{DEFAULT_FOLDER_PARENT}/{DEFAULT_FOLDER_PREFIX}{}",
        user_id()
    ))
}
