//! Prints the report of `rte stats` as tables.

use std::collections::HashSet;
use std::io::{self, Write};

use runtime_events_analysis::aggregate::MAX_HISTOGRAMS;
use runtime_events_analysis::stats::{CounterRow, HistogramRow, Report, SpanRow, split};

use super::distortion;
use super::rows::write_left_out;
use super::spans::{self, Values, value_count};
use crate::commands::figures::{error_bound, histogram_name, mean, sample, short_doc, unit_beside};
use crate::term::style::PARTIAL_MARK;
use crate::term::units::{count, counted, duration};
use crate::term::{Cell, Escaped, Output, Table, processes_title, style};

const DISTORTED_MARK: &str = "!";
/// Without `--top`, the text shows this many paths of a tree.
const DEFAULT_PATHS: usize = 200;

pub fn write(
    out: &mut Output,
    (report, parts): (&Report, &split::Report),
    top: Option<usize>,
    has_window: bool,
) -> io::Result<()> {
    if report.processes.is_empty() {
        return Ok(());
    }
    write_summary(out, report, has_window)?;
    let (top_paths, top) = (top.unwrap_or(DEFAULT_PATHS), top.unwrap_or(usize::MAX));
    let values = Values::new(parts, |by| &by.spans);
    let open = Vec::from_iter(report.spans.iter().filter(|row| row.unfinished > 0));
    let (first, noun, all, shown) = match &parts.tree {
        Some(paths) => {
            (spans::by_path(report, paths, &values, top_paths), "path", paths.len(), top_paths)
        }
        None => {
            let (table, all) = spans::by_name(report, &values, top);
            (table, "span", all, top)
        }
    };
    let Report { counters: counter_rows, histograms: histogram_rows, .. } = report;
    let event_values = Values::new(parts, |by| &by.events);
    let tables = [
        (first, noun, all, shown),
        (unfinished(head(&open, top), &values), "unfinished span", open.len(), top),
        (counters(head(counter_rows, top)), "counter", counter_rows.len(), top),
        (histograms(head(histogram_rows, top)), "histogram", histogram_rows.len(), top),
        (events(report, &event_values, top), "event", report.events.len(), top),
    ];
    for (table, noun, all, shown) in tables.iter().filter(|(table, ..)| !table.is_empty()) {
        writeln!(out)?;
        table.write(out)?;
        write_left_out(out, noun, *all, *shown)?;
    }
    spans::write_legend(out, parts)?;
    write_legend(out, report)
}

fn head<T>(rows: &[T], top: usize) -> &[T] {
    &rows[..rows.len().min(top)]
}

fn write_summary(out: &mut Output, report: &Report, has_window: bool) -> io::Result<()> {
    let title = processes_title(&report.processes);
    write!(out, "{}: ", out.paint(style::HEADING, Escaped(title)))?;
    if report.records == 0 && has_window {
        return writeln!(out, "no records in the time window");
    }
    if report.records == 0 && report.coverage.as_ref().is_some_and(|covered| covered.partial) {
        return writeln!(out, "no records");
    }
    if report.records == 0 {
        return writeln!(out, "no records; `rte list` shows the events and whether they are on");
    }
    let (records, threads) = (counted(report.records, "record"), counted(report.threads, "thread"));
    writeln!(out, "{records} from {threads}, covering {}", duration(report.history_ns))
}

fn unfinished(rows: &[&SpanRow], values: &Values<'_>) -> Table {
    let mut table = Table::new(&["unfinished span", ">count", ">oldest", ""]);
    for row in rows {
        let at_least = if row.untracked > 0 { ">" } else { "" };
        let age = row.oldest_unfinished_ns.map(|ns| format!("{at_least}{}", duration(ns)));
        let name = Cell::styled(style::NAME, &row.name);
        let doubt = format!("{} may be kept open only by a child", count(row.may_have_ended));
        let doubt = Cell::when(row.may_have_ended > 0, Cell::styled(style::FAINT, doubt));
        table.row([name, count(row.unfinished).into(), age.unwrap_or_default().into(), doubt]);
        for (label, value) in values.of(&row.name).filter(|(_, row)| row.figures.unfinished > 0) {
            table.row([label, value_count(value, value.figures.unfinished)]);
        }
    }
    table
}

