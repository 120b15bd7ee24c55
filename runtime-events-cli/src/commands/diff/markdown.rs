//! Prints a comparison as GitHub's Markdown, short enough for a comment on a pull request.
//!
//! All recorded text is in code spans, where it cannot become a link, a mention or HTML.

use std::io::{self, Write};

use runtime_events_analysis::diff::{CounterChange, Report, SpanChange};

use super::cells::{self, COUNTER_COLUMNS, SPAN_COLUMNS};
use super::sentences::Sentences;
use crate::term::units::{count, counted};
use crate::term::{Escaped, Output};

/// A comment holds 65,536 characters.
const MAX_ROWS: usize = 40;
const MAX_EXPLAINED: usize = 10;
const MAX_NAME_CHARACTERS: usize = 120;

type Row = Vec<String>;

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    let sentences = Sentences { report, quote: code };
    let (changed, others): (Vec<_>, Vec<_>) = report
        .spans
        .iter()
        .partition(|span| span.is_worse() || !span.idle && span.headline.size() > 0.0);
    writeln!(out, "### {}\n", title(report, &changed))?;
    writeln!(out, "Old: {}. New: {}.", sentences.side(&report.old), sentences.side(&report.new))?;
    for ending in sentences.endings() {
        writeln!(out, "\n> {ending}")?;
    }
    for outcome in &report.gates {
        writeln!(out)?;
        let success = (outcome.passed && !report.has_broken()).then(|| sentences.success(outcome));
        let verdicts = success.into_iter().chain(sentences.failures(outcome));
        write_list(out, verdicts.map(|line| vec![line]).collect())?;
        sentences.doubts(outcome).iter().try_for_each(|line| writeln!(out, "- {line}"))?;
    }
    for caveat in sentences.caveats() {
        writeln!(out, "\n> {caveat}")?;
    }
    write_spans(out, &changed)?;
    let worse = changed.iter().filter(|span| span.is_worse());
    writeln!(out)?;
    write_list(out, worse.map(|span| sentences.regression(span)).collect())?;
    write_lone_spans(out, report)?;
    write_folded(out, "other span", others.len(), |out| write_spans(out, &others))?;
    let counters = &report.counters;
    write_folded(out, "counter", counters.len(), |out| write_counters(out, counters))
}

fn title(report: &Report, changed: &[&SpanChange]) -> String {
    let worse = changed.iter().filter(|span| span.is_worse()).count();
    let unjudged = report.spans.iter().filter(|span| !span.idle && !span.headline.is_judged());
    let counts = [
        (worse, "worse"),
        (changed.len() - worse, "better"),
        (report.came.len(), "new"),
        (report.went.len(), "gone"),
        (unjudged.count(), "not judged"),
    ];
    let counts = counts.into_iter().filter(|&(spans, _)| spans > 0);
    let counts = counts.map(|(spans, what)| format!("{} {what}", count(spans as u64)));
    let endings = [("old", &report.old), ("new", &report.new)].map(|(which, side)| {
        let how = side.has_crashed().then_some("crashed").or(side.failed.then_some("failed"))?;
        Some(format!("the {which} run {how}"))
    });
    let parts = Vec::from_iter(endings.into_iter().flatten().chain(counts));
    let gate = report.passed.map_or("", |passed| if passed { " passed" } else { " failed" });
    match () {
        () if !parts.is_empty() => format!("Span comparison{gate}: {}", parts.join(", ")),
        () if report.spans.iter().all(|span| span.idle) => {
            format!("Span comparison{gate}: no spans")
        }
        () => format!("Span comparison{gate}: no change beyond noise"),
    }
}

