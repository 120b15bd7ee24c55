//! `rte stats --lifetime`

use std::collections::BTreeSet;
use std::io::{self, Write};

use runtime_events::tools::{Reader, Runtime};
use runtime_events_analysis::lifetime::{KeyRow, OTHER_KEYS, Report, Totals};
use runtime_events_analysis::stats::ProcessRow;
use runtime_events_analysis::{Analysis, Lifetime};

use super::require::{self, Requirement};
use super::rows::{Joined, LeftOut, write_left_out};
use crate::commands::report_args::ReportArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, StackUse};
use crate::term::advice::MORE_HISTORY;
use crate::term::units::{count, counted, duration, spoken_utc};
use crate::term::{Cell, Escaped, Output, Table, notice, processes_title, style};

/// The text shows this many keys of a span.
const MAX_KEYS: usize = 20;

pub fn run(args: ReportArgs, top: Option<usize>, require: &[Requirement]) -> Result<ExitCode> {
    if args.input.window.is_given() {
        return Err(Failure::usage(
            "cannot limit `--lifetime` to a time window: the totals count from the start of the \
             process; leave out either `--lifetime` or `--since`, `--from` and `--to`",
        ));
    }
    if !args.input.conditions.is_empty() {
        return Err(Failure::usage(
            "cannot limit `--lifetime` with `--where`: the totals keep no fields; leave one of them \
             out, or split the totals by a field with RUNTIME_EVENTS_HISTORY_KEY",
        ));
    }
    let mut input = Input::open(args.input)?.using_stacks(StackUse::None).ignoring_loss();
    let out = args.output.open(&mut input)?;
    let mut lifetime = Lifetime::new();
    input.read(&mut lifetime)?;
    let mut report = lifetime.finish(input.reader());
    if !report.without_history.is_empty() {
        let problem = describe_missing(&report.without_history, input.reader());
        if report.processes.is_empty() {
            let advice = "without `--lifetime`, `rte stats` reads the records";
            return input.fail(Failure::new(format_args!("{problem}; {advice}")));
        }
        notice::warning(format_args!("{problem}; the report has only the others"));
    }
    if let Some(field) = &report.unused_key_field {
        notice::warning(format_args!(
            "the history's key `{field}` has split no span; check its spelling against `rte list`. \
             It must be text or an integer, with only simple fields before it"
        ));
    }
    let checked = require::check(require, &report);
    let (all, mut left_out) = (report.spans.len(), LeftOut::default());
    left_out.cut("spans", &mut report.spans, top.unwrap_or(all));
    let json = Joined { first: &report, more: Joined { first: left_out, more: &checked } };
    checked.finish(args.output.print(out, &json, |out, _| write(out, &report, all)), input)
}

fn describe_missing(missing: &[ProcessRow], reader: &Reader) -> String {
    let infos = reader.processes().iter().map(|process| process.info());
    let infos = infos.filter(|info| missing.iter().any(|row| row.pid == info.pid));
    let reasons = BTreeSet::from_iter(infos.map(|info| match info.runtime {
        Runtime::Ocaml => "OCaml keeps no history",
        _ if info.recorded => {
            "the recording has none if the process had no history, or if it is cut short, from \
             `rte watch`, or not the last part of a rotation"
        }
        _ => {
            "the history is off (RUNTIME_EVENTS_HISTORY_SIZE) or found no room, or the program was \
             built with an earlier release"
        }
    }));
    let reasons = Vec::from_iter(reasons).join("; ");
    format!("found no lifetime totals of {}: {reasons}", processes_title(missing))
}

/// `all` is the number of spans before `--top` left some out.
fn write(out: &mut Output, report: &Report, all: usize) -> io::Result<()> {
    if report.processes.is_empty() {
        return Ok(());
    }
    write!(out, "{}: ", out.paint(style::HEADING, Escaped(processes_title(&report.processes))))?;
    let from = report.from_utc_ns.map_or("the start".into(), spoken_utc);
    let length = report
        .from_utc_ns
        .zip(report.to_utc_ns)
        .map(|(from_ns, to_ns)| format!(", covering {}", duration(to_ns.saturating_sub(from_ns))));
    writeln!(out, "every span since {from}{}\n", length.unwrap_or_default())?;

    let figures = [">count", ">total", ">p50", ">p99", ">p99.9", ">max", ">errors", ">cancelled"];
    let mut table =
        Table::new(&[&["span"], &figures[..], &[">open"]].concat()).optional(&["p99.9"]);
    for row in &report.spans {
        let open = Cell::when(row.unfinished > 0, count(row.unfinished));
        table.row(
            [Cell::styled(style::NAME, &row.name)]
                .into_iter()
                .chain(cells(&row.totals))
                .chain([open]),
        );
        // The row for the values past the limit must show, however little time it has.
        let is_shown = |&(index, key): &(usize, &KeyRow)| {
            index < MAX_KEYS || key.key.as_deref() == Some(OTHER_KEYS)
        };
        let shown = Vec::from_iter(row.keys.iter().enumerate().filter(is_shown));
        for (_, key) in &shown {
            let name = format!("  {}", key.key.as_deref().unwrap_or("(no key)"));
            table.row([name.into()].into_iter().chain(cells(&key.totals)));
        }
        if let more @ 1.. = (row.keys.len() - shown.len()) as u64 {
            table.row([Cell::styled(
                style::FAINT,
                format!("  and {} in --json", counted(more, "more key")),
            )]);
        }
    }
    if table.is_empty() {
        writeln!(out, "No span was counted; `rte list` shows the events and whether they are on.")?;
    } else {
        table.write(out)?;
        write_left_out(out, "span", all, report.spans.len())?;
        writeln!(out)?;
    }
    write_legend(out, report)
}

fn write_legend(out: &mut Output, report: &Report) -> io::Result<()> {
    let refused = [
        (report.refused_spans, "span", "the totals leave out"),
        (report.refused_open_spans, "async span", "`open` may leave out"),
    ];
    for (count, what, effect) in refused.into_iter().filter(|refused| refused.0 > 0) {
        let spans = counted(count, what);
        writeln!(out, "The history had no room for {spans}, which {effect}; {MORE_HISTORY}.")?;
    }
    if report.partial && report.refused_spans == 0 {
        writeln!(out, "The totals leave out the spans whose records the program dropped.")?;
    }
    if report.spans.iter().any(|row| row.totals.count > 0) {
        let others = if report.partial { "" } else { "; the other figures are exact" };
        let accuracy = format!("Percentiles are within 7%{others}.");
        writeln!(out, "{}", out.paint(style::FAINT, accuracy))?;
    }
    Ok(())
}

fn cells(totals: &Totals) -> impl Iterator<Item = Cell> {
    let Totals { total_ns, p50_ns, p99_ns, p999_ns, max_ns, cancelled, .. } = *totals;
    let (has_ended, errors) = (totals.count > 0, totals.failed.saturating_add(totals.panicked));
    let times =
        [total_ns, p50_ns, p99_ns, p999_ns, max_ns].map(|ns| Cell::when(has_ended, duration(ns)));
    let outcomes = [
        Cell::when(errors > 0, Cell::styled(style::BAD, count(errors))),
        Cell::when(cancelled > 0, count(cancelled)),
    ];
    [count(totals.count).into()].into_iter().chain(times).chain(outcomes)
}
