//! The period that a report covers.

use std::sync::Arc;

use runtime_events::tools::{ProcessInfo, Refused};
use serde::Serialize;

use crate::periods::ProcessWindow;
use crate::records::is_default;

/// The period from which every record was read, and the earlier one for which there is only the
/// history. Each time is given on the monotonic clock and, if known, in nanoseconds since 1970.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The start of the period that is covered in full. If that is empty, the same as `to_ns`.
    pub from_ns: u64,
    /// The same in UTC.
    pub from_utc_ns: Option<u64>,
    /// The end of that period.
    pub to_ns: u64,
    /// The same in UTC.
    pub to_utc_ns: Option<u64>,
    /// From this time until `from_ns`, some records are missing, but the history has kept incidents.
    pub kept_from_ns: Option<u64>,
    /// The same in UTC.
    pub kept_from_utc_ns: Option<u64>,
    /// Whether records from before `from_ns` are missing.
    pub has_lost_records: bool,
    /// How many async spans found no room in the history when they began.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_open_spans: u64,
    /// How many incidents the history wanted to keep, but had no room for.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_incidents: u64,
    /// The process whose records are complete for the shortest time.
    #[doc(hidden)]
    #[serde(skip)]
    pub pid: u32,
    #[doc(hidden)]
    #[serde(skip)]
    pub is_running: bool,
    #[serde(skip)]
    info: Arc<ProcessInfo>,
    #[serde(skip)]
    start_ns: u64,
}

impl Coverage {
    /// For a process that ran from `start_ns` to `to_ns`, and has lost no record since `from_ns`.
    /// `history` is set if the process has one.
    pub(crate) fn new(
        (info, is_running): (&Arc<ProcessInfo>, bool),
        [start_ns, from_ns, to_ns]: [u64; 3],
        history: Option<Refused>,
    ) -> Self {
        let from_ns = from_ns.min(to_ns);
        let has_lost_records = start_ns < from_ns;
        let kept_from_ns = history.filter(|_| has_lost_records).map(|_| start_ns);
        let refused = history.unwrap_or_default();
        Self {
            from_ns,
            from_utc_ns: info.utc_ns(from_ns),
            to_ns,
            to_utc_ns: info.utc_ns(to_ns),
            kept_from_ns,
            kept_from_utc_ns: kept_from_ns.and_then(|ns| info.utc_ns(ns)),
            has_lost_records,
            refused_open_spans: refused.open_spans,
            refused_incidents: refused.incidents,
            pid: info.pid,
            is_running,
            info: Arc::clone(info),
            start_ns,
        }
    }

    /// The part of one process's coverage that is in `window`, if any is.
    pub(crate) fn within(&self, window: ProcessWindow) -> Option<Self> {
        let (start_ns, to_ns) = window.clip(self.start_ns, self.to_ns)?;
        let (open_spans, incidents) = (self.refused_open_spans, self.refused_incidents);
        let history = self.kept_from_ns.map(|_| Refused { open_spans, incidents, totals: 0 });
        Some(Self::new(
            (&self.info, self.is_running),
            [start_ns, self.from_ns.max(start_ns), to_ns],
            history,
        ))
    }

    /// Adds another process. The full period begins once none of them has lost a record.
    pub(crate) fn merge(all: &mut Option<Self>, more: &Self) {
        let Some(all) = all else { return *all = Some(more.clone()) };
        let from = |coverage: &Self| (coverage.from_utc_ns, coverage.from_ns);
        let takes_from = match (all.has_lost_records, more.has_lost_records) {
            (false, false) => from(more) < from(all),
            (true, true) => from(more) > from(all),
            (_, more_has_lost) => more_has_lost,
        };
        if takes_from {
            (all.from_utc_ns, all.from_ns) = from(more);
            (all.pid, all.is_running) = (more.pid, more.is_running);
        }
        (all.to_utc_ns, all.to_ns) = (all.to_utc_ns, all.to_ns).max((more.to_utc_ns, more.to_ns));
        let kept = |coverage: &Self| Some((coverage.kept_from_utc_ns, coverage.kept_from_ns?));
        if let Some((utc_ns, ns)) = kept(all).into_iter().chain(kept(more)).min() {
            (all.kept_from_utc_ns, all.kept_from_ns) = (utc_ns, Some(ns));
        }
        all.has_lost_records |= more.has_lost_records;
        all.refused_open_spans = all.refused_open_spans.saturating_add(more.refused_open_spans);
        all.refused_incidents = all.refused_incidents.saturating_add(more.refused_incidents);
    }
}
