//! One domain's time and totals. Successive domains with the same number are added together.

use runtime_events::{Record, RecordKind};

use super::role::{GcRole, TOTALS, Total};

#[derive(Default)]
pub struct Domain {
    /// The time from which the domain's records have been read without a gap.
    pub observed_since_ns: Option<u64>,
    /// The time for which the domain was observed before that.
    observed_ns: u64,
    totals: [u64; TOTALS],
    has_ended: bool,
    pub first_ns: Option<u64>,
    pub last_ns: u64,
    pub gc_ns: u64,
    /// Whether the domain wrote any phase or counter of a garbage collector.
    pub collects: bool,
    /// Whether the domain paused or resumed recording, which affects the whole process.
    pub paused_or_resumed: bool,
    pub has_gap: bool,
}

impl Domain {
    pub fn record(&mut self, record: &Record<'_>, role: GcRole) {
        let time_ns = record.time_ns();
        if role == GcRole::DomainBegins && self.has_ended {
            self.stop_observing();
            self.has_ended = false;
        }
        self.first_ns.get_or_insert(time_ns);
        self.observed_since_ns.get_or_insert(time_ns);
        self.last_ns = self.last_ns.max(time_ns);
        match role {
            GcRole::Phase(counts) => {
                self.collects = true;
                if let (Some(total), RecordKind::Begin) = (counts, record.kind()) {
                    self.add(total, 1);
                }
            }
            GcRole::Amount(total) => {
                self.collects = true;
                self.add(total, record.int().unwrap_or(0) as u64);
            }
            GcRole::DomainEnds => {
                self.stop_observing();
                self.has_ended = true;
            }
            GcRole::PausedOrResumed => self.paused_or_resumed = true,
            GcRole::DomainBegins | GcRole::Other => {}
        }
    }

    /// Records are missing here. The gap counts as neither the program's time nor the collector's.
    pub fn interrupt(&mut self) {
        self.stop_observing();
        self.has_gap = true;
    }

    fn stop_observing(&mut self) {
        self.observed_ns = self.observed_until(self.last_ns);
        self.observed_since_ns = None;
    }

    /// The time for which the domain was observed, in a process that was observed until `end_ns`.
    pub fn wall_ns(&self, end_ns: u64) -> u64 {
        self.observed_until(if self.has_ended { self.last_ns } else { end_ns })
    }

    fn observed_until(&self, end_ns: u64) -> u64 {
        let stretch_ns = self.observed_since_ns.map_or(0, |since| end_ns.saturating_sub(since));
        self.observed_ns.saturating_add(stretch_ns)
    }

    fn add(&mut self, total: Total, amount: u64) {
        self.totals[total as usize] = self.total(total).saturating_add(amount);
    }

    pub fn total(&self, total: Total) -> u64 {
        self.totals[total as usize]
    }
}
