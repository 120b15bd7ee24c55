//! Finds ring files and recordings by pid and by folder.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use crate::consumer::file::ring_file::RingFile;
use crate::format::file::{self, pid_in_name};
use crate::format::recording;
use crate::model::read_error;
use crate::sys::{self, FileId, inspect};
use crate::text::variable::{after_home, is_home, unquoted};
use crate::{Error, ErrorKind};

const NOT_RECORDING: &str = "it is not recording; run it with RUNTIME_EVENTS_START=1 \
                             (OCAML_RUNTIME_EVENTS_START=1 for OCaml)";
/// For a system that does not show which files a process has mapped.
const NOT_IN_KNOWN_FOLDERS: &str = "it has no ring file in RUNTIME_EVENTS_DIR or the default \
                                    folder; set that variable to its folder or, if it is not \
                                    recording, run it with RUNTIME_EVENTS_START=1";

/// The folder that this environment variable names, as a recording program would read it. `None` if
/// such a program would use the default folder.
#[cfg_attr(on_demand, inline)]
pub fn chosen_folder(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    let folder = unquoted(value.as_encoded_bytes())?;
    let Some(rest) = after_home(folder) else {
        return Some(inspect::path_from_bytes(folder)?.into());
    };
    let mut path =
        env::var_os(sys::HOME_VARIABLE).filter(|home| is_home(home.as_encoded_bytes()))?;
    path.push(inspect::path_from_bytes(rest)?);
    Some(path.into())
}

/// The ring files that a process is writing, or else those that a process with this pid left in
/// `RUNTIME_EVENTS_DIR` or the default folder. Fails, with the reason, if there are none.
#[cfg_attr(on_demand, inline)]
pub fn files_of_pid(pid: u32) -> Result<Vec<PathBuf>, Error> {
    let mapped = match inspect::ring_files(pid) {
        Ok(files) if !files.is_empty() => return Ok(files),
        other => other,
    };
    let chosen = ["RUNTIME_EVENTS_DIR", "OCAML_RUNTIME_EVENTS_DIR"].map(chosen_folder);
    let folders = chosen.into_iter().flatten().chain([sys::default_folder()]);
    for folder in folders {
        let mut files = files_in(&folder).unwrap_or_default();
        files.retain(|path| {
            path.file_name().and_then(OsStr::to_str).and_then(pid_in_name) == Some(pid)
        });
        // Earlier processes with this pid may have left files beside the running one's.
        if files.len() > 1 && files.iter().any(|path| is_being_written(pid, path)) {
            files.retain(|path| is_being_written(pid, path));
        }
        if !files.is_empty() {
            return Ok(files);
        }
    }
    let (kind, cause) = match mapped {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            (ErrorKind::Io, "permission to inspect it is denied; run as its user or as root")
        }
        Err(error) if error.kind() == io::ErrorKind::Other => (ErrorKind::Io, &*error.to_string()),
        Err(error) if error.kind() == io::ErrorKind::Unsupported && inspect::is_running(pid) => {
            (ErrorKind::NotFound, NOT_IN_KNOWN_FOLDERS)
        }
        _ if inspect::is_running(pid) => (ErrorKind::NotFound, NOT_RECORDING),
        _ => (
            ErrorKind::NotFound,
            "there is no such process, and it left no ring file; `rte ps` lists recorded processes",
        ),
    };
    Err(cannot_attach(pid, kind, cause))
}

/// The ring files of a process, as soon as it has any. Fails if it ends first, or after `timeout`.
#[cfg_attr(on_demand, inline)]
pub(crate) fn wait_for_files(pid: u32, timeout: Duration) -> Result<Vec<PathBuf>, Error> {
    let (started, mut pause) = (Instant::now(), Duration::from_micros(500));
    loop {
        let (left, is_running) = (timeout.checked_sub(started.elapsed()), inspect::is_running(pid));
        let error = match files_of_pid(pid) {
            Ok(files) if !is_running => return Ok(files),
            Ok(mut files) => {
                // Skip a file that is still being created, or that an earlier process left.
                files.retain(|path| !is_temporary(path) && may_be_written_by(pid, path));
                if !files.is_empty() {
                    return Ok(files);
                }
                cannot_attach(pid, ErrorKind::NotFound, NOT_RECORDING)
            }
            Err(error) if is_running && error.kind() == ErrorKind::NotFound => error,
            Err(error) => return Err(error),
        };
        thread::sleep(left.ok_or(error)?.min(pause));
        pause = (pause * 2).min(Duration::from_millis(10));
    }
}

