//! Finds the trees in which the conditions hold, and marks their tops.

use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;

use runtime_events::tools::{History, Item, KeptFields, ProcessInfo, SpanKey};
use runtime_events::{Record, RecordKind, Value};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::records::{is_event, readable_value};
use rustc_hash::FxHashMap;

use super::condition::{Condition, hex_digits};
use super::evidence::Evidence;
use super::recent::Recent;
use super::tree::{
    Lineage, Marks, Mask, Match, Node, Patience, Shape, TRACE_FIELD, add_history, process_id,
};

/// How many traces are remembered, in case a match in one process comes after another's part.
const RECENT_TRACES: usize = 1 << 15;
const MAX_SPANS_OF_TRACE: usize = 1024;
const MAX_NAMED_CONTAINERS: usize = 3;
/// These fields differ between the log lines of one job, so they do not tell jobs apart.
const LOG_FIELDS: [&str; 5] = ["message", "level", "target", "file", "line"];

/// What a scout does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// It searches, and keeps all marks for a second pass.
    FirstPass,
    /// It only applies those.
    SecondPass,
    /// It searches, in bounded memory.
    Following,
}

/// The nodes that decide whether an item is picked.
pub enum Owner {
    None,
    Node(Rc<Node>),
    Frames(Vec<Rc<Node>>),
}

pub struct Scout {
    pub conditions: Rc<[Condition]>,
    task: Task,
    /// By the reader's index.
    pub processes: ByKey<Lineage>,
    /// The matches whose tops are not known yet.
    pending: Vec<Match>,
    /// In a first pass, every node that has marks.
    marked: Vec<Rc<Node>>,
    /// In a second pass, those marks by process id.
    found: FxHashMap<u64, Marks>,
    marked_traces: Recent<u128, Mask>,
    spans_of_traces: Recent<u128, Vec<Rc<Node>>>,
    pub evidence: Evidence,
    /// How many trees were marked after some of their records had been dropped.
    pub late: u64,
    /// Whether a first pass has picked a span, and not only events.
    pub has_found_span: bool,
    /// Whether it has picked anything that the rings have.
    pub has_found_in_rings: bool,
    /// The names of the first few containers at which a tree was cut.
    pub containers: BTreeSet<String>,
}

impl Scout {
    pub fn new(conditions: &[Condition], task: Task) -> Self {
        Self {
            conditions: conditions.into(),
            task,
            processes: ByKey::default(),
            pending: Vec::new(),
            marked: Vec::new(),
            found: FxHashMap::default(),
            marked_traces: Recent::new(if task == Task::Following {
                RECENT_TRACES
            } else {
                usize::MAX
            }),
            spans_of_traces: Recent::new(RECENT_TRACES),
            evidence: Evidence::new(conditions.len()),
            late: 0,
            has_found_span: false,
            has_found_in_rings: false,
            containers: BTreeSet::new(),
        }
    }

    /// The mask of a node that is picked.
    pub fn all(&self) -> Mask {
        Mask::MAX >> (Mask::BITS - self.conditions.len() as u32)
    }

    pub fn lineage(&mut self, process: usize, info: &ProcessInfo) -> &mut Lineage {
        self.processes.get_or_insert_with(process, || {
            let marks = self.found.get(&process_id(info)).cloned().unwrap_or_default();
            Lineage::new(info, &self.conditions, marks)
        })
    }

    /// Takes items in time order.
    pub fn item(&mut self, item: &Item<'_>) -> Owner {
        let thread = item.thread();
        let lineage = self.lineage(thread.process, &thread.info);
        lineage.life.read_ns.set(lineage.life.read_ns.get().max(item.time_ns()));
        let node = match item {
            Item::Record(record) => self.record(record),
            Item::Sync(sync) => return Owner::Frames(lineage.sync(sync)),
            Item::Sample(_, sample) => lineage.innermost_of_thread(sample.tid),
            Item::Gap(_) => {
                lineage.gap(thread.ring);
                None
            }
            _ => None,
        };
        node.map_or(Owner::None, Owner::Node)
    }

    fn record(&mut self, record: &Record<'_>) -> Option<Rc<Node>> {
        let lineage = self.processes.get_mut(record.thread().process)?;
        let shape = lineage.shape(record.event());
        let span = lineage.record(record, &shape);
        let is_wanted = record.has_payload()
            && self.task != Task::SecondPass
            && (shape.may_have_field || !shape.is_listed.get());
        if !is_event(record) {
            let has_fields = record.kind() == RecordKind::Begin || record.is_late_fields();
            if has_fields
                && (is_wanted || shape.has_trace)
                && let Some((span, payload)) = span.as_ref().zip(record.value().ok())
            {
                self.search((span, &shape), &payload, false);
            }
            return span;
        }
        let key = SpanKey::of_record(record.tid(), record.time_ns());
        if !is_wanted && !lineage.marks.contains_key(&key) {
            return span;
        }
        let event = lineage.node(key, record.time_ns());
        event.end_ns.set(record.time_ns());
        event.set_parent(span);
        if is_wanted && let Ok(payload) = readable_value(record) {
            self.search((&event, &shape), &payload, true);
        }
        Some(event)
    }

    pub fn add_history(&mut self, (process, info): (usize, &ProcessInfo), history: &History) {
        for (node, all_fields) in add_history(self.lineage(process, info), history) {
            for fields in &all_fields {
                let shape = self.lineage(process, info).shape(&fields.event);
                if shape.may_have_field || shape.has_trace || !shape.is_listed.get() {
                    let payload = KeptFields::value(fields).unwrap_or(Value::Unit);
                    self.search((&node, &shape), &payload, false);
                }
            }
        }
    }

