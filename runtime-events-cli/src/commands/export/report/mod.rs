//! The HTML report: one pass of every analysis, cut to a size that can be attached to a ticket.

mod about;
mod crashes;
mod figures;
mod findings;
mod flame;
mod hangs;
mod trees;

use runtime_events_analysis::call_tree::{CallTree, Time};
use runtime_events_analysis::overview::{Overview, bucket_edges_ns};
use serde::Serialize;

use super::profile::{self, Request};
use super::sampled::Sampled;
use crate::export::html::data::{About, Report};
use crate::export::html::{self, json};
use crate::failure::Result;
use crate::input::Input;
use crate::term::{Output, notice};

/// The most that the data may take. The trees get what the other parts leave.
const MAX_BYTES: usize = 7_000_000;
/// For what is added after the trees: what is said about them, and where findings are in them.
const RESERVED_BYTES: usize = 50_000;

/// The bytes that a part of the data may still take.
struct Room(usize);

impl Room {
    /// Takes the room for `value`, if there is enough.
    fn takes(&mut self, value: &impl Serialize) -> bool {
        self.0.checked_sub(json::size(value)).map(|left| self.0 = left).is_some()
    }
}

pub fn write(input: &mut Input, request: Request, out: &mut Output) -> Result {
    let window = input.window()?.cloned();
    let mut flame_window = window.clone().unwrap_or_default();
    let mut call_tree = CallTree::new(&mut flame_window, request.includes_idle);
    let mut overview = Overview::new(window);
    if !input.is_live() && !input.reader().processes().iter().any(crashes::may_have_crashed) {
        overview.skip_last_records();
    }
    input.read(overview.sink(&mut call_tree))?;
    let reports = overview.finish(input.reader());

    let mut left_out = Vec::from_iter(input.describe_redaction());
    let (findings, spots) = findings::all(&reports, input, &mut left_out);
    let (stats, axis) = (&reports.stats, &reports.plots.axis);
    let longest_ns = stats.spans.iter().map(|row| row.max_ns).max().unwrap_or(0);
    let mut report = Report {
        version: env!("CARGO_PKG_VERSION"),
        processes: about::processes(input.reader(), &mut left_out),
        start_utc_ms: axis.start_utc_ns().map(|ns| (ns / 1000) as f64 / 1000.0),
        duration_ns: axis.duration_ns(),
        column_edges_ns: axis.column_edges_ns(),
        enlarged_from_ns: axis.enlarged_from_ns(),
        bucket_edges_ns: bucket_edges_ns(longest_ns),
        records: stats.records,
        lost: stats.lost.saturating_add(stats.lost_words),
        gaps: reports.plots.gaps.clone(),
        about: About::default(),
        findings,
        more_findings: reports.explain.more_findings,
        spans: figures::spans(&reports, &mut left_out),
        trees: Vec::new(),
        trees_read: reports.forest.read,
        counters: figures::counters(&reports, &mut left_out),
        events: figures::events(stats, &mut left_out),
        flame: flame::nodes(call_tree.take_flame_graph(request.time), &mut left_out),
        gc: figures::gc(&reports),
    };
    let notes = profile::notes(&call_tree, &Sampled::of(input), request);
    left_out.extend(notes.iter().map(|note| format!("Flame graph: {note}")));
    if request.time != Time::Wall {
        left_out.push("The flame graph has only the sampled time that `--time` selected".into());
    }

    let room = Room(MAX_BYTES.saturating_sub(RESERVED_BYTES + json::size(&report)));
    let on_trees = trees::add(&mut report, (&reports, &spots), input.reader(), room);
    report.about = about::about(input, &report, [on_trees, left_out].concat());
    if let Some(reason) = report.about.empty.first() {
        notice::warning(format_args!("the report is empty. {reason}"));
    }
    Ok(html::write(out, &report)?)
}
