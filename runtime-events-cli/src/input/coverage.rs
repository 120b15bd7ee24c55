//! Says what period a report covers in full, and what is left of the time before it.

use std::io::{self, Write};

use runtime_events_analysis::Coverage;

use crate::term::units::{counted, duration, spoken_utc};
use crate::term::{Escaped, Output, style};

const MILLISECOND_NS: u64 = 1_000_000;
const MORE_ROOM: &str =
    "raise RUNTIME_EVENTS_HISTORY_SIZE, and RUNTIME_EVENTS_MAX_BYTES if it is low";

/// The spans that `rte watch` should wait for.
#[derive(Clone, Copy)]
pub struct SlowSpan<'a> {
    pub glob: &'a str,
    pub limit_ns: u64,
}

impl SlowSpan<'_> {
    pub const ANY: Self = Self { glob: "*", limit_ns: 100 * MILLISECOND_NS };
}

/// Ends a report. `from_history` is what the report has taken from the history.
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
    let time = |ns: u64, utc_ns: Option<u64>| {
        utc_ns.map_or_else(|| format!("{:.3} s after boot", ns as f64 / 1e9), spoken_utc)
    };
    let (from, to) =
        (time(coverage.from_ns, coverage.from_utc_ns), time(coverage.to_ns, coverage.to_utc_ns));
    let (from_ns, to_ns) =
        coverage.from_utc_ns.zip(coverage.to_utc_ns).unwrap_or((coverage.from_ns, coverage.to_ns));
    let mut lines = vec![match to_ns.saturating_sub(from_ns) {
        0 if coverage.has_lost_records => format!("No time up to {to} is covered in full."),
        ns => format!("Covered in full: {from} to {to} ({}).", duration(ns)),
    }];
    if let Some(kept_from_ns) = coverage.kept_from_ns {
        let kept_from = time(kept_from_ns, coverage.kept_from_utc_ns);
        lines.push(format!(
            "From {kept_from} until then, the rings have lost records. {from_history}"
        ));
        lines.push(format!(
            "The history does not keep siblings, events or short calls. To keep them next time: {}",
            watch_line(coverage, slow)
        ));
    } else if coverage.has_lost_records {
        lines.push("Some earlier records are missing, and there is no history of them.".into());
    }
    for (refused, what) in
        [(coverage.refused_open_spans, "async span"), (coverage.refused_incidents, "incident")]
    {
        if refused > 0 {
            lines.push(format!(
                "The history had no room for {}; {MORE_ROOM}.",
                counted(refused, what)
            ));
        }
    }
    lines
}

fn watch_line(coverage: &Coverage, SlowSpan { glob, limit_ns }: SlowSpan<'_>) -> String {
    let source = if coverage.is_running { coverage.pid.to_string() } else { "PID".into() };
    // `?` stands for whatever the shell or the condition's grammar could take for something else.
    let glob = glob.replace(|c: char| !(c.is_alphanumeric() || "._:-/*".contains(c)), "?");
    let limit_ms = limit_ns.div_ceil(MILLISECOND_NS);
    format!("rte watch {source} --when '{glob} > {limit_ms}ms' -o incidents/")
}
