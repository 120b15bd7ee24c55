//! The commands that save recordings.

mod recording;
mod watching;
