//! All platform code, one folder per platform. Each has two parts: `record` for the producer and
//! `inspect` for the consumer. `unsupported` has stubs for platforms that lack a part.
#![allow(missing_docs, reason = "these items are exported only through hidden modules")]

pub(crate) mod atomics;
mod default_folder;
mod mapping;
mod types;
#[cfg(unix)]
mod unix;
#[cfg(not(recording))]
mod unsupported;

pub use default_folder::*;
pub(crate) use mapping::Mapping;
pub(crate) use types::*;
#[cfg(unix)]
pub(crate) use unix::inspect;
#[cfg(recording)]
pub use unix::record::*;
#[cfg(not(unix))]
pub(crate) use unsupported::inspect;
#[cfg(not(recording))]
pub use unsupported::record::*;

/// Whether this platform supports recording.
pub(crate) const CAN_RECORD: bool = cfg!(recording);

include!(concat!(env!("OUT_DIR"), "/section_name.rs"));
pub use __section_name as section_name;
