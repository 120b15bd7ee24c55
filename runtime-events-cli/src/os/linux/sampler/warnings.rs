//! Tells the user what cannot be sampled, and how to change that.

use std::collections::BTreeSet;
use std::{io, mem};

use crate::os::linux::perf::PerfRefusal;
use crate::os::linux::rights::Settings;

/// Thousands of processes may be refused, or be stripped.
const MAX_CAUSES: usize = 16;

/// Each cause is given once, for the first process that has it.
#[derive(Default)]
pub(super) struct Warnings {
    causes: BTreeSet<String>,
    new: Vec<String>,
}

impl Warnings {
    /// `start` comes before the cause.
    pub fn add(&mut self, start: &str, cause: String) {
        if self.causes.len() < MAX_CAUSES && !self.causes.contains(&cause) {
            self.new.push(format!("{start}{cause}"));
            self.causes.insert(cause);
        }
    }

    pub fn process_refused(&mut self, pid: u32, error: &io::Error) {
        let start = format!("cannot take the native stacks of pid {pid}: ");
        self.add(&start, Settings::for_process(pid).explain_process(error));
    }

    pub fn perf_refused(&mut self, pid: u32, refusal: &PerfRefusal) {
        let start = format!("cannot take the stacks of running threads in pid {pid}: ");
        self.add(&start, Settings::for_process(pid).explain_perf(refusal));
    }

    pub fn memory_refused(&mut self, pid: u32, error: &io::Error) {
        let start = format!("cannot take the stacks of blocked threads in pid {pid}: ");
        self.add(&start, Settings::for_process(pid).explain_memory(error));
    }

    pub fn take_new(&mut self) -> Vec<String> {
        mem::take(&mut self.new)
    }
}
