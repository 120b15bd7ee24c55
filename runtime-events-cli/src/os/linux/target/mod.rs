//! Reads another process's native stacks from outside, with no ptrace and no signals.
//!
//! Invariants:
//! 1. The process is never stopped or changed.
//! 2. Every frame is certain. Unwinding stops where it would have to guess.
//! 3. A frame is named only from the very file that the process has mapped.

mod binary;
mod call;
mod look;
mod maps;
mod proc;
#[cfg(all(test, target_arch = "x86_64", target_env = "gnu"))]
mod tests;
mod threads;
mod unwind;

use std::io;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeStack};

use maps::Maps;
pub use proc::field as status_field;
pub use threads::TargetThread;
use threads::Threads;
pub use unwind::Registers;

/// What all targets share, so that forks of one program load it and its libraries once. Bounded.
#[derive(Default)]
pub struct Binaries {
    files: binary::Cache,
    sockets: call::Sockets,
}

/// One process.
pub struct Target {
    threads: Threads,
    maps: Maps,
    refusal: Option<io::Error>,
}

#[derive(Debug)]
pub enum Look {
    /// Or runnable, or it woke during the look.
    Running,
    Gone,
    Blocked {
        /// A moment at which it was certainly blocked there.
        time_ns: u64,
        call: Arc<BlockedCall>,
        stack: Arc<NativeStack>,
    },
}

impl Target {
    /// `pid` is in our namespace. Opens the mapped binaries at once, so that samples can be named
    /// after the process has ended. Fails only if the process is gone.
    pub fn open(pid: u32, binaries: &mut Binaries) -> io::Result<Self> {
        let mut target = Self { threads: Threads::of(pid)?, maps: Maps::new(pid), refusal: None };
        target.refusal = match target.maps.refresh(&mut binaries.files) {
            Ok(tid) => target.check_rights(tid).err().filter(|error| !proc::is_gone(error)),
            Err(error) if proc::is_gone(&error) => return Err(error),
            Err(error) => Some(error),
        };
        Ok(target)
    }

    /// Why blocked threads' stacks cannot be read, if so. Its kind is `Unsupported` for a 32-bit
    /// process. Rights can change, and each look keeps this up to date.
    pub fn refusal(&self) -> Option<&io::Error> {
        self.refusal.as_ref()
    }

    /// All that are alive now.
    pub fn threads(&mut self) -> Vec<TargetThread> {
        self.threads.all()
    }

    /// Cached. A thread that ended before it was first asked for has no name, and in another pid
    /// namespace it is not known at all.
    pub fn thread(&mut self, tid: u32) -> Option<TargetThread> {
        self.threads.by_tid(tid)
    }

    /// Cached. `own_tid` is in the process's own pid namespace.
    pub fn thread_known_as(&mut self, own_tid: u32) -> Option<TargetThread> {
        self.threads.by_own_tid(own_tid)
    }

    /// Call this when perf reports an executable mapping or an exec.
    pub fn mappings_changed(&mut self) {
        self.maps.note_change();
    }

    /// Unwinds a perf sample. `stack` starts at `registers.sp`, and may go on if it `is_full`.
    pub fn unwind(
        &mut self,
        registers: Registers,
        stack: &[u8],
        is_full: bool,
        binaries: &mut Binaries,
    ) -> Arc<NativeStack> {
        self.maps.refresh_if_changed(&mut binaries.files);
        let unwind = |maps: &mut Maps| unwind::sample(maps, registers, stack, is_full);
        let mut walk = unwind(&mut self.maps);
        if walk.left_the_maps && self.maps.refresh_if_old(&mut binaries.files) {
            walk = unwind(&mut self.maps);
        }
        Arc::new(walk.stack)
    }

    /// Lines for the user, each once: the binaries that had frames without names, and what to do.
    pub fn take_notes(&mut self) -> Vec<String> {
        self.maps.take_notes()
    }
}
