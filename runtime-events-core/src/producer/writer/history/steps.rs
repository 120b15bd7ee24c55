//! Builds the path of a span that has ended: its own step, and then a child's path or a cause.

use std::sync::atomic::Ordering::Relaxed;

use super::ending::{Ended, Ending};
use super::lane::Lane;
use super::notes::NoteExt;
use super::path::{excess_ns, shorten};
use super::waits::Wait;
use crate::format::history::cpu::BLOCKED;
use crate::format::history::mix;
use crate::format::history::note::{Note, PRESENT};
use crate::format::history::parts::{Cause, PartList, Step, kind, parts};
use crate::format::history::wake::{WakeParts, append_fitting, hops};
use crate::format::ring::STACK_FRAMES;
use crate::producer::file::history::baseline::ChildSum;
use crate::producer::file::history::details::{CULPRIT_WORDS, Detail, Figures, Path};
use crate::producer::file::history::tallies::Role;

/// A path that ends with a wake is cut to this many words, so that its parents can add their steps
/// and keep its fields. Its wake gets at least enough for one hop.
const WOKEN_PATH_WORDS: usize = 72;
const LEAST_WAKE_WORDS: usize = 28;

impl Lane {
    /// Starts a path with the span's own step and fields.
    #[inline(never)]
    pub(super) fn start_path(
        &self,
        path: &mut Path,
        ended: Ended<'_>,
        children_ns: u64,
        self_ns: u64,
    ) {
        let Ending { label, period, now_ns, flags, busy_ns, polls, allocated, .. } = *ended.ending;
        let copy = ended.note.and_then(Note::copy);
        let lacks_note =
            copy.is_none() && (label.instance() != 0 || ended.depth >= self.stamps.len());
        let flags = u16::from(flags as u8)
            | if busy_ns.is_none() { Step::BUSY_UNKNOWN } else { 0 }
            | if ended.depth >= STACK_FRAMES { Step::AFTER_GAP } else { 0 }
            | if lacks_note { Step::LACKS_FIELDS } else { 0 };
        // The row may be new, and the tally with it.
        self.row(ended.tally, now_ns);
        let step = Step {
            tid: self.shared.tid.load(Relaxed),
            flags,
            label: label.0,
            begin_ns: period.begin_ns,
            duration_ns: period.ns(),
            children_ns,
            self_ns,
            busy_ns: busy_ns.unwrap_or(0),
            polls,
            delay_ns: now_ns.saturating_sub(period.end_ns),
            allocated,
            tally: self.history.cell_number(ended.tally),
        };
        path.parts.clear();
        path.shape = mix(ended.shape(), ended.error_class());
        step.write(&mut path.parts);
        copy.iter().for_each(|copy| path.parts.extend(copy.fields()));
    }

    /// The span's step, and then the path of the child that explains it, or else its own cause.
    #[inline(never)]
    pub(super) fn build_path(
        &'static self,
        path: &mut Path,
        ended: Ended<'_>,
        (figures, detail): (&Figures, Option<&mut Detail>),
        (typical_ns, typical_children): (u64, &[ChildSum]),
        is_unusual: bool,
    ) {
        let Ending { period, busy_ns, .. } = *ended.ending;
        let children_ns = ended.note.map_or(0, |note| note.children().0).max(figures.children_ns);
        let self_ns =
            busy_ns.unwrap_or(0).saturating_sub(figures.children_busy_ns).min(period.ns());
        let own_ns = period.ns().saturating_sub(children_ns);
        // The polls of a sync span's async children are all of their time that it has lost.
        let self_ns =
            if ended.ending.label.instance() == 0 { self_ns.min(own_ns) } else { self_ns };
        self.start_path(path, ended, children_ns, self_ns);

        let sum_ns = |sums: &[ChildSum]| sums.iter().map(|sum| sum.ns).fold(0, u64::saturating_add);
        let typical_own_ns = typical_ns.saturating_sub(sum_ns(typical_children));
        let own_excess_ns = excess_ns(own_ns.max(self_ns), typical_own_ns);
        let calls = figures.calls(figures.chosen_event, typical_children);
        let child_excess_ns = excess_ns(calls.ns, calls.typical_ns).min(period.ns());
        let lost_ns = children_ns - figures.children_ns;
        let spread_ns = excess_ns(figures.children_ns - sum_ns(&figures.children), typical_own_ns);
        let unknown_ns = lost_ns.max(spread_ns).min(period.ns());
        match detail {
            Some(Detail { path: inner, .. }) if child_excess_ns > own_excess_ns.max(unknown_ns) => {
                calls.write(&mut path.parts);
                shorten(&mut inner.parts, path.parts.room());
                path.parts.extend(inner.parts.words());
                let are_many = figures.chosen_ns < calls.ns / 2;
                path.shape = mix(
                    path.shape,
                    if are_many { figures.chosen_event.into() } else { inner.shape },
                );
            }
            _ if unknown_ns > own_excess_ns
                || ended.note.is_none() && ended.ending.label.instance() != 0 =>
            {
                let flags = if spread_ns > lost_ns { Cause::SPREAD } else { Cause::LOST };
                Cause { flags, ..Cause::default() }.write(&mut path.parts);
            }
            detail => {
                let hog = detail.as_ref().map(|detail| &detail.hog).filter(|_| {
                    figures.hog_ns >= own_excess_ns / 4 && period.contains(figures.hog_middle_ns)
                });
                self.add_cause(path, ended, (figures, hog), (self_ns, own_excess_ns), is_unusual);
                let was_woken = figures.longest_wait.ns() > 0 && self_ns < own_excess_ns / 2;
                if let Some(detail) = detail.filter(|_| was_woken) {
                    add_wake(path, &detail.wake, ended.depth > 0);
                }
            }
        }
    }

