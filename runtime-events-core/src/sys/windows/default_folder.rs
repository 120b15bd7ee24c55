//! Where ring files go unless the user chooses a folder.

use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use windows_sys::Win32::System::Environment::GetEnvironmentVariableW;
use windows_sys::Win32::UI::Shell::GetUserProfileDirectoryW;
use windows_sys::w;

use super::security::process_token;
use super::wide::WideText;
use crate::text::FixedText;

/// Windows has no file system in memory.
pub(crate) const MEMORY_FOLDER: Option<&str> = None;

/// Empty if this user has no profile.
pub(crate) fn default_folder_text() -> FixedText<1024> {
    // SAFETY: the name ends with a NUL, and the buffer has the size given.
    let variable = WideText::filled_by(|buffer, size| unsafe {
        GetEnvironmentVariableW(w!("LOCALAPPDATA"), buffer, size)
    });
    let parent = variable.or_else(|_| WideText::new(format_args!(r"{}\AppData\Local", profile()?)));
    match parent {
        Ok(parent) => FixedText::shortened(format_args!(r"{parent}\runtime-events")),
        Err(_) => FixedText::shortened(""),
    }
}

/// For a program that was started with an empty environment.
fn profile() -> std::io::Result<WideText> {
    let token = process_token()?;
    WideText::filled_by(|buffer, mut size| {
        // SAFETY: the buffer has the size given.
        let found =
            unsafe { GetUserProfileDirectoryW(token.as_raw_handle(), buffer, &raw mut size) };
        // The size counts the NUL.
        if found == 0 { 0 } else { size.saturating_sub(1) }
    })
}

/// The entries that may be default folders. Other users' are in their profiles, so only our own.
pub(crate) fn default_folder_candidates() -> Vec<PathBuf> {
    vec![default_folder_text().as_str().into()]
}

pub(crate) fn is_default_folder(path: &Path) -> bool {
    path == Path::new(default_folder_text().as_str())
}
