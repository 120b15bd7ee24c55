//! Finds the track for each slice and counter, and declares it when it is first used.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::io;

use runtime_events::Record;
use runtime_events::tools::{Origin, Runtime, Thread};
use runtime_events_analysis::collections::ByKey;
use rustc_hash::{FxHashMap, FxHashSet};

use super::format::{TimelineFormat, Track, TrackKind};
use crate::term::Escaped;

/// Above any id that Linux gives out.
const FIRST_MADE_UP_ID: u32 = 5_000_000;

/// A set of lanes that share a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// The async spans of an event key.
    Async(usize),
    /// A thread's spans that ended before one which began in them.
    Overlapping(u32),
    Gaps(u32),
}

pub struct Tracks<F> {
    pub format: F,
    ids: Ids,
    processes: ByKey<Process>,
    /// By ring, its last owner's tid and track.
    owners: ByKey<(u32, Track)>,
}

struct Process {
    track: Track,
    /// By tid, with the name that was declared.
    threads: FxHashMap<u32, (Track, String)>,
    /// By event key and, for a runtime's counters, tid.
    counters: FxHashMap<(usize, u32), (Track, String)>,
    /// Each lane's last end, and its id.
    lanes: FxHashMap<Lanes, BTreeSet<(u64, u64)>>,
}

#[derive(Default)]
struct Ids {
    last_track: u64,
    pids: FxHashSet<u32>,
    tids: FxHashSet<u32>,
    made_up: u32,
}

impl Ids {
    fn track(&mut self, pid: u32, tid: u32) -> Track {
        self.last_track += 1;
        Track { id: self.last_track, pid, tid }
    }

    /// Viewers merge whatever shares an id and take 0 for the kernel's, but hosts, containers and
    /// restarts repeat ids.
    fn real_or_made_up(&mut self, id: u32, is_unused: bool) -> u32 {
        if is_unused && (1..FIRST_MADE_UP_ID).contains(&id) {
            return id;
        }
        self.made_up += 1;
        FIRST_MADE_UP_ID + self.made_up
    }
}

impl<F: TimelineFormat> Tracks<F> {
    pub fn new(format: F) -> Self {
        Self { format, ids: Ids::default(), processes: ByKey::default(), owners: ByKey::default() }
    }

    #[inline]
    pub fn thread(&mut self, thread: &Thread) -> io::Result<Track> {
        match self.owners.get(thread.ring) {
            Some(&(tid, track)) if tid == thread.tid => Ok(track),
            _ => self.declare_thread(thread),
        }
    }

    /// Passes on a new name of a thread that has been declared.
    pub fn rename(&mut self, thread: &Thread) -> io::Result<()> {
        let known = self.processes.get_mut(thread.process);
        match known.and_then(|process| process.threads.get_mut(&thread.tid)) {
            Some((track, name)) if *name != thread.name => {
                name.clone_from(&thread.name);
                self.format.track(*track, TrackKind::Thread, &thread_title(thread, *track))
            }
            _ => Ok(()),
        }
    }

    /// A lane that is free from `begin_ns` on, and is then taken up to `end_ns`.
    pub fn lane(
        &mut self,
        thread: &Thread,
        lanes: Lanes,
        name: &str,
        (begin_ns, end_ns): (u64, u64),
    ) -> io::Result<Track> {
        let beside = self.thread(thread)?;
        let process = self.processes.get_mut(thread.process).expect("its thread is declared");
        let ends = process.lanes.entry(lanes).or_default();
        // The tightest fit leaves the lanes that have long been free for the long slices.
        let track = match ends.range(..(begin_ns, 0)).next_back().copied() {
            Some(free @ (_, id)) => {
                ends.remove(&free);
                Track { id, ..beside }
            }
            None => {
                let track = self.ids.track(beside.pid, beside.tid);
                let title = match lanes {
                    Lanes::Async(_) => Escaped(name).to_string(),
                    _ => format!("{} {}: {name}", Escaped(&thread.name), thread.tid),
                };
                self.format.track(track, TrackKind::Lane { parent: process.track.id }, &title)?;
                track
            }
        };
        ends.insert((end_ns, track.id));
        Ok(track)
    }

    #[inline]
    pub fn count(&mut self, record: &Record<'_>, time_ns: u64, value: i128) -> io::Result<()> {
        let (thread, event) = (record.thread(), record.event());
        self.thread(thread)?;
        let process = self.processes.get_mut(thread.process).expect("its thread is declared");
        // A runtime counts for each thread apart.
        let is_of_thread = event.origin() == Origin::Counter;
        let key = (event.key(), if is_of_thread { thread.tid } else { 0 });
        let (track, name) = match process.counters.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut name = Escaped(event.name()).to_string();
                if is_of_thread {
                    name += &format!(" ({})", thread.tid);
                }
                let track = self.ids.track(process.track.pid, process.track.tid);
                self.format.track(track, TrackKind::Counter { parent: process.track.id }, &name)?;
                new.insert((track, name))
            }
        };
        self.format.counter(*track, name, time_ns, value)
    }

    pub fn forget(&mut self, process: usize) {
        self.processes.remove(process);
    }

    #[cold]
    fn declare_thread(&mut self, thread: &Thread) -> io::Result<Track> {
        if self.processes.get(thread.process).is_none() {
            self.declare_process(thread)?;
        }
        let process = self.processes.get_mut(thread.process).expect("it is declared");
        let track = match process.threads.entry(thread.tid) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(new) => {
                let pid = process.track.pid;
                let tid = match thread.info.runtime {
                    Runtime::Ocaml if thread.tid == 0 => pid,
                    Runtime::Ocaml => 0,
                    Runtime::Rust if thread.tid == thread.pid => pid,
                    Runtime::Rust => thread.tid,
                };
                let tid = if tid == pid && pid > FIRST_MADE_UP_ID {
                    pid
                } else {
                    let is_unused = self.ids.tids.insert(tid);
                    self.ids.real_or_made_up(tid, is_unused)
                };
                let track = self.ids.track(pid, tid);
                self.format.track(track, TrackKind::Thread, &thread_title(thread, track))?;
                new.insert((track, thread.name.clone())).0
            }
        };
        *self.owners.get_or_insert_with(thread.ring, || (0, track)) = (thread.tid, track);
        Ok(track)
    }

    fn declare_process(&mut self, thread: &Thread) -> io::Result<()> {
        let is_unused = self.ids.pids.insert(thread.pid);
        let pid = self.ids.real_or_made_up(thread.pid, is_unused);
        let track = self.ids.track(pid, pid);
        let mut title = match &*thread.info.program {
            "" if thread.info.runtime == Runtime::Ocaml => "OCaml".into(),
            program => program.to_owned(),
        };
        if pid != thread.pid {
            let on_host = if thread.info.host.is_empty() { "" } else { " on " };
            title += &format!(" (pid {}{on_host}{})", thread.pid, thread.info.host);
        }
        let (threads, counters, lanes) = Default::default();
        let process = Process { track, threads, counters, lanes };
        self.processes.get_or_insert_with(thread.process, || process);
        self.format.track(track, TrackKind::Process, &Escaped(title).to_string())
    }
}

fn thread_title(thread: &Thread, track: Track) -> String {
    match thread.info.runtime == Runtime::Rust && thread.tid != 0 && thread.tid != track.tid {
        true => format!("{} (tid {})", Escaped(&thread.name), thread.tid),
        false => Escaped(&thread.name).to_string(),
    }
}
