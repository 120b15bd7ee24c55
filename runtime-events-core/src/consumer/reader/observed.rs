//! What `rte` observes of a process from outside, and adds to what its ring file says.

use super::open_files::Reader;
use crate::model::{Sampling, Segment, StackSample, ThreadPosition};

impl Reader {
    /// Queues a sample, which a pass delivers among the records of its time. Queue a process's
    /// samples in time order.
    pub fn add_sample(&mut self, process: usize, sample: StackSample) {
        self.merge.has_samples = true;
        let (process, mut streams) = self.with_streams(process);
        let stream = *process.sample_stream.get_or_insert_with(|| streams.add(&process.info, None));
        streams.all[stream].queue.push_back(Segment::Sample(Box::new(sample)));
        streams.mark_ready(stream);
    }

    /// Says that all samples up to `time_ns` have been queued. A pass that follows running
    /// processes leaves their later records for the next one.
    pub fn set_sampled_until(&mut self, time_ns: u64) {
        (self.merge.has_samples, self.merge.sampled_until_ns) = (true, Some(time_ns));
    }

    /// Where each of a running process's threads is now. It is quick enough to call hundreds of
    /// times a second. A file that cannot be read gives none, and a warning.
    pub fn thread_positions(&mut self, process: usize) -> Vec<ThreadPosition> {
        let positions = self.processes[process].thread_positions(&mut self.context);
        positions.map_err(|error| self.context.warnings.0.push(error)).unwrap_or_default()
    }

    pub fn set_sampling(&mut self, process: usize, sampling: Sampling) {
        self.processes[process].sampling = Some(sampling);
    }

    /// Notes which processes are running now. If one is then killed, its open spans are known to
    /// have lasted until now.
    pub fn note_running(&mut self) {
        for process in self.processes.iter_mut().filter(|process| process.is_running()) {
            process.seen_running_ns = Some(process.status().observed_ns);
        }
    }

    /// Notes the signal that ended a process, which only its parent can learn.
    pub fn set_signal(&mut self, process: usize, signal: i32) {
        self.processes[process].signal = Some(signal);
    }
}
