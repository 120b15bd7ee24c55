//! A source that outlasts its processes.

use std::path::{Path, PathBuf};

use super::folders::{Scope, identity};
use super::newcomers::Newcomers;
use super::{Source, SourceArgs, pid_in};
use crate::failure::Result;
use crate::output::notice;

impl Source {
    /// Like [`Source::open`] with `--follow`. But a pid also stands for later processes of its
    /// program in its folder, and a folder only for processes that have not yet ended.
    pub fn open_across_restarts(args: SourceArgs) -> Result<Self> {
        let mut source = Self::checked(SourceArgs { follow: true, ..args })?;
        for named in source.args.sources.clone() {
            let known = source.reader.processes().len();
            if pid_in(&named).is_none() && named.is_dir() {
                source.folders.add(Scope::Newcomers(Newcomers::running_in(&named)?));
                continue;
            }
            source.add(&named)?;
            if let (Some(pid), Some(process)) =
                (pid_in(&named), source.reader.processes().get(known))
            {
                match lasting_folder(&process.info().path) {
                    Some(folder) => {
                        let restarts = Newcomers::restarts_of(&process.info().program, &folder)?;
                        source.folders.add(Scope::Newcomers(restarts));
                    }
                    None => notice::note(format_args!(
                        "the folder of pid {pid} cannot be reached once it ends; to carry on \
                         across restarts, name a folder that its container shares with the host"
                    )),
                }
            }
        }
        source.folders.open(&mut source.reader, true)?;
        Ok(source.forgetting_closed())
    }

    /// Whether new processes can turn up, other than a launched program's.
    pub fn has_folders(&self) -> bool {
        !self.folders.is_empty()
    }
}

/// A file's folder, by a path that does not lead through its process's entry in `/proc`.
fn lasting_folder(file: &Path) -> Option<PathBuf> {
    let real = file.canonicalize().ok().filter(|real| identity(real) == identity(file))?;
    real.parent().map(Into::into)
}
