//! Creates the recorder in a folder such as `~/rings`, which no shell has expanded.

use super::recorder::{DraftRecorder, Inherited};
use super::settings::Settings;
use super::start_error::{Quoted, StartError};
use crate::sys;
use crate::text::FixedText;
use crate::text::variable::{after_home, is_home};

const MAX_PATH_BYTES: usize = 1024;

/// Creates the recorder. A service often has no usable home folder, which must not stop it from
/// recording: it then gets the default folder or, failing that, the path as it is written.
pub(crate) fn create_recorder(
    settings: Settings<'_>,
    inherited: Inherited,
) -> Result<DraftRecorder, StartError<'_>> {
    let expanded = settings.folder.and_then(after_home).and_then(|rest| {
        in_home(rest, settings, inherited).or_else(|| in_default_folder(settings, inherited))
    });
    expanded.map_or_else(|| DraftRecorder::create(settings, inherited), Ok)
}

#[inline(never)]
fn in_home(rest: &[u8], settings: Settings<'_>, inherited: Inherited) -> Option<DraftRecorder> {
    sys::with_variables(["HOME"], |[home]| {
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
        "runtime-events: cannot use the folder {}, because HOME is unset or not writable; \
         recording in {} instead; set RUNTIME_EVENTS_DIR to an absolute path\n",
        Quoted(settings.folder?),
        sys::default_folder_text().as_str()
    ));
    sys::print_error(warning.as_str());
    Some(draft)
}
