//! How the processes stand, apart from their records.

use runtime_events::tools::{Loss, Reader, Status};

use crate::stats::ProcessRow;

#[derive(Clone, Default, PartialEq)]
pub struct ProcessSummary {
    /// The last that was found running, or else the last that was found.
    pub process: Option<ProcessRow>,
    pub status: Status,
    pub is_recorded: bool,
    pub processes: usize,
    pub running: usize,
    pub loss: Loss,
    /// Those that have not been seen to end.
    watched: Vec<usize>,
}

impl ProcessSummary {
    /// Tells only how many are running, until they are watched.
    pub(super) fn before_reading(reader: &Reader) -> Self {
        let live = reader.processes().iter().filter(|it| it.status().alive && !it.info().recorded);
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
                (self.process, self.is_recorded) = (Some(ProcessRow::of(info)), info.recorded);
                // The passing of time is no change.
                self.status = Status { observed_ns: 0, ..status };
            }
            has_found_running |= is_running;
            is_running
        });
        self.running = self.watched.len();
        self.loss = reader.loss();
    }
}
