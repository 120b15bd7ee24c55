//! Takes the stack of a blocked thread without stopping it.
//!
//! The kernel shows a blocked thread's system call, stack pointer and instruction pointer. Its stack
//! holds still for as long as it stays blocked, so a look counts only if the thread did not run.

use std::io;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeStack, StackEnd, monotonic_ns};

use super::call::{self, Blocked};
use super::proc::{self, Task};
use super::threads::{Progress, Watch};
use super::{Binaries, Look, Target, unwind};

/// Nine numbers, most of them in hexadecimal.
const LINE_BYTES: usize = 256;
/// A look that took this long was loading a binary, so the next has a better chance.
const SLOW_LOOK_NS: u64 = 1_000_000;

#[derive(PartialEq, Eq)]
enum Seen {
    Running,
    Blocked(Blocked),
    /// Blocked, but we may not know where.
    Hidden,
}

impl Target {
    /// Cheap for a running thread, and for one that has not run since the last look, which gives the
    /// same `Arc`s again. Without rights the stack is `Unreadable`, and the call mostly unknown.
    pub fn look(&mut self, tid: u32, binaries: &mut Binaries) -> Look {
        let start_ns = monotonic_ns();
        let mut look = self.try_look(tid, binaries);
        if matches!(look, Ok(Look::Running)) && monotonic_ns() - start_ns > SLOW_LOOK_NS {
            look = self.try_look(tid, binaries);
        }
        look.unwrap_or_else(|error| {
            self.threads.unwatch(tid);
            // Any other error is ours, such as a lack of descriptors, and says nothing of the thread.
            if proc::is_gone(&error) { Look::Gone } else { Look::Running }
        })
    }

    pub(super) fn check_rights(&self, tid: u32) -> io::Result<()> {
        let task = self.threads.task(tid);
        task.read("syscall")?;
        self.maps.check_memory(task)
    }

    fn try_look(&mut self, tid: u32, binaries: &mut Binaries) -> io::Result<Look> {
        let task = self.threads.task(tid);
        let time_ns = monotonic_ns();
        let watch = self.threads.watch(tid);
        let seen = see(task, watch, &mut self.refusal)?;
        if seen == Seen::Running {
            return Ok(Look::Running);
        }
        let before = progress(task, watch)?;
        if let Some((_, call, stack)) = watch.last.as_ref().filter(|last| last.0 == before) {
            return Ok(Look::Blocked { time_ns, call: call.clone(), stack: stack.clone() });
        }

        let state = task.state()?;
        if matches!(state, 'Z' | 'X') {
            return Err(proc::gone());
        }
        let time_ns = monotonic_ns();
        let (call, stack) = match &seen {
            Seen::Blocked(blocked) => self.examine(task, state, blocked, binaries)?,
            _ => (call::without_rights(task, state), unreadable()),
        };
        let watch = self.threads.watch(tid);
        let is_same = state != 'R' && see(task, watch, &mut self.refusal)? == seen;
        if !is_same || progress(task, watch)? != before {
            return Ok(Look::Running);
        }
        let (call, stack) = (Arc::new(call), Arc::new(stack));
        watch.last = Some((before, call.clone(), stack.clone()));
        Ok(Look::Blocked { time_ns, call, stack })
    }

    fn examine(
        &mut self,
        task: Task,
        state: char,
        blocked: &Blocked,
        binaries: &mut Binaries,
    ) -> io::Result<(BlockedCall, NativeStack)> {
        // A thread that is exiting has given up its memory.
        if blocked.sp == 0 {
            return Err(proc::gone());
        }
        let is_in_call = blocked.number.is_some();
        let unwind = |maps: &mut _| unwind::blocked(maps, task, blocked.ip, blocked.sp, is_in_call);
        let is_fresh = self.maps.refresh_if_changed(&mut binaries.files);
        let mut walk = unwind(&mut self.maps);
        // Without perf, nothing says that a library was loaded, or replaced at the same address.
        if !is_fresh && (walk.left_the_maps || !self.maps.still_has(task, &walk.mappings)) {
            let is_current = self.maps.refresh(&mut binaries.files).is_ok();
            walk = if is_current { unwind(&mut self.maps) } else { unwind::Walk::default() };
        }
        if walk.stack.end != StackEnd::Complete
            && let Err(error) = self.maps.check_memory(task)
        {
            if proc::is_gone(&error) {
                return Err(error);
            }
            // Another architecture numbers its calls differently.
            let call = match error.kind() {
                io::ErrorKind::Unsupported => call::without_rights(task, state),
                _ => call::describe(task, state, blocked, &[], &self.maps, &mut binaries.sockets),
            };
            self.refusal = Some(error);
            return Ok((call, unreadable()));
        }
        self.refusal = None;
        let frames = &walk.stack.frames;
        let call = call::describe(task, state, blocked, frames, &self.maps, &mut binaries.sockets);
        Ok((call, walk.stack))
    }
}

fn unreadable() -> NativeStack {
    NativeStack { frames: Vec::new(), end: StackEnd::Unreadable }
}

fn see(task: Task, watch: &mut Watch, refusal: &mut Option<io::Error>) -> io::Result<Seen> {
    match watch.syscall.read(task, "syscall", &mut [0; LINE_BYTES]) {
        Ok(line) => Ok(Blocked::parse(line).map_or(Seen::Running, Seen::Blocked)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied || proc::is_gone(&error) => {
            // The files of a thread that has ended belong to root, and some sandboxes lack this one.
            let state = task.state()?;
            if matches!(state, 'Z' | 'X') {
                return Err(proc::gone());
            }
            if error.raw_os_error() == Some(libc::ESRCH) {
                // Its id now belongs to another thread.
                *watch = Watch::default();
                return Ok(Seen::Running);
            }
            refusal.get_or_insert(error);
            Ok(if state == 'R' { Seen::Running } else { Seen::Hidden })
        }
        Err(error) => Err(error),
    }
}

fn progress(task: Task, watch: &mut Watch) -> io::Result<Progress> {
    let mut buffer = [0; LINE_BYTES];
    let line = watch.schedstat.read(task, "schedstat", &mut buffer).unwrap_or_default();
    let mut numbers = line.split(' ').map(|number| number.parse().unwrap_or(0));
    let counters: Progress = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    if counters[2] != 0 {
        return Ok(counters);
    }
    // This kernel keeps no such statistics.
    let status = task.read("status")?;
    let count = |name| proc::field(&status, name)?.parse().ok();
    let switches = count("voluntary_ctxt_switches").zip(count("nonvoluntary_ctxt_switches"));
    let (voluntary, forced) = switches.ok_or(io::ErrorKind::Unsupported)?;
    Ok([voluntary, forced, 0])
}