    /// Searches a payload of `node`, which has this `shape`.
    fn search(&mut self, (node, shape): (&Rc<Node>, &Shape), payload: &Value, is_event: bool) {
        if let Some(trace) = trace_in(payload).filter(|_| !is_event) {
            self.add_to_trace(node, trace);
        }
        if self.task == Task::SecondPass {
            return;
        }
        let name = node.shape.get().map_or(shape.event.name(), |span| span.event.name());
        if !shape.is_listed.replace(true) {
            self.evidence.note_names(name, payload);
        }
        let (mut present, mut met, mut of_logs) = (0, 0, 0);
        for (index, condition) in self.conditions.iter().enumerate() {
            condition.find((name, payload), &mut |value| {
                let holds = condition.holds_for(value);
                self.evidence.note_value((index, condition), value, holds);
                present |= 1 << index;
                met |= Mask::from(holds) << index;
            });
            of_logs |= Mask::from(is_event && LOG_FIELDS.contains(&&*condition.field)) << index;
        }
        if present != 0 && is_event {
            node.join_parent(shape.event.key(), false);
        }
        node.note_fields(present & !of_logs, present & !of_logs & !met);
        self.add_matches(node, met, false);
    }

    fn add_matches(&mut self, node: &Rc<Node>, conditions: Mask, is_by_trace: bool) {
        // The top may differ from one condition to another.
        let each = each_condition(conditions);
        self.pending.extend(each.map(|conditions| Match {
            node: Rc::clone(node),
            conditions,
            is_by_trace,
        }));
    }

    fn add_to_trace(&mut self, node: &Rc<Node>, trace: u128) {
        let marks = self.marked_traces.get(&trace).copied().unwrap_or(0);
        if self.task == Task::SecondPass {
            // The first pass has missed it if the rest of its trace was read much later.
            if marks & !node.mask() != 0 {
                node.add_marks(marks);
            }
            return;
        }
        node.note_trace(trace);
        let spans = self.spans_of_traces.entry(trace);
        if spans.len() < MAX_SPANS_OF_TRACE {
            spans.push(Rc::clone(node));
        }
        self.add_matches(node, marks, true);
        self.mark_trace(trace, node.mask());
    }

    fn mark_trace(&mut self, trace: u128, conditions: Mask) {
        let new = conditions & !self.marked_traces.get(&trace).copied().unwrap_or(0);
        if new != 0 {
            *self.marked_traces.entry(trace) |= new;
            for span in self.spans_of_traces.get(&trace).cloned().unwrap_or_default() {
                self.add_matches(&span, new, true);
            }
        }
    }

    /// Marks the tops of the matches, as far as they are known by now.
    pub fn decide(&mut self, patience: Patience) {
        let mut waiting = Vec::new();
        while let Some(found) = self.pending.pop() {
            if found.node.parent().is_some_and(|parent| parent.mask() & found.conditions != 0) {
                continue;
            }
            let Some(top) = found.top(patience) else {
                waiting.push(found);
                continue;
            };
            let mask = top.mask();
            if mask & found.conditions != 0 {
                continue;
            }
            top.add_marks(found.conditions);
            self.note_container(&top);
            self.late += u64::from(top.was_dropped.get() && mask | found.conditions == self.all());
            for &trace in &*top.contents.traces.borrow() {
                self.mark_trace(trace, found.conditions);
            }
            self.marked.extend((self.task == Task::FirstPass).then_some(top));
        }
        self.pending = waiting;
    }

    fn note_container(&mut self, top: &Node) {
        // A request, or a span that says it has no parent, is whole wherever it is.
        let container = top.parent().filter(|_| !top.is_request() && !top.is_root.get());
        if let Some(shape) = container.as_ref().and_then(|container| container.shape.get())
            && self.containers.len() < MAX_NAMED_CONTAINERS
            && !self.containers.contains(shape.event.name())
        {
            self.containers.insert(shape.event.name().into());
        }
    }

    /// Ends a first pass, and prepares the second. Returns whether anything is picked.
    pub fn start_again(&mut self) -> bool {
        self.processes.values().for_each(|lineage| lineage.life.is_over.set(true));
        self.decide(Patience::ENDLESS);
        let (processes, marked) = (mem::take(&mut self.processes), mem::take(&mut self.marked));
        // The second pass does not read the history, which alone may know the parents of these.
        let others = processes
            .values()
            .flat_map(|lineage| lineage.open.values().chain(lineage.kept.values()));
        let mut has_any = false;
        for node in marked
            .iter()
            .chain(others)
            .filter(|node| node.mask() != 0 && node.key != SpanKey::UNKNOWN)
        {
            *self.found.entry(node.life.id).or_default().entry(node.key).or_default() |=
                node.mask();
            let (is_picked, is_span) = (node.mask() == self.all(), node.shape.get().is_some());
            has_any |= is_picked;
            self.has_found_span |= is_picked && is_span;
            self.has_found_in_rings |= is_picked && (node.is_in_rings.get() || !is_span);
        }
        (self.task, self.spans_of_traces) = (Task::SecondPass, Recent::new(0));
        has_any
    }
}

/// Each bit of `conditions` alone.
pub fn each_condition(conditions: Mask) -> impl Iterator<Item = Mask> {
    let indexes = 0..Mask::BITS - conditions.leading_zeros();
    indexes.map(|index| 1 << index).filter(move |bit| conditions & bit != 0)
}

fn trace_in(payload: &Value) -> Option<u128> {
    let digits = hex_digits(payload.get(TRACE_FIELD)?.as_str()?)?;
    u128::from_str_radix(&digits, 16).ok().filter(|&trace| trace != 0)
}
