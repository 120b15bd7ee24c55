//! Loom models of the ring protocol. The writer and the reader are the library's own source files,
//! compiled against loom's atomics.
#![cfg(test)]

mod atomics;
mod models;

#[allow(dead_code, reason = "the models use a part of each file")]
#[path = "../../../runtime-events/src/format"]
mod format {
    pub(crate) mod record;
    pub(crate) mod ring;

    pub(crate) const WORD_BYTES: usize = size_of::<u64>();
}

#[allow(dead_code, reason = "the models use a part of the file")]
#[path = "../../../runtime-events/src/consumer/file/ring.rs"]
mod reader;

#[allow(dead_code, reason = "the models use a part of the file")]
#[path = "../../../runtime-events/src/producer/writer/ring.rs"]
mod writer;
