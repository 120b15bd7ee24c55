//! The part of a folder that a watcher cares for: what runs now, or starts later.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use runtime_events::Error;
use runtime_events::tools::{self, Reader};

use crate::os::{FileId, file_id};

pub struct NewProcesses {
    pub folder: PathBuf,
    /// The one program that is wanted, if not all are.
    program: Option<String>,
    /// Whether each file is wanted, as of the last scan and of the one before, since a scan may
    /// miss a file that is being renamed.
    verdicts: RefCell<[HashMap<FileId, bool>; 2]>,
}

impl NewProcesses {
    /// The processes that run now, and all that start later.
    pub fn running_in(folder: &Path) -> Result<Self, Error> {
        let this = Self { folder: folder.into(), program: None, verdicts: RefCell::default() };
        this.select(|path| peek(path).map(|(_, is_alive)| is_alive))?;
        Ok(this)
    }

    /// The processes of one program that start later.
    pub fn restarts_of(program: &str, folder: &Path) -> Result<Self, Error> {
        let program = Some(program.into());
        let this = Self { folder: folder.into(), program, verdicts: RefCell::default() };
        this.select(|_| Some(false))?;
        Ok(this)
    }

    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        self.select(|path| match &self.program {
            Some(wanted) => peek(path).map(|(program, _)| program == *wanted),
            None => Some(true),
        })
    }

    /// The wanted ring files. `judge` is asked of each until it can tell.
    fn select(&self, judge: impl Fn(&Path) -> Option<bool>) -> Result<Vec<PathBuf>, Error> {
        let mut paths = tools::files_in(&self.folder)?;
        let ([last, earlier], mut verdicts) = (self.verdicts.take(), HashMap::new());
        paths.retain(|path| {
            let is_ring_file = path.extension().is_some_and(|extension| extension == "events");
            let (Some(key), true) = (file_id(path), is_ring_file) else { return false };
            let verdict = last.get(&key).or(earlier.get(&key)).copied().or_else(|| judge(path));
            verdicts.extend(verdict.map(|verdict| (key, verdict)));
            verdict == Some(true)
        });
        self.verdicts.replace([verdicts, last]);
        Ok(paths)
    }
}

/// A ring file's program, and whether it runs.
fn peek(path: &Path) -> Option<(String, bool)> {
    let mut reader = Reader::new();
    reader.add(path).ok()?;
    let process = reader.processes().first()?;
    Some((process.info().program.clone(), process.status().alive))
}
