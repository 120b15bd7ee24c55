//! Finds a program to launch, and measures it afterwards.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::memory::peak_memory;

/// The kinds of file that `Command` can run, in the order of the default `PATHEXT`.
const RUNNABLE: &str = ".com;.exe;.bat;.cmd";

pub fn is_executable(path: &Path) -> bool {
    program_at(path).is_some()
}

/// The name to give `Command`, so that it runs the program that a shell would. By itself it tries
/// only `.exe`, and so would miss `npm.cmd`.
pub fn runnable_name(name: &OsStr) -> OsString {
    let found = if Path::new(name).file_name() == Some(name) {
        let folders = env::var_os("PATH").unwrap_or_default();
        let mut folders = env::split_paths(&folders).filter(|folder| folder != Path::new(""));
        folders.find_map(|folder| program_at(&folder.join(name)))
    } else {
        program_at(name.as_ref())
    };
    found.map_or_else(|| name.into(), PathBuf::into_os_string)
}

/// The program at `path`, whose extension may have been left out.
fn program_at(path: &Path) -> Option<PathBuf> {
    let is_runnable = |extension: &str| {
        RUNNABLE.split(';').any(|known| known[1..].eq_ignore_ascii_case(extension))
    };
    if path.extension().and_then(OsStr::to_str).is_some_and(is_runnable) && path.is_file() {
        return Some(path.into());
    }
    let listed = env::var("PATHEXT").unwrap_or_else(|_| RUNNABLE.into()).to_ascii_lowercase();
    let extensions = listed.split(';').filter(|end| end.strip_prefix('.').is_some_and(is_runnable));
    let with_extension = |extension| {
        let mut program = path.to_owned();
        program.as_mut_os_string().push(extension);
        program
    };
    extensions.map(with_extension).find(|program| program.is_file())
}

/// The peak working set of the launched program, once it has ended. Its pid stays valid for as long
/// as its `Child` is kept.
pub fn peak_memory_at_exit(pid: u32, _own_bytes: u64) -> Option<u64> {
    peak_memory(Some(pid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_with_or_without_its_extension() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        for name in ["tool", "tool.cmd", "app-1.2.exe", "app-1.2.cmd", "notes.txt"] {
            std::fs::write(path(name), "").unwrap();
        }
        assert_eq!(program_at(&path("tool")), Some(path("tool.cmd")));
        assert_eq!(program_at(&path("tool.CMD")), Some(path("tool.CMD")));
        assert_eq!(program_at(&path("app-1.2")), Some(path("app-1.2.exe")));
        assert_eq!(program_at(&path("notes.txt")), None);
    }
}
