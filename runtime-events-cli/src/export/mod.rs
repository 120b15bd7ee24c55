//! The file formats of `rte export`, and the source code of `rte list --rust`.

pub mod chrome;
mod fields;
pub mod flame;
pub mod html;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod protobuf;
pub mod rust;
mod ties;
pub mod timeline;
