//! Takes one sample of every thread as it is now, whether or not it has a ring.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use runtime_events::tools::{NativeStack, Reader, StackEnd, StackSample, monotonic_ns};

use super::Sampler;
use crate::os::linux::perf::Perf;
use crate::os::linux::target::{Look, TargetThread};

/// For the few samples that show where a thread is running, and how long to wait for them.
const PERIOD: Duration = Duration::from_millis(1);
const MAX_WAIT: Duration = Duration::from_millis(100);

/// Each thread has its process's index.
type Threads = Vec<(usize, TargetThread)>;

impl Sampler {
    /// Queues samples that stand for no time.
    pub fn take_all(&mut self, reader: &mut Reader) {
        let started = Instant::now();
        let mut running = self.look_at_all();
        // Otherwise they have recent samples, or the user has been told why not.
        if self.perf.is_none() {
            self.sample_briefly(&mut running);
            running.into_iter().for_each(|(index, thread)| self.note_running(index, thread));
        }
        // Loading a large binary's names takes seconds, and leaves the first samples out of date.
        if started.elapsed() > 2 * MAX_WAIT {
            self.look_at_all();
        }
        self.queue(reader);
    }

    /// Samples the blocked threads, and returns the others.
    fn look_at_all(&mut self) -> Threads {
        let mut running = Vec::new();
        for (&index, process) in &mut self.processes {
            for thread in process.target.threads() {
                match process.blocked_sample(&thread, &mut self.binaries) {
                    Some(sample) => process.samples.push(sample),
                    None => running.push((index, thread)),
                }
            }
        }
        running
    }

    /// Waits for a sample of each of these threads, running or blocked. Leaves those that gave none.
    fn sample_briefly(&mut self, threads: &mut Threads) {
        let Some(&(first, _)) = threads.first() else { return };
        let mut perf = match Perf::open(PERIOD) {
            Ok(perf) => perf,
            Err(refusal) => {
                return self.warnings.perf_refused(self.processes[&first].pid, &refusal);
            }
        };
        let mut events = Vec::new();
        for (index, thread) in threads.iter() {
            match perf.attach(thread.tid) {
                Ok(attached) => events.extend(attached),
                Err(refusal) => self.warnings.perf_refused(self.processes[index].pid, &refusal),
            }
        }
        let started = Instant::now();
        while !events.is_empty() && !threads.is_empty() && started.elapsed() < MAX_WAIT {
            thread::sleep(2 * PERIOD);
            self.drain(&mut perf, 0);
            threads.retain(|(index, thread)| {
                let Some(process) = self.processes.get_mut(index) else { return false };
                let blocked = process.blocked_sample(thread, &mut self.binaries);
                process.samples.extend(blocked);
                process.samples.iter().all(|sample| sample.tid != thread.own_tid)
            });
        }
    }

    /// That a thread is running is worth knowing even without its frames.
    fn note_running(&mut self, index: usize, thread: TargetThread) {
        let Some(process) = self.processes.get_mut(&index) else { return };
        if matches!(process.target.look(thread.tid, &mut self.binaries), Look::Running) {
            process.samples.push(StackSample {
                tid: thread.own_tid,
                thread_name: thread.name,
                time_ns: monotonic_ns(),
                weight_ns: 0,
                blocked: None,
                stack: Arc::new(NativeStack { frames: Vec::new(), end: StackEnd::Unreadable }),
            });
        }
    }
}
