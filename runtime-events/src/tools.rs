//! What `rte` and the C library need beyond the public API. It may change in any release, so they
//! pin this crate's version.

#[cfg(feature = "recordings")]
pub use crate::consumer::{Chunk, Encoder, save};
pub use crate::consumer::{
    Control, Ending, Event, Frame, Gap, GapCause, Item, Listing, Loss, Order, Origin, Process,
    ProcessInfo, Reader, Runtime, Sample, SavedRecord, Stack, Status, SyncRecord, Thread,
    default_folders, files_in, files_of_pid,
};
pub use crate::filter::{Filter, glob_matches};
pub use crate::format::catalog::EventKind;
#[cfg(feature = "recordings")]
pub use crate::format::recording::RECORDING_HEADER;
pub use crate::payload::internal::Schema;
pub use crate::payload::internal::{describe, describe_struct, with_encoded_by};
pub use crate::probes::{emit, enter};
pub use crate::producer::{Site, begin_with, custom};
pub use crate::size::parse_size;
pub use crate::sys::inspect::survive_truncation;
pub use crate::sys::{default_folder, monotonic_ns, uncancelled};
pub use crate::vocabulary::Numbering;
