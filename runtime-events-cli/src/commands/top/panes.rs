//! Lays a report out in rows and columns, for both the full-screen view and plain text.

use runtime_events_analysis::explain::phrases::state;
use runtime_events_analysis::profile::ProfileRow;
use runtime_events_analysis::stats::Number;
use runtime_events_analysis::top::{CounterRow, HistogramRow, Report, Series, SpanRow, ThreadRow};

use crate::commands::figures::{error_bound, histogram_name, mean, sample, short_doc, unit_beside};
use crate::term::Escaped;
use crate::term::style::PARTIAL_MARK;
use crate::term::units::{count, counted, duration, percent};

pub const SPANS: usize = 0;
pub const COUNTERS: usize = 1;
pub const FUNCTIONS: usize = 3;
pub const TABLES: usize = 4;
const MAX_FUNCTIONS: usize = 5;
const MAX_IDLE_FUNCTIONS: usize = 1;

pub struct Pane {
    /// The first column holds the names. A narrow screen keeps the columns of lowest `rank`.
    pub columns: &'static [Column],
    pub rows: Vec<Vec<Entry>>,
}

pub struct Column {
    pub heading: &'static str,
    pub rank: u8,
}

/// One cell. Its text is escaped.
pub enum Entry {
    Name(String),
    /// The text to show, and the value to sort by.
    Number(String, f64),
    Errors(u64),
    Series(Series),
    /// The names of a thread's open spans, outermost first.
    Stack(Vec<String>),
    /// A unit or a doc comment.
    Note(String),
    Blank,
}

/// An empty cell that, unlike `Blank`, keeps its column visible. For values that come and go.
const PLACEHOLDER: Entry = Entry::Number(String::new(), f64::NEG_INFINITY);

impl Entry {
    pub fn text(&self) -> String {
        match self {
            Self::Name(text) | Self::Note(text) | Self::Number(text, _) => text.clone(),
            Self::Errors(errors) => count(*errors),
            Self::Stack(names) => names.join(" > "),
            Self::Series(_) | Self::Blank => String::new(),
        }
    }

    /// Whether it is words, which are aligned left and may be cut, and not a figure or a series.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Name(_) | Self::Stack(_) | Self::Note(_))
    }

    pub fn value(&self) -> f64 {
        match self {
            Self::Number(_, value) => *value,
            Self::Errors(errors) => *errors as f64,
            _ => f64::NEG_INFINITY,
        }
    }
}

impl Pane {
    /// The first entry in a column that is not blank, which determines the column's type.
    pub fn first_entry(&self, column: usize) -> Option<&Entry> {
        self.rows.iter().map(|row| &row[column]).find(|entry| !matches!(entry, Entry::Blank))
    }
}

const fn column(heading: &'static str, rank: u8) -> Column {
    Column { heading, rank }
}

const SPAN_COLUMNS: &[Column] = &[
    column("span", 0),
    column("self%", 3),
    column("rate/s", 1),
    column("rate history", 7),
    column("p50", 4),
    column("p99", 2),
    column("p99.9", 10),
    column("max", 6),
    column("p99 history", 5),
    column("open", 8),
    column("errors", 4),
    column("doc", 11),
];
const COUNTER_COLUMNS: &[Column] = &[
    column("counter or event", 0),
    column("rate/s", 1),
    column("rate history", 3),
    column("last", 2),
    column("min", 7),
    column("mean", 6),
    column("p50", 2),
    column("p99", 2),
    column("max", 5),
    column("unit", 2),
    column("within", 3),
    column("mean history", 4),
    column("doc", 8),
];
const THREAD_COLUMNS: &[Column] = &[
    column("thread", 0),
    column("pid", 6),
    column("tid", 5),
    column("records/s", 3),
    column("cpu", 4),
    column("for", 2),
    column("in", 1),
];
const FUNCTION_COLUMNS: &[Column] = &[
    column("sampled span", 0),
    column("time", 2),
    column("of span", 5),
    column("samples", 6),
    column("state", 3),
    column("function", 1),
    column("in", 4),
];

pub fn of(report: &Report) -> [Pane; TABLES] {
    let working = report.spans.iter().filter(|row| !row.idle);
    let all_self_ns = working.map(|row| row.self_ns).fold(0, u64::saturating_add);
    let spans = report.spans.iter().map(|row| span(row, all_self_ns));
    let events = report.events.iter().filter(|row| !row.has_counter);
    let counters = report.counters.iter().chain(events).map(counter);
    let counters = counters.chain(report.histograms.iter().map(histogram));
    let has_several_pids = report.threads.windows(2).any(|pair| pair[0].pid != pair[1].pid);
    let threads = report.threads.iter().map(|row| thread(row, has_several_pids));
    let functions = report
        .profile
        .iter()
        .flat_map(|profile| profile.heaviest(MAX_FUNCTIONS, MAX_IDLE_FUNCTIONS));
    [
        Pane { columns: SPAN_COLUMNS, rows: spans.collect() },
        Pane { columns: COUNTER_COLUMNS, rows: counters.collect() },
        Pane { columns: THREAD_COLUMNS, rows: threads.collect() },
        Pane { columns: FUNCTION_COLUMNS, rows: functions.map(function).collect() },
    ]
}

