//! The folder in which a launched program records, and the settings that it is launched with.
//!
//! The launcher locks the folder, and removes it when done. If the launcher is killed, the folder
//! stays behind unlocked: `rte ps` lists its files, `rte clean` removes them, and the next launch
//! removes the empty folder.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, io};

use super::discover::{chosen_folder, files_in};
use super::recorded_process::Process;
use crate::format::file::{EXTENSION, LAUNCH_FOLDER_PREFIX, pid_in_name};
use crate::format::history;
use crate::sys::{self, FileId, inspect};
use crate::text::size::parse_size;
use crate::text::variable::unquoted;

/// An unlocked folder younger than this may belong to a launcher that is about to lock it.
const LOCKING_TIME: Duration = Duration::from_secs(60);
/// A ring uses memory only as it fills, so a large ring costs an idle thread nothing.
const LARGEST_RING_BYTES: u64 = 64 << 20;
const SMALLEST_RING_BYTES: u64 = 512 << 10;
/// The storage that a process may use should be enough for this many full rings.
const FULL_RINGS: u64 = 16;
/// The recorder's default, and a bound on its file apart from the rings and the history.
const DEFAULT_MAX_THREADS: u64 = 1024;
const CATALOG_BYTES: u64 = 16 << 20;
/// No producer gives a file a number this high.
const FIRST_CLAIMED_COPY: u32 = 1_000_000_000;
const DIR: &str = "RUNTIME_EVENTS_DIR";
const RING_SIZE: &str = "RUNTIME_EVENTS_RING_SIZE";

/// A temporary folder that only this user can enter. Dropping it removes it, with its files.
#[derive(Debug)]
pub struct LaunchFolder {
    path: PathBuf,
    /// `None` while the folder is being removed. On Windows it is a file in the folder.
    lock: Option<File>,
    claims: u32,
}

