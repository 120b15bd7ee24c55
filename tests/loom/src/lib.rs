//! Loom models of the lock-free protocols of the rings and the history. The code under test is the
//! library's own source files, compiled against loom's atomics.
#![cfg(test)]

/// The text of one of the library's source files.
macro_rules! shipped {
    ($path:literal) => {
        include_str!(concat!("../../../../runtime-events-core/src/", $path))
    };
}

mod atomics;
mod explore;
mod models {
    mod entry;
    mod free_list;
    mod note;
    mod retention;
    mod ring;
    mod try_lock;
    mod waker;
}

#[allow(dead_code, reason = "the models use a part of each file")]
#[path = "../../../runtime-events-core/src/format"]
mod format {
    pub(crate) mod history {
        pub(crate) mod entry;
        pub(crate) mod note;
    }
    pub(crate) mod record;
    pub(crate) mod ring;

    pub(crate) const WORD_BYTES: usize = size_of::<u64>();
}

#[allow(dead_code, reason = "the models use a part of the file")]
#[path = "../../../runtime-events-core/src/consumer/file/ring.rs"]
mod reader;

#[allow(dead_code, reason = "the models use a part of the file")]
#[path = "../../../runtime-events-core/src/producer/writer/ring.rs"]
mod writer;

#[allow(dead_code, reason = "the models use a part of each file")]
#[allow(clippy::modulo_one, reason = "tables have one word under loom")]
#[path = "../../../runtime-events-core/src/producer/file/history"]
mod history {
    pub(crate) mod free_list;
    pub(crate) mod retention;
}

#[allow(unexpected_cfgs, reason = "the file names a feature of the library")]
#[path = "../../../runtime-events-core/src/sys/try_lock.rs"]
mod try_lock;

mod sys {
    pub(crate) mod try_lock {
        pub(crate) use crate::try_lock::TryLock;
    }
}

#[allow(dead_code, reason = "the models use a part of the file")]
#[path = "../../../runtime-events-core/src/sources/task/waker.rs"]
mod waker;
