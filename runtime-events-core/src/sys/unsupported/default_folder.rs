//! These systems have no default folder.

use std::path::{Path, PathBuf};

use crate::text::FixedText;

pub(crate) const MEMORY_FOLDER: Option<&str> = None;

pub(crate) fn default_folder_text() -> FixedText<1> {
    FixedText::new()
}

stubs! { Default::default();
    pub(crate) fn default_folder_candidates() -> Vec<PathBuf>;
    pub(crate) fn is_default_folder(&Path) -> bool;
}