impl LaunchFolder {
    /// Creates a folder for `command`, inside its `RUNTIME_EVENTS_DIR` if it has one.
    #[cfg_attr(on_demand, inline)]
    pub fn create(command: &Command) -> io::Result<Self> {
        for folder in Self::abandoned() {
            let modified = fs::metadata(&folder).and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LOCKING_TIME)) {
                _ = fs::remove_dir(folder);
            }
        }
        let own = own_variable(command, DIR).flatten().filter(|folder| !folder.is_empty());
        let mut created = Err(io::ErrorKind::NotFound.into());
        for parent in own.map_or_else(parents, |folder| vec![folder.into()]) {
            created = created.or_else(|_| Self::create_in(&parent));
        }
        created
    }

    #[cfg_attr(on_demand, inline)]
    fn create_in(parent: &Path) -> io::Result<Self> {
        // The program may change its working folder before it starts to record.
        let parent = std::path::absolute(parent)?;
        fs::create_dir_all(&parent)?;
        let random = RandomState::new().hash_one(std::process::id());
        let path = parent.join(format!("{LAUNCH_FOLDER_PREFIX}{random:016x}"));
        Ok(Self { lock: Some(inspect::create_locked_folder(&path)?), path, claims: 0 })
    }

    /// The launch folders that no running launcher owns.
    #[cfg_attr(on_demand, inline)]
    pub fn abandoned() -> Vec<PathBuf> {
        let entries = parents().into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(LAUNCH_FOLDER_PREFIX))
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path())
            .filter(|path| inspect::is_folder_unlocked(path))
            .collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives a file a name that no other file will take, and returns it. `None` if it has gone.
    ///
    /// After an `exec`, the new program renames its predecessor's file and takes the name. So only
    /// a claimed name is sure to mean the same file when it is opened and when it is removed.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn claim(&mut self, path: &Path) -> Option<PathBuf> {
        // The name must keep the pid, which an OCaml program's file holds nowhere else.
        let Some(pid) = path.file_name().and_then(OsStr::to_str).and_then(pid_in_name) else {
            return Some(path.into());
        };
        self.claims = (self.claims + 1) % FIRST_CLAIMED_COPY;
        let copy = FIRST_CLAIMED_COPY + self.claims;
        let claimed = self.path.join(format!("{pid}.{copy}.{EXTENSION}"));
        match fs::rename(path, &claimed) {
            Ok(()) => Some(claimed),
            Err(error) => (error.kind() != io::ErrorKind::NotFound).then(|| path.into()),
        }
    }

    /// Removes the file of a process that has ended, whatever its name is now, and no other file.
    pub fn remove_file_of(&mut self, process: &Process) {
        if let Some(id) = process.file_id {
            self.remove_file(id, &process.info().path);
        }
    }

    fn remove_file(&mut self, id: FileId, opened_as: &Path) {
        let is_it = |path: &PathBuf| FileId::at(path) == Some(id);
        let path = Some(opened_as.into()).filter(is_it);
        let path = path.or_else(|| files_in(&self.path).ok()?.into_iter().find(is_it));
        // If another file has just taken the name, it stays in the folder under the claimed one.
        if let Some(claimed) = path.and_then(|path| self.claim(&path)).filter(is_it) {
            _ = inspect::remove_file(&claimed);
        }
    }

    /// The largest ring size that suits this folder and `command`'s limits.
    pub fn ring_bytes(&self, command: &Command) -> u64 {
        self.ring_bytes_given(|name| variable(command, name, true))
    }

    fn ring_bytes_given(&self, variable: impl Fn(&str) -> Option<OsString>) -> u64 {
        let setting = |name| {
            let value = variable(name)?;
            parse_size(std::str::from_utf8(unquoted(value.as_encoded_bytes())?).ok()?)
        };
        let max_bytes = setting("RUNTIME_EVENTS_MAX_BYTES").unwrap_or(u64::MAX);
        fitting_ring_bytes(
            max_bytes.min(inspect::free_bytes(&self.path) / 3),
            inspect::largest_shared_file(&self.path),
            setting("RUNTIME_EVENTS_MAX_THREADS").unwrap_or(DEFAULT_MAX_THREADS),
            setting("RUNTIME_EVENTS_HISTORY_SIZE").unwrap_or(history::DEFAULT_BYTES),
        )
    }

    /// Starts `command`, recording in this folder. Afterwards its variables have their old values.
    #[cfg_attr(on_demand, inline)]
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut settings: Vec<(String, OsString)> = Vec::new();
        for prefix in ["RUNTIME_EVENTS", "OCAML_RUNTIME_EVENTS"] {
            settings.push((format!("{prefix}_START"), "1".into()));
            settings.push((format!("{prefix}_DIR"), self.path.clone().into()));
            // A program that exits at once must leave its file for the launcher to find.
            settings.push((format!("{prefix}_PRESERVE"), "1".into()));
        }
        let inherits = inherits_variables(command);
        let variable = |name: &str| variable(command, name, inherits);
        let (own_size, ring_bytes) = (variable(RING_SIZE), self.ring_bytes_given(variable));
        let is_unset = own_size.is_none_or(|size| unquoted(size.as_encoded_bytes()).is_none());
        // If there is no room for larger rings, the program's own size is the safest.
        if is_unset && ring_bytes > SMALLEST_RING_BYTES {
            settings.push((RING_SIZE.into(), ring_bytes.to_string().into()));
        }

        let old: Vec<_> = settings.iter().map(|(name, _)| variable(name)).collect();
        let child = command.envs(settings.iter().map(|(name, value)| (name, value))).spawn();
        for ((name, _), old) in settings.iter().zip(old) {
            set_variable(command, name, old);
        }
        child
    }
}

impl Drop for LaunchFolder {
    #[cfg_attr(on_demand, inline)]
    fn drop(&mut self) {
        self.lock = None;
        // Removing fails if a process that is starting to record adds its file meanwhile.
        _ = fs::remove_dir_all(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
    }
}

/// The value that `command` itself gives a variable. `Some(None)` if it removes the variable.
#[cfg_attr(on_demand, inline)]
fn own_variable<'a>(command: &'a Command, name: &str) -> Option<Option<&'a OsStr>> {
    command.get_envs().find(|&(own, _)| own == name).map(|(_, value)| value)
}

/// The value that `command`'s program will see.
#[cfg_attr(on_demand, inline)]
fn variable(command: &Command, name: &str, inherits: bool) -> Option<OsString> {
    let inherited = || env::var_os(name).filter(|_| inherits);
    own_variable(command, name).map_or_else(inherited, |value| value.map(Into::into))
}

#[cfg_attr(on_demand, inline)]
fn set_variable(command: &mut Command, name: &str, value: Option<OsString>) {
    match value {
        Some(value) => command.env(name, value),
        None => command.env_remove(name),
    };
}

