//! A process's threads: their ids in both pid namespaces, their names, and the last look at each.

use std::io;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeStack, monotonic_ns};
use rustc_hash::FxHashMap;

use super::proc::{self, KeptFile, Task};

/// A thread can rename itself, and an id can be reused, so what is known is read again this often.
const MAX_AGE_NS: u64 = 1_000_000_000;
/// What was not asked for in this time is forgotten.
const SWEEP_NS: u64 = 5_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetThread {
    /// In our pid namespace.
    pub tid: u32,
    /// In its own.
    pub own_tid: u32,
    pub name: Arc<str>,
}

/// Counters of the scheduler's, which differ once the thread has run.
pub(super) type Progress = [u64; 3];

#[derive(Default)]
pub(super) struct Watch {
    pub(super) syscall: KeptFile,
    pub(super) schedstat: KeptFile,
    pub(super) last: Option<(Progress, Arc<BlockedCall>, Arc<NativeStack>)>,
    is_used: bool,
}

struct Known {
    thread: TargetThread,
    first_read_ns: u64,
    read_ns: u64,
}

pub(super) struct Threads {
    pid: u32,
    has_own_namespace: bool,
    known: FxHashMap<u32, Known>,
    /// By own tid: the tid, or else when it was last looked for.
    tids: FxHashMap<u32, Result<u32, u64>>,
    watches: FxHashMap<u32, Watch>,
    swept_ns: u64,
}

impl Threads {
    pub(super) fn of(pid: u32) -> io::Result<Self> {
        let status = Task { pid, tid: pid }.read("status")?;
        Ok(Self {
            pid,
            has_own_namespace: proc::field(&status, "NSpid").is_some_and(|ids| ids.contains('\t')),
            known: FxHashMap::default(),
            tids: FxHashMap::default(),
            watches: FxHashMap::default(),
            swept_ns: monotonic_ns(),
        })
    }

    pub(super) fn task(&self, tid: u32) -> Task {
        Task { pid: self.pid, tid }
    }

    pub(super) fn all(&mut self) -> Vec<TargetThread> {
        let now_ns = self.sweep();
        let tids = proc::tids(self.pid).into_iter().flatten();
        tids.filter_map(|tid| self.read(tid, now_ns)).collect()
    }

    pub(super) fn by_tid(&mut self, tid: u32) -> Option<TargetThread> {
        let now_ns = self.sweep();
        if let Some(known) = self.known.get_mut(&tid) {
            // A thread names itself just after it starts, so a young one is read more often.
            if now_ns - known.read_ns <= (known.read_ns - known.first_read_ns).min(MAX_AGE_NS) {
                return Some(known.thread.clone());
            }
            known.read_ns = now_ns;
        }
        let ended = |threads: &Self| match threads.known.get(&tid) {
            Some(known) => Some(known.thread.clone()),
            None if threads.has_own_namespace => None,
            None => Some(TargetThread { tid, own_tid: tid, name: "".into() }),
        };
        self.read(tid, now_ns).or_else(|| ended(self))
    }

    pub(super) fn by_own_tid(&mut self, own_tid: u32) -> Option<TargetThread> {
        if !self.has_own_namespace {
            return self.by_tid(own_tid);
        }
        let now_ns = self.sweep();
        let is_settled = |found: &Result<u32, u64>| match *found {
            Ok(tid) => self.known.get(&tid).is_some_and(|known| known.thread.own_tid == own_tid),
            Err(searched_ns) => now_ns - searched_ns < MAX_AGE_NS,
        };
        if !self.tids.get(&own_tid).is_some_and(is_settled) {
            self.tids.insert(own_tid, Err(now_ns));
            for tid in proc::tids(self.pid).into_iter().flatten() {
                if self.known.get(&tid).is_none_or(|known| now_ns - known.read_ns > MAX_AGE_NS) {
                    self.read(tid, now_ns);
                }
            }
        }
        let tid = self.tids.get(&own_tid)?.ok()?;
        self.by_tid(tid).filter(|thread| thread.own_tid == own_tid)
    }

    pub(super) fn watch(&mut self, tid: u32) -> &mut Watch {
        self.sweep();
        let watch = self.watches.entry(tid).or_default();
        watch.is_used = true;
        watch
    }

    pub(super) fn unwatch(&mut self, tid: u32) {
        self.watches.remove(&tid);
    }

    /// `None` if the thread has ended.
    fn read(&mut self, tid: u32, now_ns: u64) -> Option<TargetThread> {
        let task = self.task(tid);
        let status = task.read("status").ok()?;
        if proc::field(&status, "State")?.starts_with(['Z', 'X']) {
            return None;
        }
        let own_tid = match proc::field(&status, "NSpid") {
            Some(ids) => ids.rsplit('\t').next()?.parse().ok()?,
            None => tid,
        };
        // `status` has the name too, but escaped.
        let name = task.read("comm").ok()?;
        let thread = TargetThread { tid, own_tid, name: name.strip_suffix('\n')?.into() };
        let first_read_ns = self.known.get(&tid).map_or(now_ns, |known| known.first_read_ns);
        self.known.insert(tid, Known { thread: thread.clone(), first_read_ns, read_ns: now_ns });
        if self.has_own_namespace {
            self.tids.insert(own_tid, Ok(tid));
        }
        Some(thread)
    }

    /// Returns the time.
    fn sweep(&mut self) -> u64 {
        let now_ns = monotonic_ns();
        if now_ns - self.swept_ns > SWEEP_NS {
            let before_ns = std::mem::replace(&mut self.swept_ns, now_ns);
            self.known.retain(|_, known| known.read_ns >= before_ns);
            self.tids.retain(|_, tid| tid.is_ok_and(|tid| self.known.contains_key(&tid)));
            self.watches.retain(|_, watch| std::mem::take(&mut watch.is_used));
        }
        now_ns
    }
}
