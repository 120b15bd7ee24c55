//! The file formats of `rte export`.

pub mod chrome;
mod fields;
pub mod flame;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod perfetto;
mod ties;
pub mod timeline;
