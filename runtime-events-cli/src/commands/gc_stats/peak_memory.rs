//! The most memory that each process has had resident. No ring holds this; the system tells it.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use runtime_events::tools::{Process, Reader, files_of_pid};
use runtime_events_analysis::spans::{Flow, OpenSpans, SpanSink};

use crate::failure::{Failure, Result};
use crate::input::Every;
use crate::os;

const PERIOD: Duration = Duration::from_millis(50);

pub struct PeakMemory {
    period: Every,
    /// The processes that have been found to be running here, and are still being read.
    running: Vec<usize>,
    processes_seen: usize,
    bytes: HashMap<usize, u64>,
    /// Our own peak, about when we launched a program. Linux starts a child's count from it.
    own_bytes: Option<u64>,
}

impl Default for PeakMemory {
    fn default() -> Self {
        let (running, bytes) = Default::default();
        Self { period: Every::new(PERIOD), running, processes_seen: 0, bytes, own_bytes: None }
    }
}

impl SpanSink<Failure> for PeakMemory {
    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        let processes = reader.processes();
        self.own_bytes = self.own_bytes.or_else(|| os::peak_memory(None));
        let has_new = self.processes_seen < processes.len();
        let new = std::mem::replace(&mut self.processes_seen, processes.len())..processes.len();
        self.running.extend(new.filter(|&index| runs_here(&processes[index])));
        if self.period.is_due() || has_new {
            self.running.clone().into_iter().for_each(|index| self.look(index, &processes[index]));
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let process = &reader.processes()[index];
        self.running.retain(|&running| running != index);
        if runs_here(process) {
            self.look(index, process);
        }
        Ok(())
    }
}

impl PeakMemory {
    fn look(&mut self, index: usize, process: &Process) {
        self.bytes.extend(os::peak_memory(Some(process.info().pid)).map(|bytes| (index, bytes)));
    }

    /// For a child that we have waited for, this includes growth after the last look.
    pub fn bytes(&self, process: usize, is_our_child: bool) -> Option<u64> {
        let own_bytes = self.own_bytes.or_else(|| os::peak_memory(None)).unwrap_or(0);
        let at_exit = is_our_child.then(os::peak_memory_of_children);
        self.bytes.get(&process).copied().max(at_exit.filter(|&bytes| bytes > own_bytes))
    }
}

/// Whether the pid means this process to us. In a container or a recording it may not.
fn runs_here(process: &Process) -> bool {
    let info = process.info();
    let real = |path| fs::canonicalize(path).ok();
    let is_its_file = |file| real(file).is_some_and(|file| Some(file) == real(info.path.clone()));
    !info.recorded
        && process.status().alive
        && files_of_pid(info.pid).is_ok_and(|files| files.into_iter().any(is_its_file))
}
