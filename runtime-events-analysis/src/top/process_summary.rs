//! The state of the processes, apart from their records.

use runtime_events::tools::{Loss, Reader, Status};

use crate::stats::ProcessRow;

#[derive(Clone, Default, PartialEq)]
pub struct ProcessSummary {
    /// The latest process that is running, or else the latest process.
    pub process: Option<ProcessRow>,
    pub status: Status,
    pub is_recorded: bool,
    pub processes: usize,
    pub running: usize,
    pub loss: Loss,
    /// The processes that have not been seen to end.
    watched: Vec<usize>,
}

impl ProcessSummary {
    /// A summary with only the number of running processes.
    pub(super) fn before_reading(reader: &Reader) -> Self {
        let live = reader
            .processes()
            .iter()
            .filter(|process| process.status().alive && !process.info().recorded);
        Self { running: live.count(), ..Self::default() }
    }

    pub(super) fn watch(&mut self, process: usize) {
        self.watched.push(process);
        self.processes += 1;
    }

    pub(super) fn update(&mut self, reader: &Reader) {
        let processes = reader.processes();
        let mut has_found_running = false;
        self.watched.retain(|&index| {
            let (info, status) = (processes[index].info(), processes[index].status());
            let is_running = status.alive && !info.recorded;
            if is_running || !has_found_running {
                self.process = Some(ProcessRow::of(&processes[index]));
                self.is_recorded = info.recorded;
                // Without the time of observation, two summaries are equal if nothing changed.
                self.status = Status { observed_ns: 0, ..status };
            }
            has_found_running |= is_running;
            is_running
        });
        self.running = self.watched.len();
        self.loss = reader.loss();
    }
}
