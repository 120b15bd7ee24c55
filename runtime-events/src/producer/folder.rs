//! The ring file's folder: making it, naming a file in it, and keeping its dead files in bounds.
//!
//! Only a file that is ours, this user's and not locked is ever renamed or removed.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use super::failure::Failure;
use crate::format::WORD_BYTES;
use crate::format::file::{EXTENSION, Ending, MAGIC, pid_in_name, word};
use crate::sys::{self, Folder, LockedFile, Occupant};
use crate::text::FixedText;

const MAX_PATH_BYTES: usize = 1024;
/// Dead files may take this much, or a quarter of the file system if that is less.
const MAX_DEAD_BYTES: u64 = 64 << 20;
/// How many files one pid may have.
const MAX_COPIES: u32 = 10_000;
const TEMPORARY_ENDING: &str = ".events-new";
/// A temporary file without a lock is abandoned after this long. Before, it may be about to get one.
const TEMPORARY_GRACE: Duration = Duration::from_secs(60);

/// A file's name, with its NUL.
#[derive(Clone, Copy)]
pub(super) struct FileName(FixedText<48>);

impl FileName {
    pub(super) fn of(pid: u32, copy: u32) -> Self {
        match copy {
            0 => Self::new(format_args!("{pid}.{EXTENSION}")),
            _ => Self::new(format_args!("{pid}.{copy}.{EXTENSION}")),
        }
    }

    fn new(name: impl std::fmt::Display) -> Self {
        Self(FixedText::shortened(format_args!("{name}\0")))
    }

    pub(super) fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('\0')
    }

    pub(super) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(self.0.as_str().as_bytes()).unwrap_or_default()
    }
}

pub(super) struct RingFolder {
    folder: Folder,
    /// Absolute, so that it still holds when the program has changed its working folder.
    pub(super) path: &'static CStr,
}

