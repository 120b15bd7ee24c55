//! Finds the track for each slice and counter, and declares each track on first use.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::io;

use runtime_events::Record;
use runtime_events::tools::{Origin, Runtime, Thread};
use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::collections::ByKey;
use rustc_hash::{FxHashMap, FxHashSet};

use super::format::{Notes, TimelineFormat, Track, TrackKind};
use crate::term::Escaped;

/// Higher than any pid or tid that Linux assigns.
const FIRST_SYNTHETIC_ID: u32 = 5_000_000;

/// A set of lanes that share a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LaneGroup {
    /// The async spans with this event key.
    Async(usize),
    /// The spans of this tid that ended before a span that began inside them.
    Overlapping(u32),
    Gaps(u32),
    /// The sync spans of this tid that only the history has.
    Kept(u32),
}

pub struct Tracks<F> {
    pub format: F,
    ids: Ids,
    processes: ByKey<ProcessTracks>,
    /// For each ring, the process, tid and track of its latest owner.
    owners: ByKey<((usize, u32), Track)>,
}

struct ProcessTracks {
    track: Track,
    /// For each tid, the track and the name that it was declared with.
    threads: FxHashMap<u32, (Track, String)>,
    /// Keyed by event key, tid, and whether the values are durations. The tid is 0 except for a
    /// runtime's per-thread counters.
    counters: FxHashMap<(usize, u32, bool), (Track, String)>,
    /// For each group, the end of each lane's last slice and the lane's track id.
    lanes: FxHashMap<LaneGroup, BTreeSet<(u64, u64)>>,
}

#[derive(Default)]
struct Ids {
    last_track: u64,
    pids: FxHashSet<u32>,
    tids: FxHashSet<u32>,
    synthetic_count: u32,
}

impl Ids {
    fn track(&mut self, pid: u32, tid: u32) -> Track {
        self.last_track += 1;
        Track { id: self.last_track, pid, tid }
    }

    /// Replaces an id that is 0 or already used. Viewers treat 0 as the kernel and merge tracks
    /// with equal ids, but ids repeat across hosts, containers and restarts.
    fn real_or_synthetic(&mut self, id: u32, is_unused: bool) -> u32 {
        if is_unused && (1..FIRST_SYNTHETIC_ID).contains(&id) {
            return id;
        }
        self.synthetic_count += 1;
        FIRST_SYNTHETIC_ID + self.synthetic_count
    }
}

impl<F: TimelineFormat> Tracks<F> {
    pub fn new(format: F) -> Self {
        Self { format, ids: Ids::default(), processes: ByKey::default(), owners: ByKey::default() }
    }

    #[inline]
    pub fn thread(&mut self, thread: &Thread) -> io::Result<Track> {
        match self.owners.get(thread.ring) {
            Some(&(owner, track)) if owner == (thread.process, thread.tid) => Ok(track),
            _ => self.declare_thread(thread),
        }
    }

    /// The track of the thread `tid` in the process of `thread`. It may have recorded nothing yet.
    pub fn other_thread(&mut self, thread: &Thread, tid: u32) -> io::Result<Track> {
        let known = self.processes.get(thread.process).and_then(|known| known.threads.get(&tid));
        match known {
            Some(&(track, _)) => Ok(track),
            None => self.declare_thread(&Thread { tid, name: String::new(), ..thread.clone() }),
        }
    }

    /// Declares a known thread again if its name has changed.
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

    /// Finds or creates a lane that is free from `begin_ns`, and reserves it until `end_ns`.
    pub fn lane(
        &mut self,
        thread: &Thread,
        lanes: LaneGroup,
        name: &str,
        (begin_ns, end_ns): (u64, u64),
    ) -> io::Result<Track> {
        let thread_track = self.thread(thread)?;
        let process = self.processes.get_mut(thread.process).expect("its thread is declared");
        let ends = process.lanes.entry(lanes).or_default();
        // Take the most recently freed lane, which leaves the others for longer slices.
        let track = match ends.range(..(begin_ns, 0)).next_back().copied() {
            Some(free @ (_, id)) => {
                ends.remove(&free);
                Track { id, ..thread_track }
            }
            None => {
                let track = self.ids.track(thread_track.pid, thread_track.tid);
                let title = match lanes {
                    LaneGroup::Async(_) => Escaped(name).to_string(),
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
    pub fn counter(&mut self, record: &Record<'_>, time_ns: u64, value: Number) -> io::Result<()> {
        let (thread, event) = (record.thread(), record.event());
        self.thread(thread)?;
        let process = self.processes.get_mut(thread.process).expect("its thread is declared");
        // A runtime's counters are per thread.
        let is_per_thread = event.origin() == Origin::Counter;
        let is_duration = matches!(value, Number::Nanoseconds(_));
        let key = (event.key(), if is_per_thread { thread.tid } else { 0 }, is_duration);
        let (track, name) = match process.counters.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut name = Escaped(event.name()).to_string();
                if is_per_thread {
                    name += &format!(" ({})", thread.tid);
                }
                let track = self.ids.track(process.track.pid, process.track.tid);
                let mut notes = Notes::of(event);
                if is_duration {
                    notes.unit = Some("ns".into());
                }
                let kind = TrackKind::Counter { parent: process.track.id, notes: &notes };
                self.format.track(track, kind, &name)?;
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
        let process = self.processes.get_mut(thread.process).expect("the process is declared");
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
                let tid = if tid == pid && pid > FIRST_SYNTHETIC_ID {
                    pid
                } else {
                    let is_unused = self.ids.tids.insert(tid);
                    self.ids.real_or_synthetic(tid, is_unused)
                };
                let track = self.ids.track(pid, tid);
                self.format.track(track, TrackKind::Thread, &thread_title(thread, track))?;
                new.insert((track, thread.name.clone())).0
            }
        };
        // It has no name yet if it was declared as the waker of another thread's task.
        self.rename(thread)?;
        let owner = ((thread.process, thread.tid), track);
        *self.owners.get_or_insert_with(thread.ring, || owner) = owner;
        Ok(track)
    }

    fn declare_process(&mut self, thread: &Thread) -> io::Result<()> {
        let is_unused = self.ids.pids.insert(thread.pid);
        let pid = self.ids.real_or_synthetic(thread.pid, is_unused);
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
        let process = ProcessTracks { track, threads, counters, lanes };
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
