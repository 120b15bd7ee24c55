//! Gathers the frames that processes took themselves, so that a recording can hold their names.
//!
//! Reading a binary takes time in which rings could wrap, so frames are named only when their
//! process or their file ends.

use std::collections::{BTreeMap, BTreeSet};

use runtime_events::tools::{
    History, KnownEvents, NativeFrame, ProcessInfo, ProcessState, RawWake,
};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::stack::panic_offsets;
use runtime_events_analysis::symbols::Symbols;

const MAX_OFFSETS: usize = 4096;
/// Past this many, the processes that started first are forgotten.
const MAX_PROCESSES: usize = 1024;

#[derive(Default)]
struct Offsets {
    /// Named first, in case there is no room for all.
    of_panics: BTreeSet<u32>,
    of_wakes: BTreeSet<u32>,
}

#[derive(Default)]
pub struct FrameNames {
    /// By each process's start and pid.
    wanted: BTreeMap<(Option<u64>, u32), Offsets>,
    symbols: Symbols,
}

fn add(set: &mut BTreeSet<u32>, offsets: impl IntoIterator<Item = u32>) {
    for offset in offsets {
        if set.len() < MAX_OFFSETS {
            set.insert(offset);
        }
    }
}

impl FrameNames {
    #[inline(always)]
    pub fn note_record(&mut self, record: &Record<'_>) {
        if record.kind() == RecordKind::Custom && record.thread().info.binary.is_some() {
            self.note_event(record);
        }
    }

    fn note_event(&mut self, record: &Record<'_>) {
        let info = &record.thread().info;
        if let Some(wake) = RawWake::of(record) {
            let hops = wake.decode(&KnownEvents::default());
            add(&mut self.of(info).of_wakes, hops.into_iter().flat_map(|hop| hop.native));
        } else if let Some(offsets) = panic_offsets(record) {
            add(&mut self.of(info).of_panics, offsets);
        }
    }

    pub fn note_history(&mut self, info: &ProcessInfo, history: &History) {
        if info.binary.is_some() && history.has_incidents() {
            let hops = history.incidents().into_iter().flat_map(|incident| incident.wake);
            add(&mut self.of(info).of_wakes, hops.flat_map(|hop| hop.native));
        }
    }

    pub fn has_any(&self, info: &ProcessInfo) -> bool {
        self.wanted.contains_key(&(info.start_ns, info.pid))
    }

    fn of(&mut self, info: &ProcessInfo) -> &mut Offsets {
        if self.wanted.len() > MAX_PROCESSES {
            self.wanted.pop_first();
        }
        self.wanted.entry((info.start_ns, info.pid)).or_default()
    }

    /// The frames at each offset that the process is known to have recorded, if they can be named.
    pub fn names(&mut self, state: &ProcessState) -> Vec<(u32, Vec<NativeFrame>)> {
        let info = state.info();
        let (inner, _, outer) =
            state.status().crash.map(|crash| crash.frames()).unwrap_or_default();
        let noted = self.wanted.get(&(info.start_ns, info.pid)).into_iter();
        let noted = noted.flat_map(|noted| noted.of_panics.iter().chain(&noted.of_wakes));
        let mut seen = BTreeSet::from([0]);
        let offsets =
            inner.iter().chain(&outer).chain(noted).filter(|&&offset| seen.insert(offset));
        let name = |&offset: &u32| Some((offset, self.symbols.name(info, &[offset]).ok()?));
        offsets.filter_map(name).collect()
    }
}
