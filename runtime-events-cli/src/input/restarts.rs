//! An input that follows programs across restarts.

use std::path::{Path, PathBuf};

use super::args::InputArgs;
use super::files::{NewProcesses, Scope, pid_in};
use super::open::Input;
use crate::failure::Result;
use crate::os::file_id;
use crate::term::notice;

impl Input {
    /// Like [`Input::open`] with `--follow`, except that a pid also selects later processes of its
    /// program in the same folder, and a folder omits processes that have already ended.
    pub fn open_across_restarts(args: InputArgs) -> Result<Self> {
        let mut input = Self::checked(InputArgs { follow: true, ..args })?;
        for named in input.args.sources.clone() {
            let known = input.reader.processes().len();
            if pid_in(&named).is_none() && named.is_dir() {
                input.folders.add(Scope::NewProcesses(NewProcesses::running_in(&named)?));
                continue;
            }
            input.add(&named)?;
            if let Some((pid, process)) = pid_in(&named).zip(input.reader.processes().get(known)) {
                match lasting_folder(&process.info().path) {
                    Some(folder) => {
                        let restarts = NewProcesses::restarts_of(&process.info().program, &folder)?;
                        input.folders.add(Scope::NewProcesses(restarts));
                    }
                    None => notice::note(format_args!(
                        "the folder of pid {pid} cannot be reached after the process ends; to continue \
                         across restarts, name a folder that its container shares with the host"
                    )),
                }
            }
        }
        input.folders.open(&mut input.reader, true)?;
        Ok(input.forgetting_closed())
    }

    /// Whether new processes can appear, other than a launched program's.
    pub fn has_folders(&self) -> bool {
        !self.folders.is_empty()
    }
}

/// A file's folder, by a path that stays valid after its process ends (not through `/proc`).
fn lasting_folder(file: &Path) -> Option<PathBuf> {
    let real = file.canonicalize().ok().filter(|real| file_id(real) == file_id(file))?;
    real.parent().map(Into::into)
}
