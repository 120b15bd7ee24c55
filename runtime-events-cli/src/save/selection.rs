//! Decides where a recording of a time window starts and stops.
//!
//! A file can start or stop only between chunks, and does so for all processes at once. So where
//! their windows differ, as with several hosts, the file has the records of all during each.

use runtime_events::tools::Item;
use runtime_events_analysis::periods::ProcessWindows;

/// What happens to the file before an item.
pub enum Change {
    Start,
    /// The window ended at this time. There may have been no start, if it had no items.
    Stop(u64),
}

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Before,
    /// Saving, up to this time.
    Inside(u64),
    After,
}

/// Takes items in time order.
#[derive(Default)]
pub struct Selection {
    pub windows: ProcessWindows,
    stage: Stage,
}

impl Selection {
    /// Moves on to `item`.
    pub fn advance(&mut self, item: &Item<'_>) -> Option<Change> {
        let (process, time_ns) = (item.thread().process, item.covered_ns());
        let end_ns = self.windows.end_ns(process);
        let (stage, change) = match (self.stage, self.windows.contains(process, time_ns)) {
            (Stage::Inside(until_ns), true) => (Stage::Inside(until_ns.max(end_ns)), None),
            (_, true) => (Stage::Inside(end_ns), Some(Change::Start)),
            (Stage::Before, _) if time_ns > end_ns => (Stage::After, Some(Change::Stop(end_ns))),
            (Stage::Inside(until_ns), _) if time_ns > until_ns => {
                (Stage::After, Some(Change::Stop(until_ns)))
            }
            (stage, _) => (stage, None),
        };
        self.stage = stage;
        change
    }
}
