//! `rte stats --lifetime`

use std::io::{self, Write};
use std::process::ExitCode;

use runtime_events_analysis::lifetime::{Figures, Report};
use runtime_events_analysis::{Analysis, Lifetime};

use crate::commands::report_args::ReportArgs;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::term::units::{count, counted, duration, utc};
use crate::term::{Cell, Escaped, Output, Table, notice, processes_title, style};

/// The text shows this many keys of a span.
const MAX_KEYS: usize = 20;
const NO_HISTORY: &str = "it is turned off or found no room, the program is OCaml or was built with \
                          an earlier release, or this is a recording that has only part of a run";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    let mut input = Input::open(args.input)?.ignoring_loss();
    let out = args.output.open(&mut input)?;
    let mut lifetime = Lifetime::new();
    input.read(&mut lifetime)?;
    let report = lifetime.finish(input.reader());
    if !report.without_history.is_empty() {
        let problem =
            format!("{} has no history: {NO_HISTORY}", processes_title(&report.without_history));
        if report.processes.is_empty() {
            return input
                .fail(Failure::new(format_args!("{problem}; `rte stats` reads the records")));
        }
        notice::warning(problem);
    }
    args.output.print(out, &report, write)?;
    input.finish()
}

fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    if report.processes.is_empty() {
        return Ok(());
    }
    write!(out, "{}: ", out.paint(style::HEADING, Escaped(processes_title(&report.processes))))?;
    let from = report.from_utc_ns.map_or("the start".into(), |ns| format!("{} UTC", utc(ns)));
    let length = report
        .from_utc_ns
        .zip(report.to_utc_ns)
        .map(|(from_ns, to_ns)| to_ns.saturating_sub(from_ns));
    let length = length.map(|ns| format!(", covering {}", duration(ns))).unwrap_or_default();
    writeln!(out, "every span since {from}{length}\n")?;

    let figures = [">count", ">total", ">p50", ">p99", ">p99.9", ">max", ">errors", ">cancelled"];
    let mut table = Table::new(&[&["span"], &figures[..], &[">open"]].concat());
    for row in &report.spans {
        let open = Cell::when(row.unfinished > 0, count(row.unfinished));
        table.row(
            [Cell::styled(style::NAME, &row.name)].into_iter().chain(cells(&row.all)).chain([open]),
        );
        for key in row.keys.iter().take(MAX_KEYS) {
            let name = format!("  {}", key.key.as_deref().unwrap_or("(no key)"));
            table.row([name.into()].into_iter().chain(cells(&key.figures)));
        }
        if let more @ 1.. = row.keys.len().saturating_sub(MAX_KEYS) as u64 {
            table.row([Cell::styled(
                style::FAINT,
                format!("  and {} in --json", counted(more, "more key")),
            )]);
        }
    }
    if table.is_empty() {
        return writeln!(
            out,
            "No span has ended; `rte list` shows the events and whether they are on."
        );
    }
    table.write(out)?;
    writeln!(
        out,
        "\n{}",
        out.paint(style::FAINT, "Percentiles are within 7%; the other figures are exact.")
    )?;
    if report.uncounted > 0 {
        let spans = counted(report.uncounted, "span");
        writeln!(
            out,
            "They leave out {spans} that found no room; raise RUNTIME_EVENTS_HISTORY_SIZE."
        )?;
    } else if report.partial {
        writeln!(out, "They leave out the spans whose records the program dropped.")?;
    }
    Ok(())
}

fn cells(figures: &Figures) -> impl Iterator<Item = Cell> {
    let Figures { total_ns, p50_ns, p99_ns, p999_ns, max_ns, cancelled, .. } = *figures;
    let (has_ended, errors) = (figures.count > 0, figures.failed.saturating_add(figures.panicked));
    let times =
        [total_ns, p50_ns, p99_ns, p999_ns, max_ns].map(|ns| Cell::when(has_ended, duration(ns)));
    let outcomes = [
        Cell::when(errors > 0, Cell::styled(style::BAD, count(errors))),
        Cell::when(cancelled > 0, count(cancelled)),
    ];
    [count(figures.count).into()].into_iter().chain(times).chain(outcomes)
}
