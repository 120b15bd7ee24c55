//! The ring files on this host, looked at but not read.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::sync::Arc;

use runtime_events::tools::{self, Loss, ProcessInfo, Reader, Status};

use super::folders::host_folders;
use super::launch_folder;
use crate::failure::Result;
use crate::output::notice;

#[derive(clap::Args)]
pub struct FolderArgs {
    /// Where to look [default: RUNTIME_EVENTS_DIR if set, or else every user's default folder]
    #[arg(value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
}

pub struct RingFile {
    pub info: Arc<ProcessInfo>,
    pub status: Status,
    pub loss: Loss,
    /// As it was before the status was taken.
    pub metadata: Metadata,
}

impl FolderArgs {
    /// The ring files, oldest first. What cannot be read is left out, with a warning.
    pub fn ring_files(&self) -> Result<Vec<RingFile>> {
        let mut paths = Vec::new();
        for folder in &self.folders {
            paths.extend(tools::files_in(folder)?);
        }
        if self.folders.is_empty() {
            for folder in launch_folder::abandoned() {
                paths.extend(tools::files_in(&folder).unwrap_or_default());
            }
            let listed =
                host_folders().into_iter().map(|(_, files)| files.map_err(notice::warning));
            paths.extend(listed.flatten().flatten());
        }
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "events"));
        let mut files: Vec<_> = paths.into_iter().filter_map(look_at).collect();
        files.sort_by_key(|file| (file.started_utc_ns(), file.info.pid));
        Ok(files)
    }
}

impl RingFile {
    pub fn started_utc_ns(&self) -> Option<u64> {
        self.info.utc_ns(self.info.start_ns?)
    }

    /// The storage that the file takes. It is sparse, so its length tells nothing.
    pub fn bytes(&self) -> u64 {
        std::os::unix::fs::MetadataExt::blocks(&self.metadata) * 512
    }
}

fn look_at(path: PathBuf) -> Option<RingFile> {
    let metadata = fs::metadata(&path).ok()?;
    let mut reader = Reader::new();
    // A process that exits removes its file, which is no fault.
    if let (Err(error), true) = (reader.add(&path), path.exists()) {
        notice::warning(error);
    }
    let process = reader.processes().first().filter(|process| !process.info().recorded)?;
    let (info, status, loss) = (Arc::clone(process.info()), process.status(), process.loss());
    Some(RingFile { info, status, loss, metadata })
}
