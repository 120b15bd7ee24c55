//! Takes stack samples of a reader's running processes, and queues them among their records.
//!
//! It runs on the reading thread. A pass over the rings stops at the time up to which the samples have
//! been queued, so each sample is delivered while its thread's spans are still open.

mod process;
mod snapshot;
mod stalls;
mod warnings;

use std::collections::BTreeMap;
use std::time::Duration;

use runtime_events::tools::{
    Reader, Runtime, Sampling, StackSample, from_host_clock, monotonic_ns,
};

use self::process::SampledProcess;
use self::stalls::{LOOK_PERIOD_NS, TOLERATED_DELAY_NS};
use self::warnings::Warnings;
use super::perf::{Perf, PerfRecord, PerfRefusal};
use super::target::{Binaries, Target};

/// Looking at blocked threads takes at most this much of each period. The others' turn comes next.
const LOOK_BUDGET_NS: u64 = LOOK_PERIOD_NS / 4;

#[derive(Default)]
pub struct Sampler {
    /// `None` unless running threads are to be sampled all the time.
    perf: Option<Result<Perf, PerfRefusal>>,
    period_ns: u64,
    binaries: Binaries,
    /// By their index in the reader.
    processes: BTreeMap<usize, SampledProcess>,
    last_look_ns: u64,
    /// The process and thread that the last round of looks did not get to.
    next_in_turn: (usize, u32),
    warnings: Warnings,
}

impl Sampler {
    /// A running thread gets a sample for each `period` of its CPU time. Without one, [`Self::poll`]
    /// takes only blocked threads, which costs them nothing.
    pub fn new(period: Option<Duration>) -> Self {
        let period_ns = period.unwrap_or_default().as_nanos() as u64;
        Self { perf: period.map(Perf::open), period_ns, ..Self::default() }
    }

    /// Starts to sample a process, if it is running.
    pub fn attach(&mut self, index: usize, reader: &mut Reader) {
        let process = &reader.processes()[index];
        let Some(found) = process.running_pid() else { return };
        let own_pid = process.info().pid;
        if process.info().runtime == Runtime::Ocaml {
            if self.perf.is_some() {
                let start = format!("cannot take the native stacks of pid {own_pid}: ");
                self.warnings.add(&start, "OCaml's records name domains, not threads".into());
            }
            return;
        }
        let (since_ns, period_ns) = (monotonic_ns(), self.period_ns);
        let sampling = Sampling { since_ns, period_ns, ..Sampling::default() };
        match found.and_then(|pid| Ok((pid, Target::open(pid, &mut self.binaries)?))) {
            Ok((pid, target)) => {
                let mut process = SampledProcess::new(pid, target, sampling);
                self.start(&mut process);
                self.processes.insert(index, process);
                self.queue(reader);
            }
            Err(_) if !process.status().alive => {}
            Err(error) => {
                self.warnings.process_refused(own_pid, &error);
                reader.set_sampling(index, sampling);
            }
        }
    }

    fn start(&mut self, process: &mut SampledProcess) {
        match &self.perf {
            Some(Ok(perf)) => match process.attach(perf) {
                Ok(()) => process.sampling.cpu = perf.sampled_cpu(),
                Err(refusal) => self.warnings.perf_refused(process.pid, &refusal),
            },
            Some(Err(refusal)) => self.warnings.perf_refused(process.pid, refusal),
            None => {}
        }
        // `queue` takes this back, with a warning, if the memory is refused.
        process.sampling.has_blocked = true;
        process.sampling.since_ns = monotonic_ns();
    }

    pub fn detach(&mut self, index: usize) {
        self.processes.remove(&index);
    }

    /// How soon [`Self::poll`] is due.
    pub fn time_to_wait(&self) -> Duration {
        Duration::from_nanos((self.last_look_ns + LOOK_PERIOD_NS).saturating_sub(monotonic_ns()))
    }

