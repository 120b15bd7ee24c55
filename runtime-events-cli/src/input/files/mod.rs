//! Finds the ring files and recordings of a pid or a folder.

mod folders;
mod new_processes;
mod paths;
mod ring_files;

pub use folders::{Folders, Scope};
pub use new_processes::NewProcesses;
pub use paths::{files_named, is_ring_file, pid_in};
pub use ring_files::{FolderArgs, RingFile};