/// A ring file has a hidden name until it is complete.
#[cfg_attr(on_demand, inline)]
fn is_temporary(path: &Path) -> bool {
    path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
}

#[cfg_attr(on_demand, inline)]
fn may_be_written_by(pid: u32, path: &Path) -> bool {
    FileId::at(path).is_some_and(|file| inspect::may_write(pid, Some(file)))
}

#[cfg_attr(on_demand, inline)]
fn is_being_written(pid: u32, path: &Path) -> bool {
    let file = open(path, false).and_then(|file| RingFile::map(path, file, false));
    file.is_ok_and(|file| file.is_alive(file.ocaml_writer(Some(pid))))
}

#[cfg_attr(on_demand, inline)]
fn cannot_attach(pid: u32, kind: ErrorKind, cause: &str) -> Error {
    Error::new(kind, format!("cannot attach to process {pid}: {cause}"))
}

/// The ring files and recordings in a folder, sorted by name.
#[cfg_attr(on_demand, inline)]
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = entries(folder).map_err(|error| read_error::io("list", folder, &error))?;
    files.retain(|path| {
        let extension = path.extension().unwrap_or_default();
        !is_temporary(path) && (extension == file::EXTENSION || extension == recording::EXTENSION)
    });
    Ok(files)
}

/// Every user's default folder, each with its files or the reason why it cannot be read.
pub fn default_folders() -> Vec<(PathBuf, Result<Vec<PathBuf>, Error>)> {
    let mut folders = sys::default_folder_candidates();
    folders.sort();
    folders.retain(|path| {
        // Any user can create an entry there, so symbolic links are not followed.
        sys::is_default_folder(path)
            && fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
    });
    folders.into_iter().map(|folder| (folder.clone(), files_in(&folder))).collect()
}

/// The ring files that running processes still write, though they were removed from `folder`, or
/// for `None` from a default folder. Their paths lead through the processes' descriptors.
pub fn removed_files(folder: Option<&Path>) -> Vec<PathBuf> {
    let Some(folder) = folder else { return inspect::removed_ring_files(&sys::is_default_folder) };
    // The folder may have been removed too.
    let real = folder.canonicalize().or_else(|_| std::path::absolute(folder));
    inspect::removed_ring_files(&|found| real.as_ref().is_ok_and(|real| real == found))
}

#[cfg_attr(on_demand, inline)]
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// Opens a regular file.
#[cfg_attr(on_demand, inline)]
pub(crate) fn open(path: &Path, writable: bool) -> Result<fs::File, Error> {
    let io = |error| read_error::io("open", path, &error);
    let file = inspect::open(path, writable).map_err(io)?;
    let metadata = file.metadata().map_err(io)?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() { "a folder" } else { "not a regular file" };
        let cause = format!("it is {what}; name a `.events` or `.rte` file");
        return Err(read_error::reading(ErrorKind::InvalidInput, path, cause));
    }
    Ok(file)
}

/// Whether a newly opened file is a recording. Its first chunk reveals one whose magic is damaged.
#[cfg_attr(on_demand, inline)]
pub(crate) fn is_recording(file: &fs::File) -> bool {
    let mut start = Vec::new();
    _ = file
        .take((recording::HEADER_BYTES + recording::CHUNK_MARK.len()) as u64)
        .read_to_end(&mut start);
    start.starts_with(&recording::MAGIC)
        || start.get(recording::HEADER_BYTES..) == Some(&recording::CHUNK_MARK)
}