fn counters(rows: &[CounterRow]) -> Table {
    let headings =
        ["counter", ">count", ">min", ">mean", ">max", ">last", ">sum", "unit", "", "doc"];
    let mut table = Table::new(&headings).optional(&["doc", "sum", "min"]);
    for row in rows {
        table.row([
            Cell::styled(style::NAME, &row.name),
            count(row.count).into(),
            row.min.into(),
            mean(row.sum, row.count).into(),
            row.max.into(),
            row.last.into(),
            if row.sum.as_f64().is_finite() { row.sum.into() } else { "overflow".into() },
            unit_beside(row.last, row.unit.as_deref()).into(),
            marks(row.partial, false),
            doc(row.doc.as_deref()),
        ]);
    }
    table
}

fn histograms(rows: &[HistogramRow]) -> Table {
    let figures = [">min", ">mean", ">p50", ">p90", ">p99", ">p99.9", ">max"];
    let headings = [&["histogram", ">samples"], &figures[..], &["unit", ">within", ""]].concat();
    let mut table = Table::new(&headings).optional(&["p90", "p99.9", "mean", "min"]);
    for row in rows {
        let start = [
            Cell::styled(style::NAME, histogram_name(row)),
            count(row.count).into(),
            sample(row, row.min).into(),
            mean(sample(row, row.sum), row.count).into(),
        ];
        let upper = [row.p50, row.p90, row.p99, row.p999, row.max];
        let end = [
            unit_beside(sample(row, row.max), row.unit.as_deref()).into(),
            Cell::styled(style::FAINT, error_bound(row)),
            marks(row.partial, false),
        ];
        table.row(start.into_iter().chain(upper.map(|value| sample(row, value).into())).chain(end));
    }
    table
}

fn events(report: &Report, values: &Values<'_>, top: usize) -> Table {
    // Where another table has the unit, it would read here as the unit of the count.
    let counters = report.counters.iter().map(|row| &row.name);
    let measured: HashSet<_> =
        counters.chain(report.histograms.iter().map(|row| &row.name)).collect();
    let mut table = Table::new(&["event", ">count", "unit", "", "doc"]).optional(&["doc"]);
    for row in head(&report.events, top) {
        table.row([
            Cell::styled(style::NAME, &row.name),
            count(row.count).into(),
            Cell::when(!measured.contains(&row.name), row.unit.as_deref().unwrap_or_default()),
            marks(row.partial, false),
            doc(row.doc.as_deref()),
        ]);
        for (label, value) in values.of(&row.name) {
            table.row([label, value_count(value, value.figures.count)]);
        }
    }
    table
}

pub fn doc(text: Option<&str>) -> Cell {
    Cell::styled(style::FAINT, text.unwrap_or_default()).brief(short_doc(text))
}

pub fn marks(partial: bool, distorted: bool) -> Cell {
    let mark = |shown, mark| if shown { mark } else { "" };
    Cell::styled(
        style::WARNING,
        [mark(partial, PARTIAL_MARK), mark(distorted, DISTORTED_MARK)].concat(),
    )
}

fn write_legend(out: &mut Output, report: &Report) -> io::Result<()> {
    let any_partial = report.spans.iter().any(|row| row.partial && row.count > 0)
        || report.counters.iter().any(|row| row.partial)
        || report.histograms.iter().any(|row| row.partial)
        || report.events.iter().any(|row| row.partial);
    if any_partial {
        let mark = out.paint(style::WARNING, PARTIAL_MARK);
        writeln!(out, "\n{mark} Partial: some of the records behind these statistics were lost.")?;
    }
    for row in report.spans.iter().filter(|row| row.outlived > 0) {
        let (name, outlived) = (Escaped(&row.name), counted(row.outlived, "instance"));
        writeln!(
            out,
            "\nA child outlived {outlived} of `{name}`, whose times leave that work out."
        )?;
    }
    for row in &report.events {
        let name = Escaped(&row.name);
        if row.non_finite > 0 {
            let values = counted(row.non_finite, "NaN or infinite value");
            writeln!(out, "\n`{name}` had {values}, which its figures leave out.")?;
        }
        if row.unmerged > 0 {
            let records = counted(row.unmerged, "record");
            writeln!(
                out,
                "\nThe histograms of `{name}` leave out {records}: too large, damaged, or past \
                 {MAX_HISTOGRAMS} histograms."
            )?;
        }
    }
    if report.spans.iter().any(|row| row.distorted) {
        let mark = out.paint(style::WARNING, DISTORTED_MARK);
        writeln!(out, "\n{mark} So short that the probes distort the times.")?;
        let counters = report.counters.iter().map(|row| &*row.name);
        let others = counters.chain(report.events.iter().map(|row| &*row.name));
        for line in distortion::advice(&report.spans, others) {
            writeln!(out, "  {line}")?;
        }
    }
    Ok(())
}
