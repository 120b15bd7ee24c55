//! Why a process's frames cannot be named.

use std::fmt;
use std::path::PathBuf;

/// Displays the cause and the next step, as one line that follows "the frames have no names: ".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unnamed(pub(super) Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "the feature `symbols` decides which of these occur")]
pub(super) enum Cause {
    NoSymbolsFeature,
    NoStacksFeature,
    NoBuildId,
    NoPath,
    /// `reason` completes a sentence about the file at `path`. A copy would be found at `copy`.
    NotFound {
        path: PathBuf,
        reason: String,
        copy: PathBuf,
    },
    Stripped {
        path: PathBuf,
        copy: PathBuf,
    },
}

impl fmt::Display for Unnamed {
    // Paths come from a file. `Debug` escapes them.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::NoSymbolsFeature => out.write_str(
                "this reader cannot read binaries; build runtime-events-analysis with the feature \
                 `symbols`",
            ),
            Cause::NoStacksFeature => out.write_str(
                "the process recorded no binary; build it with the runtime-events feature \
                 `stacks`, for Linux on x86-64 or aarch64",
            ),
            Cause::NoBuildId => out.write_str(
                "the binary has no build id to tell it from another build; link it with \
                 `-C link-arg=-Wl,--build-id`",
            ),
            Cause::NoPath => out.write_str(
                "the process could not record its binary's path; run it with /proc mounted, from \
                 a path of under 464 bytes",
            ),
            Cause::NotFound { path, reason, copy } => {
                write!(out, "the binary {path:?} {reason}; copy the build that ran to {copy:?}")
            }
            Cause::Stripped { path, copy } => write!(
                out,
                "the binary {path:?} is stripped; copy that build with its symbols to {copy:?}, \
                 or build with `strip = \"debuginfo\"`"
            ),
        }
    }
}

impl std::error::Error for Unnamed {}
