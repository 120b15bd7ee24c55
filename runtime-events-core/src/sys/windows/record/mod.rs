//! Recording on Windows. Nothing that a probe calls here uses the program's allocator.

mod clock;
mod folder;
mod hooks;
mod link_section;
mod lock;
mod locked_file;
mod path;
mod process;
mod thread;
mod wine;

pub use {clock::*, process::*};
pub(crate) use {
    folder::*, hooks::*, link_section::*, lock::*, locked_file::*, path::*, thread::*,
};
