//! The table of spans: by name or by path, and with the values of `--by` under each.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use runtime_events_analysis::stats::Report;
use runtime_events_analysis::stats::split::{
    self, Divided, Figures, MAX_DEPTH, MAX_PATHS, PathRow, Rest, ValueRow,
};

use super::render::{doc, marks};
use super::rows::MAX_VALUES;
use crate::term::units::{bytes, count, duration, percent};
use crate::term::{Cell, Escaped, Output, Table, style};

const AT_LEAST: &str = "≥";
/// A deeper path is indented no further, and begins with its level.
const MAX_INDENT: usize = 12;

/// The rows of `--by`, by the name of their span or event.
pub struct Values<'a> {
    field: &'a str,
    by_name: HashMap<&'a str, &'a [ValueRow]>,
}

impl<'a> Values<'a> {
    pub fn new(parts: &'a split::Report, rows: fn(&split::ByField) -> &[Divided]) -> Self {
        let rows = parts.by.iter().flat_map(rows);
        Self {
            field: parts.by.as_ref().map_or("", |by| &by.field),
            by_name: rows.map(|row| (&*row.name, &row.values[..])).collect(),
        }
    }

    /// Each value of `name` with its indented label.
    pub fn of(&self, name: &str) -> impl Iterator<Item = (Cell, &'a ValueRow)> {
        let values = self.by_name.get(name).copied().unwrap_or_default();
        values.iter().map(|row| (self.label(row, "  ", ""), row))
    }

    fn label(&self, row: &ValueRow, indent: &str, prefix: &str) -> Cell {
        let is_label = |value: &str| value.starts_with("(other") || value.starts_with("(no");
        let rest = match (&row.value, row.rest) {
            // Quotes keep a value apart from the labels below, and show its spaces.
            (Some(value), _) if value.is_empty() || is_label(value) || value.trim() != value => {
                return format!("{indent}{prefix}\"{value}\"").into();
            }
            (Some(value), _) => return format!("{indent}{prefix}{value}").into(),
            (_, Some(Rest::Other)) => format!("{prefix}(other)"),
            (_, Some(Rest::Unknown)) => format!("{prefix}(not known)"),
            _ => format!("(no {})", self.field),
        };
        Cell::styled(style::FAINT, format!("{indent}{rest}"))
    }
}

pub fn value_count(row: &ValueRow, number: u64) -> Cell {
    format!("{}{}", if row.at_least { AT_LEAST } else { "" }, count(number)).into()
}

struct SpanTable {
    table: Table,
    all_self_ns: u64,
    shows_open: bool,
}

impl SpanTable {
    fn new(report: &Report, shows_open: bool) -> Self {
        let times = [">total", ">self", ">self%", ">p50", ">p99", ">p99.9", ">max", ">busy"];
        let last = [">allocated", ">errors", ">cancelled", ">open", "", "doc"];
        let table = Table::new(&[&["span", ">count"], &times[..], &last].concat());
        let busy = report.spans.iter().filter(|row| !row.idle);
        Self {
            table: table.optional(&["doc", "p99.9", "busy", "allocated", "self%", "max"]),
            all_self_ns: busy.map(|row| row.self_ns).fold(0, u64::saturating_add),
            shows_open,
        }
    }

    /// `sign` goes before the count and the total.
    fn row(&mut self, name: Cell, row: &Figures, (is_idle, sign): (bool, &str), last: [Cell; 2]) {
        let (times, errors) = (row.times.unwrap_or_default(), row.failed + row.panicked);
        let share = match is_idle {
            true => Cell::styled(style::FAINT, "idle"),
            false => percent(times.self_ns, self.all_self_ns).into(),
        };
        let sums = [
            format!("{sign}{}", count(row.count)).into(),
            format!("{sign}{}", duration(times.total_ns)).into(),
            duration(times.self_ns).into(),
            share,
        ];
        let durations = [times.p50_ns, times.p99_ns, times.p999_ns, times.max_ns];
        let of_ended = sums.into_iter().chain(durations.map(|ns| duration(ns).into()));
        let others = [
            row.busy_ns.map(duration).unwrap_or_default().into(),
            row.allocated_bytes.map(bytes).unwrap_or_default().into(),
            Cell::when(errors > 0, Cell::styled(style::BAD, count(errors))),
            Cell::when(row.cancelled > 0, count(row.cancelled)),
            Cell::when(self.shows_open && row.unfinished > 0, count(row.unfinished)),
        ];
        let of_ended = of_ended.map(|cell| Cell::when(row.count > 0, cell));
        self.table.row([name].into_iter().chain(of_ended).chain(others).chain(last));
    }

