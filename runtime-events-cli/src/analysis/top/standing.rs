//! How the processes stand, apart from their records.

use runtime_events::tools::{Loss, Reader, Status};

use crate::analysis::stats::ProcessRow;
use crate::source::total_loss;

#[derive(Clone, Default, PartialEq)]
pub struct Standing {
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

impl Standing {
    pub(super) fn update(&mut self, reader: &Reader) {
        let processes = reader.processes();
        self.watched.extend(self.processes..processes.len());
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
        (self.processes, self.running) = (processes.len(), self.watched.len());
        self.loss = total_loss(reader);
    }
}
