//! Prints a comparison for a terminal.

use std::io::{self, Write};

use anstyle::Style;
use runtime_events_analysis::diff::{
    CounterChange, Report, SpanChange, SpanFigures, Statistic, Verdict,
};

use super::cells::{self, COUNTER_COLUMNS, SPAN_COLUMNS};
use super::sentences::Sentences;
use crate::term::{Cell, Escaped, Output, Table, style};

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    let sentences = Sentences::plain(report);
    for (which, side) in [("old:", &report.old), ("new:", &report.new)] {
        writeln!(out, "{} {}", out.paint(style::HEADING, which), Escaped(sentences.side(side)))?;
    }
    for ending in sentences.endings() {
        write_paragraph(out, style::BAD, &[ending])?;
    }
    for table in [spans(report), lone_spans(report), counters(&report.counters)] {
        if !table.is_empty() {
            writeln!(out)?;
            table.write(out)?;
        }
    }
    for span in report.spans.iter().filter(|span| span.is_worse()) {
        write_paragraph(out, style::PLAIN, &sentences.regression(span))?;
    }
    for caveat in sentences.caveats() {
        write_paragraph(out, style::WARNING, &[caveat])?;
    }
    for outcome in &report.gates {
        let (style, verdicts) = match outcome.passed && !report.has_broken() {
            true => (style::GOOD, vec![sentences.success(outcome)]),
            false => (style::BAD, sentences.failures(outcome)),
        };
        writeln!(out)?;
        verdicts.iter().try_for_each(|line| write_line(out, "", style, line))?;
        sentences
            .doubts(outcome)
            .iter()
            .try_for_each(|line| write_line(out, "  ", style::PLAIN, line))?;
    }
    Ok(())
}

/// The lines after the first are indented.
fn write_paragraph(out: &mut Output, style: Style, lines: &[String]) -> io::Result<()> {
    writeln!(out)?;
    let indents = [""].into_iter().chain(std::iter::repeat("  "));
    indents.zip(lines).try_for_each(|(indent, line)| write_line(out, indent, style, line))
}

fn write_line(out: &mut Output, indent: &str, style: Style, line: &str) -> io::Result<()> {
    out.wrapping(indent.len(), |out| writeln!(out, "{indent}{}", out.paint(style, Escaped(line))))
}

fn table(first: &[&str], statistics: &[Statistic], last: &[&str]) -> Table {
    let figures = Vec::from_iter(statistics.iter().map(|statistic| format!(">{statistic}")));
    let figures = Vec::from_iter(figures.iter().map(String::as_str));
    Table::new(&[first, &figures, last].concat()).optional(&["total", "self/call", "bytes/call"])
}

fn figures(span: &SpanFigures) -> impl Iterator<Item = Cell> {
    SPAN_COLUMNS.into_iter().map(|statistic| cells::span_figure(span, statistic).into())
}

/// Each span has two rows, so that its figures stand one above the other.
fn spans(report: &Report) -> Table {
    let mut table = table(&["span", "run"], &SPAN_COLUMNS, &[">change", ">verdict"]);
    for span in &report.spans {
        let old = [Cell::styled(style::NAME, &span.name), Cell::styled(style::FAINT, "old")];
        let verdict = [
            cells::measured(&span.headline).into(),
            Cell::styled(style_of(span), cells::verdict(span)),
        ];
        table.row(old.into_iter().chain(figures(&span.before)).chain(verdict));
        let new = [Cell::default(), Cell::styled(style::FAINT, "new")];
        let range = [
            Cell::styled(style::FAINT, cells::range(&span.headline)),
            Cell::when(span.failed, Cell::styled(style::BAD, "FAILED")),
        ];
        table.row(new.into_iter().chain(figures(&span.after)).chain(range));
    }
    table
}

fn style_of(span: &SpanChange) -> Style {
    match span.headline.verdict {
        _ if span.is_worse() => style::BAD,
        _ if span.idle => style::FAINT,
        Verdict::Fell => style::GOOD,
        Verdict::WithinNoise => style::FAINT,
        _ => style::WARNING,
    }
}

fn lone_spans(report: &Report) -> Table {
    let mut table = table(&["span", "only in"], &SPAN_COLUMNS, &[]);
    for (which, spans) in [("new", &report.came), ("old", &report.went)] {
        for span in spans {
            let start = [Cell::styled(style::NAME, &span.name), which.into()];
            table.row(start.into_iter().chain(figures(&span.figures)));
        }
    }
    table
}

fn counters(rows: &[CounterChange]) -> Table {
    let headings = ["counter or event", ">count", ">mean", ">max", "unit", ">measured change"];
    let mut table = Table::new(&headings).optional(&["max"]);
    for row in rows {
        let figures =
            COUNTER_COLUMNS.map(|statistic| cells::counter_figures(row, statistic).into());
        let end = [cells::counter_unit(row).into(), cells::counter_change(row).into()];
        table.row([Cell::styled(style::NAME, &row.name)].into_iter().chain(figures).chain(end));
    }
    table
}
