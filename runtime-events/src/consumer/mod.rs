//! Reading ring files and recordings. Each folder imports only those above it:
//!
//! | Folder | What it adds |
//! |---|---|
//! | `file` | checked access to a mapped ring file, ours or OCaml's |
//! | `process` | a position in each ring of one process, and the items that its words decode to |
//! | `reader` | any number of ring files and recordings, and a merge by time |
//! | `cursor` | the public API, which visits rings in turn |
//!
//! Nothing in a file is trusted: any bytes give records, a gap or an error.

mod cursor;
mod file;
mod process;
mod reader;

pub use cursor::callbacks::{Callbacks, Lost};
pub use cursor::round_robin::Cursor;
pub use process::control::Control;
pub use process::discover::{default_folders, files_in, files_of_pid};
pub use process::recorded_process::Process;
pub use reader::merge::{Order, Reader};
#[cfg(feature = "recordings")]
pub use reader::save::save;
