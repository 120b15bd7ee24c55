//! All platform code, one folder per platform. Each has two parts: `record` for the producer and
//! `inspect` for the consumer. `unsupported` has stubs for platforms that lack a part.
#![allow(missing_docs, reason = "these items are exported only through hidden modules")]

mod mapping;
mod native;
mod read_handle;
pub(crate) mod try_lock;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(not(recording))]
mod unsupported;

pub(crate) use mapping::Mapping;
#[cfg(native_frames)]
pub(crate) use native::{
    Fault, Stage, catch_fatal_signals, describe_other_binary, guard_witness, interrupted_frames,
    is_handling, short_thread_name,
};
pub use native::{HAS_NATIVE_FRAMES, MAX_PANIC_FRAMES, native_frames};
pub(crate) use native::{OwnBinary, describe_own_binary};
pub(crate) use read_handle::ReadHandle;
pub(crate) use types::*;
#[cfg(unix)]
pub(crate) use unix::inspect;
#[cfg(recording)]
pub use unix::record::*;
#[cfg(not(unix))]
pub(crate) use unsupported::inspect;
#[cfg(not(recording))]
pub use unsupported::record::*;

use crate::text::FixedText;

/// Whether this platform supports recording.
pub(crate) const CAN_RECORD: bool = cfg!(recording);

include!(concat!(env!("OUT_DIR"), "/section_name.rs"));
pub use __section_name as section_name;

pub(crate) const DEFAULT_FOLDER_PARENT: &str =
    if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" };
/// A default folder's name is this prefix followed by the user's id.
pub(crate) const DEFAULT_FOLDER_PREFIX: &str = "runtime-events-";

#[cfg_attr(on_demand, inline)]
pub fn default_folder() -> std::path::PathBuf {
    default_folder_text().as_str().into()
}

pub(crate) fn default_folder_text() -> FixedText<64> {
    let user = user_id();
    FixedText::shortened(format_args!("{DEFAULT_FOLDER_PARENT}/{DEFAULT_FOLDER_PREFIX}{user}"))
}
