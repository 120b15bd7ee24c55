//! For each task, the long span that it has finished most recently, in a private table of fixed
//! size. When the task later wakes another, that span is what kept the other waiting.

use std::io;

use super::details::Period;
use crate::format::history::mix;
use crate::format::history::wake::{WakeParts, WakerState};
use crate::sys::try_lock::TryLock;
use crate::sys::{self, Zeroed};

const SLOT_BITS: u32 = 8;

/// What a task did during `period`.
#[derive(Clone, Copy)]
pub(crate) struct Trail {
    pub(crate) period: Period,
    /// A `WakerState`, as a number so that zeros are valid.
    state: u8,
    pub(crate) state_ns: u64,
    /// For a span that has ended, the note labels of the innermost spans that were around it.
    pub(crate) around: [u64; 4],
    /// Frames, and then the hops of the wake that the last of them waited for.
    pub(crate) parts: WakeParts,
}

struct Slot(TryLock<(u64, Trail)>);

// SAFETY: a slot consists of integers and an atomic.
unsafe impl Zeroed for Slot {}

pub(crate) struct Trails(&'static [Slot]);

impl Trail {
    pub(crate) fn new(period: Period, state: WakerState, state_ns: u64) -> Self {
        Self { period, state: state as u8, state_ns, around: [0; 4], parts: WakeParts::new() }
    }

    pub(crate) fn state(&self) -> WakerState {
        WakerState::ALL.get(usize::from(self.state)).copied().unwrap_or_default()
    }
}

impl Trails {
    pub(super) fn new() -> io::Result<Self> {
        sys::leak_zeroed(1 << SLOT_BITS).map(Self)
    }

    fn slot(&self, task: u64) -> &TryLock<(u64, Trail)> {
        &self.0[(mix(0, task) >> (u64::BITS - SLOT_BITS)) as usize].0
    }

    /// Stores the trail of a span that lasted for `period`. The task's previous one stays if it is
    /// longer by more than the time since it ended: those who waited for it may still be queueing.
    pub(crate) fn set(&self, task: u64, period: Period, make: impl FnOnce() -> Trail) {
        let Some(mut slot) = self.slot(task).try_lock() else { return };
        let (owner, old) = (slot.0, slot.1.period);
        let claim_ns = old.ns().saturating_sub(period.end_ns.saturating_sub(old.end_ns));
        if owner != task || claim_ns <= period.ns() {
            *slot = (task, make());
        }
    }

    pub(crate) fn get(&self, task: u64) -> Option<Trail> {
        self.slot(task).try_lock().filter(|slot| slot.0 == task).map(|slot| slot.1)
    }
}
