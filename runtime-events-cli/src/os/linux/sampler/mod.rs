//! Takes stack samples of a reader's running processes, and queues them among their records.
//!
//! It runs on the reading thread. A pass over the rings stops at the time up to which the samples have
//! been queued, so each sample is delivered while its thread's spans are still open.

mod process;
mod stalls;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use runtime_events::tools::{
    Reader, Runtime, SampledCpu, Sampling, StackSample, from_host_clock, monotonic_ns,
};

use self::process::SampledProcess;
use self::stalls::LOOK_PERIOD_NS;
use super::perf::{Perf, PerfRecord, PerfRefusal};
use super::rights::Settings;
use super::target::{Binaries, Target, TargetThread};

/// Just under 10 ms, so that a stall of that length gets a sample, and in step with no round timer.
const PERIOD_NS: u64 = 9_013_000;
/// For the few samples that show where a thread is running now, and how long to wait for them.
const BRIEF_PERIOD_NS: u64 = 1_000_000;
const BRIEF_WAIT: Duration = Duration::from_millis(100);
/// Looking at blocked threads takes at most this much of each period. The others' turn comes next.
const LOOK_BUDGET_NS: u64 = LOOK_PERIOD_NS / 4;
/// Thousands of processes may be refused, or be stripped.
const MAX_NOTES: usize = 16;

#[derive(Default)]
pub struct Sampler {
    /// `None` unless running threads are to be sampled all the time.
    perf: Option<Result<Perf, PerfRefusal>>,
    binaries: Binaries,
    /// By their index in the reader.
    processes: BTreeMap<usize, (SampledProcess, Sampling)>,
    next_look_ns: u64,
    /// The process and thread that the last round of looks did not get to.
    next_in_turn: (usize, u32),
    notes: Notes,
}

/// Warnings for the user. Each cause is given once, for the first process that has it.
#[derive(Default)]
struct Notes {
    causes: BTreeSet<String>,
    new: Vec<String>,
}

impl Notes {
    fn add(&mut self, cause: String, line: impl FnOnce(&str) -> String) {
        if self.causes.len() < MAX_NOTES && !self.causes.contains(&cause) {
            self.new.push(line(&cause));
            self.causes.insert(cause);
        }
    }

    fn cannot_sample(&mut self, pid: u32, refusal: &PerfRefusal) {
        self.add(Settings::for_process(pid).explain_perf(refusal), |cause| {
            format!("cannot take the stacks of running threads in pid {pid}: {cause}")
        });
    }
}

impl Sampler {
    /// Without `samples_running`, [`Self::poll`] takes only blocked threads, which costs them nothing.
    pub fn new(samples_running: bool) -> Self {
        Self { perf: samples_running.then(|| Perf::open(PERIOD_NS)), ..Self::default() }
    }

    /// Starts to sample a process, if it is running.
    pub fn attach(&mut self, index: usize, reader: &mut Reader) {
        let process = &reader.processes()[index];
        let Some(found) = process.running_pid() else { return };
        let own_pid = process.info().pid;
        if process.info().runtime == Runtime::Ocaml {
            if self.perf.is_some() {
                let cause = "its records name domains and not threads".into();
                self.notes
                    .add(cause, |cause| format!("cannot sample OCaml's pid {own_pid}: {cause}"));
            }
            return;
        }
        let mut sampling = Sampling { period_ns: PERIOD_NS, ..Sampling::default() };
        match found.and_then(|pid| Ok((pid, Target::open(pid, &mut self.binaries)?))) {
            Ok((pid, target)) => {
                let mut sampled = SampledProcess::new(pid, target);
                (sampling.cpu, sampling.has_blocked) = self.start(&mut sampled);
                sampling.since_ns = monotonic_ns();
                self.processes.insert(index, (sampled, sampling));
            }
            Err(_) if !process.status().alive => return,
            Err(error) => {
                self.notes.add(Settings::for_process(own_pid).explain_process(&error), |cause| {
                    format!("cannot take the native stacks of pid {own_pid}: {cause}")
                })
            }
        }
        reader.set_sampling(index, sampling);
    }

    /// Returns what can be sampled of running time, and whether blocked threads can be.
    fn start(&mut self, process: &mut SampledProcess) -> (SampledCpu, bool) {
        let (pid, mut cpu) = (process.pid, SampledCpu::None);
        match &self.perf {
            Some(Ok(perf)) => match process.attach(perf) {
                Ok(()) => cpu = perf.sampled_cpu(),
                Err(refusal) => self.notes.cannot_sample(pid, &refusal),
            },
            Some(Err(refusal)) => self.notes.cannot_sample(pid, refusal),
            None => {}
        }
        let Some(error) = process.target.refusal() else { return (cpu, true) };
        self.notes.add(Settings::for_process(pid).explain_memory(error), |cause| {
            format!("cannot take the stacks of blocked threads in pid {pid}: {cause}")
        });
        (cpu, false)
    }

    pub fn detach(&mut self, index: usize) {
        self.processes.remove(&index);
    }

    /// How soon [`Self::poll`] is due.
    pub fn time_to_wait(&self) -> Duration {
        Duration::from_nanos(self.next_look_ns.saturating_sub(monotonic_ns()))
    }

