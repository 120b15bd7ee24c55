//! Where records come from: pids, ring files, recordings, folders and launched programs.
//!
//! A command opens an [`Input`], runs it into a sink, prints the result and calls `finish`.

mod about;
mod args;
mod batch;
mod caveats;
mod coverage;
mod files;
mod filter;
mod launch;
mod ocaml_rings;
mod open;
mod pace;
mod pick;
mod reading;
mod redact;
mod stacks;
mod window;

pub use args::InputArgs;
pub use coverage::{SlowSpan, write_coverage};
pub use files::{FolderArgs, RingFile, files_named, pid_in};
pub use filter::FilterCheck;
pub use open::Input;
pub use pace::Timer;
pub use pick::{Condition, Evidence};
pub use stacks::StackUse;
