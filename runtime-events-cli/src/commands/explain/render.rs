//! Prints the report of `rte explain`: for each cause, a verdict and then the evidence.

use std::io::{self, Write};

use runtime_events_analysis::explain::Report;

use super::evidence;
use crate::term::units::counted;
use crate::term::{Escaped, Output, style};

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    if report.findings.is_empty() {
        return match report.instances {
            0 => writeln!(
                out,
                "No span has finished, so there is nothing to explain. \
                 `rte stack` shows open spans, and `rte list` shows which are switched on."
            ),
            instances => writeln!(
                out,
                "Nothing stands out among {}: none took much more than twice the typical time for \
                 its name. `--span NAME` shows where a span's time goes; `rte stats` lists names.",
                counted(instances, "span instance")
            ),
        };
    }
    for (index, finding) in report.findings.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        writeln!(out, "{}\n", out.paint(style::HEADING, Escaped(&finding.verdict)))?;
        evidence::write(out, finding)?;
    }
    if report.more_findings > 0 {
        let more = counted(report.more_findings as u64, "smaller cause");
        let all = report.findings.len() + report.more_findings;
        writeln!(out, "\n{more} left out; `--top {all}` shows all.")?;
    }
    Ok(())
}
