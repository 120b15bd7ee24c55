//! Creates the recorder in a folder that may not be usable as it is written: one such as `~/rings`,
//! which no shell has expanded, or that of a launcher that has gone.

use std::io::ErrorKind;

use super::recorder::{DraftRecorder, Inherited};
use super::settings::Settings;
use super::start_error::{Quoted, StartError};
use crate::format::file::LAUNCH_FOLDER_PREFIX;
use crate::sys::{self, Folder, FolderPath};
use crate::text::FixedText;
use crate::text::variable::{after_home, is_home, is_separator};

const MAX_PATH_BYTES: usize = 1024;

/// Creates the recorder. A service often has no usable home folder, which must not stop it from
/// recording: it then gets the default folder or, failing that, the path as it is written.
pub(crate) fn create_recorder(
    settings: Settings<'_>,
    inherited: Inherited,
) -> Result<DraftRecorder, StartError<'_>> {
    if settings.folder.is_some_and(is_abandoned_launch_folder) {
        // Nobody would read or remove a file that was preserved there.
        let unlaunched = Settings { folder: None, preserve: false, ..settings };
        return DraftRecorder::create(unlaunched, inherited);
    }
    let expanded = settings.folder.and_then(after_home).and_then(|rest| {
        in_home(rest, settings, inherited).or_else(|| in_default_folder(settings, inherited))
    });
    expanded.map_or_else(|| DraftRecorder::create(settings, inherited), Ok)
}

/// A launcher removes its folder when it is done. One that is killed leaves it unlocked.
#[inline(never)]
fn is_abandoned_launch_folder(folder: &[u8]) -> bool {
    let name = folder.rsplit(is_separator).next().unwrap_or_default();
    let open = || FolderPath::new(folder).and_then(|path| Folder::open(path, true));
    name.starts_with(LAUNCH_FOLDER_PREFIX.as_bytes())
        && match open() {
            Ok(folder) => folder.is_unlocked(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
}

#[inline(never)]
fn in_home(rest: &[u8], settings: Settings<'_>, inherited: Inherited) -> Option<DraftRecorder> {
    sys::with_variables([sys::HOME_VARIABLE], |[home]| {
        let home = home.filter(|home| is_home(home))?;
        let mut buffer = [0; MAX_PATH_BYTES];
        let path = buffer.get_mut(..home.len() + rest.len())?;
        path[..home.len()].copy_from_slice(home);
        path[home.len()..].copy_from_slice(rest);
        DraftRecorder::create(Settings { folder: Some(path), ..settings }, inherited).ok()
    })
}

#[inline(never)]
fn in_default_folder(settings: Settings<'_>, inherited: Inherited) -> Option<DraftRecorder> {
    let draft = DraftRecorder::create(Settings { folder: None, ..settings }, inherited).ok()?;
    let warning = FixedText::<720>::shortened(format_args!(
        "runtime-events: cannot use the folder {}, because {} is unset or not writable; \
         recording in {} instead; set RUNTIME_EVENTS_DIR to an absolute path\n",
        Quoted(settings.folder?),
        sys::HOME_VARIABLE,
        sys::default_folder_text().as_str()
    ));
    sys::print_error(warning.as_str());
    Some(draft)
}