    fn value(&mut self, label: Cell, row: &ValueRow, is_idle: bool) {
        let sign = if row.at_least { AT_LEAST } else { "" };
        let last = [marks(row.figures.partial, false), Cell::default()];
        self.row(label, &row.figures, (is_idle, sign), last);
    }
}

/// The first `top` spans that have ended, and how many there are.
pub fn by_name(report: &Report, values: &Values<'_>, top: usize) -> (Table, usize) {
    let (mut spans, ended) =
        (SpanTable::new(report, false), report.spans.iter().filter(|row| row.count > 0));
    for row in ended.clone().take(top) {
        let last = [marks(row.partial, row.distorted), doc(row.doc.as_deref())];
        spans.row(Cell::styled(style::NAME, &row.name), &row.into(), (row.idle, ""), last);
        for (label, value) in values.of(&row.name).filter(|(_, value)| value.figures.count > 0) {
            spans.value(label, value, row.idle);
        }
    }
    (spans.table, ended.count())
}

/// The `top` paths with the most time.
pub fn by_path(report: &Report, paths: &[PathRow], values: &Values<'_>, top: usize) -> Table {
    let mut spans = SpanTable::new(report, true);
    let distorted = report.spans.iter().filter(|row| row.distorted);
    let distorted: HashSet<_> = distorted.map(|row| &row.name).collect();
    for path in paths.iter().filter(|path| path.rank < top) {
        let indent = "  ".repeat(path.depth.min(MAX_INDENT));
        let level = if path.depth > MAX_INDENT { format!("[{}] ", path.depth) } else { "".into() };
        let (style, name) = match (&path.name, path.rest) {
            (Some(name), _) => (style::NAME, &**name),
            (None, Some(Rest::Unknown)) => (style::FAINT, "(callers not known)"),
            (None, _) => (style::FAINT, "(other)"),
        };
        let is_distorted = path.name.as_ref().is_some_and(|name| distorted.contains(name));
        let last = [marks(path.figures.partial, is_distorted), Cell::default()];
        let name = Cell::styled(style, format!("{indent}{level}{name}"));
        spans.row(name, &path.figures, (path.idle, ""), last);
        let (indent, prefix) = (indent + "  ", format!("{}=", values.field));
        for value in &path.values {
            spans.value(values.label(value, &indent, &prefix), value, path.idle);
        }
    }
    spans.table
}

/// Explains the rows that stand for no one value or path.
pub fn write_legend(out: &mut Output, parts: &split::Report) -> io::Result<()> {
    let (paths, mut lines) = (parts.tree.as_deref().unwrap_or_default(), Vec::new());
    let has_path = |rest| paths.iter().any(|path| path.rest == Some(rest));
    if has_path(Rest::Other) {
        let most = count(MAX_PATHS as u64);
        lines.push(format!("(other) has the spans past {MAX_DEPTH} levels or {most} paths."));
    }
    if has_path(Rest::Unknown) {
        lines.push("(callers not known): the begin or the parent was not read.".into());
    }
    if let Some(by) = &parts.by {
        let divided = by.spans.iter().chain(&by.events).map(|row| &row.values);
        let values = divided.chain(paths.iter().map(|path| &path.values)).flatten();
        let has = |rest| values.clone().any(|row| row.rest == Some(rest));
        let (field, most) = (&by.field, count(by.max_values as u64));
        if has(Rest::Other) {
            let more = if by.max_values < MAX_VALUES { "; `--top N` shows more" } else { "" };
            lines.push(format!(
                "(other) has the values of `{field}` past the {most} that are the most frequent \
                 or take the longest{more}."
            ));
        }
        if values.clone().any(|row| row.at_least) {
            lines.push(format!(
                "{AT_LEAST} There were too many values to track, so (other) may have earlier \
                 instances of this one; `--where` counts them all."
            ));
        }
        if has(Rest::Unknown) {
            lines.push(format!("(not known): `{field}` may have been in records that were lost."));
        }
    }
    if !lines.is_empty() {
        writeln!(out)?;
    }
    lines.iter().try_for_each(|line| writeln!(out, "{}", Escaped(line)))
}
