//! How a reader inspects other processes and their files on Windows.

mod launch;
mod mapped;
mod process;

pub use super::files::*;
pub(crate) use {launch::*, mapped::*, process::*};

pub use crate::sys::non_unix::*;
