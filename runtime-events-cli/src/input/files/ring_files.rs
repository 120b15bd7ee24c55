//! Lists ring files and their processes' status, without reading any records.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use runtime_events::tools::{
    self, FileId, LaunchFolder, Loss, ProcessInfo, Reader, Status, stored_bytes,
};

use super::folders::host_folders;
use super::paths::{chosen_folder, files_named, is_ring_file, pid_in};
use crate::failure::{Failure, Result};
use crate::os;
use crate::term::notice;

#[derive(clap::Args)]
pub struct FolderArgs {
    /// Pids, ring files or folders of them [default: RUNTIME_EVENTS_DIR if set, or else every
    /// user's default folder]
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
}

pub struct RingFile {
    pub info: Arc<ProcessInfo>,
    pub status: Status,
    pub loss: Loss,
    pub started_utc_ns: Option<u64>,
    /// Read before `status`, so that it never identifies a newer process's file of the same name.
    pub id: FileId,
    pub stored_bytes: u64,
    /// Whether the file is in no folder, so that it ends with its process.
    pub is_removed: bool,
}

impl RingFile {
    /// When recording started, by UTC as it is set now. Ages measured from here leave out its steps.
    pub fn start_by_present_clock_ns(&self) -> Option<u64> {
        self.info.start_ns?.checked_add_signed(self.info.utc_offset_at(u64::MAX)?)
    }
}

impl FolderArgs {
    /// The ring files, oldest first. Unreadable files are skipped with a warning.
    pub fn ring_files(&self) -> Result<Vec<RingFile>> {
        self.ring_files_with(|_| {})
    }

    /// Like [`FolderArgs::ring_files`], and passes `visit` a reader of each file alone.
    pub fn ring_files_with(&self, mut visit: impl FnMut(&mut Reader)) -> Result<Vec<RingFile>> {
        let mut paths = Vec::new();
        for named in &os::shell::expand_wildcards(self.sources.clone()) {
            if pid_in(named).is_none() && !named.is_dir() && !is_ring_file(named) {
                return Err(Failure::new(format_args!(
                    "cannot inspect `{}`: there is no such folder or `.events` file; \
                     name one, or a pid",
                    named.display()
                )));
            }
            paths.extend(files_named(named)?);
            if pid_in(named).is_none() && named.is_dir() {
                paths.extend(tools::removed_files(Some(named)));
            }
        }
        if self.sources.is_empty() {
            for folder in LaunchFolder::abandoned() {
                paths.extend(tools::files_in(&folder).unwrap_or_default());
            }
            let listed =
                host_folders().into_iter().map(|(_, files)| files.map_err(notice::warning));
            paths.extend(listed.flatten().flatten());
            paths.extend(tools::removed_files(chosen_folder().as_deref()));
        }
        // A path that leads through a descriptor has no extension.
        paths.retain(|path| is_ring_file(path) || path.extension().is_none());
        let mut files: Vec<_> =
            paths.into_iter().filter_map(|path| inspect(path, &mut visit)).collect();
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.id));
        files.sort_by_key(|file| (file.start_by_present_clock_ns(), file.info.pid));
        Ok(files)
    }
}

fn inspect(path: PathBuf, visit: impl FnOnce(&mut Reader)) -> Option<RingFile> {
    let (id, stored_bytes) = (FileId::at(&path)?, stored_bytes(&path)?);
    let mut reader = Reader::new();
    // A missing file is not an error: a process removes its file when it exits.
    if let (Err(error), true) = (reader.add(&path), path.exists()) {
        notice::warning(error);
    }
    reader.warnings().iter().for_each(notice::warning);
    let process = reader.processes().first().filter(|process| !process.info().recorded)?;
    let (info, status, loss) = (Arc::clone(process.info()), process.status(), process.loss());
    visit(&mut reader);
    let started_utc_ns = info.start_ns.and_then(|start_ns| info.utc_ns(start_ns));
    Some(RingFile {
        info,
        status,
        loss,
        started_utc_ns,
        id,
        stored_bytes,
        is_removed: os::is_removed(&path),
    })
}