    /// Ends a path with the evidence about its last span's own time.
    fn add_cause(
        &'static self,
        path: &mut Path,
        ended: Ended<'_>,
        (figures, hog): (&Figures, Option<&PartList<CULPRIT_WORDS>>),
        (self_ns, excess_ns): (u64, u64),
        is_unusual: bool,
    ) {
        let (Ending { label, period, .. }, own) = (*ended.ending, &figures.own);
        let (role, was_suspended) = (self.history.role(label.id()), self_ns < excess_ns / 2);
        let wait = ended.note.map(Wait::of).filter(|wait| period.contains(wait.middle_ns));
        let is_in_task =
            || self.stack().frames(ended.depth).any(|frame| self.role(frame) == Role::Task);
        let has_wakes = figures.longest_wait.ns() > 0 || figures.runnable_ns > 0;
        let flags = [
            (Cause::WORKER_WAS_IDLE, wait.is_some_and(|wait| wait.was_worker_idle)),
            (Cause::RECORDS_PARKS, self.own.idle.has_parked()),
            (
                Cause::RECORDS_WAKES,
                label.instance() != 0 && (has_wakes || role == Role::Task || is_in_task()),
            ),
            (Cause::NAMES_SHORT_CALL, own.short_call != 0),
        ];
        let cause = Cause {
            flags: flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum(),
            short_call: (own.short_call & !PRESENT) as u16,
            cpu: own.cpu,
            short_calls_ns: own.short_calls_ns,
            runnable_ns: figures.runnable_ns,
        };
        cause.write(&mut path.parts);

        let was_blocked = own.cpu[BLOCKED].min(own.silence.ns()) >= self_ns / 2;
        let start = path.parts.words().len();
        match (role, hog) {
            (Role::LockWait, _) => self.add_lock_holder(path),
            (_, Some(hog)) if was_suspended => path.parts.extend(hog.words()),
            _ if is_unusual && was_blocked && !was_suspended => {
                self.add_awaited(path, label.id(), own.silence)
            }
            _ => {}
        }
        let culprit = &path.parts.words()[start..];

        let innermost = parts(culprit).filter(|part| part.kind == kind::FRAME).last();
        let state = match was_suspended {
            true => own.cpu.len() + usize::from(figures.runnable_ns >= excess_ns / 2),
            false => (0..own.cpu.len()).max_by_key(|&state| own.cpu[state]).unwrap_or(0),
        };
        let traits = [!culprit.is_empty(), own.short_calls_ns > self_ns / 2].map(u64::from);
        let cause = (state as u64) << 2 | traits[0] << 1 | traits[1];
        path.shape = mix(path.shape, cause << 32 | innermost.map_or(0, |part| part.value));
    }
}

#[inline(never)]
fn add_wake(path: &mut Path, wake: &WakeParts, has_parent: bool) {
    let room = match has_parent {
        true => WOKEN_PATH_WORDS.saturating_sub(path.parts.words().len()).max(LEAST_WAKE_WORDS),
        false => usize::MAX,
    };
    let mut fitted = WakeParts::new();
    append_fitting(&mut fitted, wake.words(), room.min(path.parts.room()).saturating_sub(1));
    path.parts.push(kind::WAKE, 0, fitted.words());
    // Another culprit or another kind of wait makes another kind of incident.
    let culprit = parts(fitted.words()).filter(|part| part.kind == kind::FRAME).last();
    let first_hop = hops(fitted.words()).next().map_or(&[][..], |(_, words)| words);
    let native = parts(first_hop).find(|part| part.kind == kind::NATIVE);
    let native = native.iter().flat_map(|part| part.rest).take(2);
    let shape = mix(path.shape, culprit.map_or(0, |part| part.value & 0xffff));
    path.shape = native.fold(shape, |shape, &frames| mix(shape, frames));
}
