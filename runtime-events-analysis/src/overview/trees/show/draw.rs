//! Decodes a tree into the rows of a waterfall. They serialize as `Tree` and `Row` of the page.

use std::borrow::Cow;
use std::rc::Rc;

use runtime_events::Value;
use serde::Serialize;

use super::find::{Blame, MAX_SERVICES, Spot};
use super::waits::{self, Sharers};
use super::{Forest, Worth};
use crate::explain::{WaitNames, phrases};
use crate::overview::Axis;
use crate::overview::trees::node::{Mark, Node, Pool};
use crate::records::is_default;
use crate::spans::{Outcome, named_fields};

/// Past this many rows, calls are not followed into other services.
const MAX_ROWS: usize = 4096;

/// How much of a tree to draw.
#[derive(Clone, Copy)]
pub struct Detail {
    /// About how many rows. With 0, only the first is drawn.
    pub rows: usize,
    pub fields: usize,
    /// For each field's value.
    pub characters: usize,
}

#[derive(Serialize)]
pub struct Tree {
    pub process: usize,
    pub thread: String,
    pub begin_ns: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub incident: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub typical: Option<usize>,
    pub rows: Vec<Row>,
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: u64,
    /// Whether calls were merged or left out, other than by the history.
    #[serde(skip)]
    pub is_shrunk: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    #[default]
    Span,
    Event,
    Wait,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(skip_serializing_if = "is_default")]
    kind: RowKind,
    #[serde(skip_serializing_if = "is_default")]
    depth: u32,
    name: String,
    #[serde(skip_serializing_if = "is_default")]
    start_ns: i64,
    #[serde(skip_serializing_if = "is_default")]
    duration_ns: u64,
    #[serde(skip_serializing_if = "is_default")]
    fields: Vec<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    calls: u64,
    #[serde(skip_serializing_if = "is_default")]
    polls: Vec<i64>,
    #[serde(skip_serializing_if = "is_default")]
    place: Option<String>,
    /// The id of the span, or of the span that the row is directly in.
    #[serde(skip)]
    span: u64,
}

/// Each field's name and its value as text.
pub fn fields_of(payloads: &[Value], detail: Detail) -> Vec<(String, String)> {
    let text = |value: &Value| {
        let mut text = value.as_str().map_or_else(|| value.to_string(), String::from);
        if let Some((end, _)) = text.char_indices().nth(detail.characters) {
            text.replace_range(end.., "…");
        }
        text
    };
    let mut all = named_fields(payloads);
    let shown = all.by_ref().take(detail.fields).map(|(name, value)| (name.into(), text(value)));
    let mut fields = Vec::from_iter(shown);
    if let more @ 1.. = all.count() {
        fields.push(("…".into(), format!("{more} more")));
    }
    fields
}

impl Tree {
    /// The rows of a spot's span and of its culprit. The tree must have been drawn with that spot.
    pub fn rows_of(&self, spot: &Spot) -> (Option<usize>, Option<usize>) {
        let numbered = || self.rows.iter().enumerate();
        let of_span = |id: &u64| self.rows.iter().position(|row| row.span == *id);
        let Some(span) = spot.path.iter().rev().find_map(of_span) else { return (None, None) };
        let (own, parent) = (&self.rows[span], spot.path.iter().rev().nth(1));
        let waits = numbered().filter(|(_, row)| row.kind == RowKind::Wait && row.span == own.span);
        let culprit = match spot.blame {
            Blame::Span => None,
            Blame::LongestWait => waits.max_by_key(|(_, row)| row.duration_ns),
            Blame::LastWait => waits.into_iter().find(|(_, row)| row.outcome.is_some()),
            Blame::Calls => numbered().find(|(_, row)| {
                row.calls > 0 && Some(&row.span) == parent && row.name == own.name
            }),
        };
        (of_span(&spot.path[spot.instance]), Some(culprit.map_or(span, |(index, _)| index)))
    }
}

pub struct Drawer<'a> {
    forest: &'a Forest,
    axis: &'a Axis,
    names: WaitNames<'a>,
}

/// One tree while it is drawn.
struct Canvas<'a> {
    rows: Vec<Row>,
    detail: Detail,
    wanted: &'a [u64],
    begin_ns: i64,
    duration_ns: u64,
    sharers: Sharers,
    /// The requests that have been entered, in other services and in this one.
    services: Vec<u64>,
    omitted: u64,
}

impl Forest {
    pub fn drawer<'a>(&'a self, axis: &'a Axis) -> Drawer<'a> {
        Drawer { forest: self, axis, names: self.explain.wait_names() }
    }
}

