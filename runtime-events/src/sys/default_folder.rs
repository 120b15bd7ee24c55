//! The folder for ring files when neither the program nor its environment chooses one.

use crate::text::FixedText;

pub(crate) const DEFAULT_FOLDER_PARENT: &str =
    if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" };
/// A default folder's name is this prefix followed by the user's id.
pub(crate) const DEFAULT_FOLDER_PREFIX: &str = "runtime-events-";

pub fn default_folder() -> std::path::PathBuf {
    default_folder_text().as_str().into()
}

pub(crate) fn default_folder_text() -> FixedText<64> {
    let user = super::user_id();
    FixedText::shortened(format_args!("{DEFAULT_FOLDER_PARENT}/{DEFAULT_FOLDER_PREFIX}{user}"))
}
