//! Prints the report of `rte stats` as tables.

use std::io::{self, Write};

use runtime_events_analysis::stats::{CounterRow, EventRow, Report, SpanRow};

use super::distortion;
use crate::term::style::PARTIAL_MARK;
use crate::term::units::{bytes, count, counted, duration, percent};
use crate::term::{Cell, Escaped, Output, Table, processes_title, style};

const DISTORTED_MARK: &str = "!";

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    if report.processes.is_empty() {
        return Ok(());
    }
    write_summary(out, report)?;
    let tables = [
        spans(&report.spans),
        unfinished(&report.spans),
        counters(&report.counters),
        events(&report.events),
    ];
    for table in tables.iter().filter(|table| !table.is_empty()) {
        writeln!(out)?;
        table.write(out)?;
    }
    write_legend(out, report)
}

fn write_summary(out: &mut Output, report: &Report) -> io::Result<()> {
    let title = processes_title(&report.processes);
    write!(out, "{}: ", out.paint(style::HEADING, Escaped(title)))?;
    if report.records == 0 {
        return writeln!(out, "no records; `rte list` shows the events and whether they are on");
    }
    let (records, threads) = (counted(report.records, "record"), counted(report.threads, "thread"));
    write!(out, "{records} from {threads}, covering {}", duration(report.history_ns))?;
    match report.full_history_ns.filter(|&full_ns| duration(full_ns) != duration(report.history_ns))
    {
        Some(full_ns) => writeln!(out, " (the busiest ring held the last {})", duration(full_ns)),
        None => writeln!(out),
    }
}

fn spans(rows: &[SpanRow]) -> Table {
    let mut table = Table::new(&[
        "span",
        ">count",
        ">total",
        ">self",
        ">self%",
        ">p50",
        ">p99",
        ">p99.9",
        ">max",
        ">busy",
        ">allocated",
        ">errors",
        ">cancelled",
        "",
    ]);
    let all_self_ns =
        rows.iter().filter(|row| !row.idle).map(|row| row.self_ns).fold(0, u64::saturating_add);
    for row in rows.iter().filter(|row| row.count > 0) {
        let errors = row.failed + row.panicked;
        table.row([
            Cell::styled(style::NAME, &row.name),
            count(row.count).into(),
            duration(row.total_ns).into(),
            duration(row.self_ns).into(),
            if row.idle {
                Cell::styled(style::FAINT, "idle")
            } else {
                percent(row.self_ns, all_self_ns).into()
            },
            duration(row.p50_ns).into(),
            duration(row.p99_ns).into(),
            duration(row.p999_ns).into(),
            duration(row.max_ns).into(),
            row.busy_ns.map(duration).unwrap_or_default().into(),
            row.allocated_bytes.map(bytes).unwrap_or_default().into(),
            Cell::when(errors > 0, Cell::styled(style::BAD, count(errors))),
            Cell::when(row.cancelled > 0, count(row.cancelled)),
            marks(row.partial, row.distorted),
        ]);
    }
    table
}

fn unfinished(rows: &[SpanRow]) -> Table {
    let mut table = Table::new(&["unfinished span", ">count", ">oldest", ""]);
    for row in rows.iter().filter(|row| row.unfinished > 0) {
        let at_least = if row.untracked > 0 { ">" } else { "" };
        let age = row.oldest_unfinished_ns.map(|ns| format!("{at_least}{}", duration(ns)));
        let name = Cell::styled(style::NAME, &row.name);
        let doubt = format!("{} may be kept open only by a child", count(row.may_have_ended));
        let doubt = Cell::when(row.may_have_ended > 0, Cell::styled(style::FAINT, doubt));
        table.row([name, count(row.unfinished).into(), age.unwrap_or_default().into(), doubt]);
    }
    table
}

fn counters(rows: &[CounterRow]) -> Table {
    let mut table =
        Table::new(&["counter", ">count", ">min", ">mean", ">max", ">last", ">sum", ""]);
    for row in rows {
        let mean = match row.sum as f64 / row.count as f64 {
            small if small.abs() < 99.95 => format!("{small:.1}"),
            _ => count(row.sum / i128::from(row.count)),
        };
        table.row([
            Cell::styled(style::NAME, &row.name),
            count(row.count).into(),
            count(row.min).into(),
            mean.into(),
            count(row.max).into(),
            count(row.last).into(),
            count(row.sum).into(),
            marks(row.partial, false),
        ]);
    }
    table
}

fn events(rows: &[EventRow]) -> Table {
    let mut table = Table::new(&["event", ">count", ""]);
    for row in rows {
        let name = Cell::styled(style::NAME, &row.name);
        table.row([name, count(row.count).into(), marks(row.partial, false)]);
    }
    table
}

fn marks(partial: bool, distorted: bool) -> Cell {
    let mark = |shown, mark| if shown { mark } else { "" };
    Cell::styled(
        style::WARNING,
        [mark(partial, PARTIAL_MARK), mark(distorted, DISTORTED_MARK)].concat(),
    )
}

fn write_legend(out: &mut Output, report: &Report) -> io::Result<()> {
    let any_partial = report.spans.iter().any(|row| row.partial && row.count > 0)
        || report.counters.iter().any(|row| row.partial)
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
