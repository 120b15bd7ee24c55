//! The report of `rte explain`: for each cause a verdict, then the evidence.

mod evidence;
mod phrases;
mod verdict;

use std::io::{self, Write};

use serde::Serialize;

use self::verdict::verdict;
use super::units::counted;
use super::{Escaped, Output, json, style};
use crate::analysis::explain::report::{Finding, Report};

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    if report.findings.is_empty() {
        return match report.instances {
            0 => writeln!(
                out,
                "No span has finished, so there is nothing to explain. \
                 `rte stack` shows the open ones, and `rte list` which are switched on."
            ),
            instances => writeln!(
                out,
                "Nothing stands out among {}: none took much over twice what is typical of its \
                 name. `--span NAME` shows where a span's time goes, and `rte stats` the names.",
                counted(instances, "span instance")
            ),
        };
    }
    for (index, finding) in report.findings.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        writeln!(out, "{}\n", out.paint(style::HEADING, Escaped(verdict(finding))))?;
        evidence::write(out, finding)?;
    }
    if report.more_findings > 0 {
        let more = counted(report.more_findings as u64, "smaller cause");
        let all = report.findings.len() + report.more_findings;
        writeln!(out, "\n{more} left out; `--top {all}` shows all.")?;
    }
    Ok(())
}

pub fn write_json(out: &mut Output, report: &Report) -> io::Result<()> {
    #[derive(Serialize)]
    struct Judged<'a> {
        verdict: String,
        #[serde(flatten)]
        finding: &'a Finding,
    }

    #[derive(Serialize)]
    struct Whole<'a> {
        instances: u64,
        findings: Vec<Judged<'a>>,
        more_findings: usize,
    }

    let Report { instances, ref findings, more_findings } = *report;
    let findings = findings.iter().map(|it| Judged { verdict: verdict(it), finding: it }).collect();
    json::write_line(out, &Whole { instances, findings, more_findings })
}
