//! Recordings of the examples in which the planted faults are the only delays that matter.
//!
//! The examples run by the real clock, where the system may hold up any thread and so add a cause
//! of its own. Such a run is told from its records alone, and is made again before `rte explain`
//! sees any of it.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use runtime_events::tools::{Item, Order, Reader};

use crate::support::{Sandbox, example};

const MOST_RUNS: u32 = 200;
const MS: u64 = 1_000_000;

/// What the longest instance or poll of a span is meant to do.
pub enum Fault {
    /// For at most this many milliseconds.
    Blocks(&'static str, u64),
    Computes(&'static str),
}

/// Records an example in which `faults` delay instances of `victim`, and gives the recording's path.
pub fn record(sandbox: &Sandbox, name: &str, victim: &str, faults: &[Fault]) -> String {
    let path = sandbox.path(format!("{name}.rte")).display().to_string();
    for _ in 0..MOST_RUNS {
        sandbox.rte(&["record", "-o", &path, "--", example(name)]).text();
        match Times::read(&path).check(victim, faults) {
            Ok(()) => return path,
            Err(disturbance) => println!("disturbed: {disturbance}"),
        }
    }
    panic!("`{name}` never ran as it is meant to");
}

/// A thread's totals: its time on a CPU, and how often it has blocked and been preempted.
type Usage = [u64; 3];

#[derive(Default)]
struct Times {
    /// By name.
    instances: HashMap<String, Vec<Range<u64>>>,
    /// By name: the longest stretch on one thread, and that thread.
    longest: HashMap<String, (Range<u64>, u32)>,
    /// By thread, each with its time.
    samples: HashMap<u32, Vec<(u64, Usage)>>,
}

impl Times {
    fn read(path: &str) -> Self {
        let (mut times, mut reader) = (Self::default(), Reader::new());
        reader.add(path.as_ref()).unwrap();
        let add = |item: Item<'_>| {
            times.add(item);
            ControlFlow::Continue(())
        };
        reader.poll(Order::ByTime, add).unwrap();
        times
    }

    fn add(&mut self, item: Item<'_>) {
        let (tid, now_ns) = (item.thread().tid, item.time_ns());
        match item {
            Item::Sample(sample) => {
                let usage = [Some(sample.cpu_ns), sample.voluntary, sample.involuntary];
                self.samples.entry(tid).or_default().push((now_ns, usage.map(Option::unwrap)));
            }
            Item::Record(record) => {
                let name = || record.name().to_owned();
                if let Some(ns) = record.duration_ns() {
                    self.instances.entry(name()).or_default().push(now_ns - ns..now_ns);
                }
                if let Some(ns) = record.poll_ns() {
                    let longest = self.longest.entry(name()).or_default();
                    if ns > length(&longest.0) {
                        *longest = (now_ns - ns..now_ns, tid);
                    }
                }
            }
            Item::Sync(_) | Item::Gap(_) => {}
        }
    }

    fn check(&self, victim: &str, faults: &[Fault]) -> Result<(), String> {
        let faults = faults.iter().map(|it| self.time_of(it)).collect::<Result<Vec<_>, _>>()?;
        let shortest_ns = faults.iter().map(length).min().unwrap();
        for instance in &self.instances[victim] {
            let overlap_ns =
                |it: &Range<u64>| length(&(it.start.max(instance.start)..it.end.min(instance.end)));
            let met = faults.iter().filter(|it| overlap_ns(it) > 0).max_by_key(|it| overlap_ns(it));
            let (planted_ns, allowed_ns) =
                met.map_or((0, shortest_ns / 2), |it| (overlap_ns(it), length(it) / 4));
            let other_ns = length(instance) - planted_ns;
            if other_ns > allowed_ns {
                return Err(format!("`{victim}` spent {other_ns} ns in no fault"));
            }
        }
        Ok(())
    }

    fn time_of(&self, fault: &Fault) -> Result<Range<u64>, String> {
        let (Fault::Blocks(name, _) | Fault::Computes(name)) = *fault;
        let (time, tid) = &self.longest[name];
        let usage_at = |ns| self.samples[tid].iter().rfind(|it| it.0 <= ns).unwrap().1;
        let (before, after, ns) = (usage_at(time.start), usage_at(time.end), length(time));
        let [cpu_ns, blocks, preemptions] = [0, 1, 2].map(|index| after[index] - before[index]);
        let is_as_meant = match *fault {
            Fault::Blocks(_, most_ms) => blocks > 0 && ns <= most_ms * MS,
            // It may share its CPU, in turns that are too short to be taken for a block.
            Fault::Computes(_) => {
                ns <= 16 * cpu_ns && (blocks == 0 || ns < 2 * cpu_ns + preemptions * 20 * MS)
            }
        };
        is_as_meant.then(|| time.clone()).ok_or_else(|| {
            format!("`{name}` ran {cpu_ns} of {ns} ns: {blocks} blocks, {preemptions} preemptions")
        })
    }
}

fn length(time: &Range<u64>) -> u64 {
    time.end.saturating_sub(time.start)
}
