//! Samples each process's peak resident memory from the system, since rings do not record it.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use runtime_events::tools::{Process, Reader, files_of_pid};
use runtime_events_analysis::spans::{Flow, OpenSpans, SpanSink};

use crate::failure::{Failure, Result};
use crate::input::Timer;
use crate::os;

const PERIOD: Duration = Duration::from_millis(50);

pub struct PeakMemory {
    period: Timer,
    /// The open processes that run on this host.
    running: Vec<usize>,
    bytes: HashMap<usize, u64>,
    /// `rte`'s own peak near the time of the launch. On Linux, a child's peak starts from it.
    own_bytes: Option<u64>,
}

impl SpanSink<Failure> for PeakMemory {
    fn opened(&mut self, index: usize, reader: &mut Reader) -> Result {
        if runs_here(&reader.processes()[index]) {
            self.running.push(index);
            self.sample(index, reader);
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        self.own_bytes = self.own_bytes.or_else(|| os::peak_memory(None));
        if self.period.is_due() {
            self.running.clone().into_iter().for_each(|index| self.sample(index, reader));
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        self.running.retain(|&running| running != index);
        if runs_here(&reader.processes()[index]) {
            self.sample(index, reader);
        }
        Ok(())
    }
}

impl PeakMemory {
    pub fn new() -> Self {
        let period = Timer::new(PERIOD);
        Self { period, running: Vec::new(), bytes: HashMap::new(), own_bytes: None }
    }

    fn sample(&mut self, index: usize, reader: &Reader) {
        let pid = reader.processes()[index].info().pid;
        self.bytes.extend(os::peak_memory(Some(pid)).map(|bytes| (index, bytes)));
    }

    /// The peak of a process. Given the launched program's pid, includes growth after the last sample.
    pub fn bytes(&self, process: usize, launched: Option<u32>) -> Option<u64> {
        let own_bytes = self.own_bytes.or_else(|| os::peak_memory(None)).unwrap_or(0);
        let at_exit = launched.and_then(|pid| os::peak_memory_at_exit(pid, own_bytes));
        self.bytes.get(&process).copied().max(at_exit)
    }
}

/// Whether the pid refers to this process here. In a container or a recording it may not.
fn runs_here(process: &Process) -> bool {
    let info = process.info();
    let real = |path| fs::canonicalize(path).ok();
    let is_same_file = |file| real(file).is_some_and(|file| Some(file) == real(info.path.clone()));
    !info.recorded
        && process.status().alive
        && files_of_pid(info.pid).is_ok_and(|files| files.into_iter().any(is_same_file))
}