impl RingFolder {
    /// Opens `chosen` or the default folder, making it if it is missing.
    #[inline(never)]
    pub(super) fn open(chosen: Option<&[u8]>) -> Result<Self, Failure<'_>> {
        let default = sys::default_folder_text();
        let mut buffer = [0; MAX_PATH_BYTES];
        let unusable = |error| Failure::Folder {
            operation: "use the folder",
            folder: chosen.unwrap_or_default(),
            error,
        };
        let len = absolute(chosen.unwrap_or(default.as_str().as_bytes()), &mut buffer)
            .map_err(unusable)?;
        let path = sys::leak_bytes(&buffer[..=len]).map_err(unusable)?;
        let path = CStr::from_bytes_with_nul(path)
            .map_err(|_| unusable(ErrorKind::InvalidInput.into()))?;
        let failed =
            |operation| move |error| Failure::Folder { operation, folder: path.to_bytes(), error };
        let not_ours = Failure::FolderNotOurs { folder: path.to_bytes() };
        let opened = match Folder::open(path, chosen.is_some()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_all(&mut buffer[..=len]).map_err(failed("create the folder"))?;
                Folder::open(path, chosen.is_some())
            }
            opened => opened,
        };
        match opened {
            Ok(folder) if chosen.is_some() || folder.is_private() => Ok(Self { folder, path }),
            Ok(_) => Err(not_ours),
            Err(error)
                if chosen.is_none()
                    && matches!(
                        error.kind(),
                        ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                    ) =>
            {
                Err(not_ours)
            }
            Err(error) => Err(failed("open the folder")(error)),
        }
    }

    pub(super) fn failure(&self, operation: &'static str, error: io::Error) -> Failure<'static> {
        Failure::Folder { operation, folder: self.path.to_bytes(), error }
    }

    pub(super) fn capacity(&self) -> Option<u64> {
        self.folder.capacity()
    }

    pub(super) fn remove(&self, name: FileName) {
        self.folder.remove(name.as_c_str());
    }

    pub(super) fn create_temporary(&self) -> Result<(FileName, File), Failure<'static>> {
        let mut attempts = 0;
        loop {
            let name = FileName::new(format_args!(
                ".{:x}-{:x}{TEMPORARY_ENDING}",
                sys::thread_id(),
                sys::monotonic_ns()
            ));
            match self.folder.create_file(name.as_c_str()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && attempts < 8 => {
                    attempts += 1
                }
                created => {
                    return created
                        .map(|file| (name, file))
                        .map_err(|error| self.failure("create a file in", error));
                }
            }
        }
    }

    pub(super) fn open_for_mapping(&self, name: FileName, locked: &LockedFile) -> io::Result<File> {
        let file = self.folder.open_file(name.as_c_str(), true)?;
        if locked.is(&file) { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
    }

    /// Renames `temporary` to `<pid>.events`, or beside a live file to `<pid>.<n>.events`, and
    /// returns `n`.
    pub(super) fn name_for(&self, pid: u32, temporary: FileName) -> Option<u32> {
        let plain = FileName::of(pid, 0);
        if self.dead(plain.as_c_str()).is_some() {
            self.rename_to_free(plain, pid, 1);
        }
        self.rename_to_free(temporary, pid, 0)
    }

    fn rename_to_free(&self, from: FileName, pid: u32, first_copy: u32) -> Option<u32> {
        for copy in first_copy..MAX_COPIES {
            match self.folder.rename(from.as_c_str(), FileName::of(pid, copy).as_c_str()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                renamed => return renamed.ok().map(|()| copy),
            }
        }
        None
    }

    /// The file, if it is one of ours whose process has gone.
    fn dead(&self, name: &CStr) -> Option<Dead> {
        let mut start = [0; (word::END_NS + 1) * WORD_BYTES];
        let file = self.folder.occupant(name, &mut start).filter(|file| !file.is_live)?;
        let word = |index: usize| {
            start[index * WORD_BYTES..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
        };
        (word(word::MAGIC) == MAGIC).then(|| Dead {
            file,
            started_utc_ns: word(word::START_UTC_NS),
            is_preserved: word(word::ENDING) == Ending::Preserved as u64,
        })
    }

    /// Removes abandoned temporary files, and the oldest dead ones that are over the cap. The newest
    /// stays whatever its size, as does any that was preserved on request.
    #[inline(never)]
    pub(super) fn prune(&self) {
        let cap = self.capacity().map_or(MAX_DEAD_BYTES, |bytes| MAX_DEAD_BYTES.min(bytes / 4));
        // With no memory to sort in, each pass finds the oldest. One pass is the rule.
        let mut last_count = usize::MAX;
        loop {
            let (mut bytes, mut count, mut oldest) = (0, 0, None::<(_, FileName)>);
            self.folder.for_each_name(|name| {
                let Ok(text) = name.to_str() else { return };
                if text.ends_with(TEMPORARY_ENDING) {
                    self.remove_if_abandoned(name);
                }
                let dead = pid_in_name(text).and_then(|_| self.dead(name));
                let Some(dead) = dead.filter(|dead| !dead.is_preserved) else { return };
                (bytes, count) = (bytes + dead.file.bytes, count + 1);
                if oldest.is_none_or(|(started, _)| dead.started_utc_ns < started) {
                    oldest = Some((dead.started_utc_ns, FileName::new(text)));
                }
            });
            match oldest {
                Some((_, name)) if bytes > cap && count > 1 && count < last_count => {
                    self.remove(name)
                }
                _ => return,
            }
            last_count = count;
        }
    }

    fn remove_if_abandoned(&self, name: &CStr) {
        let is_old = |file: &Occupant| {
            SystemTime::now().duration_since(file.modified).is_ok_and(|age| age > TEMPORARY_GRACE)
        };
        if self.folder.occupant(name, &mut []).is_some_and(|file| !file.is_live && is_old(&file)) {
            self.folder.remove(name);
        }
    }
}

struct Dead {
    file: Occupant,
    started_utc_ns: u64,
    is_preserved: bool,
}

/// Writes `path` into the zeroed `buffer` as an absolute one with a NUL, and returns its length.
fn absolute(path: &[u8], buffer: &mut [u8; MAX_PATH_BYTES]) -> io::Result<usize> {
    let mut len = 0;
    if !path.starts_with(b"/") {
        len = sys::working_folder(buffer)?.len();
        if path == b"." {
            return Ok(len);
        }
        buffer[len] = b'/';
        len += 1;
    }
    let room = buffer.get_mut(len..=len + path.len()).ok_or_else(sys::path_too_long)?;
    room[..path.len()].copy_from_slice(path);
    room[path.len()] = 0;
    Ok(len + path.len())
}

/// Makes each folder along `path`, which ends in a NUL.
fn create_all(path: &mut [u8]) -> io::Result<()> {
    for end in 1..path.len() {
        if matches!(path[end], b'/' | 0) {
            let separator = std::mem::replace(&mut path[end], 0);
            let created = Folder::create(CStr::from_bytes_until_nul(path).unwrap_or_default());
            path[end] = separator;
            created.or_else(|error| {
                if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
            })?;
        }
    }
    Ok(())
}
