//! Charges the CPU samples to the open frames.

use super::lane::{Frame, Lane, Stamp};
use crate::format::history::cpu::{self, CPU_RESOLUTION_NS, CpuCounters, CpuSplit, RUNNING};
use crate::format::history::note::PRESENT;
use crate::producer::file::history::details::{OwnTime, Period};
use crate::producer::file::history::tallies::Role;

impl Lane {
    /// Takes a sample. The thread's previous record is from `last_record_ns`.
    pub(crate) fn sample(&'static self, counters: CpuCounters, last_record_ns: u64) {
        let (own, now_ns) = (&self.own, counters.time_ns);
        if now_ns > own.watch_until_ns.get() {
            self.stop_watching();
        }
        let previous = own.last_sample.replace(counters);
        if previous.time_ns == 0 {
            return;
        }
        let (cpu_before, sampled) = (own.cpu.get(), counters.since(previous));
        own.cpu.set(cpu::plus(cpu_before, sampled));
        let (stack, ns) = (self.stack(), cpu::total_ns(sampled));
        let silence = Period { begin_ns: last_record_ns, end_ns: now_ns };

        let (mut child, mut is_busy_outside_polls) = (None::<Frame>, true);
        for frame in stack.frames(stack.depth()).rev() {
            let Frame { begin_ns, label, depth } = frame;
            let mut stamp =
                self.stamp(frame).unwrap_or(Stamp { begin_ns, cpu_before, ..Stamp::default() });
            match child {
                Some(child) => vote(&mut stamp.commonest_child, child, ns),
                None => {
                    stamp.innermost_ns += ns;
                    if silence.ns() > stamp.silence.ns() {
                        stamp.silence = silence;
                    }
                    if !frame.is_async() && !label.is_phase() && self.is_inside(label.id(), depth) {
                        self.needs_stack(label.id());
                    }
                }
            }
            self.stamps[depth].set(stamp);
            is_busy_outside_polls &= !frame.is_async() && self.role(frame) != Role::Idle;
            child = Some(frame);
        }

        // Every push and pop changes the stack's state.
        if own.unchanged_stack.get().0 != stack.state().0 {
            own.unchanged_stack.set((stack.state().0, last_record_ns, cpu_before));
        }
        let (_, begin_ns, cpu_then) = own.unchanged_stack.get();
        let (period, cpu) =
            (Period { begin_ns, end_ns: now_ns }, cpu::minus(own.cpu.get(), cpu_then));
        // Without parks, a thread that is off the CPU may simply have nothing to do.
        let was_busy = own.idle.has_parked() || cpu[RUNNING] >= period.ns() / 2;
        if is_busy_outside_polls && period.ns() >= CPU_RESOLUTION_NS && was_busy {
            self.add_unspanned(period, cpu);
        }
    }

    pub(super) fn stamp(&self, frame: Frame) -> Option<Stamp> {
        let stamp = self.stamps.get(frame.depth)?.get();
        (stamp.begin_ns == frame.begin_ns).then_some(stamp)
    }

    pub(super) fn role(&self, frame: Frame) -> Role {
        if frame.label.is_phase() { Role::Ordinary } else { self.history.role(frame.label.id()) }
    }

    /// The samples of a span that has no frame, if it has called no other since they began.
    pub(super) fn samples_since(&'static self, begin_ns: u64) -> Option<OwnTime> {
        let (state, since_ns, cpu_then) = self.own.unchanged_stack.get();
        let cpu = cpu::minus(self.own.cpu.get(), cpu_then);
        let silence = Period { begin_ns: since_ns, end_ns: self.own.last_sample.get().time_ns };
        let is_own = state == self.stack().state().0 && since_ns >= begin_ns;
        is_own.then(|| OwnTime { cpu, silence, ..OwnTime::default() })
    }

    /// The samples of a slow frame that is ending: all, and those outside its slow children.
    pub(super) fn take_samples(&'static self, frame: Frame) -> (CpuSplit, OwnTime) {
        let Some(stamp) = self.stamp(frame) else { return Default::default() };
        let all = cpu::minus(self.own.cpu.get(), stamp.cpu_before);
        let outer = frame.depth.checked_sub(1).map(|depth| self.stack().frame(depth));
        if let Some(mut parent) = outer.and_then(|outer| self.stamp(outer)) {
            parent.cpu_in_slow_children = cpu::plus(parent.cpu_in_slow_children, all);
            let (leader, lead_ns) = &mut parent.commonest_child;
            if *leader == short_label(frame) {
                *lead_ns = lead_ns.saturating_sub(cpu::total_ns(all));
            }
            self.stamps[frame.depth - 1].set(parent);
        }
        let cpu = cpu::minus(all, stamp.cpu_in_slow_children);
        let short_calls_ns = cpu::total_ns(cpu).saturating_sub(stamp.innermost_ns);
        let short_call = if stamp.commonest_child.1 > 0 { stamp.commonest_child.0 } else { 0 };
        (all, OwnTime { cpu, short_calls_ns, short_call, silence: stamp.silence })
    }
}

/// A frame's label without its instance. Never 0.
fn short_label(frame: Frame) -> u64 {
    u64::from(frame.label.0 as u16) | PRESENT
}

/// A step of Boyer and Moore's majority vote, weighted by time.
fn vote((leader, lead_ns): &mut (u64, u64), child: Frame, ns: u64) {
    if *leader == short_label(child) {
        *lead_ns += ns;
    } else {
        if ns > *lead_ns {
            *leader = short_label(child);
        }
        *lead_ns = lead_ns.abs_diff(ns);
    }
}
