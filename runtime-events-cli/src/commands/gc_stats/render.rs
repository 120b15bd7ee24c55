//! The report of `rte gc-stats`, as tables.

use std::io::{self, Write};

use runtime_events_analysis::gc::{DomainRow, PauseRow, Report, Words};

use crate::term::style::PARTIAL_MARK;
use crate::term::units::{bytes, count, counted, duration, percent};
use crate::term::{Cell, Escaped, Output, Table, processes_title, style};

/// The percentiles in the table. `--json` reports more.
const PERCENTILES: [f64; 5] = [50.0, 75.0, 90.0, 99.0, 99.9];

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    if report.domains.is_empty() {
        return Ok(());
    }
    write_summary(out, report)?;
    for table in [pauses(&report.pauses), domains(report)].iter().filter(|table| !table.is_empty())
    {
        writeln!(out)?;
        table.write(out)?;
    }
    if report.partial {
        let mark = out.paint(style::WARNING, PARTIAL_MARK);
        let cause = "records were lost or recording was paused";
        writeln!(out, "\n{mark} Partial: {cause}, so the counts are too low.")?;
    }
    Ok(())
}

fn write_summary(out: &mut Output, report: &Report) -> io::Result<()> {
    let (title, domains) =
        (processes_title(&report.processes), counted(report.domains.len() as u64, "domain"));
    let mark = out.paint(style::WARNING, if report.partial { " (partial)" } else { "" });
    writeln!(out, "{}: {domains}{mark}\n", out.paint(style::HEADING, Escaped(title)))?;
    summary(report).iter().try_for_each(|(name, text)| writeln!(out, "{name:<13}{text}"))
}

/// The totals, each with its name.
pub fn summary(report: &Report) -> Vec<(&'static str, String)> {
    let [wall_time, cpu_time, gc_time] =
        [report.wall_time_ns, report.cpu_time_ns, report.gc_time_ns].map(duration);
    let share = percent(report.gc_time_ns, report.cpu_time_ns);
    let collections = format!(
        "{} minor, {} major, {} forced, {}",
        count(report.minor_collections),
        count(report.major_collections),
        count(report.forced_major_collections),
        counted(report.compactions, "compaction")
    );
    let Words { allocated_words, minor_words, promoted_words, .. } = report.words;
    let allocated = counted(allocated_words, "word");
    let promoted = percent(promoted_words, minor_words);
    let mut lines = vec![
        ("wall time", wall_time),
        ("CPU time", format!("{cpu_time} (the sum of the domains' wall times)")),
        ("GC time", format!("{gc_time} ({share} of CPU time)")),
        ("collections", collections),
        ("allocated", format!("{allocated}; {promoted} of minor-heap words were promoted")),
    ];
    lines.extend(report.peak_rss_bytes.map(|peak| ("peak RSS", bytes(peak))));
    lines
}

/// The figures of the pauses, each with its name. None if there was no pause.
pub fn pause_figures(pauses: &PauseRow) -> Vec<(String, String)> {
    let shown = pauses.percentiles.iter().filter(|row| PERCENTILES.contains(&row.percentile));
    let leading = [("mean", pauses.mean_ns), ("stddev", pauses.stddev_ns), ("min", pauses.min_ns)];
    let times = (leading.map(|(name, ns)| (name.into(), ns)).into_iter())
        .chain(shown.map(|row| (format!("p{}", row.percentile), row.pause_ns)))
        .chain([("max".into(), pauses.max_ns)]);
    let number = [("pauses".into(), count(pauses.count))].into_iter();
    let figures = number.chain(times.map(|(name, ns)| (name, duration(ns))));
    figures.filter(|_| pauses.count > 0).collect()
}

fn pauses(pauses: &PauseRow) -> Table {
    let (names, figures): (Vec<_>, Vec<_>) = pause_figures(pauses).into_iter().unzip();
    let headings = Vec::from_iter(names.iter().map(|name| format!(">{name}")));
    let mut table = Table::new(&Vec::from_iter(headings.iter().map(String::as_str)));
    if !figures.is_empty() {
        table.row(figures.into_iter().map(Cell::from));
    }
    table
}

fn domains(report: &Report) -> Table {
    let times = [">pid", ">domain", ">wall", ">GC", ">GC%"];
    let words = [">allocated", ">minor", ">major", ">promoted", ""];
    let mut table = Table::new(&[times, words].concat());
    let mut row = |names: [Cell; 2], wall_ns, gc_ns, words: &Words, partial| {
        let values = [
            duration(wall_ns),
            duration(gc_ns),
            percent(gc_ns, wall_ns),
            count(words.allocated_words),
            count(words.minor_words),
            count(words.major_words),
            count(words.promoted_words),
        ];
        let mark = Cell::when(partial, Cell::styled(style::WARNING, PARTIAL_MARK));
        table.row(names.into_iter().chain(values.map(Cell::from)).chain([mark]));
    };
    for DomainRow { pid, domain, wall_time_ns, gc_time_ns, words, partial, .. } in &report.domains {
        let names =
            [Cell::when(report.processes.len() > 1, pid), Cell::styled(style::NAME, domain)];
        row(names, *wall_time_ns, *gc_time_ns, words, *partial);
    }
    if report.domains.len() > 1 {
        let names = [Cell::default(), Cell::styled(style::NAME, "all")];
        row(names, report.cpu_time_ns, report.gc_time_ns, &report.words, report.partial);
    }
    table
}
