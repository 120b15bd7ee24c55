//! One domain's time and tallies. Domains that had the same number, one after another, add up.

use runtime_events::{Record, RecordKind};

use super::role::{Role, TALLIES, Tally};

#[derive(Default)]
pub struct Domain {
    /// The event key and the begin of the pause that it is in.
    pause: Option<(usize, u64)>,
    /// Since when its records have been read without a break.
    watched_since_ns: Option<u64>,
    /// Its time before that.
    watched_ns: u64,
    tallies: [u64; TALLIES],
    has_ended: bool,
    pub first_ns: Option<u64>,
    pub last_ns: u64,
    pub gc_ns: u64,
    /// Whether it wrote any phase or counter of a collector.
    pub collects: bool,
    /// Whether it paused or resumed recording, which is for the whole process.
    pub switched: bool,
    pub has_gap: bool,
}

impl Domain {
    /// Returns the length of the pause that this record ends.
    pub fn record(&mut self, record: &Record<'_>, role: Role) -> Option<u64> {
        let time_ns = record.time_ns();
        if role == Role::DomainBegins && self.has_ended {
            self.stop_watching();
            self.has_ended = false;
        }
        self.first_ns.get_or_insert(time_ns);
        self.watched_since_ns.get_or_insert(time_ns);
        self.last_ns = self.last_ns.max(time_ns);
        match role {
            Role::Phase { is_pause, counts } => {
                self.collects = true;
                if let (Some(tally), RecordKind::Begin) = (counts, record.kind()) {
                    self.add(tally, 1);
                }
                return is_pause.then(|| self.step_pause(record)).flatten();
            }
            Role::Amount(tally) => {
                self.collects = true;
                self.add(tally, record.int().unwrap_or(0) as u64);
            }
            Role::DomainEnds => {
                self.stop_watching();
                self.has_ended = true;
            }
            Role::Switched => self.switched = true,
            Role::DomainBegins | Role::Other => {}
        }
        None
    }

    fn step_pause(&mut self, record: &Record<'_>) -> Option<u64> {
        let (key, time_ns) = (record.event().key(), record.time_ns());
        if record.kind() == RecordKind::Begin {
            self.pause.get_or_insert((key, time_ns));
            return None;
        }
        let pause_ns = record.poll_ns()?;
        self.pause.take_if(|pause| *pause == (key, time_ns.wrapping_sub(pause_ns)))?;
        self.gc_ns = self.gc_ns.saturating_add(pause_ns);
        Some(pause_ns)
    }

    /// Records are missing here. The gap counts as neither the program's time nor the collector's.
    pub fn interrupt(&mut self) {
        self.stop_watching();
        self.has_gap = true;
    }

    fn stop_watching(&mut self) {
        self.watched_ns = self.watched_until(self.last_ns);
        (self.watched_since_ns, self.pause) = (None, None);
    }

    /// The time for which it was seen to exist, in a process that was seen until `end_ns`.
    pub fn wall_ns(&self, end_ns: u64) -> u64 {
        self.watched_until(if self.has_ended { self.last_ns } else { end_ns })
    }

    fn watched_until(&self, end_ns: u64) -> u64 {
        let stretch_ns = self.watched_since_ns.map_or(0, |since| end_ns.saturating_sub(since));
        self.watched_ns.saturating_add(stretch_ns)
    }

    fn add(&mut self, tally: Tally, amount: u64) {
        self.tallies[tally as usize] = self.tally(tally).saturating_add(amount);
    }

    pub fn tally(&self, tally: Tally) -> u64 {
        self.tallies[tally as usize]
    }
}
