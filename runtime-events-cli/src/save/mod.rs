//! Saves items as `.rte` recordings.

mod chunker;
mod file;
mod names;
mod recorder;
mod retention;
mod rotation;
mod selection;

pub use chunker::Chunker;
pub use file::{RecordingFile, file_failure};
pub use recorder::Recorder;
pub use retention::{Retention, parse_cap};
