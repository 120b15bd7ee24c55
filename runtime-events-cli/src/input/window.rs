//! The flags that select a time window, and what they count from for a given input.

use runtime_events_analysis::window::{Moment, TimeBound, TimeWindow};

use crate::failure::{Failure, Result};
use crate::parse;
use crate::term::units::{duration, utc};

#[derive(clap::Args, Clone, Copy, Debug, Default)]
#[command(next_help_heading = "Time window")]
pub struct WindowArgs {
    /// Only the last 90s, 10m or 1h30m: up to now, or to the end of an input that has ended
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = parse::since)]
    #[arg(conflicts_with = "from")]
    since: Option<TimeBound>,

    /// Leave out everything before this time: 1.5s (after the first record), -2s (before the last),
    /// 14:03:07.25 (UTC, as `rte dump` prints it) or 2026-03-01T14:03:07+01:00
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = parse::time_bound)]
    from: Option<TimeBound>,

    /// Leave out everything after this time, and stop following once it has passed
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = parse::time_bound)]
    to: Option<TimeBound>,
}

/// Whether an input has an end to count back from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    Ended,
    /// A process is running, but only what its rings hold now is read.
    Running,
    Followed,
}

impl WindowArgs {
    pub fn is_given(&self) -> bool {
        self.since.or(self.from).or(self.to).is_some()
    }

    pub(super) fn has_end(&self) -> bool {
        self.to.is_some()
    }

    /// `first_pass` reads the input into the window, if the bounds count from its records.
    pub(super) fn resolve(
        &self,
        liveness: Liveness,
        first_pass: impl FnOnce(&mut TimeWindow) -> Result,
    ) -> Result<TimeWindow> {
        let from = match self.since {
            Some(TimeBound::BeforeEnd(ns)) if liveness != Liveness::Ended => {
                Some(TimeBound::At(Moment::ago(ns)))
            }
            since => since.or(self.from),
        };
        let mut window = TimeWindow::new(from, self.to);
        let mut bounds = from.into_iter().chain(self.to);
        if liveness == Liveness::Followed {
            if bounds.any(|bound| matches!(bound, TimeBound::BeforeLast(_))) {
                return Err(Failure::usage(
                    "cannot count back from the end of an input that is being followed; count \
                     back from now with `--since`, or read a recording that `rte record` has saved",
                ));
            }
        } else if bounds.any(|bound| !matches!(bound, TimeBound::At(_))) {
            first_pass(&mut window)?;
        }
        Ok(window)
    }

    /// Says that `window` has none of `what`, and what the input covers, if it has any records.
    pub(super) fn why_empty(&self, window: &TimeWindow, what: &str) -> Option<String> {
        let (covered_ns, first_utc_ns) = window.extent()?;
        let place = match self.since {
            Some(_) => "in the period of `--since`",
            None => "between `--from` and `--to`",
        };
        let times = first_utc_ns.map_or(String::new(), |ns| {
            format!(" from {} to {}", utc(ns), utc(ns.saturating_add(covered_ns)))
        });
        Some(format!(
            "there are no {what} {place}; the input covers {}{times}",
            duration(covered_ns)
        ))
    }
}
