//! The ring files on this host, looked at but not read.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use runtime_events::tools::{self, Loss, ProcessInfo, Reader, Status};

use super::folders::host_folders;
use super::launch_folder;
use super::paths::{files_named, is_ring_file, pid_in};
use crate::failure::{Failure, Result};
use crate::os::{self, FileId};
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
    /// Read before `status`, so that it never identifies a newer process's file of the same name.
    pub id: FileId,
    pub stored_bytes: u64,
}

impl FolderArgs {
    /// The ring files, oldest first. What cannot be read is left out, with a warning.
    pub fn ring_files(&self) -> Result<Vec<RingFile>> {
        let mut paths = Vec::new();
        for named in &self.sources {
            if pid_in(named).is_none() && !named.is_dir() && !is_ring_file(named) {
                return Err(Failure::new(format_args!(
                    "cannot look at `{}`: there is no such folder or `.events` file; \
                     name one, or a pid",
                    named.display()
                )));
            }
            paths.extend(files_named(named)?);
        }
        if self.sources.is_empty() {
            for folder in launch_folder::abandoned() {
                paths.extend(tools::files_in(&folder).unwrap_or_default());
            }
            let listed =
                host_folders().into_iter().map(|(_, files)| files.map_err(notice::warning));
            paths.extend(listed.flatten().flatten());
        }
        paths.retain(|path| is_ring_file(path));
        let mut files: Vec<_> = paths.into_iter().filter_map(look_at).collect();
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.id));
        files.sort_by_key(|file| (file.started_utc_ns(), file.info.pid));
        Ok(files)
    }
}

impl RingFile {
    pub fn started_utc_ns(&self) -> Option<u64> {
        self.info.utc_ns(self.info.start_ns?)
    }
}

fn look_at(path: PathBuf) -> Option<RingFile> {
    let (id, stored_bytes) = (os::file_id(&path)?, os::stored_bytes(&path)?);
    let mut reader = Reader::new();
    // A process that exits removes its file, which is no fault.
    if let (Err(error), true) = (reader.add(&path), path.exists()) {
        notice::warning(error);
    }
    let process = reader.processes().first().filter(|process| !process.info().recorded)?;
    let (info, status, loss) = (Arc::clone(process.info()), process.status(), process.loss());
    Some(RingFile { info, status, loss, id, stored_bytes })
}
