//! Where records come from: pids, ring files, recordings, folders and launched programs.
//!
//! A command opens a [`Input`], runs it into a [`ItemSink`], prints its result, and finishes it.

mod args;
mod caveats;
mod files;
mod filter;
mod launch;
mod open;
mod pace;
mod reading;
mod restarts;

pub use args::InputArgs;
pub use files::{FolderArgs, RingFile, files_named, pid_in};
pub use open::Input;
pub use pace::Every;
