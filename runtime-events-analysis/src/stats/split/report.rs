//! The keys that `--by` and `--tree` add to `rte stats --json`.

use std::cmp::Reverse;
use std::mem;

use serde::Serialize;

use super::Split;
use super::durations::Tally;
use super::paths::{Paths, ROOT, Step, UNKNOWN};
use super::values::{Row, RowValues};
use crate::records::{is_default, is_idle};
use crate::stats::SpanRow;

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<ByField>,
    /// Each path before those inside it, and siblings with the most time first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<PathRow>>,
}

/// Has only the rows of which some instance has a value. With a tree, the paths have the spans'.
#[derive(Serialize)]
pub struct ByField {
    pub field: String,
    pub max_values: usize,
    pub spans: Vec<Divided>,
    pub events: Vec<Divided>,
}

#[derive(Serialize)]
pub struct Divided {
    pub name: String,
    pub values: Vec<ValueRow>,
}

/// What a row stands for, if not for one value or span.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    /// The values or the paths past the limit.
    Other,
    /// The instances without the field.
    None,
    /// The instances whose value or callers were in records that were lost.
    Unknown,
}

#[derive(Serialize)]
pub struct ValueRow {
    pub value: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rest: Option<Rest>,
    /// Some instances with this value may be in the row [`Rest::Other`].
    #[serde(skip_serializing_if = "is_default")]
    pub at_least: bool,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct PathRow {
    pub name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rest: Option<Rest>,
    pub depth: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub idle: bool,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<ValueRow>,
    /// Its place among all paths by time. A path ranks before those inside it.
    #[serde(skip)]
    pub rank: usize,
}

/// As in [`SpanRow`]. An event has only a count.
#[derive(Default, Serialize)]
pub struct Figures {
    pub count: u64,
    #[serde(flatten)]
    pub times: Option<Times>,
    #[serde(skip_serializing_if = "is_default")]
    pub busy_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub allocated_bytes: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub panicked: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Times {
    pub total_ns: u64,
    pub self_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

impl Figures {
    fn of(mut tally: Tally, is_span: bool, has_gaps: bool) -> Self {
        let Tally { count, self_ns, max_ns, busy_ns, allocated_bytes, .. } = tally;
        let Tally { failed, cancelled, panicked, unfinished, .. } = tally;
        let [p50_ns, p99_ns, p999_ns] =
            tally.durations.quantiles([0.5, 0.99, 0.999]).map(|ns| ns.min(max_ns));
        let total_ns = tally.total_ns.try_into().unwrap_or(u64::MAX);
        let times = is_span.then_some(Times { total_ns, self_ns, p50_ns, p99_ns, p999_ns, max_ns });
        let partial = tally.partial || has_gaps;
        Self {
            count,
            times,
            busy_ns,
            allocated_bytes,
            failed,
            cancelled,
            panicked,
            unfinished,
            partial,
        }
    }

    fn total_ns(&self) -> u64 {
        self.times.map_or(0, |times| times.total_ns)
    }
}

impl From<&SpanRow> for Figures {
    fn from(row: &SpanRow) -> Self {
        let SpanRow { total_ns, self_ns, p50_ns, p99_ns, p999_ns, max_ns, .. } = *row;
        let SpanRow { count, busy_ns, allocated_bytes, failed, cancelled, panicked, .. } = *row;
        let SpanRow { unfinished, partial, .. } = *row;
        let times = Some(Times { total_ns, self_ns, p50_ns, p99_ns, p999_ns, max_ns });
        Self {
            count,
            times,
            busy_ns,
            allocated_bytes,
            failed,
            cancelled,
            panicked,
            unfinished,
            partial,
        }
    }
}

impl Split {
    /// With `has_gaps`, records were lost while reading, and every row is partial.
    pub fn finish(mut self, max_values: usize, has_gaps: bool) -> Report {
        self.family.take_all().for_each(|open| self.release(&open));
        let (mut spans, mut events, mut by_node) = (Vec::new(), Vec::new(), Vec::new());
        for (row, all) in mem::take(&mut self.values.rows) {
            let (list, name) = match row {
                Row::Span(node) if self.paths.is_some() => {
                    by_node.push((node, all));
                    continue;
                }
                Row::Span(key) => (&mut spans, self.spans.get(key).map(|row| row.label().into())),
                Row::Event(key) => (&mut events, self.event_names.get(key).cloned()),
            };
            let values = value_rows(all, max_values, matches!(row, Row::Span(_)), has_gaps);
            list.extend(name.filter(|_| !values.is_empty()).map(|name| Divided { name, values }));
        }
        [&mut spans, &mut events]
            .into_iter()
            .for_each(|list| list.sort_by(|a, b| a.name.cmp(&b.name)));
        Report {
            by: self.field.map(|by| ByField { field: by.name().into(), max_values, spans, events }),
            tree: self.paths.map(|paths| tree(&paths, by_node, max_values, has_gaps)),
        }
    }
}

fn value_rows(mut all: RowValues, max: usize, is_span: bool, has_gaps: bool) -> Vec<ValueRow> {
    if all.tracked.is_empty() {
        return Vec::new();
    }
    all.keep(max);
    let row = |value, rest, at_least, tally| {
        let figures = Figures::of(tally, is_span, has_gaps);
        (figures.count + figures.unfinished > 0 || figures.total_ns() > 0).then_some(ValueRow {
            value,
            rest,
            at_least,
            figures,
        })
    };
    let mut rows = Vec::from_iter(all.tracked.into_values().filter_map(|tracked| {
        row(Some(tracked.value.to_string()), None, tracked.is_incomplete, tracked.tally)
    }));
    let size = |row: &ValueRow| Reverse((row.figures.total_ns(), row.figures.count));
    rows.sort_by(|a, b| (size(a), &a.value).cmp(&(size(b), &b.value)));
    let rest = [(Rest::Other, all.other), (Rest::None, all.absent), (Rest::Unknown, all.unknown)];
    rows.extend(rest.into_iter().filter_map(|(rest, tally)| row(None, Some(rest), false, tally)));
    rows
}

fn tree(
    paths: &Paths,
    by_node: Vec<(usize, RowValues)>,
    max: usize,
    has_gaps: bool,
) -> Vec<PathRow> {
    let mut rows = Vec::from_iter(paths.nodes.iter().map(|node| {
        let (name, rest, idle) = match &node.step {
            Step::Span(event) => (Some(event.label().into()), None, is_idle(event)),
            Step::Rest => (None, Some(Rest::Other), false),
            Step::Start => (None, Some(Rest::Unknown), false),
        };
        let figures = Figures { times: Some(Times::default()), ..Figures::default() };
        PathRow { name, rest, depth: 0, idle, figures, values: Vec::new(), rank: 0 }
    }));
    for (node, all) in by_node {
        let (mut sum, tracked) = (Tally::default(), all.tracked.values());
        let parts = tracked.map(|tracked| &tracked.tally);
        parts.chain([&all.other, &all.absent, &all.unknown]).for_each(|part| sum.merge(part));
        rows[node].figures = Figures::of(sum, true, has_gaps);
        rows[node].values = value_rows(all, max, true, has_gaps);
    }

    // A path weighs as much as the heaviest inside it, since it may be unfinished, or only spawn.
    let mut weights = Vec::from_iter(rows.iter().map(|PathRow { figures, idle, .. }| {
        (figures.count + figures.unfinished > 0).then_some((!idle, figures.total_ns()))
    }));
    for node in (UNKNOWN..rows.len()).rev() {
        let parent = paths.nodes[node].parent;
        weights[parent] = weights[parent].max(weights[node]);
    }
    let mut ranked = Vec::from_iter((UNKNOWN..rows.len()).filter(|&node| weights[node].is_some()));
    ranked.sort_by_key(|&node| Reverse(weights[node]));
    let mut children = vec![Vec::new(); rows.len()];
    for (rank, node) in ranked.into_iter().enumerate() {
        rows[node].rank = rank;
        children[paths.nodes[node].parent].push(node);
    }

    let mut rows = Vec::from_iter(rows.into_iter().map(Some));
    let (mut ordered, mut next) = (Vec::new(), Vec::new());
    next.extend(children[ROOT].iter().rev().map(|&node| (node, 0)));
    while let Some((node, depth)) = next.pop() {
        ordered.extend(rows[node].take().map(|row| PathRow { depth, ..row }));
        next.extend(children[node].iter().rev().map(|&child| (child, depth + 1)));
    }
    ordered
}