    /// Queues all samples up to the present.
    pub fn poll(&mut self, reader: &mut Reader) {
        if self.time_to_wait().is_zero() {
            self.look_at_stalls(reader);
        }
        reader.set_sampled_until(monotonic_ns());
        if let Some(Ok(mut perf)) = self.perf.take_if(|perf| perf.is_ok()) {
            self.drain(&mut perf, self.period_ns);
            self.perf = Some(Ok(perf));
        }
        self.queue(reader);
    }

    fn look_at_stalls(&mut self, reader: &mut Reader) {
        let now_ns = monotonic_ns();
        let last_ns = std::mem::replace(&mut self.last_look_ns, now_ns);
        let mut due = Vec::new();
        for (&index, process) in &mut self.processes {
            let threads = process.due_threads(&reader.thread_positions(index), now_ns);
            let elapsed_ns = now_ns.saturating_sub(last_ns.max(process.sampling.since_ns));
            let overdue_ns = threads.iter().map(|&tid| process.lateness_ns(tid, now_ns)).max();
            let held_up_ns = elapsed_ns.saturating_sub(TOLERATED_DELAY_NS);
            process.sampling.late_ns += overdue_ns.unwrap_or(0).min(elapsed_ns).max(held_up_ns);
            due.extend(threads.into_iter().map(|tid| (index, tid)));
        }
        due.sort_by_key(|&thread| (thread < self.next_in_turn, thread));
        for (index, tid) in due {
            if monotonic_ns() > now_ns + LOOK_BUDGET_NS {
                self.next_in_turn = (index, tid);
                return;
            }
            if let Some(process) = self.processes.get_mut(&index) {
                process.look_at_stall(tid, &mut self.binaries);
            }
        }
    }

    fn drain(&mut self, perf: &mut Perf, weight_ns: u64) {
        let Self { processes, binaries, .. } = self;
        perf.drain(|record| {
            let mut all = processes.values_mut();
            match record {
                PerfRecord::Sample(sample) => {
                    let Some(process) = all.find(|known| known.pid == sample.pid) else { return };
                    let Some(thread) = process.target.thread(sample.tid) else { return };
                    let (registers, is_full) = (sample.registers, sample.is_full);
                    process.count_sample(sample.tid);
                    process.samples.push(StackSample {
                        tid: thread.own_tid,
                        thread_name: thread.name,
                        time_ns: from_host_clock(sample.time_ns),
                        weight_ns,
                        blocked: None,
                        stack: process.target.unwind(registers, sample.stack, is_full, binaries),
                    });
                }
                PerfRecord::Mapped { pid } => {
                    let of_pid = all.filter(|known| known.pid == pid);
                    of_pid.for_each(|process| process.target.mappings_changed());
                }
                // The new program has a ring file of its own, if it records.
                PerfRecord::Exec { pid } => processes.retain(|_, known| known.pid != pid),
                PerfRecord::Exited { pid, tid } => {
                    let of_pid = all.filter(|known| known.pid == pid);
                    of_pid.for_each(|process| process.count_exit(tid));
                }
                PerfRecord::Lost { count } => all.for_each(|process| {
                    process.sampling.lost += count;
                    process.target.mappings_changed();
                }),
            }
        });
    }

    /// Passes on what has been learnt: samples to the reader, and refusals to the user.
    fn queue(&mut self, reader: &mut Reader) {
        for (&index, process) in &mut self.processes {
            // After an exec, the pid is another program's, whether or not perf is there to say so.
            let is_blocked = |sample: &StackSample| sample.blocked.is_some();
            if process.samples.iter().any(is_blocked) && !reader.processes()[index].is_running() {
                process.samples.retain(|sample| !is_blocked(sample));
            }
            if let Some(error) = process.target.refusal().filter(|_| process.sampling.has_blocked)
                && reader.processes()[index].is_running()
            {
                self.warnings.memory_refused(process.pid, error);
                process.sampling.has_blocked = false;
            }
            reader.set_sampling(index, process.sampling);
            process.samples.sort_by_key(|sample| sample.time_ns);
            process.samples.drain(..).for_each(|sample| reader.add_sample(index, sample));
            process.target.take_notes().into_iter().for_each(|note| self.warnings.add("", note));
        }
    }

    /// The warnings that the user has not had yet.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.take_new()
    }
}
