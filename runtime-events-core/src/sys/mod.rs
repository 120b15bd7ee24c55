//! All platform code, one folder per platform. Each has two parts: `record` for the producer and
//! `inspect` for the consumer. `unsupported` has stubs for platforms that lack a part.
#![allow(missing_docs, reason = "these items are exported only through hidden modules")]

mod mapping;
#[cfg(recording)]
mod memory;
mod native;
#[cfg(not(unix))]
mod non_unix;
mod read_handle;
pub(crate) mod try_lock;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(not(recording))]
mod unsupported;
#[cfg(all(windows, recording))]
mod windows;

pub(crate) use mapping::Mapping;
#[cfg(recording)]
pub(crate) use memory::*;
#[cfg(native_frames)]
pub(crate) use native::{
    Fault, Stage, catch_fatal_signals, describe_other_binary, guard_witness, interrupted_frames,
    is_handling, short_thread_name,
};
pub use native::{HAS_NATIVE_FRAMES, MAX_PANIC_FRAMES, native_frames};
pub(crate) use native::{OwnBinary, describe_own_binary};
pub(crate) use read_handle::ReadHandle;
pub use types::*;
#[cfg(all(unix, recording))]
pub use unix::record::*;
#[cfg(unix)]
pub(crate) use unix::{default_folder::*, inspect};
#[cfg(not(recording))]
pub use unsupported::record::*;
#[cfg(not(any(unix, recording)))]
pub(crate) use unsupported::{default_folder::*, inspect};
#[cfg(all(windows, recording))]
pub use windows::record::*;
#[cfg(all(windows, recording))]
pub(crate) use windows::{default_folder::*, inspect};

/// Whether this platform supports recording.
pub(crate) const CAN_RECORD: bool = cfg!(recording);

include!(concat!(env!("OUT_DIR"), "/section_name.rs"));
pub use __section_name as section_name;

#[cfg_attr(on_demand, inline)]
pub fn default_folder() -> std::path::PathBuf {
    default_folder_text().as_str().into()
}

/// A shared folder whose files are kept in memory, if this machine has one.
#[cfg_attr(on_demand, inline)]
pub fn memory_folder() -> Option<std::path::PathBuf> {
    MEMORY_FOLDER.map(std::path::PathBuf::from).filter(|folder| folder.is_dir())
}