    /// Queues all samples up to the present.
    pub fn poll(&mut self, reader: &mut Reader) {
        let now_ns = monotonic_ns();
        if now_ns >= self.next_look_ns {
            self.next_look_ns = now_ns + LOOK_PERIOD_NS;
            self.look_at_stalls(now_ns, reader);
        }
        reader.set_sampled_until(monotonic_ns());
        if let Some(Ok(mut perf)) = self.perf.take_if(|perf| perf.is_ok()) {
            self.drain(&mut perf, PERIOD_NS);
            self.perf = Some(Ok(perf));
        }
        self.queue(reader);
    }

    fn look_at_stalls(&mut self, now_ns: u64, reader: &mut Reader) {
        let mut due = Vec::new();
        for (&index, (process, _)) in &mut self.processes {
            let threads = process.due_threads(&reader.thread_positions(index), now_ns);
            due.extend(threads.into_iter().map(|tid| (index, tid)));
        }
        due.sort_by_key(|&thread| (thread < self.next_in_turn, thread));
        for (index, tid) in due {
            if monotonic_ns() > now_ns + LOOK_BUDGET_NS {
                self.next_in_turn = (index, tid);
                return;
            }
            if let Some((process, _)) = self.processes.get_mut(&index) {
                process.look_at_stall(tid, &mut self.binaries);
            }
        }
    }

    /// Queues a sample of every thread as it is now, whether or not it has a ring.
    pub fn take_all(&mut self, reader: &mut Reader) {
        let started = Instant::now();
        let running = self.look_at_all();
        // If sampling all the time was refused, the user has been told.
        if !running.is_empty() && self.perf.is_none() {
            self.sample_briefly(running);
        }
        // Loading a large binary's names takes seconds, and leaves the first samples out of date.
        if started.elapsed() > 2 * BRIEF_WAIT {
            self.look_at_all();
        }
        self.queue(reader);
    }

    /// Samples the blocked threads, and returns the others.
    fn look_at_all(&mut self) -> Vec<(usize, TargetThread)> {
        let mut running = Vec::new();
        for (&index, (process, _)) in &mut self.processes {
            for thread in process.target.threads() {
                match process.blocked_sample(&thread, &mut self.binaries) {
                    Some(sample) => process.samples.push(sample),
                    None => running.push((index, thread)),
                }
            }
        }
        running
    }

    /// Waits until each of these threads has been sampled, running or blocked.
    fn sample_briefly(&mut self, mut threads: Vec<(usize, TargetThread)>) {
        let pid_of = |index: &usize| self.processes[index].0.pid;
        let mut perf = match Perf::open(BRIEF_PERIOD_NS) {
            Ok(perf) => perf,
            Err(refusal) => return self.notes.cannot_sample(pid_of(&threads[0].0), &refusal),
        };
        let mut events = Vec::new();
        threads.retain(|(index, thread)| match perf.attach(thread.tid) {
            Ok(attached) => attached.map(|attached| events.push(attached)).is_some(),
            Err(refusal) => {
                self.notes.cannot_sample(pid_of(index), &refusal);
                false
            }
        });
        let started = Instant::now();
        while !threads.is_empty() && started.elapsed() < BRIEF_WAIT {
            thread::sleep(Duration::from_nanos(2 * BRIEF_PERIOD_NS));
            self.drain(&mut perf, 0);
            threads.retain(|(index, thread)| {
                let Some((process, _)) = self.processes.get_mut(index) else { return false };
                let blocked = process.blocked_sample(thread, &mut self.binaries);
                process.samples.extend(blocked);
                process.samples.iter().all(|sample| sample.tid != thread.own_tid)
            });
        }
    }

    fn drain(&mut self, perf: &mut Perf, weight_ns: u64) {
        let Self { processes, binaries, .. } = self;
        perf.drain(|record| {
            let mut all = processes.values_mut();
            match record {
                PerfRecord::Sample(sample) => {
                    let Some((process, _)) = all.find(|(known, _)| known.pid == sample.pid) else {
                        return;
                    };
                    let Some(thread) = process.target.thread(sample.tid) else { return };
                    process.samples.push(StackSample {
                        tid: thread.own_tid,
                        thread_name: thread.name,
                        time_ns: from_host_clock(sample.time_ns),
                        weight_ns,
                        blocked: None,
                        stack: process.target.unwind(
                            sample.registers,
                            sample.stack,
                            sample.is_full,
                            binaries,
                        ),
                    });
                }
                PerfRecord::Mapped { pid } => {
                    let of_pid = all.filter(|(known, _)| known.pid == pid);
                    of_pid.for_each(|(process, _)| process.target.mappings_changed());
                }
                // The new program has a ring file of its own, if it records.
                PerfRecord::Exec { pid } => processes.retain(|_, (known, _)| known.pid != pid),
                PerfRecord::Lost { count } => all.for_each(|(process, sampling)| {
                    sampling.lost += count;
                    process.target.mappings_changed();
                }),
                PerfRecord::Exited { .. } => {}
            }
        });
    }

    fn queue(&mut self, reader: &mut Reader) {
        for (&index, (process, sampling)) in &mut self.processes {
            reader.set_sampling(index, *sampling);
            process.samples.sort_by_key(|sample| sample.time_ns);
            process.samples.drain(..).for_each(|sample| reader.add_sample(index, sample));
            for note in process.target.take_notes() {
                self.notes.add(note, str::to_owned);
            }
        }
    }

    /// The warnings that the user has not had yet.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes.new)
    }
}