/// A code span that shows `text` as it is, but for control characters.
fn code(text: &str) -> String {
    let mut text = Escaped(text).to_string();
    if let Some((end, _)) = text.char_indices().nth(MAX_NAME_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // One space is stripped from each end, if both have one.
    let is_padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let space = if is_padded { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// A pipe ends a cell even inside a code span.
fn code_cell(text: &str) -> String {
    code(text).replace('|', r"\|")
}

/// Each item is a line, and then the lines to nest under it.
fn write_list(out: &mut Output, items: Vec<Vec<String>>) -> io::Result<()> {
    for lines in items.iter().take(MAX_EXPLAINED) {
        for (index, line) in lines.iter().enumerate() {
            writeln!(out, "{}- {line}", if index == 0 { "" } else { "  " })?;
        }
    }
    match items.len().saturating_sub(MAX_EXPLAINED) as u64 {
        0 => Ok(()),
        more => writeln!(out, "- And {} more.", count(more)),
    }
}

fn write_folded(
    out: &mut Output,
    noun: &str,
    rows: usize,
    write: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    if rows == 0 {
        return Ok(());
    }
    writeln!(out, "\n<details><summary>{}</summary>", counted(rows as u64, noun))?;
    write(out)?;
    writeln!(out, "\n</details>")
}

fn write_spans(out: &mut Output, spans: &[&SpanChange]) -> io::Result<()> {
    let rows = spans.iter().map(|span| {
        let (verdict, change) = (cells::verdict(span), &span.headline);
        let verdict = if span.failed { format!("**{verdict}: failed**") } else { verdict.into() };
        let figures = SPAN_COLUMNS.map(|statistic| {
            cells::both([&span.before, &span.after].map(|run| cells::span_figure(run, statistic)))
        });
        let start = [code_cell(&span.name), verdict, cells::measured(change), cells::range(change)];
        start.into_iter().chain(figures).collect()
    });
    let figures = SPAN_COLUMNS.map(|statistic| statistic.to_string());
    write_table(out, &["span", "verdict", "change", "range"], &figures, rows.collect())
}

fn write_lone_spans(out: &mut Output, report: &Report) -> io::Result<()> {
    let came = report.came.iter().map(|span| ("new", span));
    let rows = came.chain(report.went.iter().map(|span| ("old", span))).map(|(which, span)| {
        let figures = SPAN_COLUMNS.map(|statistic| cells::span_figure(&span.figures, statistic));
        [code_cell(&span.name), which.into()].into_iter().chain(figures).collect()
    });
    let figures = SPAN_COLUMNS.map(|statistic| statistic.to_string());
    write_table(out, &["span", "only in"], &figures, rows.collect())
}

fn write_counters(out: &mut Output, counters: &[CounterChange]) -> io::Result<()> {
    let rows = counters.iter().map(|row| {
        let unit = Some(cells::counter_unit(row)).filter(|unit| !unit.is_empty());
        let unit = unit.map(|unit| code_cell(&unit)).unwrap_or_default();
        let figures = COUNTER_COLUMNS.map(|statistic| cells::counter_figures(row, statistic));
        [code_cell(&row.name), cells::counter_change(row), unit]
            .into_iter()
            .chain(figures)
            .collect()
    });
    let figures = COUNTER_COLUMNS.map(|statistic| statistic.to_string());
    write_table(out, &["counter or event", "measured change", "unit"], &figures, rows.collect())
}

/// Columns of `words`, then of `figures`. Empty columns are left out.
fn write_table(
    out: &mut Output,
    words: &[&str],
    figures: &[String],
    rows: Vec<Row>,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let headings =
        Row::from_iter(words.iter().map(|&word| word.into()).chain(figures.iter().cloned()));
    let rule = |column| if column < words.len() { "---".into() } else { "--:".into() };
    let rules = Row::from_iter((0..headings.len()).map(rule));
    let shown = &rows[..rows.len().min(MAX_ROWS)];
    let is_used = |&column: &usize| shown.iter().any(|row| !row[column].is_empty());
    let columns = Vec::from_iter((0..headings.len()).filter(is_used));
    writeln!(out)?;
    for row in [&headings, &rules].into_iter().chain(shown) {
        columns.iter().try_for_each(|&column| write!(out, "| {} ", row[column]))?;
        writeln!(out, "|")?;
    }
    match (rows.len() - shown.len()) as u64 {
        0 => Ok(()),
        more => writeln!(
            out,
            "\n{} left out; the text and `--json` have all.",
            counted(more, "more row")
        ),
    }
}
