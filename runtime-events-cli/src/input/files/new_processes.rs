//! Selects the ring files in a folder whose processes are running now or start later.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use runtime_events::tools::{self, FileId};
use runtime_events::{Cursor, Error};

use super::paths::is_ring_file;

pub struct NewProcesses {
    pub folder: PathBuf,
    /// If set, only this program's processes are selected.
    program: Option<String>,
    /// Whether each file is selected, as of the last two scans: one scan may miss a file that is
    /// being renamed.
    decisions: RefCell<[HashMap<FileId, bool>; 2]>,
}

impl NewProcesses {
    /// The processes that run now, and all that start later.
    pub fn running_in(folder: &Path) -> Result<Self, Error> {
        let processes =
            Self { folder: folder.into(), program: None, decisions: RefCell::default() };
        processes.select(|path| peek(path).map(|(_, is_alive)| is_alive))?;
        Ok(processes)
    }

    /// The processes of one program that start later.
    pub fn restarts_of(program: &str, folder: &Path) -> Result<Self, Error> {
        let program = Some(program.into());
        let processes = Self { folder: folder.into(), program, decisions: RefCell::default() };
        processes.select(|_| Some(false))?;
        Ok(processes)
    }

    /// The selected files that are no longer in the folder.
    pub fn removed_files(&self) -> Vec<PathBuf> {
        if self.program.is_none() { tools::removed_files(Some(&self.folder)) } else { Vec::new() }
    }

    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        self.select(|path| match &self.program {
            Some(wanted) => peek(path).map(|(program, _)| program == *wanted),
            None => Some(true),
        })
    }

    /// The selected ring files. Each scan calls `decide` on a file until it returns `Some`.
    fn select(&self, decide: impl Fn(&Path) -> Option<bool>) -> Result<Vec<PathBuf>, Error> {
        let mut paths = tools::files_in(&self.folder)?;
        let ([last, earlier], mut decisions) = (self.decisions.take(), HashMap::new());
        paths.retain(|path| {
            let (Some(key), true) = (FileId::at(path), is_ring_file(path)) else { return false };
            let decision = last.get(&key).or(earlier.get(&key)).copied().or_else(|| decide(path));
            decisions.extend(decision.map(|decision| (key, decision)));
            decision == Some(true)
        });
        self.decisions.replace([decisions, last]);
        Ok(paths)
    }
}

/// The name of a ring file's program, and whether its process is running.
fn peek(path: &Path) -> Option<(String, bool)> {
    let process = Cursor::open(path).ok()?.processes().ok()?.pop()?;
    Some((process.program, process.running))
}