impl Drawer<'_> {
    /// The paths of `spots` are drawn at any `detail`.
    pub fn draw(&mut self, tree: usize, detail: Detail, spots: &[&Spot]) -> Tree {
        let entry = &self.forest.entries[tree];
        let (top, thread) = (&*entry.node, &entry.node.thread);
        let wanted = Vec::from_iter(spots.iter().flat_map(|spot| &spot.path).copied());
        let begin_ns = self.axis.since_start(thread.process, top.facts.begin_ns);
        let mut canvas = Canvas {
            rows: Vec::new(),
            detail,
            wanted: &wanted,
            begin_ns,
            duration_ns: top.duration_ns(),
            sharers: Sharers::default(),
            services: Vec::new(),
            omitted: 0,
        };
        let place = top.rare.as_ref().and_then(|rare| rare.inside.clone());
        self.service(top, 0, place, &mut canvas);
        Tree {
            process: thread.process,
            thread: phrases::thread(Some(&thread.name), thread.tid),
            begin_ns,
            kept: top.facts.is_kept,
            incident: entry.is_incident,
            unlisted: entry.worth == Worth::Inner,
            partial: top.facts.partial,
            typical: None,
            is_shrunk: !top.facts.is_kept
                && (canvas.omitted > 0 || canvas.rows.iter().any(|row| row.calls > 0)),
            rows: canvas.rows,
            omitted: canvas.omitted,
        }
    }

    /// Draws the part of a tree that ran in one service.
    fn service(&mut self, top: &Node, depth: u32, place: Option<String>, canvas: &mut Canvas<'_>) {
        canvas.sharers.add(top);
        let mut top = Cow::Borrowed(top);
        match canvas.detail.rows {
            0 => top = Cow::Owned(Rc::unwrap_or_clone(top.head(None))),
            rows if top.weight() > rows => {
                top.to_mut().shrink(rows, canvas.wanted, &mut Pool::default())
            }
            _ => {}
        }
        canvas.services.push(top.facts.id);
        canvas.omitted += top.facts.inner.saturating_sub(shown_inside(&top));
        self.span(&top, depth, place, canvas);
        canvas.services.pop();
    }

    fn span(&mut self, node: &Node, depth: u32, place: Option<String>, canvas: &mut Canvas<'_>) {
        let (axis, tree_begin_ns, detail) = (self.axis, canvas.begin_ns, canvas.detail);
        let start = |node: &Node, ns| axis.since_start(node.thread.process, ns) - tree_begin_ns;
        let row = |kind, name: String, begin_ns, duration_ns| {
            let (start_ns, span) = (start(node, begin_ns), node.facts.id);
            Row { kind, depth: depth + 1, name, start_ns, duration_ns, span, ..Row::default() }
        };
        let mut polls = node.polls.clone();
        polls.retain(|&(begin_ns, _)| begin_ns >= node.facts.begin_ns);
        polls.sort_unstable();
        canvas.rows.push(Row {
            depth,
            fields: fields_of(&node.field_values(), detail),
            outcome: Some(node.outcome).filter(|&outcome| outcome != Outcome::Done),
            polls: polls
                .iter()
                .flat_map(|&(ns, length)| [start(node, ns), length as i64])
                .collect(),
            place,
            ..row(RowKind::Span, node.event.label().into(), node.facts.begin_ns, node.duration_ns())
        });

        let events = node.events.iter().map(|mark| Row {
            fields: fields_of(event_value(node, mark).as_slice(), detail),
            ..row(RowKind::Event, mark.event.name().into(), mark.time_ns, 0)
        });
        let sums = node.merged().iter().map(|sum| Row {
            calls: sum.calls,
            ..row(RowKind::Span, sum.event.label().into(), sum.begin_ns, sum.ns)
        });
        let waits = waits::of(node, canvas.duration_ns, &canvas.sharers, &mut self.names);
        let waits = waits.into_iter().map(|wait| Row {
            outcome: Some(node.outcome)
                .filter(|&outcome| !wait.has_ended && outcome != Outcome::Done),
            ..row(RowKind::Wait, wait.phrase, wait.begin_ns, wait.end_ns - wait.begin_ns)
        });
        let remote = self.forest.remote(node).filter(|request| {
            let has_room = canvas.rows.len() < detail.rows.min(MAX_ROWS)
                && canvas.services.len() < MAX_SERVICES;
            !canvas.services.contains(&request.facts.id)
                && (has_room || canvas.wanted.contains(&request.facts.id))
        });

        let leaves = events.chain(sums).chain(waits).map(|row| (row.start_ns, Part::Row(row)));
        let children = node
            .children
            .iter()
            .map(|child| (start(child, child.facts.begin_ns), Part::Child(child)));
        let remote =
            remote.map(|request| (start(request, request.facts.begin_ns), Part::Remote(request)));
        let mut parts = Vec::from_iter(leaves.chain(children).chain(remote));
        parts.sort_by_key(|(start_ns, _)| *start_ns);
        for (_, part) in parts {
            match part {
                Part::Row(row) => canvas.rows.push(row),
                Part::Child(child) => self.span(child, depth + 1, place_of(child, node), canvas),
                Part::Remote(request) => {
                    let place =
                        format!("{} (pid {})", request.thread.info.program, request.thread.pid);
                    self.service(request, depth + 1, Some(place), canvas);
                }
            }
        }
    }
}

enum Part<'a> {
    Row(Row),
    Child(&'a Node),
    Remote(&'a Node),
}

/// How many of the spans and events inside `node` have a row, or count in one.
fn shown_inside(node: &Node) -> u64 {
    let merged: u64 = node.merged().iter().map(|sum| sum.calls).sum();
    let children: u64 = node.children.iter().map(|child| 1 + shown_inside(child)).sum();
    node.events.len() as u64 + merged + children
}

fn event_value(node: &Node, mark: &Mark) -> Option<Value> {
    mark.event.schema()?.decode(node.bytes_of(mark)).ok()
}

/// Async spans move between workers all the time, so only a sync span's thread is worth a mention.
fn place_of(child: &Node, parent: &Node) -> Option<String> {
    let is_sync = |node: &Node| node.facts.instance.is_none();
    let has_moved = is_sync(child) && is_sync(parent) && child.thread.tid != parent.thread.tid;
    let thread =
        || format!("thread {}", phrases::thread(Some(&child.thread.name), child.thread.tid));
    child.facts.is_spawned.then(|| "spawned task".into()).or_else(|| has_moved.then(thread))
}
