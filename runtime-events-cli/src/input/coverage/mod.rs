//! Says what period a report covers in full, and what is left of the time before it.

mod watch_line;

use std::io::{self, Write};

use runtime_events_analysis::Coverage;

pub use self::watch_line::SlowSpan;
use self::watch_line::watch_line;
use crate::term::advice::MORE_HISTORY;
use crate::term::units::{counted, duration, spoken_utc};
use crate::term::{Escaped, Output, style};

const DAY_NS: u64 = 86_400_000_000_000;

/// Ends a report. `from_history` is a sentence about what the history adds to it.
pub fn write_coverage(
    out: &mut Output,
    coverage: Option<&Coverage>,
    from_history: &str,
    slow: SlowSpan<'_>,
) -> io::Result<()> {
    let Some(coverage) = coverage else { return Ok(()) };
    writeln!(out)?;
    let lines = describe(coverage, from_history, slow);
    lines.iter().try_for_each(|line| writeln!(out, "{}", out.paint(style::FAINT, Escaped(line))))
}

pub(super) fn describe(coverage: &Coverage, from_history: &str, slow: SlowSpan<'_>) -> Vec<String> {
    let from = Time { ns: coverage.from_ns, utc_ns: coverage.from_utc_ns };
    let to = Time { ns: coverage.to_ns, utc_ns: coverage.to_utc_ns };
    let mut lines = vec![match coverage.length_ns() {
        0 if coverage.partial => format!("No time up to {} is covered in full.", to.spoken(None)),
        ns => {
            let (from, to) = (from.spoken(None), to.spoken(Some(from)));
            format!("Covered in full: {from} to {to} ({}).", duration(ns))
        }
    }];
    if coverage.has_loss_with_history() {
        let kept = coverage.kept_from_ns.map(|ns| Time { ns, utc_ns: coverage.kept_from_utc_ns });
        let none = match coverage.is_picked() {
            true => "no kept incident matches `--where`",
            false => "no incident is kept",
        };
        let kept = kept.map_or(none.into(), |kept| {
            format!("kept incidents go back to {}", kept.spoken(Some(from)))
        });
        lines.push(format!("Before that, records are missing; {kept}. {from_history}"));
        lines.push(format!(
            "Siblings, events and short calls are not kept; to save them next time: {}",
            watch_line(coverage, slow)
        ));
        if coverage.has_loss_without_history() {
            lines.push("Some of the processes that lost records have no history.".into());
        }
    } else if coverage.partial {
        lines[0] += " There is no history of the time before.";
    }
    let refused =
        [(coverage.refused_open_spans, "async span"), (coverage.refused_incidents, "incident")];
    let refused = refused.into_iter().filter(|&(count, _)| count > 0);
    let refused = Vec::from_iter(refused.map(|(count, what)| counted(count, what)));
    if !refused.is_empty() {
        let refused = refused.join(" and ");
        lines.push(format!("The history had no room for {refused}; {MORE_HISTORY}."));
    }
    lines
}

#[derive(Clone, Copy)]
struct Time {
    ns: u64,
    utc_ns: Option<u64>,
}

impl Time {
    /// Leaves out the date if it is that of a time which has been `said`.
    fn spoken(self, said: Option<Self>) -> String {
        let Some(utc_ns) = self.utc_ns else {
            return format!("{:.3} s after boot", self.ns as f64 / 1e9);
        };
        let text = spoken_utc(utc_ns);
        let is_same_day =
            said.and_then(|said| said.utc_ns).map(|ns| ns / DAY_NS) == Some(utc_ns / DAY_NS);
        match text.split_once(' ') {
            Some((_, time)) if is_same_day => time.into(),
            _ => text,
        }
    }
}
