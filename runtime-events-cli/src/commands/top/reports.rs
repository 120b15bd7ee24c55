//! One report for each interval, as plain tables or a line of JSON.

use std::io::{self, Write};

use runtime_events_analysis::top::{Interval, Report, Viewer};

use super::panes::{self, Column, Pane};
use crate::failure::{Failure, Result};
use crate::term::units::{counted, duration};
use crate::term::{Cell, Output, Table, json};

pub struct Reports {
    pub out: Output,
    pub is_json: bool,
}

impl Viewer<Failure> for Reports {
    fn interval(&mut self, interval: Interval) -> Result {
        // Skip intervals from before `rte` attached: an idle process's rings may hold days of them.
        if interval.is_backlog {
            return Ok(());
        }
        let report = Report::of(&interval);
        match self.is_json {
            true => json::write_line(&mut self.out, &report)?,
            false => write(&mut self.out, &report)?,
        }
        self.out.explain_cuts()?;
        Ok(self.out.publish_early()?)
    }
}

fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    let time =
        panes::clock(report).unwrap_or_else(|| format!("{:.3}", report.time_ns as f64 / 1e9));
    let (records, length) = (counted(report.records, "record"), duration(report.length_ns));
    let loss = panes::loss(report.lost, report.lost_words, report.dropped);
    let loss = loss.or(report.partial.then(|| "some overwritten before rte attached".into()));
    writeln!(out, "== {time}: {records} in {length}, {}", loss.as_deref().unwrap_or("no loss"))?;
    for pane in panes::of(report).iter().filter(|pane| !pane.rows.is_empty()) {
        table(pane).write(out)?;
        writeln!(out)?;
    }
    let notes = report.profile.iter().flat_map(|profile| [profile.unsampled(), profile.skew()]);
    for note in notes.flatten() {
        writeln!(out, "{note}.\n")?;
    }
    Ok(())
}

fn table(pane: &Pane) -> Table {
    let heading = |(index, column): (usize, &Column)| match pane.first_entry(index) {
        Some(entry) if entry.is_text() => column.heading.into(),
        _ => format!(">{}", column.heading),
    };
    let headings: Vec<String> = pane.columns.iter().enumerate().map(heading).collect();
    let mut table = Table::new(&headings.iter().map(String::as_str).collect::<Vec<_>>())
        .optional(&["doc", "p99.9", "min", "max"]);
    pane.rows.iter().for_each(|row| table.row(row.iter().map(|entry| Cell::from(entry.text()))));
    table
}
