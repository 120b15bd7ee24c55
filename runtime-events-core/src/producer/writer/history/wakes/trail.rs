//! Remembers the long span that a task has just finished, for any task that it wakes later.

use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceRef;

use super::super::lane::Lane;
use crate::format::history::cpu::{self, CpuSplit};
use crate::format::history::parts::{Cause, Part, PartList, Step, kind, parts};
use crate::format::history::wake::{LONG_WAIT_NS, WAKE_WORDS, WakerState, append_fitting, frame};
use crate::producer::file::history::details::{Path, Period};
use crate::producer::file::history::trails::Trail;

/// Enough for a request's method and route, or a task's place.
pub(super) const OUTER_FIELD_WORDS: usize = 8;
pub(super) const INNER_FIELD_WORDS: usize = 5;
/// Set in the key of a thread that runs no task.
const THREAD: u64 = 1 << 63;

/// Returns the id of the task that this thread is running. Set when the first waker is wrapped:
/// until then nobody needs trails.
pub(crate) static CURRENT_TASK: OnceRef<'static, fn() -> Option<u64>> = OnceRef::new();

/// The state that has most of `cpu`, if the samples cover half of `ns`.
pub(super) fn state_on_thread(cpu: CpuSplit, ns: u64) -> WakerState {
    let most = (0..cpu.len()).max_by_key(|&state| cpu[state]).unwrap_or(0);
    WakerState::ALL[if cpu::total_ns(cpu) >= ns / 2 { 1 + most } else { 0 }]
}

impl Lane {
    pub(super) fn trail_key(&self, task: Option<u64>) -> u64 {
        task.map_or(THREAD | u64::from(self.shared.tid.load(Relaxed)), |task| task & !THREAD)
    }

    /// A slow span has ended, with this `path`. `spawner` is 0 unless the span is a task.
    #[inline]
    pub(in super::super) fn leave_trail(
        &'static self,
        path: &Path,
        period: Period,
        now_ns: u64,
        spawner: u64,
    ) {
        let Some(current_task) = CURRENT_TASK.get() else { return };
        let key = self.trail_key(current_task());
        self.own.last_slow_end.set((key, now_ns));
        if period.ns() >= LONG_WAIT_NS {
            self.history.trails.set(key, period, || {
                let (stack, mut trail) =
                    (self.stack(), trail_of(path.parts.words(), period, spawner));
                let around = trail.around.iter_mut().zip(stack.frames(stack.depth()).rev());
                around.for_each(|(label, frame)| *label = frame.note_label());
                trail
            });
        }
    }
}

/// The first two steps of a path and its last, and what that one did.
#[inline(never)]
fn trail_of(path: &[u64], period: Period, spawner: u64) -> Trail {
    let of_kind = |kind| parts(path).filter(move |part| part.kind == kind);
    let count = of_kind(kind::STEP).count();
    let (mut all, mut last) = (PartList::<{ 2 * WAKE_WORDS }>::new(), Step::default());
    for (index, part) in of_kind(kind::STEP).enumerate() {
        let Some(step) = Step::read(part).filter(|_| index < 2 || index + 1 == count) else {
            continue;
        };
        let follows_gap = index > 2 || index > 0 && step.flags & Step::AFTER_GAP != 0;
        let flags = frame::ENDED | if follows_gap { frame::AFTER_GAP } else { 0 };
        let times = [step.begin_ns, step.duration_ns, spawner];
        let times = &times[..2 + usize::from(index == 0 && spawner != 0)];
        all.push(kind::FRAME, u64::from(step.label as u16) | flags, times);
        let max_words = if index == 0 { OUTER_FIELD_WORDS } else { INNER_FIELD_WORDS };
        all.extend_with_fields(fields_after(path, part), max_words);
        last = step;
    }
    let cause = of_kind(kind::CAUSE).find_map(Cause::read).unwrap_or_default();
    let own_ns = last.duration_ns.saturating_sub(last.children_ns).max(last.self_ns);
    let is_elsewhere = cause.has(Cause::LOST | Cause::SPREAD) || own_ns < period.ns() / 4;
    let (state, state_ns) = match () {
        () if is_elsewhere => (WakerState::Unknown, 0),
        () if last.self_ns >= own_ns / 2 => {
            (state_on_thread(cause.cpu, last.self_ns), last.self_ns)
        }
        () if of_kind(kind::CULPRIT).count() > 0 || cause.runnable_ns >= own_ns / 2 => {
            (WakerState::Unscheduled, own_ns - last.self_ns)
        }
        () => (WakerState::Suspended, own_ns - last.self_ns),
    };
    if let Some(wake) = of_kind(kind::WAKE).next().filter(|_| state == WakerState::Suspended) {
        all.extend(wake.rest);
    }
    let mut trail = Trail::new(period, state, state_ns);
    append_fitting(&mut trail.parts, all.words(), WAKE_WORDS);
    trail
}

fn fields_after<'a>(path: &'a [u64], step: Part<'_>) -> &'a [u64] {
    let rest = &path[step.range().end..];
    let last = parts(rest).take_while(|part| part.kind == kind::FIELDS).last();
    &rest[..last.map_or(0, |last| last.range().end)]
}