/// Whether `env_clear` has not been called. No method says so, but a `Command` lists a removed
/// variable only if it could be inherited.
#[cfg_attr(on_demand, inline)]
fn inherits_variables(command: &mut Command) -> bool {
    let [if_cleared, if_not] = [false, true].map(|inherits| variable(command, DIR, inherits));
    let inherits = own_variable(command.env_remove(DIR), DIR).is_some();
    set_variable(command, DIR, if inherits { if_not } else { if_cleared });
    inherits
}

/// Where launch folders go, best first: `RUNTIME_EVENTS_DIR` if set, or else in memory if possible.
#[cfg_attr(on_demand, inline)]
fn parents() -> Vec<PathBuf> {
    match chosen_folder(DIR) {
        Some(chosen) => vec![chosen],
        None => sys::memory_folder().into_iter().chain([env::temp_dir()]).collect(),
    }
}

/// The largest ring size that suits the storage, and leaves room in the file for every thread and
/// for the history.
#[cfg_attr(on_demand, inline)]
fn fitting_ring_bytes(
    storage_bytes: u64,
    max_file_bytes: u64,
    max_threads: u64,
    history_bytes: u64,
) -> u64 {
    let other_bytes = CATALOG_BYTES.saturating_add(history_bytes);
    let for_each_thread = max_file_bytes.saturating_sub(other_bytes) / max_threads.max(1);
    // Where room is short the history shrinks, and shares a quarter with the catalog.
    let for_rings = storage_bytes - other_bytes.min(storage_bytes / 4);
    let bytes = for_each_thread.min(for_rings / FULL_RINGS);
    1 << bytes.clamp(SMALLEST_RING_BYTES, LARGEST_RING_BYTES).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_another_file_has_taken_is_not_removed() {
        if !sys::CAN_RECORD {
            return;
        }
        let parent = tempfile::tempdir().unwrap();
        let mut folder = LaunchFolder::create_in(parent.path()).unwrap();
        let [plain, numbered] = ["7.events", "7.1.events"].map(|name| folder.path().join(name));
        fs::write(&plain, "before exec").unwrap();
        let id = FileId::at(&plain).unwrap();
        fs::rename(&plain, numbered).unwrap();
        fs::write(&plain, "after exec").unwrap();
        folder.remove_file(id, &plain);
        assert_eq!(fs::read_to_string(&plain).unwrap(), "after exec");
        assert_eq!(files_in(folder.path()).unwrap(), [plain]);
    }

    #[test]
    fn rings_shrink_to_fit_a_small_folder() {
        let sizes = [0, 64 << 20, 8 << 30]
            .map(|free| fitting_ring_bytes(free / 3, u64::MAX, 1024, history::DEFAULT_BYTES));
        assert_eq!(sizes, [512 << 10, 1 << 20, 64 << 20]);
    }

    #[test]
    fn rings_shrink_so_that_every_thread_fits_in_the_file() {
        let sizes = [4096, 1024, 16]
            .map(|threads| fitting_ring_bytes(u64::MAX, 8 << 30, threads, history::DEFAULT_BYTES));
        assert_eq!(sizes, [1 << 20, 4 << 20, 64 << 20]);
    }

    #[test]
    fn rings_leave_room_for_the_history_in_the_file_and_in_the_storage() {
        let just_enough = (1 << 30) + CATALOG_BYTES;
        for (history_bytes, ring_bytes) in [(0, 64 << 20), (history::DEFAULT_BYTES, 32 << 20)] {
            assert_eq!(fitting_ring_bytes(u64::MAX, just_enough, 16, history_bytes), ring_bytes);
            assert_eq!(fitting_ring_bytes(just_enough, u64::MAX, 16, history_bytes), ring_bytes);
        }
    }

    #[test]
    fn a_quoted_limit_counts_as_it_does_for_the_recorder() {
        if !sys::CAN_RECORD {
            return;
        }
        let parent = tempfile::tempdir().unwrap();
        let folder = LaunchFolder::create_in(parent.path()).unwrap();
        let quoted = |name: &str| name.ends_with("MAX_BYTES").then(|| "\"8M\"".into());
        assert_eq!(folder.ring_bytes_given(quoted), SMALLEST_RING_BYTES);
    }
}
