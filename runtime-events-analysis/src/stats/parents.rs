//! Which spans each span ran in, and for how long.

use runtime_events::tools::Thread;
use runtime_events::{Record, RecordKind};
use serde::{Deserialize, Serialize};

use super::distribution::rounded;
use crate::collections::{ByKey, DenseMap, InstanceMap};
use crate::spans::{Span, SpanData, SpanEvent, SpanId};

/// The most pairs of a parent and a child that a report has.
const MAX_PAIRS: usize = 1 << 16;

/// The instances of a span that began directly inside spans of one other name.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ParentRow {
    /// The parent's name.
    pub name: String,
    /// How many of the instances ended.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// Roughly the mean duration of the fastest three quarters, which a few stalls cannot change.
    pub typical_ns: u64,
}

impl ParentRow {
    /// The fraction of the instances that `typical_ns` is the mean of.
    pub(crate) const TYPICAL: f64 = 0.75;
}

/// Finds the parent of each span. That of an async span is on the stack only when it begins.
#[derive(Default)]
pub(super) struct Lineage {
    of_async: SpanData<Option<SpanEvent>>,
    /// By process and id, the open `tracing` spans. They can be named as parents, and renamed.
    tracing_spans: ByKey<InstanceMap<SpanEvent>>,
    pairs: usize,
    /// Instances whose parent is not counted, because there were too many pairs.
    pub left_out: u64,
}

impl Lineage {
    #[inline(always)]
    pub fn begin(&mut self, record: &Record<'_>, thread: &Thread, span: &Span, around: &[Span]) {
        if span.is_async() && record.kind() == RecordKind::Begin {
            self.begin_async(thread.process, span, around);
        }
    }

    #[inline(never)]
    fn begin_async(&mut self, process: usize, span: &Span, around: &[Span]) {
        let parent = match around.last().filter(|outer| Some(outer.id) == span.parent) {
            Some(outer) => Some(self.row_of(process, outer)),
            None => span.parent.and_then(|id| self.tracing_span(process, id)),
        };
        *self.of_async.entry(span.async_slot()) = parent.cloned();
        if span.event.is_tracing_span() {
            let open = self.tracing_spans.get_or_insert_with(process, InstanceMap::default);
            *open.get_or_insert_with(span.id.0, || span.event.clone()) = span.event.clone();
        }
    }

    fn tracing_span(&self, process: usize, id: SpanId) -> Option<&SpanEvent> {
        self.tracing_spans.get(process)?.get(id.0)
    }

    /// A poll keeps the row that it began with, even if `otel.name` gives its span another.
    #[inline(always)]
    fn row_of<'a>(&'a self, process: usize, span: &'a Span) -> &'a SpanEvent {
        let renamed = span.event.is_divided().then(|| self.tracing_span(process, span.id));
        renamed.flatten().unwrap_or(&span.event)
    }

    pub fn rename(&mut self, process: usize, span: &Span) {
        if span.event.is_divided()
            && let Some(row) =
                self.tracing_spans.get_mut(process).and_then(|open| open.get_mut(span.id.0))
        {
            *row = span.event.clone();
        }
    }

    /// Call this for each span that has ended, or whose end will not be read.
    #[inline]
    pub fn forget(&mut self, process: usize, span: &Span) {
        if span.is_async()
            && span.event.is_tracing_span()
            && let Some(open) = self.tracing_spans.get_mut(process)
        {
            open.remove(span.id.0);
        }
    }

    /// Adds a span whose end was seen to `tally`, unless it has no parent or is a recursive call.
    #[inline(always)]
    pub fn add(&mut self, tally: &mut ParentTally, process: usize, span: &Span, around: &[Span]) {
        let of_async;
        let parent = match around.last() {
            Some(outer) => Some(self.row_of(process, outer)),
            None if span.is_async() => {
                of_async = self.of_async.remove(span.async_slot()).flatten();
                of_async.as_ref()
            }
            None => None,
        };
        let Some(parent) = parent.filter(|parent| parent.key() != span.event.key()) else { return };
        if tally.latest_key != Some(parent.key()) {
            match tally.turn_to(parent, self.pairs < MAX_PAIRS) {
                Some(is_new) => self.pairs += usize::from(is_new),
                None => return self.left_out += 1,
            }
        }
        tally.by_key[tally.latest].add(span.duration_ns());
    }
}

/// The parents of the spans of one name.
#[derive(Default)]
pub(super) struct ParentTally {
    by_key: DenseMap<usize, Pair>,
    /// The index and the key of the last parent, which spare most spans the hashing.
    latest: usize,
    latest_key: Option<usize>,
}

struct Pair {
    parent: SpanEvent,
    /// For each doubling of the duration, the number of instances and the sum of their durations.
    doublings: Vec<(u64, u64)>,
}

impl ParentTally {
    /// Returns whether the parent is new, or `None` if it is and there is no room.
    #[inline(never)]
    fn turn_to(&mut self, parent: &SpanEvent, has_room: bool) -> Option<bool> {
        let known = self.by_key.get_index_of(&parent.key());
        self.latest = known.or_else(|| {
            let pair = Pair { parent: parent.clone(), doublings: Vec::new() };
            has_room.then(|| self.by_key.insert_full(parent.key(), pair).0)
        })?;
        self.latest_key = Some(parent.key());
        Some(known.is_none())
    }

    pub fn rows(&self) -> Vec<ParentRow> {
        let mut rows = Vec::from_iter(self.by_key.values().map(Pair::row));
        rows.sort_by(|a, b| (&a.name, a.count).cmp(&(&b.name, b.count)));
        rows
    }
}

impl Pair {
    #[inline(always)]
    fn add(&mut self, ns: u64) {
        let index = (ns | 1).ilog2() as usize;
        if index >= self.doublings.len() {
            self.doublings.resize(index + 1, (0, 0));
        }
        let (count, sum_ns) = &mut self.doublings[index];
        (*count, *sum_ns) = (*count + 1, sum_ns.saturating_add(ns));
    }

    fn row(&self) -> ParentRow {
        let count = self.doublings.iter().map(|doubling| doubling.0).sum();
        let wanted = count as f64 * ParentRow::TYPICAL;
        let (mut taken, mut taken_ns) = (0.0, 0.0);
        for &(count, sum_ns) in self.doublings.iter().filter(|doubling| doubling.0 > 0) {
            let part = (count as f64).min(wanted - taken);
            (taken, taken_ns) = (taken + part, taken_ns + sum_ns as f64 * part / count as f64);
        }
        ParentRow {
            name: self.parent.label().into(),
            count,
            total_ns: self.doublings.iter().map(|doubling| doubling.1).fold(0, u64::saturating_add),
            typical_ns: rounded((taken_ns / wanted).round() as u64),
        }
    }
}
