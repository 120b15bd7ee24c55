//! Saves items as `.rte` recordings.

mod archive;
mod chunker;
mod excerpt;
mod file;
mod look_back;
mod recorder;
mod rotation;
mod shelf;

pub use self::archive::{Archive, ArchiveArgs};
pub use self::excerpt::Saved;
pub use self::recorder::Recorder;

use runtime_events::tools::parse_size;

/// Under this, the definitions that open every chunk leave little room for records.
const SMALLEST_CAP: u64 = 64 << 10;

/// Reads a limit on the size of recordings: `500M`, `1.5 GiB`.
pub fn parse_cap(text: &str) -> Result<u64, &'static str> {
    let cap = parse_size(text).filter(|&bytes| bytes >= SMALLEST_CAP);
    cap.ok_or("write a size of at least 64K, such as 500M or 1.5GiB")
}
