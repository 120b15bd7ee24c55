//! All platform code, one folder a platform. A platform has two parts: `record` for the producer
//! and `inspect` for the consumer. `unsupported` stands in for a part that is missing.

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

/// Whether this platform has a recorder.
pub(crate) const CAN_RECORD: bool = cfg!(recording);

include!(concat!(env!("OUT_DIR"), "/section_name.rs"));
pub use __section_name as section_name;
