//! The commands that save recordings.

mod open_spans;
mod recording;
mod watching;
