//! Any number of ring files and recordings, open together.

#[cfg(feature = "tools")]
pub(super) mod derived;
#[cfg(feature = "recordings")]
mod id_map;
pub(super) mod merge;
#[cfg(feature = "tools")]
mod observed;
pub(super) mod open_files;
#[cfg(feature = "recordings")]
mod prelude;
#[cfg(feature = "recordings")]
mod redacting;
#[cfg_attr(not(feature = "recordings"), path = "no_replay.rs")]
mod replay;
#[cfg(feature = "recordings")]
pub(super) mod save;
#[cfg(feature = "recordings")]
mod saved_histories;