fn span(row: &SpanRow, all_self_ns: u64) -> Vec<Entry> {
    let errors = row.failed + row.panicked;
    let timed = |ns| when(row.count > 0, time(ns));
    let share = Entry::Number(percent(row.self_ns, all_self_ns), row.self_ns as f64);
    vec![
        name(&row.name),
        // The screen sorts by this column unless the user picks another.
        if row.idle { Entry::Number("idle".into(), -1.0) } else { when(row.count > 0, share) },
        rate(row.rate),
        series(&row.rates),
        timed(row.p50_ns),
        timed(row.p99_ns),
        timed(row.p999_ns),
        timed(row.max_ns),
        series(&row.p99s),
        if row.open > 0 { number(Number::Int(row.open.into())) } else { PLACEHOLDER },
        when(errors > 0, Entry::Errors(errors)),
        note(&short_doc(row.doc.as_deref())),
    ]
}

fn counter(row: &CounterRow) -> Vec<Entry> {
    let [last, min, mean, max] = match row.values {
        Some(values) => {
            let mean = mean_of(values.sum, values.count);
            [number(values.last), number(values.min), mean, number(values.max)]
        }
        None => [const { Entry::Blank }; 4],
    };
    let unit = row.unit.as_deref();
    vec![
        name(&row.name),
        rate(row.rate),
        series(&row.rates),
        last,
        min,
        mean,
        Entry::Blank,
        Entry::Blank,
        max,
        note(row.values.map_or(unit.unwrap_or_default(), |values| unit_beside(values.last, unit))),
        Entry::Blank,
        series(&row.means),
        note(&short_doc(row.doc.as_deref())),
    ]
}

/// Follows the columns of a counter. The event's own row has the doc comment.
fn histogram(row: &HistogramRow) -> Vec<Entry> {
    let samples = &row.samples;
    let figure = |value: u64| number(sample(samples, value));
    let mark = if samples.partial { PARTIAL_MARK } else { "" };
    vec![
        name(&format!("{} (samples){mark}", histogram_name(samples))),
        rate(row.rate),
        series(&row.rates),
        Entry::Blank,
        figure(samples.min),
        mean_of(sample(samples, samples.sum), samples.count),
        figure(samples.p50),
        figure(samples.p99),
        figure(samples.max),
        note(unit_beside(sample(samples, samples.max), samples.unit.as_deref())),
        Entry::Number(error_bound(samples), samples.relative_error),
        series(&row.means),
        Entry::Blank,
    ]
}

fn thread(row: &ThreadRow, with_pid: bool) -> Vec<Entry> {
    let id = |id: u32| Entry::Number(id.to_string(), id.into());
    let names: Vec<_> = row.spans.iter().map(|span| Escaped(&span.name).to_string()).collect();
    vec![
        name(&row.name),
        when(with_pid, id(row.pid)),
        id(row.tid),
        rate(row.rate),
        row.cpu.map_or(PLACEHOLDER, |cpu| Entry::Number(format!("{:.0}%", cpu * 100.0), cpu)),
        row.spans.last().map_or(PLACEHOLDER, |innermost| time(innermost.age_ns)),
        Entry::Stack(names),
    ]
}

fn function(row: &ProfileRow) -> Vec<Entry> {
    let hotspot = &row.hotspot;
    // The screen sorts by time, and threads that may be idle come last.
    let rank = if row.may_be_idle { -1.0 } else { hotspot.ns as f64 };
    vec![
        name(row.span_label()),
        Entry::Number(duration(hotspot.ns), rank),
        Entry::Number(format!("{:.0}%", hotspot.share * 100.0), hotspot.share),
        number(Number::Int(hotspot.samples.into())),
        note(state(hotspot.state)),
        name(&hotspot.function_label()),
        note(&hotspot.callee_label()),
    ]
}

fn when(is_shown: bool, entry: Entry) -> Entry {
    if is_shown { entry } else { Entry::Blank }
}

fn name(text: &str) -> Entry {
    Entry::Name(Escaped(text).to_string())
}

fn time(ns: u64) -> Entry {
    Entry::Number(duration(ns), ns as f64)
}

fn number(value: Number) -> Entry {
    Entry::Number(value.to_string(), value.as_f64())
}

fn mean_of(sum: Number, count: u64) -> Entry {
    Entry::Number(mean(sum, count), sum.as_f64() / count as f64)
}

fn note(text: &str) -> Entry {
    when(!text.is_empty(), Entry::Note(Escaped(text).to_string()))
}

fn series(series: &Series) -> Entry {
    when(!series.is_empty(), Entry::Series(series.clone()))
}

fn rate(rate: f64) -> Entry {
    Entry::Number(rate_text(rate), rate)
}

/// `0`, `0.25`, `12.5`, `1,234`, `56.7k`, `8.90M`.
pub fn rate_text(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        ..9.995 => format!("{rate:.2}"),
        ..99.95 => format!("{rate:.1}"),
        ..9_999.5 => count(rate.round() as i64),
        ..999_950.0 => format!("{:.1}k", rate / 1e3),
        _ => format!("{:.2}M", rate / 1e6),
    }
}

/// `12:00:00.250 UTC`, or `None` if the input has no UTC timestamps.
pub fn clock(report: &Report) -> Option<String> {
    let time = crate::term::units::utc(report.utc_ns?);
    Some(format!("{} UTC", time.split_once('T')?.1.get(..12)?))
}

/// `lost 12 records, dropped 1 record`, or `None` if there was no loss.
pub fn loss(lost: u64, lost_words: u64, dropped: u64) -> Option<String> {
    let amounts =
        [("lost", lost, "record"), ("lost", lost_words, "word"), ("dropped", dropped, "record")];
    let parts = amounts.iter().filter(|(_, amount, _)| *amount > 0);
    let parts: Vec<_> =
        parts.map(|(verb, amount, unit)| format!("{verb} {}", counted(*amount, unit))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
