//! Where records come from: pids, ring files, recordings, folders and launched programs.
//!
//! A command opens an [`Input`], runs it into a sink, prints the result and calls `finish`.

mod args;
mod caveats;
mod coverage;
mod files;
mod filter;
mod filter_check;
mod launch;
mod ocaml_rings;
mod open;
mod pace;
mod reading;
mod redact;
mod stacks;
mod window;

pub use args::InputArgs;
pub use coverage::{SlowSpan, write_coverage};
pub use files::{FolderArgs, RingFile, files_named, pid_in};
pub use filter_check::FilterCheck;
pub use open::Input;
pub use pace::Timer;
pub use stacks::StackUse;
