//! Reads ring files and recordings. Each folder imports only those listed above it:
//!
//! | Folder | What it adds |
//! |---|---|
//! | `file` | checked access to a mapped ring file, ours or OCaml's |
//! | `process` | a position in each ring of one process, and decoding of its words into items |
//! | `pick` | stacks and histories without the spans that were not picked |
//! | `redact` | events, records and histories without the values of some fields |
//! | `reader` | any number of ring files and recordings, and a merge by time |
//! | `cursor` | the public API: records one at a time, in turn or by time, and waiting for them |
//!
//! File contents are untrusted: any bytes must yield records, a gap or an error.

mod cursor;
mod file;
#[allow(missing_docs)] // Reachable only through the hidden module `tools`.
#[cfg(feature = "recordings")]
mod pick;
#[allow(missing_docs)]
mod process;
#[allow(missing_docs)]
mod reader;
#[cfg(feature = "recordings")]
#[allow(missing_docs)]
mod redact;

pub use cursor::Cursor;
pub use cursor::callbacks::{Callbacks, Lost};
pub use cursor::follow::Follow;
pub use cursor::owned_record::OwnedRecord;
pub use cursor::state::{DeclaredEvent, OpenSpan, RecordedProcess};
#[cfg(feature = "tokio")]
pub use cursor::stream::RecordStream;
pub use process::clock::{from_host_clock, monotonic_ns};
#[cfg(feature = "tools")]
pub use process::control::Control;
pub use process::descendants::{Descendants, Outlook};
pub use process::discover::{
    chosen_folder, default_folders, files_in, files_of_pid, removed_files,
};
pub use process::launch_folder::LaunchFolder;
pub use process::recorded_process::Process;
#[cfg(feature = "tools")]
pub use reader::derived::{DerivedEvents, DerivedRecord, SpanStep};
pub use reader::merge::Order;
pub use reader::open_files::Reader;
#[cfg(feature = "recordings")]
pub use reader::save::save;
#[cfg(feature = "recordings")]
pub use {pick::PickedSpans, redact::Redaction};
