//! A timeline for trace viewers, independent of the file format.

mod format;
mod layout;
mod tracks;

pub use format::{Category, Label, Placement, Point, TimelineFormat, Track, TrackKind};
pub use layout::Timeline;
