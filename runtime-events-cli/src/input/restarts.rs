//! A source that outlasts its processes.

use std::path::{Path, PathBuf};

use super::args::InputArgs;
use super::files::{NewProcesses, Scope, pid_in};
use super::open::Input;
use crate::failure::Result;
use crate::os::file_id;
use crate::term::notice;

impl Input {
    /// Like [`Input::open`] with `--follow`. But a pid also stands for later processes of its
    /// program in its folder, and a folder only for processes that have not yet ended.
    pub fn open_across_restarts(args: InputArgs) -> Result<Self> {
        let mut input = Self::checked(InputArgs { follow: true, ..args })?;
        for named in input.args.sources.clone() {
            let known = input.reader.processes().len();
            if pid_in(&named).is_none() && named.is_dir() {
                input.folders.add(Scope::NewProcesses(NewProcesses::running_in(&named)?));
                continue;
            }
            input.add(&named)?;
            if let (Some(pid), Some(process)) =
                (pid_in(&named), input.reader.processes().get(known))
            {
                match lasting_folder(&process.info().path) {
                    Some(folder) => {
                        let restarts = NewProcesses::restarts_of(&process.info().program, &folder)?;
                        input.folders.add(Scope::NewProcesses(restarts));
                    }
                    None => notice::note(format_args!(
                        "the folder of pid {pid} cannot be reached once it ends; to carry on \
                         across restarts, name a folder that its container shares with the host"
                    )),
                }
            }
        }
        input.folders.open(&mut input.reader, true)?;
        Ok(input.forgetting_closed())
    }

    /// Whether new processes can turn up, other than a launched program's.
    pub fn has_folders(&self) -> bool {
        !self.folders.is_empty()
    }
}

/// A file's folder, by a path that does not lead through its process's entry in `/proc`.
fn lasting_folder(file: &Path) -> Option<PathBuf> {
    let real = file.canonicalize().ok().filter(|real| file_id(real) == file_id(file))?;
    real.parent().map(Into::into)
}
