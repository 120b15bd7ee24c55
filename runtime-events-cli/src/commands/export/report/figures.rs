//! The tables of `rte stats` and `rte gc-stats`, each row with its chart while there is room.

use std::cmp::Reverse;

use runtime_events_analysis::explain::phrases::thread;
use runtime_events_analysis::overview::{Point, Reports};
use runtime_events_analysis::stats::{CounterRow, HistogramRow, Report};

use super::Room;
use crate::commands::figures::{error_bound, histogram_name, mean, sample};
use crate::commands::gc_stats;
use crate::export::html::data::{Counter, EventRow, Field, Gc, Line, Pause, SpanRow};
use crate::term::units::{count, counted};

const SPANS_BYTES: usize = 700_000;
const HEAT_BYTES: usize = 800_000;
const COUNTERS_BYTES: usize = 200_000;
const POINTS_BYTES: usize = 400_000;
const EVENTS_BYTES: usize = 100_000;

/// Says that a table lacks its last rows, if it does.
fn note_cut(all: usize, shown: usize, what: &str, left_out: &mut Vec<String>) {
    if shown < all {
        let (all, shown) = (count(all as u64), count(shown as u64));
        left_out.push(format!("Only {shown} of the {all} {what} are listed; `rte stats` has all"));
    }
}

fn note_charts(lacking: usize, noun: &str, chart: &str, left_out: &mut Vec<String>) {
    if lacking > 0 {
        let rows = counted(lacking as u64, noun);
        left_out
            .push(format!("There was no room for the {chart} of {rows}; `--filter` selects some"));
    }
}

pub fn spans(reports: &Reports, left_out: &mut Vec<String>) -> Vec<SpanRow> {
    let Reports { stats, plots, forest, .. } = reports;
    let mut rows = Vec::from_iter(stats.spans.iter().map(|row| SpanRow {
        name: row.name.clone(),
        count: row.count,
        total_ns: row.total_ns,
        self_ns: row.self_ns,
        min_ns: row.min_ns,
        p50_ns: row.p50_ns,
        p99_ns: row.p99_ns,
        p999_ns: row.p999_ns,
        max_ns: row.max_ns,
        busy_ns: row.busy_ns,
        allocated_bytes: row.allocated_bytes,
        failed: row.failed,
        cancelled: row.cancelled,
        panicked: row.panicked,
        unfinished: row.unfinished,
        idle: row.idle,
        partial: row.partial,
        doc: row.doc.clone(),
        is_root: 2 * forest.tops_named(&row.name) > row.count + row.unfinished,
        distribution: plots.distribution(&row.name, row.count),
        heat: None,
    }));
    let mut room = Room(SPANS_BYTES);
    rows.truncate(rows.iter().take_while(|row| room.takes(row)).count());
    note_cut(stats.spans.len(), rows.len(), "span names, those with the most self time,", left_out);

    // The page opens on the heat of requests, which may have little time of their own.
    let (mut by_need, mut room) = (Vec::from_iter(&mut rows), Room(HEAT_BYTES));
    by_need.sort_by_key(|row| (row.idle, Reverse(row.is_root.then_some(row.total_ns))));
    for row in by_need {
        row.heat = plots.heat(&row.name, row.count).filter(|heat| room.takes(&("heat", heat)));
    }
    note_charts(
        rows.iter().filter(|row| row.heat.is_none()).count(),
        "span",
        "heat maps",
        left_out,
    );
    rows
}

fn figures<const N: usize>(named: [(&str, String); N]) -> Vec<Field> {
    let known = named.into_iter().filter(|(_, figure)| !figure.is_empty());
    known.map(|(name, figure)| (name.into(), figure)).collect()
}

fn counter(row: &CounterRow) -> Counter {
    let sum = if row.sum.as_f64().is_finite() { row.sum.to_string() } else { "overflow".into() };
    let figures = figures([
        ("count", count(row.count)),
        ("min", row.min.to_string()),
        ("mean", mean(row.sum, row.count)),
        ("max", row.max.to_string()),
        ("last", row.last.to_string()),
        ("sum", sum),
    ]);
    let (name, unit, doc) = (row.name.clone(), row.unit.clone(), row.doc.clone());
    Counter { name, unit, doc, figures, lines: Vec::new() }
}

fn histogram(row: &HistogramRow) -> Counter {
    let text = |value: u64| sample(row, value).to_string();
    let figures = figures([
        ("samples", count(row.count)),
        ("min", text(row.min)),
        ("mean", mean(sample(row, row.sum), row.count)),
        ("p50", text(row.p50)),
        ("p90", text(row.p90)),
        ("p99", text(row.p99)),
        ("p99.9", text(row.p999)),
        ("max", text(row.max)),
        ("within", error_bound(row)),
    ]);
    let (name, unit, doc) = (histogram_name(row), row.unit.clone(), row.doc.clone());
    Counter { name, unit, doc, figures, lines: Vec::new() }
}

/// A mean needs no more digits than a chart can show.
fn numbers((column, Point { min, mean, max, .. }): (usize, Point)) -> [f64; 4] {
    let rounded = format!("{mean:.5e}").parse().unwrap_or(mean);
    [column as f64, min, rounded.clamp(min, max), max]
}

pub fn counters(reports: &Reports, left_out: &mut Vec<String>) -> Vec<Counter> {
    let Reports { stats, plots, .. } = reports;
    let all = stats.counters.iter().map(counter).chain(stats.histograms.iter().map(histogram));
    let mut room = Room(COUNTERS_BYTES);
    let mut rows = Vec::from_iter(all.take_while(|row| room.takes(row)));
    note_cut(stats.counters.len() + stats.histograms.len(), rows.len(), "counters", left_out);

    let (mut room, mut lacking) = (Room(POINTS_BYTES), 0);
    for (shown, row) in rows.iter_mut().zip(&stats.counters) {
        let lines = plots.of_counter(&row.name, row.count).map(|lines| {
            Vec::from_iter(lines.map(|(process, points)| Line {
                process,
                points: points.flat_map(numbers).collect(),
            }))
        });
        match lines.filter(|lines| room.takes(&("lines", lines))) {
            Some(lines) => shown.lines = lines,
            None => lacking += 1,
        }
    }
    note_charts(lacking, "counter", "charts", left_out);
    rows
}

pub fn events(stats: &Report, left_out: &mut Vec<String>) -> Vec<EventRow> {
    let all = stats.events.iter();
    let all =
        all.map(|row| EventRow { name: row.name.clone(), count: row.count, doc: row.doc.clone() });
    let mut room = Room(EVENTS_BYTES);
    let rows = Vec::from_iter(all.take_while(|row| room.takes(row)));
    note_cut(stats.events.len(), rows.len(), "events", left_out);
    rows
}

pub fn gc(Reports { gc, plots, .. }: &Reports) -> Option<Gc> {
    let longest = plots.longest_pauses.iter().map(|pause| Pause {
        phase: pause.phase.name().into(),
        thread: thread(Some(&pause.thread.name), pause.thread.tid),
        begin_ns: plots.axis.since_start(pause.thread.process, pause.begin_ns),
        duration_ns: pause.duration_ns,
    });
    let totals = gc_stats::summary(gc).into_iter().map(|(name, text)| (name.into(), text));
    (!gc.domains.is_empty()).then(|| Gc {
        figures: totals.chain(gc_stats::pause_figures(&gc.pauses)).collect(),
        distribution: plots.pause_distribution.clone(),
        heat: plots.pause_heat.clone(),
        longest: longest.collect(),
    })
}
