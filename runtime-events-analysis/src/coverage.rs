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
    /// From this time until `from_ns`, records are missing, but the history has kept incidents. It
    /// is the begin of the oldest, or the start of a time window. `None` if there are none.
    pub kept_from_ns: Option<u64>,
    /// The same in UTC.
    pub kept_from_utc_ns: Option<u64>,
    /// Whether records from before `from_ns` are missing.
    pub partial: bool,
    /// How many async spans found no room in the history when they began.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_open_spans: u64,
    /// How many incidents the history wanted to keep, but had no room for.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_incidents: u64,
    /// The process whose records are complete for the shortest time.
    #[serde(skip)]
    info: Arc<ProcessInfo>,
    #[serde(skip)]
    is_running: bool,
    #[serde(skip)]
    has_loss_without_history: bool,
    #[serde(skip)]
    has_loss_with_history: bool,
    #[serde(skip)]
    length_ns: u64,
    #[serde(skip)]
    start_ns: u64,
    /// Whether only the incidents that `--where` picked were counted.
    #[serde(skip)]
    pub(crate) is_picked: bool,
}

impl Coverage {
    /// For a process that ran from `start_ns` to `to_ns`, and has lost no record since `from_ns`.
    /// `history` is set if the process has one: when its oldest incident began, and what it has
    /// refused.
    pub(crate) fn new(
        (info, is_running): (&Arc<ProcessInfo>, bool),
        [start_ns, from_ns, to_ns]: [u64; 3],
        history: Option<(Option<u64>, Refused)>,
    ) -> Self {
        let from_ns = from_ns.min(to_ns);
        let partial = start_ns < from_ns;
        let oldest_ns = history.and_then(|(oldest_ns, _)| Some(oldest_ns?.max(start_ns)));
        let kept_from_ns = oldest_ns.filter(|&ns| ns < from_ns);
        let refused = history.unwrap_or_default().1;
        Self {
            from_ns,
            from_utc_ns: info.utc_ns(from_ns),
            to_ns,
            to_utc_ns: info.utc_ns(to_ns),
            kept_from_ns,
            kept_from_utc_ns: kept_from_ns.and_then(|ns| info.utc_ns(ns)),
            partial,
            refused_open_spans: refused.open_spans,
            refused_incidents: refused.incidents,
            info: Arc::clone(info),
            is_running,
            has_loss_without_history: partial && history.is_none(),
            has_loss_with_history: partial && history.is_some(),
            length_ns: to_ns - from_ns,
            start_ns,
            is_picked: false,
        }
    }

    /// Whether `kept_from_ns` is only about the incidents that `--where` picked.
    #[doc(hidden)]
    pub fn is_picked(&self) -> bool {
        self.is_picked
    }

    /// The process that sets `from_ns`, and whether it is running.
    #[doc(hidden)]
    pub fn process(&self) -> (&ProcessInfo, bool) {
        (&self.info, self.is_running)
    }

    /// The length of the full period. For one process, a step of UTC does not affect it.
    #[doc(hidden)]
    pub fn length_ns(&self) -> u64 {
        self.length_ns
    }

    /// Whether any process has lost records, and has no history to make up for them.
    #[doc(hidden)]
    pub fn has_loss_without_history(&self) -> bool {
        self.has_loss_without_history
    }

    /// Whether any process has lost records, and has a history.
    #[doc(hidden)]
    pub fn has_loss_with_history(&self) -> bool {
        self.has_loss_with_history
    }

    /// The part of one process's coverage that is in `window`, if any is.
    pub(crate) fn within(&self, window: ProcessWindow) -> Option<Self> {
        let (start_ns, to_ns) = window.clip(self.start_ns, self.to_ns)?;
        let (open_spans, incidents) = (self.refused_open_spans, self.refused_incidents);
        let refused = Refused { open_spans, incidents, totals: 0 };
        let history = self.has_loss_with_history.then_some((self.kept_from_ns, refused));
        let times = [start_ns, self.from_ns.max(start_ns), to_ns];
        let within = Self::new((&self.info, self.is_running), times, history);
        Some(Self { is_picked: self.is_picked, ..within })
    }

    /// Adds another process. The full period begins once none of them has lost a record.
    pub(crate) fn merge(all: &mut Option<Self>, more: &Self) {
        let Some(all) = all else { return *all = Some(more.clone()) };
        let from = |coverage: &Self| (coverage.from_utc_ns, coverage.from_ns);
        let takes_from = match (all.partial, more.partial) {
            (false, false) => from(more) < from(all),
            (true, true) => from(more) > from(all),
            (_, more_has_lost) => more_has_lost,
        };
        if takes_from {
            (all.from_utc_ns, all.from_ns) = from(more);
            (all.info, all.is_running) = (Arc::clone(&more.info), more.is_running);
        }
        (all.to_utc_ns, all.to_ns) = (all.to_utc_ns, all.to_ns).max((more.to_utc_ns, more.to_ns));
        // Processes need not share a monotonic clock.
        let (from_ns, to_ns) =
            all.from_utc_ns.zip(all.to_utc_ns).unwrap_or((all.from_ns, all.to_ns));
        all.length_ns = to_ns.saturating_sub(from_ns);
        let kept = |coverage: &Self| Some((coverage.kept_from_utc_ns, coverage.kept_from_ns?));
        if let Some((utc_ns, ns)) = kept(all).into_iter().chain(kept(more)).min() {
            (all.kept_from_utc_ns, all.kept_from_ns) = (utc_ns, Some(ns));
        }
        all.partial |= more.partial;
        all.has_loss_without_history |= more.has_loss_without_history;
        all.has_loss_with_history |= more.has_loss_with_history;
        all.refused_open_spans = all.refused_open_spans.saturating_add(more.refused_open_spans);
        all.refused_incidents = all.refused_incidents.saturating_add(more.refused_incidents);
    }
}
