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
    writeln!(out, "wall time    {}", duration(report.wall_time_ns))?;
    let cpu_time = duration(report.cpu_time_ns);
    writeln!(out, "CPU time     {cpu_time} (the sum of the domains' wall times)")?;
    let share = percent(report.gc_time_ns, report.cpu_time_ns);
    writeln!(out, "GC time      {} ({share} of CPU time)", duration(report.gc_time_ns))?;
    writeln!(
        out,
        "collections  {} minor, {} major, {} forced, {}",
        count(report.minor_collections),
        count(report.major_collections),
        count(report.forced_major_collections),
        counted(report.compactions, "compaction")
    )?;
    let Words { allocated_words, minor_words, promoted_words, .. } = report.words;
    let allocated = counted(allocated_words, "word");
    let promoted = percent(promoted_words, minor_words);
    writeln!(out, "allocated    {allocated}; {promoted} of minor-heap words were promoted")?;
    report.peak_rss_bytes.map_or(Ok(()), |peak| writeln!(out, "peak RSS     {}", bytes(peak)))
}

fn pauses(pauses: &PauseRow) -> Table {
    let names = PERCENTILES.map(|percentile| format!(">p{percentile}"));
    let leading = [">pauses", ">mean", ">stddev", ">min"].into_iter();
    let headings: Vec<_> =
        leading.chain(names.iter().map(String::as_str)).chain([">max"]).collect();
    let mut table = Table::new(&headings);
    if pauses.count > 0 {
        let shown = pauses.percentiles.iter().filter(|row| PERCENTILES.contains(&row.percentile));
        let leading = [pauses.mean_ns, pauses.stddev_ns, pauses.min_ns].into_iter();
        let times = leading.chain(shown.map(|row| row.pause_ns)).chain([pauses.max_ns]);
        table.row([count(pauses.count)].into_iter().chain(times.map(duration)).map(Cell::from));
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
