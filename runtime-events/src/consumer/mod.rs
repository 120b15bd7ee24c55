//! Reading ring files and recordings.
//!
//! ```text
//! file -> ring -> feed (ocaml) --+
//!                                +-> stream -> sources -> cursor (in turns) or reader (by time)
//! recording ---------------------+
//! ```
//!
//! Nothing in a file is trusted: any bytes give records, a gap or an error.

mod address;
mod callbacks;
mod control;
mod cursor;
mod discover;
mod event;
mod failure;
mod feed;
mod file;
mod in_hand;
mod item;
mod live;
mod loss;
mod ocaml;
mod process;
mod reader;
mod record;
#[cfg_attr(not(feature = "recordings"), path = "no_recordings.rs")]
mod recording;
mod ring;
mod saved;
mod sources;
mod status;
mod stream;
mod tag;

use std::fs::File;
use std::io::Read;

pub use address::Origin;
pub use callbacks::{Callbacks, Lost};
pub use control::Control;
pub use cursor::Cursor;
pub use discover::{default_folders, files_in, files_of_pid};
pub use event::Event;
#[cfg(feature = "log")]
pub(crate) use event::Match;
pub use item::{Frame, Gap, Item, Sample, Stack, SyncRecord, Thread};
pub use loss::{GapCause, Loss};
pub use process::{Listing, Process};
pub use reader::{Order, Reader};
pub use record::{Record, RecordKind};
#[cfg(feature = "recordings")]
pub use recording::{Chunk, Encoder, save};
pub use saved::SavedRecord;
pub use status::{Ending, ProcessInfo, Runtime, Status};
pub use tag::{Span, Tag, TagKey, decode_event, decode_span, name_hash};

/// Whether a file that has just been opened starts as a recording does.
fn is_recording(mut file: &File) -> bool {
    let mut magic = [0; 8];
    file.read_exact(&mut magic).is_ok() && magic == crate::format::recording::MAGIC
}
