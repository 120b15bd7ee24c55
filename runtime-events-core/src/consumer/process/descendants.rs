//! Decides how long to wait for a launched program's descendants that have yet to record.
//!
//! One may be a daemon that has just been forked, or a helper that runs for days and never records.
//! Nothing tells them apart, so the wait is bounded.

use std::process::Child;
use std::time::{Duration, Instant};

use super::launch_folder::LaunchFolder;
use crate::sys::inspect;

/// How long to wait if descendants cannot be seen, and so every launch has to.
const BLIND_GRACE: Duration = Duration::from_millis(250);

/// Whether a descendant may still start to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    MayRecord,
    AllEnded,
    /// The process with this pid still runs, but has not started to record in time.
    Overdue(u32),
}

/// The processes that have inherited a launch's variables.
#[derive(Debug)]
pub struct Descendants {
    /// The launch folder's name, which is random.
    mark: Vec<u8>,
    /// No descendant started earlier. `None` without `/proc`.
    since_ticks: Option<u64>,
    last_seen: u32,
    waiting_since: Option<Instant>,
    outlook: Outlook,
}

impl Descendants {
    /// How long to wait for a descendant that runs, once the program has ended and nothing records.
    pub const GRACE: Duration = Duration::from_secs(2);

    #[cfg_attr(on_demand, inline)]
    pub fn of(child: &Child, folder: &LaunchFolder) -> Self {
        let started = inspect::start_ticks;
        Self {
            mark: folder.path().file_name().unwrap_or_default().as_encoded_bytes().into(),
            since_ticks: started(child.id()).or_else(|| started(std::process::id())),
            last_seen: child.id(),
            waiting_since: None,
            outlook: Outlook::MayRecord,
        }
    }

    /// Call when a process is recording, or a new file has appeared.
    pub fn restart_grace(&mut self) {
        (self.waiting_since, self.outlook) = (None, Outlook::MayRecord);
    }

    /// Call once the program has ended and nothing records. Look for new files afterwards, since a
    /// descendant may have recorded and ended just before.
    #[cfg_attr(on_demand, inline)]
    pub fn outlook(&mut self) -> Outlook {
        if self.outlook != Outlook::MayRecord {
            return self.outlook;
        }
        let waited = self.waiting_since.get_or_insert_with(Instant::now).elapsed();
        let find = |ticks| inspect::find_descendant(&self.mark, ticks, self.last_seen);
        match self.since_ticks.map(find) {
            Some(Some(pid)) if waited > Self::GRACE => self.outlook = Outlook::Overdue(pid),
            Some(Some(pid)) => self.last_seen = pid,
            None if waited <= BLIND_GRACE => {}
            Some(None) | None => self.outlook = Outlook::AllEnded,
        }
        self.outlook
    }
}
